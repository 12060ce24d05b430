//! What each kind of proposal does once it is accepted.

use serde::{Deserialize, Serialize};

use super::{Draft, Instruction, Knowledge, duplicates, relating};
use crate::error::{Error, Result};
use crate::git::message::one_line;
use crate::index::{FileRef, Value};
use crate::note::provenance::{SUPERSEDES, relation_key};
use crate::note::{Note, Version, likeness, names};
use crate::vault::stored;
use crate::write::{Change, FileEdit};

/// The field by which a card points back to its source.
pub(super) const DISTILLED_FROM: &str = "distilled_from";
const LONGEST_CARD: usize = 1_000;

/// Part of the queue's stored format. Notes are named by their paths.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Remedy {
    Superseded {
        note: String,
    },
    Unused {
        note: String,
    },
    Correction {
        note: String,
        of: String,
    },
    Setting {
        note: String,
        replaces: String,
    },
    Duplicate {
        note: String,
        of: String,
    },
    /// The values are [keys](Value::key).
    Conflict {
        note: String,
        relation: String,
        older: String,
        newer: String,
    },
    Link {
        note: String,
        to: String,
    },
    Distill {
        note: String,
    },
    /// An agent's own change, which touches a note that instructs agents.
    Write {
        files: Vec<FileEdit>,
        reverts: Vec<(String, String)>,
    },
    /// What such a note has become by other hands than the person's. Accepting it changes no note.
    Rule {
        note: String,
        to: Option<Instruction>,
    },
    Chat(HeldWrite),
}

/// A call that a model made in chat. It is planned anew when it is accepted, so it has no change of its own.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeldWrite {
    pub author: String,
    pub conversation: String,
    pub model: String,
    /// The id that its change will have.
    pub change: String,
    pub tool: String,
    pub arguments: serde_json::Map<String, serde_json::Value>,
    pub diff: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    /// Of a conflict: the newer value replaces the older.
    Accept,
    /// Of a conflict: the newer value is taken back.
    Reject,
    /// Of a conflict only.
    KeepBoth,
}

/// One idea from a longer note.
pub struct Card<'a> {
    pub title: &'a str,
    pub text: &'a str,
}

