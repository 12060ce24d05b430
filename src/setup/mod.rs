//! Registers rootnote with agents' clients, in their own settings files, and takes it out again.

mod clients;
mod json;
mod toml;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

pub use self::clients::{Client, Homes};
use crate::error::{Error, IoContext, Result};
use crate::vault::{settings, variable};

const NAME: &str = "rootnote";
/// A client passes little of the person's environment on, so these go into its settings.
const CARRIED_VARIABLES: [&str; 4] = ["ROOTNOTE_HOME", "ROOTNOTE_MODEL_DIR", "ROOTNOTE_MIND", "ROOTNOTE_OFFLINE"];

/// How a client is to start rootnote.
pub struct Launch {
    binary: String,
    vault: String,
    variables: BTreeMap<&'static str, String>,
}

/// One of a client's files, and what rootnote has in it.
enum Part {
    /// A server under this key, with these entries beyond its command.
    Server(&'static str, Value),
    TomlServer,
    /// A handler for each event, in a group of its own or not.
    Hooks {
        events: &'static [&'static str],
        handler: Value,
        is_grouped: bool,
        version: Option<u32>,
    },
    /// The whole file is rootnote's, if it has this sign in it.
    Whole {
        text: String,
        sign: &'static str,
    },
}

#[derive(Debug, Serialize)]
pub struct FileChange {
    pub file: PathBuf,
    /// rootnote's own entries only, since the rest of the file may hold keys.
    pub changes: Vec<String>,
    /// `None` removes the file.
    #[serde(skip)]
    text: Option<String>,
}

impl Launch {
    pub fn new(vault: &Path) -> Result<Self> {
        let text = |path: &Path| {
            // Most clients would take it for a variable.
            let plain = path.to_str().filter(|it| !it.contains(['$', '%']) && !it.contains(char::is_control));
            let refusal = || {
                Error::refused(
                    format!("{} has a `$` or `%`, or is not plain text", path.display()),
                    "Rename or move it",
                )
            };
            plain.map(str::to_owned).ok_or_else(refusal)
        };
        let carried = |name: &'static str| {
            let value = PathBuf::from(variable(name)?);
            let is_path = name.ends_with("HOME") || name.ends_with("DIR");
            Some(text(&if is_path { std::path::absolute(value).ok()? } else { value }).map(|it| (name, it)))
        };
        let binary = std::env::current_exe().cannot("find", Path::new("this program"))?;
        // That is where uvx keeps what it runs, until uv's cache is pruned.
        if binary.iter().any(|it| it == "archive-v0") {
            return Err(Error::refused(
                "this copy of rootnote is in uv's cache, where a client would lose it",
                "Install it with `uv tool install`, then run that copy",
            ));
        }
        Ok(Self {
            binary: text(&binary)?,
            vault: text(vault)?,
            variables: CARRIED_VARIABLES.into_iter().filter_map(carried).collect::<Result<_>>()?,
        })
    }

    /// `known` are the arguments so far, of which the person's own options stay.
    fn server_arguments(&self, known: &[String]) -> Vec<String> {
        let mut options = known.iter().skip_while(|it| *it != "mcp").skip(1).cloned().collect::<Vec<_>>();
        if let Some(at) = options.iter().position(|it| it.starts_with("--vault")) {
            options.drain(at..options.len().min(at + if options[at] == "--vault" { 2 } else { 1 }));
        }
        [vec!["--vault".into(), self.vault.clone(), "mcp".into()], options].concat()
    }

    fn hook_arguments(&self, client: Client) -> [&str; 6] {
        [&self.binary, "--vault", &self.vault, "hook", "--client", client.name()]
    }

    /// For a shell.
    fn hook_command(&self, client: Client) -> String {
        let variables: Vec<_> = self.variables.iter().map(|(name, value)| format!("{name}={value}")).collect();
        if cfg!(windows) {
            return self
                .hook_arguments(client)
                .map(|it| if it.contains(' ') { format!("\"{it}\"") } else { it.into() })
                .join(" ");
        }
        let env = ["env"].into_iter().filter(|_| !variables.is_empty()).chain(variables.iter().map(String::as_str));
        shlex::try_join(env.chain(self.hook_arguments(client))).expect("no argument has a control character")
    }
}

/// Whether a hook's command is one that runs `rootnote hook`, and nothing besides.
fn is_own_hook(command: &str) -> bool {
    let words = shlex::split(&command.replace('\\', "/")).unwrap_or_default();
    let program = words.iter().find(|it| *it != "env" && !it.contains('=')).map(Path::new).and_then(Path::file_stem);
    let this_program = std::env::current_exe().ok();
    (program == Some(NAME.as_ref()) || program == this_program.as_deref().and_then(Path::file_stem))
        && words.iter().any(|it| it == "hook")
        && !words.iter().any(|it| ["&&", "||", "|", ";"].contains(&it.as_str()))
}

/// What would change in the client's files. If any cannot be parsed, all are left alone.
pub fn plan(client: Client, homes: &Homes, launch: &Launch, removes: bool) -> Result<Vec<FileChange>> {
    let mut files: Vec<FileChange> = Vec::new();
    for (file, part) in client.parts(homes, launch) {
        let at = files.iter().position(|it| it.file == file).unwrap_or(files.len());
        if at == files.len() {
            let text = file
                .try_exists()
                .cannot("read", &file)?
                .then(|| std::fs::read_to_string(&file))
                .transpose()
                .cannot("read", &file)?;
            files.push(FileChange { file, changes: Vec::new(), text });
        }
        let FileChange { file, changes, text } = &mut files[at];
        let old = text.clone().unwrap_or_default();
        let (mark, bare) = old.split_at(old.len() - old.trim_start_matches('\u{feff}').len());
        let refusal = |why: String| {
            Error::refused(
                format!("{} was left alone, because {why}", file.display()),
                "Mend that file, then run this again",
            )
        };
        let edited = match &part {
            Part::Server(key, more) => {
                json::edit(bare, |root| json::server(root, key, (!removes).then_some((launch, more)), changes))
            }
            Part::Hooks { events, handler, is_grouped, version } => json::edit(bare, |root| {
                json::hooks(root, if removes { &[] } else { events }, handler, (*is_grouped, *version), changes)
            }),
            Part::TomlServer => toml::server(bare, (!removes).then_some(launch), changes),
            Part::Whole { sign, .. } if text.as_ref().is_some_and(|it| !it.contains(sign)) => {
                if removes {
                    continue;
                }
                return Err(Error {
                    next: "Rename it, then run this again".into(),
                    ..refusal("rootnote did not write it".into())
                });
            }
            Part::Whole { text: wanted, .. } => {
                let wanted = Some(wanted.clone()).filter(|_| !removes);
                changes
                    .extend((*text != wanted).then(|| if removes { "- the file" } else { "+ the whole file" }.into()));
                *text = wanted;
                continue;
            }
        };
        *text = Some(mark.to_owned() + &edited.map_err(refusal)?);
    }
    files.retain(|it| !it.changes.is_empty());
    Ok(files)
}

pub fn apply(files: &[FileChange]) -> Result<()> {
    files.iter().try_for_each(|FileChange { file, text, .. }| match text {
        Some(text) => settings::save(file, text),
        None => std::fs::remove_file(file).cannot("remove", file),
    })
}
