//! `sql`, `view` and `extension`, and their output. The doc comments are the help text.

use clap::{Args, Subcommand};
use serde_json::json;

use super::arguments::Page;
use super::session::Session;
use super::table::{self, TableFormat};
use super::terminal::{self, FAINT, HEADING, MATCH, NOTICE, PATH, PLAIN, Text};
use super::{schemas, text_or_stdin, writes};
use crate::error::Result;
use crate::note::names::counted;
use crate::ops::Operation;
use crate::ops::records::approve::{Approve, Described, ListPrograms, Program};
use crate::ops::records::hooks::RunPending;
use crate::ops::records::sql::{Extent, Rows, RunView, Sql};
use crate::records::approvals::State;

#[derive(Debug, Args)]
pub struct SqlArguments {
    /// One SELECT, or - to read it from stdin; `SELECT * FROM tables` lists the tables
    #[arg(allow_hyphen_values = true)]
    query: String,
    #[command(flatten)]
    output: Output,
}

#[derive(Debug, Args)]
pub struct Output {
    /// A value for each :name in the query
    #[arg(value_name = "NAME=VALUE")]
    params: Vec<String>,
    /// Take archived notes in too
    #[arg(long)]
    archived: bool,
    /// How to write the rows
    #[arg(long, value_enum, default_value_t)]
    format: TableFormat,
    #[command(flatten)]
    page: Page,
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum ViewCommand {
    #[command(flatten)]
    Manage(Manage),
    /// Run an approved view
    Run {
        /// Its name
        name: String,
        #[command(flatten)]
        output: Output,
    },
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum ExtensionCommand {
    #[command(flatten)]
    Manage(Manage),
    /// Run the reactions that are due, and those that have failed
    RunPending,
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Manage {
    /// List them, each with whether it is approved
    List,
    /// Print one's files and hash
    Show {
        /// Its name
        name: String,
    },
    /// Let one run on this machine, as it is now
    Approve {
        /// Its name
        name: String,
        /// Only if it still has this hash, as `show` gave it
        #[arg(long)]
        hash: Option<String>,
    },
    /// Stop one from running; an extension's pending reactions are dropped
    Revoke {
        /// Its name
        name: String,
    },
}

pub fn sql(session: &Session, SqlArguments { query, output }: SqlArguments) -> Result<()> {
    let (query, params) = (text_or_stdin(query)?, writes::assignments(&output.params)?);
    show_rows(session, output, |extent| Sql { query, params, extent })
}

pub fn view(session: &Session, command: ViewCommand) -> Result<()> {
    match command {
        ViewCommand::Manage(command) => manage(session, Program::View, command),
        ViewCommand::Run { name, output } => {
            let params = writes::assignments(&output.params)?;
            show_rows(session, output, |extent| RunView { view: name, params, extent })
        }
    }
}

/// Gives `false` if a reaction has failed.
pub fn extension(session: &Session, command: ExtensionCommand) -> Result<bool> {
    let ExtensionCommand::Manage(command) = command else {
        let ran = session.run(&RunPending { retry: true })?;
        let printed = session.print(&ran, |out, ran| {
            for failure in &ran.failed {
                out.line(MATCH, failure);
            }
            let (count, failed) = (counted(ran.ran, "reaction"), ran.failed.len());
            out.line(PLAIN, format_args!("{count} ran, {failed} failed, {} wait for an approval.", ran.waiting));
        });
        return printed.map(|()| ran.failed.is_empty());
    };
    manage(session, Program::Extension, command).map(|()| true)
}

/// Unlike a tool's, these results are not cut into pages, since they are what a script is after.
fn show_rows<O: Operation<Output = Rows>>(
    session: &Session,
    output: Output,
    input: impl FnOnce(Extent) -> O,
) -> Result<()> {
    let extent = Extent { archived: Some(output.archived), limit: output.page.limit, cursor: output.page.cursor };
    let found = session.run_in_full(&input(extent))?;
    super::print(&found, session.speaks_json() || output.format == TableFormat::Json, |out, found| {
        let rows: Vec<Vec<_>> = found.rows.iter().map(|it| it.values().cloned().collect()).collect();
        table::render(out, &found.columns, &rows, output.format, found.cursor.as_deref());
        found.degraded.iter().for_each(|it| terminal::remark(NOTICE, "note", it));
    })
}

fn manage(session: &Session, kind: Program, command: Manage) -> Result<()> {
    let approve = |name, hash, revoke| session.print(&session.run(&Approve { kind, name, hash, revoke })?, heading);
    match command {
        Manage::List => {
            let all = session.run(&ListPrograms { kind, name: None })?;
            session.print(&json!({ format!("{}s", kind.name()): all }), |out, _| {
                all.iter().for_each(|it| heading(out, it));
                if all.is_empty() {
                    out.line(FAINT, format_args!("There is none in .rootnote/{}s/.", kind.name()));
                }
            })
        }
        Manage::Show { name } => {
            session.print(&session.run(&ListPrograms { kind, name: Some(name) })?[0], |out, it| {
                heading(out, it);
                schemas::fields(out, &it.content.params);
                for (path, text) in &it.content.files {
                    out.end_line().line(PATH, path).flowing(PLAIN, text.trim_end()).end_line();
                }
            })
        }
        Manage::Approve { name, hash } => approve(name, hash, false),
        Manage::Revoke { name } => approve(name, None, true),
    }
}

fn heading(out: &mut Text, it: &Described) {
    let content = &it.content;
    out.add(HEADING, &it.name)
        .add(if it.state == State::Approved { PLAIN } else { NOTICE }, format_args!("  {}", it.state.name()));
    out.add(FAINT, content.hash.as_ref().map(|it| format!("  {}", &it[..16])).unwrap_or_default());
    out.line(PLAIN, content.description.as_ref().map(|it| format!("  {it}")).unwrap_or_default());
    if let Some(manifest) = &content.manifest {
        let [events, rights] = [json!(manifest.events), json!(manifest.capabilities)].map(|it| table::cell(&it));
        let pending = content.pending.unwrap_or(0);
        out.line(
            FAINT,
            format_args!(
                "    on {events}; may {}; {pending} pending",
                if rights.is_empty() { "call no tool" } else { &rights }
            ),
        );
    }
    for trouble in it.error.iter().map(ToString::to_string).chain(content.last_failure.clone()) {
        out.line(MATCH, format_args!("    {trouble}"));
    }
}
