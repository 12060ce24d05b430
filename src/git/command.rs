//! The one way to run the `git` executable.

use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use crate::error::{Error, Result};

/// The author and committer when Git knows of none.
pub const FALLBACK_NAME: &str = "rootnote";
pub const FALLBACK_EMAIL: &str = "rootnote@localhost";

/// Variables by which a calling hook or script would point Git at another repository.
const REDIRECTIONS: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE"];

/// A hook, a filter or a signing program that takes longer than this is taken to wait for input that cannot come.
const PATIENCE: Duration = Duration::from_secs(120);

/// A `git` command that never prompts, and takes paths literally.
pub struct Git {
    command: Command,
    name: String,
    patience: Option<Duration>,
}

impl Git {
    /// It runs no hook.
    pub fn new(folder: &Path, arguments: &[&str]) -> Self {
        Self::with_options(folder, &["--literal-pathspecs", "-c", "core.hooksPath=/dev/null"], arguments)
    }

    pub fn with_hooks(folder: &Path, arguments: &[&str]) -> Self {
        Self::with_options(folder, &[], arguments)
    }

    fn with_options(folder: &Path, options: &[&str], arguments: &[&str]) -> Self {
        let mut command = Command::new("git");
        command.current_dir(folder).env("GIT_TERMINAL_PROMPT", "0").env("LC_MESSAGES", "C");
        for variable in REDIRECTIONS {
            command.env_remove(variable);
        }
        command.args(options).args(arguments);
        Self { command, name: arguments.first().copied().unwrap_or_default().to_owned(), patience: Some(PATIENCE) }
    }

    /// For work that the person is watching, and can interrupt.
    pub fn without_time_limit(self) -> Self {
        Self { patience: None, ..self }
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
        let (mut stdin, input) = (child.stdin.take().expect("stdin is piped"), input.to_vec());
        // Git may exit without reading; its status then tells why.
        if !input.is_empty() {
            std::thread::spawn(move || stdin.write_all(&input));
        } else {
            drop(stdin);
        }
        let (stdout, stderr) = (read_in_background(child.stdout.take()), read_in_background(child.stderr.take()));
        let Ok(output) = stdout.recv_timeout(self.patience.unwrap_or(Duration::MAX)) else {
            let _ = child.kill().and_then(|()| child.wait());
            return Err(Error::failed(
                format!("`git {}` did not finish in time", self.name),
                "Run it by hand to see what it waits for",
            ));
        };
        if child.wait().map_err(|cause| Error::io("run git", &cause))?.success() {
            return Ok(output);
        }
        // A helper that Git started, such as an SSH master, can keep this pipe open.
        let said = stderr.recv_timeout(Duration::from_secs(1)).unwrap_or_default();
        let said = crate::note::names::shorten(String::from_utf8_lossy(&said).trim(), 1_000);
        Err(Error::failed(format!("`git {}` failed: {said}", self.name), "Mend what Git reports, then try again"))
    }
}

fn read_in_background(pipe: Option<impl Read + Send + 'static>) -> mpsc::Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        pipe.map(|mut pipe| pipe.read_to_end(&mut bytes));
        sender.send(bytes)
    });
    receiver
}
