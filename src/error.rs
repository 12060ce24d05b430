//! The one error type: what is wrong, and what to do next.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// The result of anything in rootnote that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A refusal or failure, worded so that a person or an agent can act on it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// Whose fault it is.
    pub kind: ErrorKind,
    /// What is wrong, without a closing full stop.
    pub message: String,
    /// The step or call that would work.
    pub next: String,
}

/// The broad cause of an [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// The request cannot be granted as it stands.
    Refused,
    /// The request collides with work that its caller has not seen.
    Conflict,
    /// The request was sound, and something on the machine failed.
    Failed,
    /// The system denied access to a file or socket, as a sandbox does.
    Forbidden,
    /// The engine is closing, and the next one can take the request.
    Interrupted,
    /// The stored index cannot be read, and has to be built again.
    Damaged,
}

impl ErrorKind {
    /// The name of its event in the log.
    pub(crate) fn event(self) -> &'static str {
        match self {
            Self::Refused => "refusal",
            Self::Conflict => "conflict",
            _ => "failure",
        }
    }
}

impl Error {
    pub(crate) fn interrupted() -> Self {
        Self { kind: ErrorKind::Interrupted, message: "rootnote is shutting down".into(), next: "Try again".into() }
    }

    pub(crate) fn refused(message: impl Into<String>, next: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Refused, message: message.into(), next: next.into() }
    }

    pub(crate) fn conflict(message: impl Into<String>, next: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Conflict, message: message.into(), next: next.into() }
    }

    pub(crate) fn failed(message: impl Into<String>, next: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Failed, message: message.into(), next: next.into() }
    }

    pub(crate) fn damaged(cause: impl std::fmt::Display) -> Self {
        Self {
            kind: ErrorKind::Damaged,
            message: format!("the index is damaged: {cause}"),
            next: "Run `rootnote index --rebuild`; the notes are not affected".into(),
        }
    }

    /// Words an I/O failure as "cannot `action`", with the remedy that fits its cause.
    pub(crate) fn io(action: impl std::fmt::Display, cause: &io::Error) -> Self {
        let next = match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "Free some disk space, then try again",
            io::ErrorKind::PermissionDenied => "Check its owner and permissions, then try again",
            io::ErrorKind::ReadOnlyFilesystem => "Make that file system writable, then try again",
            io::ErrorKind::NotFound => "Check that it exists, then try again",
            _ => "Mend the cause, then try again",
        };
        let is_denied = matches!(cause.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem);
        let kind = if is_denied { ErrorKind::Forbidden } else { ErrorKind::Failed };
        Self { kind, message: format!("cannot {action}: {cause}"), next: next.into() }
    }

    /// The cause and the next step as one text, without a closing full stop.
    pub(crate) fn with_next(&self) -> String {
        format!("{}. {}", self.message.trim_end_matches('.'), self.next)
    }

    /// The `{refused, next}` object that tools and `--json` return.
    pub fn to_json(&self) -> serde_json::Value {
        serde_json::json!({ "refused": self.message, "next": self.next })
    }
}

/// Names the action and the path in an I/O error.
pub(crate) trait IoContext<T> {
    fn cannot(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn cannot(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::io(format_args!("{verb} {}", path.display()), &cause))
    }
}
