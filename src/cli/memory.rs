//! The commands that keep the memory in order, and their output. The doc comments are the help text.

use clap::{Subcommand, ValueEnum};

use super::arguments::{Filter, Page};
use super::judging::{self, JudgingCommand};
use super::session::Session;
use super::terminal::{self, FAINT, HEADING, NOTICE, PATH, PLAIN, Text};
use super::write_arguments::Write;
use super::{text_or_stdin, writes};
use crate::error::Result;
use crate::note::names::counted;
use crate::ops::knowledge::{Standing, Survey, Surveyed};
use crate::ops::writes::dream::{Dream, Dreamt};
use crate::ops::writes::relate::{Relate, Settle};
use crate::ops::writes::review::{Review, Reviewed, Shown};
use crate::search::{Origin, ShownRelation};

const HOTTEST_SHOWN: usize = 10;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum MemoryCommand {
    /// Record a typed link between two notes, or end one
    Relate {
        /// A path, name, title or alias
        from: String,
        /// Such as depends_on
        relation: String,
        /// A note, which need not be written yet
        to: String,
        /// Where it comes from
        #[arg(long)]
        source: Option<String>,
        /// From 0 to 1
        #[arg(long, allow_negative_numbers = true)]
        confidence: Option<f64>,
        /// Its first day
        #[arg(long, value_name = "DATE")]
        valid_from: Option<String>,
        /// Its last day
        #[arg(long, value_name = "DATE")]
        valid_to: Option<String>,
        /// End it: on --valid-to, or else as of today
        #[arg(long)]
        end: bool,
        /// In a conflict: end the other value, keep both, or take this one back
        #[arg(long, value_enum)]
        settle: Option<SettleName>,
        #[command(flatten)]
        write: Write,
    },
    /// Show the notes' tiers, heat and use, and put a model to their upkeep
    #[command(subcommand)]
    Knowledge(KnowledgeCommand),
    /// Archive the agents' superseded notes, and propose all other upkeep
    Dream {
        /// Show what it finds, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// List the proposals, show one, or answer it
    Review {
        /// A proposal's id
        id: Option<String>,
        /// accept or reject; for a conflict replace, both or reject
        answer: Option<String>,
        /// The title of the card that a distill proposal asks for
        #[arg(long)]
        title: Option<String>,
        /// Its text, or - to read that from stdin
        #[arg(long, allow_hyphen_values = true)]
        text: Option<String>,
        #[command(flatten)]
        page: Page,
        #[command(flatten)]
        write: Write,
    },
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum KnowledgeCommand {
    /// Count the notes of each tier, and name the hottest
    Stats,
    /// List notes with their tier and heat, the hottest first
    List {
        #[command(flatten)]
        filter: Filter,
        #[command(flatten)]
        page: Page,
    },
    /// Show one note's tier, heat, use and author
    Show {
        /// A path, name, title or alias
        note: String,
    },
    /// Say which edit would raise a note's tier, and queue a reference for distilling
    Promote {
        /// A path, name, title or alias
        note: String,
    },
    #[command(flatten)]
    Judging(JudgingCommand),
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum SettleName {
    Replace,
    Both,
    Reject,
}

impl From<SettleName> for Settle {
    fn from(name: SettleName) -> Self {
        match name {
            SettleName::Replace => Self::Replace,
            SettleName::Both => Self::Both,
            SettleName::Reject => Self::Reject,
        }
    }
}

pub fn run(session: &Session, command: MemoryCommand) -> Result<()> {
    let one = |note: String, promote: bool| {
        let surveyed = session.run(&Survey { note: Some(note), promote, ..Survey::default() })?;
        surveyed.notes.iter().try_for_each(|it| session.print(it, one_note))
    };
    match command {
        MemoryCommand::Relate { from, relation, to, source, confidence, valid_from, valid_to, end, settle, write } => {
            let settle = settle.map(Into::into);
            // JSON has no such numbers, and would drop them.
            let confidence = confidence.map(|it| if it.is_finite() { it } else { f64::MAX });
            let (end, write) = (Some(end), write.into());
            session.show(
                &Relate { from, relation, to, source, confidence, valid_from, valid_to, end, settle, write },
                writes::written,
            )
        }
        MemoryCommand::Knowledge(KnowledgeCommand::Stats) => {
            session.show(&Survey { limit: Some(HOTTEST_SHOWN), ..Survey::default() }, stats)
        }
        MemoryCommand::Knowledge(KnowledgeCommand::List { filter, page }) => {
            let survey = Survey { filter: filter.into(), limit: page.limit, cursor: page.cursor, ..Survey::default() };
            session.show(&survey, |out, surveyed| {
                surveyed.notes.iter().for_each(|it| row(out, it));
                terminal::remark_on_more(surveyed.cursor.as_deref());
            })
        }
        MemoryCommand::Knowledge(KnowledgeCommand::Show { note }) => one(note, false),
        MemoryCommand::Knowledge(KnowledgeCommand::Promote { note }) => one(note, true),
        MemoryCommand::Knowledge(KnowledgeCommand::Judging(command)) => judging::run(session, command),
        MemoryCommand::Dream { dry_run } => session.show(&Dream { dry_run }, |out, it| dreamt(out, it, dry_run)),
        MemoryCommand::Review { id, answer, title, text, page, write } => {
            let text = text.map(text_or_stdin).transpose()?;
            session.show(
                &Review { id, answer, title, text, limit: page.limit, cursor: page.cursor, write: write.into() },
                reviewed,
            )
        }
    }
}

pub fn provenance(origin: &Origin) -> impl Iterator<Item = String> {
    let remarks = [
        origin
            .valid_from
            .map(|day| format!("{} {day}", if origin.upcoming { "not valid before" } else { "valid from" })),
        origin.valid_to.map(|day| format!("{} {day}", if origin.expired { "expired after" } else { "valid to" })),
        origin.confidence.map(|it| format!("confidence {it}")),
        (!origin.sources.is_empty()).then(|| format!("source: {}", origin.sources.join("; "))),
    ];
    remarks.into_iter().flatten()
}

pub fn relation(out: &mut Text, relation: &ShownRelation) {
    out.add(PLAIN, "  ")
        .add(PATH, &relation.from)
        .add(PLAIN, format_args!(" {} ", relation.relation))
        .add(PATH, &relation.to);
    let remarks: Vec<_> = provenance(&relation.origin).collect();
    out.line(FAINT, if remarks.is_empty() { String::new() } else { format!("  {}", remarks.join(" · ")) });
}

fn stats(out: &mut Text, surveyed: &Surveyed) {
    let tiers: Vec<_> = surveyed.tiers.iter().map(|(tier, count)| format!("{count} {}", tier.name())).collect();
    for (label, value) in [
        ("Notes", format!("{}, {} of them agents'", surveyed.total, surveyed.by_agents)),
        ("Tiers", tiers.join(", ")),
        ("Searches", surveyed.searches.to_string()),
        ("Proposals", surveyed.proposals.to_string()),
    ] {
        out.add(HEADING, format_args!("{label:<11}")).line(PLAIN, value);
    }
    if surveyed.searches > 0 {
        out.end_line().line(HEADING, "Warmest notes");
        surveyed.notes.iter().for_each(|it| row(out, it));
    }
}

fn row(out: &mut Text, note: &Standing) {
    out.add(FAINT, format_args!("{:>7.2}  {:<9}  ", note.heat, note.tier.name())).line(PATH, &note.path);
}

fn one_note(out: &mut Text, note: &Standing) {
    out.add(PATH, &note.path).line(PLAIN, format_args!("  {}", note.title));
    let author = note.created_by.as_deref().unwrap_or("not committed yet");
    for (label, value) in [
        ("Tier", format!("{}, after {}", note.tier.name(), counted(note.revisions, "revision"))),
        (
            "Heat",
            format!(
                "{:.2}, from {} and {}",
                note.heat,
                counted(note.recalls as usize, "recall"),
                counted(note.reads as usize, "read")
            ),
        ),
        ("Author", format!("{author}; it counts as {}", if note.by_agents { "an agent's note" } else { "yours" })),
    ] {
        out.add(HEADING, format_args!("{label:<8}")).line(PLAIN, value);
    }
    if let Some(next) = &note.next {
        out.line(PLAIN, next);
    }
    if let Some(id) = &note.proposal {
        out.line(PLAIN, format_args!("Write its card with: rootnote review {id} accept --title TITLE --text TEXT"));
    }
}

fn heading(out: &mut Text, proposal: &Shown) {
    out.add(HEADING, &proposal.id).add(NOTICE, format_args!("  {}  ", proposal.kind));
    out.line(PATH, proposal.notes.first().map_or("", String::as_str))
        .line(PLAIN, format_args!("    {}", proposal.evidence));
}

fn dreamt(out: &mut Text, dreamt: &Dreamt, is_dry_run: bool) {
    for path in &dreamt.archived {
        out.add(FAINT, if is_dry_run { "would archive  " } else { "archived  " }).line(PATH, path);
    }
    if let Some(change) = dreamt.written.as_ref().and_then(|it| it.change.as_ref()) {
        out.line(PLAIN, format_args!("`rootnote revert {change}` brings them back."));
    }
    dreamt.written.iter().flat_map(|it| &it.why).for_each(|why| terminal::remark(NOTICE, "note", why));
    for note in &dreamt.drifted {
        out.add(FAINT, "code changed  ")
            .add(PATH, &note.path)
            .line(PLAIN, format_args!("  {}", note.trusted.remark().unwrap_or_default()));
    }
    dreamt.proposals.iter().for_each(|it| heading(out, it));
    let count = counted(dreamt.proposals.len(), "proposal");
    match (dreamt.proposals.len(), is_dry_run) {
        (0, _) => out.line(PLAIN, "Nothing to propose."),
        (_, true) => out.line(PLAIN, format_args!("{count}; none was queued.")),
        (_, false) => out.line(PLAIN, format_args!("{count}; `rootnote review` shows the diffs.")),
    };
}

fn reviewed(out: &mut Text, reviewed: &Reviewed) {
    match reviewed {
        Reviewed::Listed { total: 0, .. } => {
            out.line(PLAIN, "No proposal is waiting. `rootnote dream` looks for more.");
        }
        Reviewed::Listed { proposals, total, cursor, .. } => {
            terminal::remark_on_more(cursor.as_deref());
            for proposal in proposals {
                heading(out, proposal);
                writes::diff(out, &proposal.diff);
                out.end_line();
            }
            out.line(
                PLAIN,
                format_args!("{}. Answer with: rootnote review ID accept|reject", counted(*total, "proposal")),
            );
        }
        Reviewed::Closed { id, .. } => {
            out.line(PLAIN, format_args!("{id} is answered."));
        }
        Reviewed::Written(written) => writes::written(out, written),
    }
}
