//! Translates the commands that write into operations, and shows what they did.

use std::io::IsTerminal;

use anstyle::AnsiColor;
use serde_json::{Map, Value};

use super::session::Session;
use super::terminal::{self, FAINT, HEADING, NOTICE, PATH, PLAIN, Text};
use super::write_arguments::{CheckerName, SectionCommand, WriteCommand};
use super::{memory, text_or_stdin};
use crate::error::{Error, Result};
use crate::ops::history::{Changes, History, PastChange};
use crate::ops::writes::Written;
use crate::ops::writes::commit::{Commit, Commits};
use crate::ops::writes::confirm::{Checker, Confirm};
use crate::ops::writes::create::CreateNote;
use crate::ops::writes::fields::{ArchiveNote, SetFields};
use crate::ops::writes::rename::RenameNote;
use crate::ops::writes::revert::Revert;
use crate::ops::writes::sections::{AddSection, MoveSection, RemoveSection};
use crate::ops::writes::text::{Append, Edit, Replacement};
use crate::records::as_typed;

pub fn run(session: &Session, command: WriteCommand) -> Result<()> {
    match command {
        WriteCommand::New { title, text, note_type, path, tags, fields, source, separate, write } => {
            let (text, fields) = (text_or_stdin(text)?, assignments(&fields)?);
            session.show(
                &CreateNote {
                    title,
                    text,
                    note_type,
                    path,
                    tags,
                    fields,
                    source,
                    separate: Some(separate),
                    write: write.into(),
                },
                written,
            )
        }
        WriteCommand::Edit { note, old, section, new, write } => {
            let places: Vec<_> = old
                .into_iter()
                .map(|it| (Some(it), None))
                .chain(section.into_iter().map(|it| (None, Some(it))))
                .collect();
            if places.len() != new.len() {
                return Err(Error::refused("there is not one --new for each --old or --section", "Give them in pairs"));
            }
            let edits = places
                .into_iter()
                .zip(new)
                .map(|((old, section), new)| Ok(Replacement { old, section, new: text_or_stdin(new)? }));
            session.show(&Edit { note, edits: edits.collect::<Result<_>>()?, write: write.into() }, written)
        }
        WriteCommand::Append { note, text, section, source, write } => {
            session.show(&Append { note, text: text_or_stdin(text)?, section, source, write: write.into() }, written)
        }
        WriteCommand::Section(SectionCommand::Add { note, heading, text, level, after, source, write }) => session
            .show(
                &AddSection { note, heading, text: text_or_stdin(text)?, level, after, source, write: write.into() },
                written,
            ),
        WriteCommand::Section(SectionCommand::Remove { note, section, write }) => {
            session.show(&RemoveSection { note, section, write: write.into() }, written)
        }
        WriteCommand::Section(SectionCommand::Move { note, section, after, write }) => {
            session.show(&MoveSection { note, section, after, write: write.into() }, written)
        }
        WriteCommand::Set { note, fields, remove, add_tag, remove_tag, write } => {
            let fields = assignments(&fields)?;
            session.show(
                &SetFields { note, fields, remove, add_tags: add_tag, remove_tags: remove_tag, write: write.into() },
                written,
            )
        }
        WriteCommand::Rename { note, to, across_repos, write } => {
            session.show(&RenameNote { note, to, across_repos: Some(across_repos), write: write.into() }, written)
        }
        WriteCommand::Archive { note, restore, write } => {
            session.show(&ArchiveNote { note, restore: Some(restore), write: write.into() }, written)
        }
        WriteCommand::Confirm { note, sections, by, write } => {
            // Agents run commands too, and their word must not pass for the person's.
            let is_human = by.map_or(std::io::stdin().is_terminal(), |it| it == CheckerName::Human);
            session.show(
                &Confirm {
                    note,
                    sections,
                    by: Some(if is_human { Checker::Human } else { Checker::Agent }),
                    write: write.into(),
                },
                written,
            )
        }
        WriteCommand::History { note, change, actor, session: id, since, page } => session.show(
            &History { note, change, actor, session: id, since, limit: page.limit, cursor: page.cursor },
            history,
        ),
        WriteCommand::Revert { change, session: id, note, to, write } => {
            session.show(&Revert { change, session: id, note, to, write: write.into() }, written)
        }
        WriteCommand::Commit { reason, allow_deletions, allow_credentials, dry_run } => {
            session.show(&Commit { reason, allow_deletions, allow_credentials, dry_run }, commits)
        }
    }
}