impl Remedy {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Superseded { .. } => "superseded",
            Self::Unused { .. } => "unused",
            Self::Correction { .. } => "correction",
            Self::Setting { .. } => "setting",
            Self::Duplicate { .. } => "duplicate",
            Self::Conflict { .. } => "conflict",
            Self::Link { .. } => "link",
            Self::Distill { .. } => "distill",
            Self::Write { .. } => "write",
            Self::Rule { .. } => "rule",
            Self::Chat(_) => "chat",
        }
    }

    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Conflict { .. })
    }

    /// Any other answer only closes it.
    pub fn writes_on(&self, answer: Answer) -> bool {
        (answer == Answer::Accept && !matches!(self, Self::Rule { .. }))
            || (answer == Answer::Reject && self.is_conflict())
    }

    /// What the question is about, besides notes.
    pub(super) fn particulars(&self) -> Vec<String> {
        match self {
            Self::Conflict { relation, older, newer, .. } => vec![relation_key(relation), older.clone(), newer.clone()],
            Self::Write { .. } | Self::Rule { .. } | Self::Chat(_) => {
                vec![Version::of(stored::to_text(self).as_bytes()).to_string()]
            }
            _ => Vec::new(),
        }
    }

    /// Whether its evidence has ceased to hold, though no note has changed.
    pub(super) fn is_disproved(&self, knowledge: &Knowledge<'_>) -> bool {
        let read = |path: &str| knowledge.snapshot.vault.read_if_present(path).ok().flatten();
        match self {
            Self::Unused { note } => {
                knowledge.memory.usage.totals().notes.get(note).is_some_and(|it| it.recalls + it.reads > 0)
            }
            Self::Write { files, .. } => files
                .iter()
                .any(|it| read(it.old_path()) != it.before || (it.from.is_some() && read(&it.path).is_some())),
            Self::Rule { note, to } => {
                knowledge.instruction(note).is_ok_and(|now| now != *to)
                    || knowledge.memory.approvals.approved(note).is_ok_and(|it| it == *to)
            }
            _ => false,
        }
    }

    /// What accepting it would change.
    pub fn preview(&self, knowledge: &Knowledge<'_>) -> Result<Change> {
        let card = Card { title: "(your title)", text: "(its one idea, in a few sentences)" };
        self.change(knowledge, Answer::Accept, Some(card))
    }

    /// For an answer that it [writes on](Self::writes_on).
    pub fn change(&self, knowledge: &Knowledge<'_>, answer: Answer, card: Option<Card<'_>>) -> Result<Change> {
        let (snapshot, mut draft) = (knowledge.snapshot, Draft::new(knowledge.snapshot));
        let verb = match self {
            Self::Chat(_) => return Ok(Change::default()),
            Self::Write { files, reverts } => {
                let path = files.first().map(|it| it.path.clone()).unwrap_or_default();
                return Ok(Change {
                    path,
                    verb: "Accept a change to",
                    files: files.clone(),
                    reverts: reverts.clone(),
                    ..Change::default()
                });
            }
            Self::Rule { note, to } => {
                let [before, after] =
                    [knowledge.memory.approvals.approved(note)?, to.clone()].map(|it| it.map(|it| it.text + "\n"));
                return Ok(Change { files: vec![FileEdit::in_place(note, before, after)], ..Change::default() });
            }
            Self::Conflict { note, relation, older, newer } => {
                let values = knowledge.values(file(knowledge, note)?, relation)?;
                let with = |key: &str| values.iter().filter(|it| it.to.key() == key).collect::<Vec<_>>();
                let (older, newer) = (with(older), with(newer));
                let mut pairs = older.iter().flat_map(|old| newer.iter().map(move |new| (old, new)));
                let (old, new) = pairs.find(|(old, new)| knowledge.contradict(old, new)).ok_or_else(|| gone(note))?;
                if answer == Answer::Accept {
                    relating::replace(knowledge, &mut draft, old, new)?;
                } else {
                    relating::retract(&mut draft, new)?;
                }
                "Settle a conflict in"
            }
            Self::Superseded { note } | Self::Unused { note } => draft.archive(note).map(|()| "Archive")?,
            Self::Correction { note, of } => {
                let text = snapshot.vault.read(note)?;
                let correction = Note::parse_for(snapshot.catalog.app, note, &text);
                let link = draft.link(of, &Value::File(file(knowledge, note)?));
                draft.append(
                    of,
                    &format!("## {}\n\n{}\n\n(source: {link})", correction.title, likeness::body(&correction)),
                )?;
                draft.remove_link(note, SUPERSEDES, &Value::File(file(knowledge, of)?))?;
                draft.archive(note).map(|()| "Fold a correction into")?
            }
            Self::Setting { note, replaces } => {
                draft.add_link(note, SUPERSEDES, &Value::File(file(knowledge, replaces)?)).map(|()| "Set fields of")?
            }
            Self::Duplicate { note, of } => {
                let text = snapshot.vault.read(note)?;
                duplicates::merge(&mut draft, of, &Note::parse_for(snapshot.catalog.app, note, &text))?;
                draft.archive(note).map(|()| "Merge into")?
            }
            Self::Link { note, to } => {
                draft.add_link(note, "related", &Value::File(file(knowledge, to)?)).map(|()| "Link")?
            }
            Self::Distill { note } => {
                distill(knowledge, &mut draft, file(knowledge, note)?, card).map(|()| "Create")?
            }
        };
        Ok(draft.into_change(verb))
    }
}

fn distill(
    knowledge: &Knowledge<'_>,
    draft: &mut Draft<'_>,
    source: FileRef<'_>,
    card: Option<Card<'_>>,
) -> Result<()> {
    let fits = |it: &Card<'_>| {
        (1..=names::LONGEST_NAME).contains(&one_line(it.title).len())
            && (1..=LONGEST_CARD).contains(&it.text.trim().len())
    };
    let card = card.filter(fits).ok_or_else(|| {
        Error::refused(
            "a card needs a title, and a text within the limit of 1,000 bytes",
            "Give `title` and `text`, with one idea",
        )
    })?;
    let folder = knowledge.folder_beside(source.path, "cards")?;
    let path = draft.create(&folder, &one_line(card.title), card.text)?;
    draft.set(&path, "type", "card")?;
    [DISTILLED_FROM, "sources"].into_iter().try_for_each(|key| draft.add_link(&path, key, &Value::File(source)))
}

fn file<'a>(knowledge: &Knowledge<'a>, path: &str) -> Result<FileRef<'a>> {
    knowledge.snapshot.catalog.at(path)?.ok_or_else(|| gone(path))
}

fn gone(path: &str) -> Error {
    Error::conflict(format!("the proposal no longer fits {path}"), "Reject it, or run `rootnote dream` again")
}
