//! The commands that connect agents: `setup`, `context`, `workspace` and `memories`. The doc comments are the help text.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::{Subcommand, ValueEnum};
use serde::Serialize;

use super::arguments::Page;
use super::session::{Session, ensure_person_if_confined};
use super::terminal::{self, FAINT, HEADING, NOTICE, PATH, PLAIN, Text};
use super::write_arguments::Write;
use super::{print, render, writes};
use crate::error::{Error, IoContext, Result};
use crate::note::names;
use crate::ops::Identity;
use crate::ops::inject::{Inject, Injected, Moment};
use crate::ops::list::ListNotes;
use crate::ops::read::ReadNote;
use crate::ops::recall::FilterArguments;
use crate::ops::writes::fields::ArchiveNote;
use crate::ops::writes::rename::RenameNote;
use crate::setup::{self, Client, FileChange, Homes, Launch};
use crate::vault::Vault;
use crate::vault::layout::{self, Layout, LayoutName, Ring};
use crate::vault::settings::{MachineSettings, VaultSettings};
use crate::vault::workspaces::Workspace;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum AgentCommand {
    /// Register rootnote with an agent's client, as a server and as hooks
    Setup {
        /// Without one, list those that are found
        #[arg(value_enum)]
        client: Option<ClientName>,
        /// Show the changes, and make none
        #[arg(long, requires = "client")]
        dry_run: bool,
        /// Take rootnote out again
        #[arg(long, requires = "client")]
        remove: bool,
    },
    /// Show what an agent in this folder is given at the start, or for a prompt
    Context {
        /// The words of a prompt
        prompt: Vec<String>,
    },
    /// Confine the agents in a project to some of the vault's folders
    #[command(subcommand)]
    Workspace(WorkspaceCommand),
    /// Go through what agents have noticed, and nobody has promoted yet
    #[command(subcommand)]
    Memories(MemoriesCommand),
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum ClientName {
    #[value(alias = "claude")]
    ClaudeCode,
    ClaudeDesktop,
    Codex,
    Cursor,
    #[value(alias = "gemini-cli")]
    Gemini,
    #[value(alias = "vs-code")]
    Vscode,
    Pi,
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum WorkspaceCommand {
    /// Create a workspace, or replace the one of that name
    Create {
        /// Letters, digits, - and _
        name: String,
        /// Whoever works in or below this folder is in the workspace [default: the working directory]
        #[arg(long, value_name = "DIR")]
        project: Option<PathBuf>,
        /// The vault's folder for its new notes [default: NAME, in the layout for agents below knowledge/]
        #[arg(long, value_name = "FOLDER")]
        write: Option<String>,
        /// A folder of the vault that it may only read; may be repeated
        #[arg(long, value_name = "FOLDER")]
        read: Vec<String>,
        /// Another folder that it may write in; may be repeated
        #[arg(long, value_name = "FOLDER")]
        edit: Vec<String>,
    },
    /// List this vault's workspaces
    List,
    /// Let a workspace take no more writes; its project stays confined
    Archive {
        /// Its name
        name: String,
    },
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum MemoriesCommand {
    /// List this mind's memories
    List {
        #[command(flatten)]
        page: Page,
    },
    /// Print one
    Show {
        /// A path, name, title or alias
        note: String,
    },
    /// Move one into the shared knowledge
    Promote {
        /// A path, name, title or alias
        note: String,
        /// A folder, or a path that ends in .md
        #[arg(long, default_value = "knowledge/")]
        to: String,
        #[command(flatten)]
        write: Write,
    },
    /// Archive one
    Dismiss {
        /// A path, name, title or alias
        note: String,
        #[command(flatten)]
        write: Write,
    },
}

impl From<ClientName> for Client {
    fn from(name: ClientName) -> Self {
        match name {
            ClientName::ClaudeCode => Self::ClaudeCode,
            ClientName::ClaudeDesktop => Self::ClaudeDesktop,
            ClientName::Codex => Self::Codex,
            ClientName::Cursor => Self::Cursor,
            ClientName::Gemini => Self::Gemini,
            ClientName::Vscode => Self::VsCode,
            ClientName::Pi => Self::Pi,
        }
    }
}

pub fn run(
    command: AgentCommand,
    vault: impl Fn() -> Result<Vault>,
    session: impl Fn() -> Result<Session>,
    json: bool,
) -> Result<()> {
    match command {
        AgentCommand::Setup { client: None, .. } => list_clients(json),
        AgentCommand::Setup { client: Some(client), dry_run, remove } => {
            let (client, homes) = (Client::from(client), Homes::from_environment()?);
            let root = if remove { PathBuf::new() } else { vault()?.root().to_owned() };
            let files = setup::plan(client, &homes, &Launch::new(&root)?, remove)?;
            if !dry_run {
                setup::apply(&files)?;
            }
            let next = (!dry_run && !remove && !files.is_empty()).then(|| client.next_step());
            print(&SetUp { client: client.name(), files, dry_run, next }, json, set_up)
        }
        AgentCommand::Context { prompt } => {
            let moment = if prompt.is_empty() { Moment::Start } else { Moment::Prompt };
            session()?.show(&Inject { moment, text: prompt.join(" "), ..Inject::default() }, injected)
        }
        AgentCommand::Workspace(command) => workspace(command, &vault()?, json),
        AgentCommand::Memories(command) => memories(command, &session()?),
    }
}

#[derive(Serialize)]
struct SetUp {
    client: &'static str,
    files: Vec<FileChange>,
    dry_run: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<&'static str>,
}

fn set_up(out: &mut Text, done: &SetUp) {
    for file in &done.files {
        out.line(PATH, file.file.display());
        writes::diff(out, &file.changes.join("\n"));
    }
    match (done.files.is_empty(), done.dry_run) {
        (true, _) => out.line(PLAIN, format_args!("The settings of {} need no change.", done.client)),
        (_, true) => out.line(PLAIN, "Nothing was changed."),
        (_, false) => out.line(PLAIN, format_args!("Done. {}", done.next.unwrap_or_default()).to_string().trim_end()),
    };
}

fn list_clients(json: bool) -> Result<()> {
    #[derive(Serialize)]
    struct Found {
        client: &'static str,
        registered: bool,
    }
    let (homes, launch) = (Homes::from_environment()?, Launch::new("".as_ref())?);
    let found = |client: Client| Found {
        client: client.name(),
        registered: setup::plan(client, &homes, &launch, true).is_ok_and(|it| !it.is_empty()),
    };
    let clients: Vec<_> = Client::ALL.into_iter().filter(|it| it.is_present(&homes)).map(found).collect();
    print(&BTreeMap::from([("clients", clients)]), json, |out, all| {
        for it in &all["clients"] {
            let state =
                if it.registered { "set up".into() } else { format!("found; run `rootnote setup {}`", it.client) };
            out.add(HEADING, format_args!("{:<16}", it.client)).line(PLAIN, state);
        }
        if all["clients"].is_empty() {
            out.line(
                PLAIN,
                format_args!("No client was found. rootnote knows {}.", Client::ALL.map(Client::name).join(", ")),
            );
        }
    })
}

fn injected(out: &mut Text, injected: &Injected) {
    out.note(&injected.text);
    if injected.text.is_empty() {
        terminal::remark(NOTICE, "note", "Nothing would be injected.");
    }
}

fn workspace(command: WorkspaceCommand, vault: &Vault, json: bool) -> Result<()> {
    #[derive(Serialize)]
    struct Named {
        name: String,
        #[serde(flatten)]
        workspace: Workspace,
    }
    let (places, root) = (vault.places(), vault.root());
    let row = |out: &mut Text, Named { name, workspace }: &Named| {
        out.add(HEADING, name).add(PLAIN, "  ").add(PATH, workspace.project.display());
        out.line(NOTICE, if workspace.archived { "  archived" } else { "" });
        out.add(FAINT, format_args!("    new notes in {}", workspace.write));
        for (verb, folders) in [("edits", &workspace.edit), ("reads", &workspace.read)] {
            let folders: Vec<_> = folders.iter().map(|it| if it.is_empty() { "." } else { it }).collect();
            if !folders.is_empty() {
                out.add(FAINT, format_args!("; {verb} {}", folders.join(", ")));
            }
        }
        out.line(FAINT, "");
    };
    if !matches!(command, WorkspaceCommand::List) {
        ensure_person_if_confined(vault)?;
    }
    match command {
        WorkspaceCommand::Create { name, project, write, read, edit } => {
            let project = project.unwrap_or_else(|| ".".into());
            let project = dunce::canonicalize(&project).cannot("find the project", &project)?;
            let is_laid_out = VaultSettings::load(root)?.layout == LayoutName::Agents;
            let write = write.unwrap_or_else(|| if is_laid_out { format!("knowledge/{name}") } else { name.clone() });
            let inside = |folder: String| {
                std::path::Path::new(&folder)
                    .strip_prefix(root)
                    .map_or(folder.clone(), |it| it.to_string_lossy().into())
            };
            let (write, [read, edit]) = (inside(write), [read, edit].map(|it| it.into_iter().map(inside).collect()));
            let workspace = Workspace { vault: Some(root.into()), project, write, read, edit, archived: false };
            print(&Named { workspace: MachineSettings::record_workspace(places, &name, workspace)?, name }, json, row)
        }
        WorkspaceCommand::Archive { name } => {
            print(&Named { workspace: MachineSettings::archive_workspace(places, &name)?, name }, json, row)
        }
        WorkspaceCommand::List => {
            let own = MachineSettings::load(places)?.workspaces.into_iter().filter(|it| it.1.is_of(root));
            let all: Vec<_> = own.map(|(name, workspace)| Named { name, workspace }).collect();
            print(&BTreeMap::from([("workspaces", all)]), json, |out, all| {
                all["workspaces"].iter().for_each(|it| row(out, it));
                if all["workspaces"].is_empty() {
                    out.line(PLAIN, "There is no workspace, so every agent sees the whole vault.");
                }
            })
        }
    }
}

fn memories(command: MemoriesCommand, session: &Session) -> Result<()> {
    let settings = VaultSettings::load(session.vault().root())?;
    let (layout, mind) =
        (Layout::new(settings.layout, &settings.rings), layout::mind_name(&Identity::of_this_process().mind));
    let none = || Error::refused("this vault has no folder for memories", "Run `rootnote init --layout agents`");
    let folder = layout.folders(Ring::Memories, &mind).into_iter().next().ok_or_else(none)?;
    let memory = |note: String| {
        let path_of = |note: String| {
            session.clone().without_trace().run(&ReadNote { note, ..ReadNote::default() }).map(|it| it.path)
        };
        let path = path_of(format!("{folder}/{note}")).or_else(|_| path_of(note))?;
        let refusal = || Error::refused(format!("{path} is not a memory"), "`rootnote memories list` names them");
        (layout.ring(&path) == Ring::Memories).then(|| path.clone()).ok_or_else(refusal)
    };
    match command {
        MemoriesCommand::List { page } => {
            let filter = FilterArguments { folder: Some(folder.clone()), ..FilterArguments::default() };
            session.show(&ListNotes { filter, archived: None, limit: page.limit, cursor: page.cursor }, render::listing)
        }
        MemoriesCommand::Show { note } => session
            .show(&ReadNote { note: memory(note)?, ..ReadNote::default() }, |out, it| render::note(out, it, true)),
        MemoriesCommand::Promote { note, mut to, write } => {
            if !names::is_note(&to) && !to.ends_with('/') {
                to.push('/');
            }
            session.show(
                &RenameNote { note: memory(note)?, to, across_repos: Some(true), write: write.into() },
                writes::written,
            )
        }
        MemoriesCommand::Dismiss { note, write } => {
            session.show(&ArchiveNote { note: memory(note)?, restore: None, write: write.into() }, writes::written)
        }
    }
}