pub fn assignments(given: &[String]) -> Result<Map<String, Value>> {
    let assignment = |text: &String| {
        let (key, value) = text
            .split_once('=')
            .ok_or_else(|| Error::refused(format!("\"{text}\" has no value"), "Write it as KEY=VALUE"))?;
        Ok((key.trim().to_owned(), as_typed(value)))
    };
    given.iter().map(assignment).collect()
}

pub fn written(out: &mut Text, written: &Written) {
    match (&written.change, &written.diff) {
        (_, Some(lines)) if !lines.is_empty() => diff(out, lines),
        (None, _) if let Some(id) = &written.proposal => {
            out.add(PATH, &written.path).add(PLAIN, "  proposal ").line(HEADING, id);
        }
        (None, _) => {
            out.add(PATH, &written.path).line(PLAIN, "  no change to its text");
        }
        (Some(change), _) => {
            out.add(PATH, &written.path).add(
                PLAIN,
                written.section.as_ref().filter(|it| *it != "_top").map(|it| format!("#{it}")).unwrap_or_default(),
            );
            out.add(PLAIN, "  change ").add(HEADING, change);
            out.line(FAINT, written.version.as_ref().map_or("  removed".into(), |it| format!("  version {it}")));
        }
    }
    if let Some(count) = written.relinked.filter(|&it| it > 0) {
        out.line(PLAIN, format_args!("Links rewritten: {count}"));
    }
    for similar in &written.similar {
        out.add(PLAIN, "Similar: ")
            .add(PATH, &similar.path)
            .add(FAINT, format_args!("  overlap {:.2}", similar.overlap));
        out.line(
            FAINT,
            similar.kept_apart.as_ref().map(|why| format!(", kept apart because {why}")).unwrap_or_default(),
        );
    }
    for other in written.conflict.iter().flat_map(|it| &it.with) {
        memory::relation(out.add(NOTICE, "Conflicts with"), other);
    }
    let remarks = [
        written.merged.then(|| "It repeats that note, and was merged into it. --separate keeps it apart.".to_owned()),
        written
            .conflict
            .as_ref()
            .map(|_| "Settle it with --settle replace, both or reject, or later in `rootnote review`.".to_owned()),
        written.checkpointed.then(|| "Your own edits to the note were committed first, under your name.".to_owned()),
        (!written.left.is_empty())
            .then(|| format!("Links to the former name were left in {}.", written.left.join(", "))),
        written.why.clone(),
        written.warning.clone(),
    ];
    remarks.iter().flatten().for_each(|remark| terminal::remark(NOTICE, "note", remark));
}

fn history(out: &mut Text, history: &Changes) {
    if history.changes.is_empty() {
        out.line(PLAIN, "No changes.");
    }
    for change in &history.changes {
        one_change(out, change);
        if let Some(lines) = &change.diff {
            if let Some(session) = &change.session {
                out.line(FAINT, format_args!("    session {session}"));
            }
            diff(out.end_line(), lines);
        }
    }
    terminal::remark_on_more(history.cursor.as_deref());
}

pub fn one_change(out: &mut Text, change: &PastChange) {
    let time = terminal::minute(change.time);
    let others = change.notes_beyond(1);
    out.add(HEADING, short_id(&change.id)).add(FAINT, format_args!("  {time}  "));
    let via = change.via().map(|it| format!(" via {it}")).unwrap_or_default();
    out.add(PLAIN, format_args!("{}{via}  {}  ", change.actor, change.op))
        .add(PATH, change.notes.first().map_or("", String::as_str));
    out.line(PLAIN, if others > 0 { format!(" and {others} more") } else { String::new() });
    if let Some(reason) = &change.reason {
        out.line(PLAIN, format_args!("    {reason}"));
    }
}

/// A commit's id is cut to the length of a change's.
pub fn short_id(id: &str) -> &str {
    &id[..id.floor_char_boundary(12)]
}

fn commits(out: &mut Text, commits: &Commits) {
    for repo in &commits.repos {
        for (word, path) in
            repo.changed.iter().map(|it| ("changed", it)).chain(repo.deleted.iter().map(|it| ("deleted", it)))
        {
            out.add(FAINT, format_args!("{word}  ")).line(PATH, path);
        }
    }
    match &commits.change {
        Some(change) => out.add(PLAIN, "Committed as change ").line(HEADING, change),
        None => out.line(PLAIN, if commits.repos.is_empty() { "Nothing to commit." } else { "Nothing was committed." }),
    };
}

pub fn diff(out: &mut Text, lines: &str) {
    for line in lines.lines() {
        let style = match line.bytes().next() {
            Some(b'+') => AnsiColor::Green.on_default(),
            Some(b'-') => AnsiColor::Red.on_default(),
            Some(b'@') => FAINT,
            _ => PLAIN,
        };
        out.line(style, line);
    }
}
