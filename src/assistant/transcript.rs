//! A conversation as notes: its own, and one for each piece of reasoning.

use super::conversation::{Conversation, Turn, Verdict};
use super::store::Open;
use crate::error::Result;
use crate::note::names;
use crate::note::secrets::without_credentials;
use crate::ops::writes::conversation::{Addition, KeepConversation};
use crate::ops::writes::rename::RenameNote;
use crate::ops::writes::{WriteArguments, Written};
use crate::ops::{Caller, Door, Identity};
use crate::vault::assistant::CHATS;

const SHARED_FOLDER: &str = "conversations/";

impl Conversation {
    pub fn note(&self, identity: &Identity) -> String {
        format!("{CHATS}/{}/{}.md", identity.author(), self.stem)
    }

    /// Its note, and the folder of its reasoning.
    pub(super) fn own_paths(&self, identity: &Identity) -> [String; 2] {
        [self.note(identity), format!("{CHATS}/{}/reasoning/{}", identity.author(), self.id)]
    }
}

/// No workspace holds conversations.
fn at_home(door: &Door<'_>) -> Caller {
    let identity = Identity { folder: None, workspace: None, project: None, ..door.caller.identity.clone() };
    Caller { identity, ..door.caller.clone() }
}

/// Adds the turns that the note lacks. It only appends, so the author's own edits to it stay.
pub(super) fn keep(door: &Door<'_>, open: &mut Open, model: &str) -> Result<()> {
    let (id, stem, title) = (&open.id, &open.stem, &open.title);
    let turns = || open.turns.iter().enumerate().skip(open.noted);
    let text = without_credentials(&turns().filter_map(|it| paragraph(it.1)).collect::<Vec<_>>().join("\n"));
    if text.is_empty() {
        return Ok(());
    }
    let opening = format!("---\ntype: conversation\nconversation: \"{id}\"\n---\n# {title}\n");
    let reasoning = turns().filter_map(|(at, turn)| match turn {
        Turn::Reply(reply) if !reply.reasoning.is_empty() => Some(Addition {
            path: format!("reasoning/{id}/{stem}-reasoning-{at}.md"),
            opening: format!("---\ntype: reasoning\nreasoning_in: \"[[{stem}]]\"\n---\n# Reasoning: {title}\n"),
            text: without_credentials(&closed(&reply.reasoning)),
        }),
        _ => None,
    });
    let notes = [Addition { path: format!("{stem}.md"), opening, text }].into_iter().chain(reasoning).collect();
    let mut caller = at_home(door);
    caller.identity.assistant = Some(model.to_owned());
    door.run_as(caller, &KeepConversation { notes })?;
    open.noted = open.turns.len();
    open.save()
}

fn paragraph(turn: &Turn) -> Option<String> {
    match turn {
        Turn::Question { text, time, .. } => {
            let time = time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %T").to_string();
            Some(format!("## {time}\n\n{}", text.lines().map(|it| format!("> {it}\n")).collect::<String>()))
        }
        Turn::Reply(reply) => (!reply.text.is_empty()).then(|| closed(&reply.text)),
        Turn::Outcome { verdict: verdict @ (Verdict::Approved | Verdict::Denied), step, .. } => {
            Some(format!("({step}: {})\n", verdict.word()))
        }
        _ => None,
    }
}

/// A reply that was cut off in a code block must not take all later ones into it.
fn closed(text: &str) -> String {
    let mut open: Option<&str> = None;
    for line in text.lines() {
        open = match open {
            // One that is indented belongs to a list, and ends with that.
            None => fence(line).filter(|(_, rest)| !rest.contains('`')).map(|(mark, _)| mark),
            Some(opening) => {
                let closes =
                    fence(line.trim()).is_some_and(|(mark, rest)| mark.starts_with(opening) && rest.is_empty());
                (!closes).then_some(opening)
            }
        };
    }
    open.map_or_else(|| format!("{text}\n"), |mark| format!("{text}\n{mark}\n"))
}

/// The run of backticks or tildes that makes `line` a fence, and what follows that.
fn fence(line: &str) -> Option<(&str, &str)> {
    let rest = line.trim_start_matches(if line.starts_with('~') { '~' } else { '`' });
    Some(line.split_at(line.len() - rest.len())).filter(|(mark, _)| mark.len() >= 3)
}

/// Moves its note into the shared vault. The reasoning stays behind, and so does whatever is said later.
pub fn share(door: &Door<'_>, conversation: &Conversation, to: Option<&str>) -> Result<Written> {
    let to = to.unwrap_or(SHARED_FOLDER);
    // A bare name would leave it in its folder.
    let to = if to.contains('/') || names::is_note(to) { to.to_owned() } else { format!("{SHARED_FOLDER}{to}") };
    let note = format!("/{}", conversation.note(&door.caller.identity));
    door.run_as(at_home(door), &RenameNote { note, to, across_repos: Some(true), write: WriteArguments::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_leaves_no_code_block_open() {
        for (reply, added) in [
            ("```sh\nls", "```\n"),
            ("~~~\nls", "~~~\n"),
            ("````md\n```\nls\n```", "````\n"),
            ("````md\n```\n````", ""),
            ("```sh\nls\n  ```", ""),
            ("```ls``` lists", ""),
        ] {
            assert_eq!(closed(reply), format!("{reply}\n{added}"));
        }
    }
}
