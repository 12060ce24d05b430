//! A conversation, whole. This is a stored format.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::git::message::one_line;
use crate::llm::{Reply, ToolCall};
use crate::note::{names, secrets};
use crate::write::paths;

const LONGEST_QUESTION: usize = 32_000;
const LONGEST_TITLE: usize = 70;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Conversation {
    pub id: String,
    pub title: String,
    /// The name of its note, without the extension.
    pub stem: String,
    pub turns: Vec<Turn>,
    /// What the model gets in place of the first `summarised` turns.
    pub summary: String,
    pub summarised: usize,
    /// How many turns its note has.
    pub(super) noted: usize,
    /// The folders that no model in it has been shown. `None` before the first call.
    pub(super) unseen: Option<Vec<String>>,
    /// Whether the open call is a write that has been queued.
    pub(super) is_held: bool,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "turn", rename_all = "snake_case")]
pub enum Turn {
    Question {
        text: String,
        time: Timestamp,
        /// The passages that a search for it gave. `None` until that has run.
        found: Option<String>,
        /// The notes that the model was shown while it answered.
        sources: Vec<String>,
    },
    Reply(Reply),
    /// Of the first call of the last reply that has none yet.
    Outcome {
        verdict: Verdict,
        /// What the call was, in a line for the person.
        step: String,
        /// What the model is told.
        result: String,
    },
    Failure(Error),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Done,
    Refused,
    Malformed,
    Approved,
    Denied,
}

impl Verdict {
    pub fn word(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Refused => "refused",
            Self::Malformed => "malformed",
            Self::Approved => "approved",
            Self::Denied => "denied",
        }
    }
}

impl Conversation {
    pub(super) fn ask(&mut self, question: &str) -> Result<()> {
        let text = question.replace("\r\n", "\n").trim().to_owned();
        if text.is_empty() || text.len() > LONGEST_QUESTION {
            let next = "Ask something; a long text can go into a note that you name";
            return Err(Error::refused("the question is empty, or over the limit of 32,000 bytes", next));
        }
        if self.is_held {
            let next = "Approve or deny it first, here or in `review`";
            return Err(Error::refused("a write in this conversation is waiting for you", next));
        }
        while let Some(call) = self.open_call() {
            let (step, result) = (call.name.clone(), r#"{"refused":"the reply was interrupted"}"#.into());
            self.turns.push(Turn::Outcome { verdict: Verdict::Refused, step, result });
        }
        if self.turns.is_empty() {
            self.title = names::shorten(&one_line(&secrets::without_credentials(&text)), LONGEST_TITLE);
            let slug = paths::slug(&self.title).unwrap_or_else(|| "chat".into());
            self.stem = format!("{}-{slug}-{}", crate::system::today(), &self.id[..6]);
        }
        self.turns.push(Turn::Question { text, time: Timestamp::now(), found: None, sources: Vec::new() });
        Ok(())
    }

    /// The first call that has no outcome.
    pub(super) fn open_call(&self) -> Option<&ToolCall> {
        let mut answered = 0;
        for turn in self.turns.iter().rev() {
            match turn {
                Turn::Reply(reply) => return reply.calls.get(answered),
                Turn::Outcome { .. } => answered += 1,
                Turn::Question { .. } => break,
                Turn::Failure(_) => {}
            }
        }
        None
    }

    /// The open call, if it is a write that has been queued.
    pub(super) fn held_call(&self) -> Option<&ToolCall> {
        self.open_call().filter(|_| self.is_held)
    }

    /// The model's last word on the latest question.
    pub fn answer(&self) -> Option<&str> {
        match self.turns.iter().rfind(|it| !matches!(it, Turn::Failure(_)))? {
            Turn::Reply(reply) if reply.calls.is_empty() => Some(&reply.text),
            _ => None,
        }
    }

    /// The latest question, and all that has followed it.
    fn exchange(&self) -> &[Turn] {
        &self.turns[self.turns.iter().rposition(Turn::is_question).unwrap_or(0)..]
    }

    pub fn sources(&self) -> &[String] {
        if let Some(Turn::Question { sources, .. }) = self.exchange().first() { sources } else { &[] }
    }

    pub(super) fn add_sources<'a>(&mut self, paths: impl Iterator<Item = &'a str>) {
        if let Some(Turn::Question { sources, .. }) = self.turns.iter_mut().rfind(|it| it.is_question()) {
            for path in paths {
                sources.extend((!sources.iter().any(|it| it == path)).then(|| path.to_owned()));
            }
        }
    }
}

impl Turn {
    pub fn is_question(&self) -> bool {
        matches!(self, Self::Question { .. })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vault::stored;

    /// Format 1, as it is in users' state folders.
    const STORED: &str = r#"{"format":1,"id":"5f0c2a9e41b7","title":"When?","stem":"2027-01-04-when-5f0c2a","turns":[{"turn":"question","text":"When?","time":"2027-01-04T12:00:00Z","found":"","sources":["a.md"]},{"turn":"reply","text":"","reasoning":"Hm","calls":[{"id":"1","name":"stats","arguments":"{}"},{"id":"2","name":"append","arguments":"{}"}],"model":"m","finish_reason":"tool_calls","prompt_tokens":9,"reply_tokens":2},{"turn":"outcome","verdict":"done","step":"stats","result":"{}"},{"turn":"failure","kind":"Failed","message":"down","next":"Try again"}],"summary":"","summarised":0,"noted":1,"unseen":[],"is_held":true}"#;

    #[test]
    fn the_stored_format_reads_and_writes_as_it_did() {
        let conversation: Conversation = stored::parse(STORED.as_bytes(), "".as_ref()).unwrap();
        assert_eq!(conversation.open_call().unwrap().name, "append");
        assert_eq!(stored::to_text(&conversation), STORED);
    }
}
