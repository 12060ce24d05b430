//! The one way to run the `git` executable, and `ssh` beside it.

use std::io::{self, Read};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::note::names;
use crate::system;

/// The author and committer when Git knows of none.
pub const FALLBACK_NAME: &str = "rootnote";
pub const FALLBACK_EMAIL: &str = "rootnote@localhost";

/// Variables by which a calling hook or script would point Git at another repository.
const REDIRECTIONS: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE"];

/// A hook, a filter or a signing program that takes longer than this is taken to wait for input that cannot come.
const PATIENCE: Duration = Duration::from_secs(120);

/// Whether anyone is there while a command uses the network.
#[derive(Debug, Clone, Copy)]
pub enum Attendance {
    /// The person can answer a prompt, and interrupt.
    Watched,
    /// It must not prompt, and is ended after this long.
    Alone(Duration),
}

/// A command that never prompts unless it is watched, and takes paths literally.
pub struct Git {
    command: Command,
    name: String,
    patience: Option<Duration>,
}

impl Git {
    /// It runs no hook.
    pub fn new(folder: &Path, arguments: &[&str]) -> Self {
        Self::of("git", folder, &["--literal-pathspecs", "-c", "core.hooksPath=/dev/null"], arguments)
    }

    pub fn with_hooks(folder: &Path, arguments: &[&str]) -> Self {
        Self::of("git", folder, &[], arguments)
    }

    /// Runs a shell script on `host`.
    pub fn ssh(folder: &Path, host: &str, script: &str) -> Self {
        Self::of("ssh", folder, &["--"], &[host, script])
    }

    fn of(program: &str, folder: &Path, options: &[&str], arguments: &[&str]) -> Self {
        let mut command = Command::new(program);
        command
            .current_dir(folder)
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("LC_MESSAGES", "C")
            .env_remove("LC_ALL")
            .env_remove("LANGUAGE");
        for variable in REDIRECTIONS {
            command.env_remove(variable);
        }
        command.args(options).args(arguments);
        Self { command, name: format!("{program} {}", arguments.first().unwrap_or(&"")), patience: Some(PATIENCE) }
    }

    pub fn attended(mut self, attendance: Attendance) -> Self {
        let Attendance::Alone(patience) = attendance else {
            self.command.env_remove("GIT_TERMINAL_PROMPT");
            return Self { patience: None, ..self };
        };
        // Without a terminal, ssh cannot ask either.
        system::detach(&mut self.command);
        self.command.env("GIT_ASKPASS", "").env("SSH_ASKPASS_REQUIRE", "never").env("GCM_INTERACTIVE", "never");
        Self { patience: Some(patience), ..self }
    }

    pub fn env(mut self, name: &str, value: impl AsRef<std::ffi::OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// One of Git's settings, for this command alone.
    pub fn setting(self, key: &str, value: &str) -> Self {
        // The person may pass settings of their own in the same way.
        let count: usize = std::env::var("GIT_CONFIG_COUNT").ok().and_then(|it| it.parse().ok()).unwrap_or(0);
        self.env("GIT_CONFIG_COUNT", (count + 1).to_string())
            .env(&format!("GIT_CONFIG_KEY_{count}"), key)
            .env(&format!("GIT_CONFIG_VALUE_{count}"), value)
    }

    /// Runs it with `input` on stdin, and returns its stdout.
    pub fn run(self, input: &[u8]) -> Result<Vec<u8>> {
        self.run_from(io::Cursor::new(input.to_vec()))
    }

    pub fn run_from(mut self, input: impl Read + Send + 'static) -> Result<Vec<u8>> {
        let name = &self.name;
        let output =
            system::process::run(&mut self.command, input, self.patience).map_err(|cause| match cause.kind() {
                io::ErrorKind::NotFound => Error::failed(
                    format!("`{name}` cannot be run: the program was not found"),
                    "Install it, then try again",
                ),
                io::ErrorKind::TimedOut => {
                    Error::failed(format!("`{name}` timed out"), "Run it by hand to see what it waits for")
                }
                _ => Error::io(format_args!("run `{name}`"), &cause),
            })?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let said = String::from_utf8_lossy(&output.stderr);
        let said = said
            .lines()
            .map(str::trim)
            .filter(|it| !it.is_empty() && !it.starts_with("hint:"))
            .collect::<Vec<_>>()
            .join(" ");
        Err(Error::failed(
            format!("`{name}` failed: {}", names::shorten(&without_passwords(&said), 1_000)),
            super::remedy(&said).unwrap_or("Mend what it reports, then try again"),
        ))
    }
}

/// An address can hold a token, and these messages are stored and shown to agents.
pub fn without_passwords(text: &str) -> String {
    let hide =
        |word: &str| match word.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1))) {
            Some((scheme, host)) => format!("{scheme}://{host}"),
            None => word.to_owned(),
        };
    text.split(' ').map(hide).collect::<Vec<_>>().join(" ")
}
