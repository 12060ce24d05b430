//! A call of an operation, with all that depends on who makes it.

use std::path::PathBuf;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::embed::{ModelFiles, Unavailable};
use crate::error::Error;
use crate::git::message::{WEB_CLIENT, one_line};
use crate::vault::{Places, variable};

pub const LARGEST_REQUEST: usize = 8 << 20;

/// One call of an operation.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Request {
    /// The operation's name, such as `recall`.
    pub operation: String,
    /// A JSON object.
    pub arguments: Value,
    /// Who asks, and how.
    pub caller: Caller,
    /// The id of the change that it makes, if it makes one. It is the caller's, so that a retry lands once.
    pub(crate) change: String,
    /// Whether an earlier attempt may have got through.
    pub(crate) is_retry: bool,
}

impl Request {
    /// A first attempt.
    pub fn new(operation: &str, arguments: Value, caller: Caller) -> Self {
        Self { operation: operation.to_owned(), arguments, caller, change: crate::system::random_id(), is_retry: false }
    }
}

/// What travels with each request. The engine's own environment decides none of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Caller {
    /// Who it is.
    pub identity: Identity,
    /// The model's files as this caller found or fetched them. The engine never downloads.
    pub model: Result<ModelFiles, Unavailable>,
    /// How long the caller will wait for a complete answer.
    pub patience: Patience,
    /// Whether long results are cut to what a tool may return, with a cursor for the rest.
    pub is_paged: bool,
    /// Whether a person is there to answer Git's prompts.
    pub is_at_terminal: bool,
    /// Whether it only measures or watches, so that what it finds is not counted as used.
    #[serde(default)]
    pub leaves_no_trace: bool,
    /// Where it can open a note in a browser: the address that the note's path follows.
    #[serde(default)]
    pub notes_url: Option<String>,
    /// The folders and notes that it must not see, beyond those outside its scope.
    #[serde(default)]
    pub(crate) withheld: Vec<String>,
    /// The gist of the diff that a person has approved. A write that would do anything else is refused.
    #[serde(default)]
    pub(crate) approved: Option<String>,
    /// For an extension, its place in a chain of reactions, from 1.
    #[serde(default)]
    pub(crate) chain: u8,
}

/// Who makes a request, and from where.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Identity {
    /// The name that was given for it, in `ROOTNOTE_ACTOR` or by signing in.
    pub name: Option<String>,
    /// The account, if it comes through `serve`.
    #[serde(default)]
    pub account: Option<String>,
    /// The model, if it is what the built-in assistant does in chat.
    #[serde(default)]
    pub assistant: Option<String>,
    /// The MCP client's name and version.
    pub client: Option<(String, String)>,
    /// Whether it runs tools as an MCP client would, without being one.
    #[serde(default)]
    pub calls_tools: bool,
    /// The agent whose shell runs it as a command.
    #[serde(default)]
    pub shell: Option<String>,
    /// The name of the folder that it works in, never the path.
    pub project: Option<String>,
    /// That folder's full path, which decides its workspace and is never written to the vault.
    #[serde(default)]
    pub folder: Option<String>,
    /// The workspace that was named for it, in `ROOTNOTE_WORKSPACE`. It counts where the folder is in none.
    #[serde(default)]
    pub workspace: Option<String>,
    /// The mind in use.
    pub mind: String,
    /// A random id for the calling process.
    pub session: String,
}

impl Identity {
    /// This process, as its environment describes it.
    pub fn of_this_process() -> Self {
        static THIS_PROCESS: LazyLock<Identity> = LazyLock::new(|| {
            let text = |value: std::ffi::OsString| value.to_string_lossy().into_owned();
            let folder = Identity::given_project().or_else(|| std::env::current_dir().ok());
            let identity = Identity {
                name: variable("ROOTNOTE_ACTOR").map(text),
                account: None,
                assistant: None,
                client: None,
                calls_tools: false,
                shell: None,
                project: None,
                folder: None,
                workspace: variable("ROOTNOTE_WORKSPACE").map(text),
                mind: text(variable("ROOTNOTE_MIND").unwrap_or_else(gethostname::gethostname)),
                session: crate::system::random_id(),
            };
            folder.map_or(identity.clone(), |it| identity.working_in(&it))
        });
        THIS_PROCESS.clone()
    }

    /// The project that a client has named in the environment. One that it could not fill in is none.
    pub(crate) fn given_project() -> Option<PathBuf> {
        let given = ["ROOTNOTE_PROJECT", "CLAUDE_PROJECT_DIR"].into_iter().filter_map(variable);
        given.map(PathBuf::from).find(|it| it.is_absolute())
    }

    /// The same caller, in another folder.
    pub fn working_in(self, folder: &std::path::Path) -> Self {
        let project = folder.file_name().map(|it| it.to_string_lossy().into_owned());
        Self { project, folder: Some(folder.to_string_lossy().into_owned()), ..self }
    }

    /// What a change's `Client` trailer says.
    pub(crate) fn client_trailer(&self) -> Option<String> {
        match &self.client {
            // No tool's client passes for the person in a browser.
            Some((name, version)) => {
                Some(one_line(&format!("{name} {version}"))).map(|it| if it == WEB_CLIENT { it + " (MCP)" } else { it })
            }
            None if let Some(model) = &self.assistant => Some(one_line(&format!("rootnote chat {model}"))),
            None if self.calls_tools => Some("rootnote call".into()),
            None if let Some(agent) = &self.shell => Some(format!("{agent} (shell)")),
            None => self.account.as_ref().map(|_| WEB_CLIENT.into()),
        }
    }

    /// Whose conversations it sees.
    pub(crate) fn author(&self) -> String {
        crate::vault::assistant::author(self.account.as_deref())
    }

    /// The given name, else the client's.
    pub fn actor(&self) -> Option<&str> {
        self.name.as_deref().or(self.client.as_ref().map(|client| client.0.as_str()))
    }
}

/// How long a request waits for indexing and embedding before it answers with what there is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Patience {
    /// Not at all. The answer says how old it is.
    Cached,
    /// A few seconds, well inside any client's time-out.
    Agent,
    /// A moment, since the person's prompt is held up meanwhile.
    Hook,
    /// For the whole keyword index, and for vectors that are a few seconds away.
    Person,
}

impl Caller {
    /// Whether it speaks for the person: it is no tool's client or agent's shell, and has another name only at a
    /// terminal or signed in.
    pub fn is_person(&self) -> bool {
        self.identity.client.is_none()
            && !self.identity.calls_tools
            && self.identity.shell.is_none()
            && (self.identity.name.is_none() || self.is_at_terminal || self.identity.account.is_some())
    }

    /// A patient caller who takes results in pages, with the model if `places` has it.
    pub fn new(places: &Places) -> Self {
        Self {
            identity: Identity::of_this_process(),
            model: ModelFiles::find(places),
            patience: Patience::Person,
            is_paged: true,
            is_at_terminal: false,
            leaves_no_trace: false,
            notes_url: None,
            withheld: Vec::new(),
            approved: None,
            chain: 0,
        }
    }
}

pub fn request_too_large() -> Error {
    Error::refused("the request is over the limit of 8 MB", "Send it in smaller parts")
}
