//! Arguments in, terminal output and an exit code out.

mod agents;
mod arguments;
mod chat;
mod code;
mod doctor;
mod eval;
mod graph;
mod help;
mod hook;
mod judging;
mod memory;
mod model;
mod progress;
mod queries;
mod records;
#[cfg(test)]
mod reference;
mod render;
mod schemas;
mod session;
mod sync;
mod table;
mod terminal;
mod user;
mod write_arguments;
mod writes;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::{CommandFactory, Parser};

use self::arguments::{Arguments, Command, DaemonCommand, GraphFormat, ToolGroup};
use self::session::Session;
use self::terminal::Text;
use crate::error::{Error, Result};
use crate::ops::graph::Graph;
use crate::ops::index::BuildIndex;
use crate::ops::links::Links;
use crate::ops::list::ListNotes;
use crate::ops::read::ReadNote;
use crate::ops::recall::Recall;
use crate::ops::stats::Stats;
use crate::ops::sync::{Backup, Repos, Sync};
use crate::ops::{Capability, Entry, Identity, LARGEST_REQUEST, request_too_large};
use crate::search::Query;
use crate::vault::layout::LayoutName;
use crate::vault::{Places, Upward, Vault, variable};
use crate::{assistant, daemon, git, mcp};

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    let mut arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) if error.use_stderr() && names_hook() => return ExitCode::SUCCESS,
        Err(error) => help::command().try_get_matches().err().unwrap_or(error).exit(),
    };
    arguments.json |=
        matches!(arguments.command, Command::Call { .. } | Command::Graph { format: GraphFormat::Json, .. });
    let speaks_json = arguments.json && !matches!(arguments.command, Command::Mcp { .. });
    if !matches!(arguments.command, Command::Daemon(DaemonCommand::Run)) {
        daemon::log::to_stderr();
    }
    match dispatch(arguments) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            if !speaks_json || terminal::print_json(&error.to_json()).is_err() {
                terminal::report(&error);
            }
            ExitCode::FAILURE
        }
    }
}

/// Whether the command is `hook`, whatever is wrong with the rest.
fn names_hook() -> bool {
    let command = Arguments::command();
    let mut words = std::env::args_os().skip(1).filter_map(|it| command.find_subcommand(it));
    words.next().is_some_and(|it| it.get_name() == "hook")
}

/// Gives `false` if the command has printed its result, and that needs the user.
fn dispatch(Arguments { vault, json, cached, command }: Arguments) -> Result<bool> {
    let locate = || Vault::locate(vault.as_deref(), Upward::AnyVault, Places::from_environment()?);
    let session = || locate().map(|vault| Session::new(vault, json, cached));
    let done = match command {
        Command::Init { dir, layout } => init(dir.or(vault), layout.map(Into::into), json),
        Command::Agents(command) => agents::run(command, locate, session, json),
        Command::Hook { client } => {
            hook::run(vault, client);
            Ok(())
        }
        Command::Search(search) => {
            let recall = Recall {
                query: [vec![search.query], search.more].concat().join(" "),
                limit: search.page.limit,
                mode: search.mode.map(Into::into),
                by: search.by.map(Into::into),
                filter: search.filter.into(),
                expand: search.no_expand.then_some(false),
                require_embeddings: search.require_embeddings.then_some(true),
                rerank: search.rerank.then_some(true),
                candidates: search.candidates,
                require_rerank: search.require_rerank.then_some(true),
                cursor: search.page.cursor,
            };
            let query = Query::parse(&recall.query)?;
            session()?.show(&recall, |out, recalled| render::hits(out, &query, recalled))
        }
        Command::Read { note, sections, at, outline, cursor } => {
            let is_whole = sections.is_empty() && !note.contains('#');
            let render = |out: &mut Text, read: &_| {
                if outline { render::outline(out, read) } else { render::note(out, read, is_whole) }
            };
            session()?.show(&ReadNote { note, sections, at, cursor }, render)
        }
        Command::List { filter, archived, page } => {
            let list =
                ListNotes { filter: filter.into(), archived: Some(archived), limit: page.limit, cursor: page.cursor };
            session()?.show(&list, render::listing)
        }
        Command::Links { note, depth, to, page } => {
            session()?.show(&Links { note, depth, to, limit: page.limit, cursor: page.cursor }, render::links)
        }
        Command::Graph { note, focus, depth, format } => {
            session()?.show(&Graph { focus: note.or(focus), depth }, |out, drawing| graph::draw(out, drawing, format))
        }
        Command::GraphPath { from, to } => {
            session()?.show(&Links { note: from, to: Some(to), ..Links::default() }, render::route)
        }
        Command::Status => {
            let session = session()?;
            session.show(&Stats {}, |out, stats| render::status(out, session.vault().root(), stats))
        }
        Command::Index { no_embed, rebuild, require_embeddings } => session()?
            .show(&BuildIndex { no_embed, rebuild, require_embeddings, ..BuildIndex::default() }, render::indexed),
        Command::Embed { retry_failed, reembed } => {
            let embed = BuildIndex { retry_failed, reembed, require_embeddings: true, ..BuildIndex::default() };
            session()?.show(&embed, render::indexed)
        }
        Command::Model(command) => model::run(command, json),
        Command::Eval(eval) => print(&eval.run(locate)?, json, eval::render),
        Command::Doctor { all } => {
            let report = doctor::examine(vault.as_deref())?;
            return print(&report, json, |out, report| doctor::render(out, report, all)).map(|()| report.ok);
        }
        Command::Repos => session()?.show(&Repos {}, sync::repos),
        Command::Sync { paths, commit, resolve, dry_run } => {
            let session = session()?;
            // A path is the vault's, unless only the working directory has it.
            let located =
                |path: String| if session.vault().root().join(&path).exists() { Ok(path) } else { absolute(&path) };
            let paths = paths.into_iter().map(located).collect::<Result<_>>()?;
            let synced = session.run(&Sync {
                paths,
                commit: Some(commit),
                resolve: resolve.map(Into::into),
                dry_run: Some(dry_run),
            })?;
            return print(&synced, json, sync::synced).map(|()| synced.repos.iter().all(|it| !it.needs_user));
        }
        Command::Backup { dir } => {
            let to = if crate::sync::backup::over_ssh(&dir).is_some() { dir } else { absolute(&dir)? };
            let backup = session()?.run(&Backup { to })?;
            return print(&backup, json, sync::backed_up).map(|()| backup.repos.iter().all(|it| it.error.is_none()));
        }
        Command::Daemon(command) => manage_daemon(&command, &locate()?, json),
        Command::Write(command) => writes::run(&session()?, command),
        Command::Memory(command) => memory::run(&session()?, command),
        Command::Chat(arguments) => chat::run(&session()?, arguments),
        Command::Schema(command) => schemas::run(&session()?, command),
        Command::Record(command) => records::run(&session()?, command),
        Command::Sql(arguments) => queries::sql(&session()?, arguments),
        Command::View(command) => queries::view(&session()?, command),
        Command::Extension(command) => return queries::extension(&session()?, command),
        Command::Export(arguments) => records::export(&session()?, arguments),
        Command::Code(command) => code::run(&session()?, command),
        Command::Mcp { read_only, tools } => {
            let capability = |group| match group {
                ToolGroup::Records => Capability::ReadRecords,
                ToolGroup::Sync => Capability::Sync,
                ToolGroup::Research => Capability::Research,
            };
            mcp::serve(vault, read_only, tools.into_iter().map(capability).collect())
        }
        Command::Serve { listen } => user::serve(locate()?, &listen, json),
        Command::User(command) => user::run(&locate()?, command, json),
        Command::Call { tool, arguments } => {
            let entry = Entry::find(&tool, |_| true)?;
            terminal::print_json(&session()?.for_tools().call(entry.name, json_argument(arguments)?)?)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "rootnote", &mut script);
            terminal::print(&script)
        }
    };
    done.map(|()| true)
}

