//! The commands of `knowledge` that use a model, and the record of its calls. The doc comments are the help text.

use clap::Subcommand;
use serde_json::json;

use super::session::{Session, ensure_person_if_confined};
use super::terminal::{self, FAINT, HEADING, NOTICE, PATH, PLAIN, Text};
use super::writes;
use crate::assistant::upkeep::{self, Round};
use crate::error::Result;
use crate::llm::record::{Call, Log};
use crate::note::names::counted;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum JudgingCommand {
    /// Have the assistant's model write a card with a note's main idea
    Distill {
        /// A path, name, title or alias
        note: String,
    },
    /// Have it answer the waiting link and distill proposals now, within the daily budget
    Upkeep,
    /// List the model calls on record, or show one with its prompt and reply
    Calls {
        /// A call's id; with --json, it has the exact request
        id: Option<String>,
        /// The most to list
        #[arg(long, short = 'n', default_value_t = 20)]
        limit: usize,
        /// Also the calls of the web app's accounts
        #[arg(long)]
        all: bool,
    },
}

pub fn run(session: &Session, command: JudgingCommand) -> Result<()> {
    let caller = session.caller();
    match command {
        JudgingCommand::Distill { note } => {
            session.print(&upkeep::distill(&session.door(&caller), &note)?, writes::written)
        }
        JudgingCommand::Upkeep => session.print(&upkeep::round(&session.door(&caller))?, round),
        JudgingCommand::Calls { id, limit, all } => {
            ensure_person_if_confined(session.vault())?;
            let (log, author) = (Log::of(session.vault()), caller.identity.author());
            let author = (!all).then_some(author.as_str());
            if let Some(id) = id {
                return session.print(&log.call(&id, author)?, one_call);
            }
            let calls = log.calls(author).take(limit).collect::<Result<Vec<_>>>()?;
            session.print(&json!({ "calls": calls }), |out, _| {
                calls.iter().for_each(|it| heading(out, it));
                if calls.is_empty() {
                    out.line(FAINT, "No model call is on record.");
                }
            })
        }
    }
}

fn round(out: &mut Text, round: &Round) {
    for it in &round.answers {
        out.add(NOTICE, format_args!("{}  ", it.kind))
            .add(PATH, it.notes.join(", "))
            .line(PLAIN, format_args!(": {}", it.outcome));
    }
    out.line(
        PLAIN,
        format_args!(
            "{} asked about; {} left today.",
            counted(round.answers.len(), "proposal"),
            counted(round.calls_left, "call")
        ),
    );
}

fn heading(out: &mut Text, call: &Call) {
    out.add(HEADING, &call.id).add(FAINT, format_args!("  {}  ", terminal::minute(call.time)));
    out.add(NOTICE, call.occasion.purpose.name())
        .add(PLAIN, format_args!("  {}  {}  ", call.occasion.subject, call.model));
    out.line(FAINT, call.outcome());
}

fn one_call(out: &mut Text, call: &Call) {
    heading(out, call);
    out.line(FAINT, &call.url);
    for (label, text) in call.passages() {
        out.end_line().line(HEADING, label).flowing(PLAIN, &text).end_line();
    }
}
