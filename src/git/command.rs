//! The one way to run the `git` executable.

use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use crate::error::{Error, Result};

/// The author and committer when Git knows of none.
pub const FALLBACK_NAME: &str = "rootnote";
pub const FALLBACK_EMAIL: &str = "rootnote@localhost";

/// Variables by which a calling hook or script would point Git at another repository.
const REDIRECTIONS: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE"];

/// A `git` command that never prompts, runs no hook and takes paths literally.
pub struct Git {
    command: Command,
    name: String,
}

impl Git {
    pub fn new(folder: &Path, arguments: &[&str]) -> Self {
        let mut command = Command::new("git");
        command.current_dir(folder).env("GIT_TERMINAL_PROMPT", "0").env("LC_MESSAGES", "C");
        for variable in REDIRECTIONS {
            command.env_remove(variable);
        }
        command.args(["--literal-pathspecs", "-c", "core.hooksPath=/dev/null"]).args(arguments);
        Self { command, name: arguments.first().copied().unwrap_or_default().to_owned() }
    }

    pub fn env(mut self, name: &str, value: impl AsRef<std::ffi::OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Runs it with `input` on stdin, and returns its stdout.
    pub fn run(mut self, input: &[u8]) -> Result<Vec<u8>> {
        let spawned = self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => Error::failed("the `git` program was not found", "Install Git, then try again"),
            _ => Error::io("run git", &cause),
        })?;
        let mut stdin = child.stdin.take().expect("stdin is piped");
        let output = std::thread::scope(|scope| {
            // Git may exit without reading; its status then tells why.
            scope.spawn(move || stdin.write_all(input));
            child.wait_with_output()
        });
        let output = output.map_err(|cause| Error::io("run git", &cause))?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let said = String::from_utf8_lossy(&output.stderr);
        Err(Error::failed(
            format!("`git {}` failed: {}", self.name, said.trim()),
            "Mend what Git reports, then try again",
        ))
    }
}