fn init(folder: Option<PathBuf>, layout: Option<LayoutName>, json: bool) -> Result<()> {
    let folder = folder.or_else(|| variable("ROOTNOTE_VAULT").map(PathBuf::from));
    let initialised = git::init::init(
        folder.as_deref().unwrap_or(Path::new(".")),
        Places::from_environment()?,
        layout,
        &Identity::of_this_process().mind,
    )?;
    print(&initialised, json, render::initialised)
}

fn absolute(path: &str) -> Result<String> {
    std::path::absolute(path)
        .map(|it| it.to_string_lossy().into_owned())
        .map_err(|cause| Error::io(format_args!("locate \"{path}\""), &cause))
}

fn manage_daemon(command: &DaemonCommand, vault: &Vault, json: bool) -> Result<()> {
    #[derive(serde::Serialize)]
    struct State {
        running: bool,
        #[serde(flatten)]
        status: Option<daemon::HostStatus>,
    }
    match command {
        DaemonCommand::Run => {
            daemon::log::to_files(vault);
            daemon::run(vault, assistant::upkeep::after_use)
        }
        DaemonCommand::Stop => {
            let stopped = daemon::stop(vault)?;
            print(&serde_json::json!({ "stopped": stopped }), json, |out, _| render::daemon_stopped(out, stopped))
        }
        DaemonCommand::Status => {
            let status = daemon::status(vault)?;
            print(&State { running: status.is_some(), status }, json, |out, state| {
                render::daemon_status(out, state.status.as_ref())
            })
        }
    }
}

fn print<T: serde::Serialize>(result: &T, json: bool, render: impl FnOnce(&mut Text, &T)) -> Result<()> {
    if json {
        return terminal::print_json(result);
    }
    let mut out = Text::default();
    render(&mut out, result);
    out.print()
}

/// The argument itself, or for `-` all of stdin.
fn text_or_stdin(given: String) -> Result<String> {
    let bytes = if given == "-" { read_stdin()? } else { given.into_bytes() };
    if bytes.len() > LARGEST_REQUEST {
        return Err(request_too_large());
    }
    let text =
        str::from_utf8(&bytes).map_err(|_| Error::refused("stdin is not UTF-8", "Convert it, as `iconv` does"))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Up to one byte over the limit.
fn read_stdin() -> Result<Vec<u8>> {
    static IS_READ: AtomicBool = AtomicBool::new(false);
    // A second text would be empty, and an edit would take that for a deletion.
    if IS_READ.swap(true, Ordering::Relaxed) {
        return Err(Error::refused("only one text can come from stdin", "Give - once, and the others as arguments"));
    }
    let (mut stdin, mut bytes) = (std::io::stdin().take(LARGEST_REQUEST as u64 + 1), Vec::new());
    stdin.read_to_end(&mut bytes).map_err(|cause| Error::io("read stdin", &cause))?;
    Ok(bytes)
}

fn json_argument(given: String) -> Result<serde_json::Value> {
    serde_json::from_str(&text_or_stdin(given)?).map_err(|cause| {
        Error::refused(
            format!("the arguments are not valid JSON: {cause}"),
            r#"Give one object in single quotes, such as '{"query":"backups"}'"#,
        )
    })
}
