//! The record of model calls, a stored format. Each is a file of three lines: its head, the request's body, and its end.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Reply;
use crate::error::{Error, IoContext, Result};
use crate::note::names;
use crate::system::{self, http::without_key};
use crate::vault::{Vault, create_private_folder, stored};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    Chat,
    Compaction,
    Distill,
    /// The one that counts against the daily budget.
    Upkeep,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Occasion {
    pub purpose: Purpose,
    /// A conversation's id, or the notes in question.
    pub subject: String,
    /// `None` if any reader of the vault may see it.
    pub author: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Call {
    pub id: String,
    pub time: Timestamp,
    #[serde(flatten)]
    pub occasion: Occasion,
    pub url: String,
    pub model: String,
    /// Left out of listings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<Value>,
    /// `None` while it runs, or if its process was ended.
    #[serde(flatten)]
    pub end: Option<End>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct End {
    pub milliseconds: i64,
    pub reply: Reply,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// It has a folder for each day.
pub struct Log(PathBuf);

pub(super) struct Entry {
    file: File,
    path: PathBuf,
    began: Timestamp,
}

impl Purpose {
    pub fn name(self) -> &'static str {
        match self {
            Self::Chat => "chat",
            Self::Compaction => "compaction",
            Self::Distill => "distill",
            Self::Upkeep => "upkeep",
        }
    }
}

impl Call {
    fn is_for(&self, author: &str) -> bool {
        self.occasion.author.as_deref().is_none_or(|it| it == author)
    }

    /// How it ended, in a few words.
    pub fn outcome(&self) -> String {
        let count = |it: Option<u64>| it.map_or("?".into(), |it| it.to_string());
        match &self.end {
            None => "no reply on record".into(),
            Some(End { error: Some(error), .. }) => format!("failed: {error}"),
            Some(End { reply, milliseconds, .. }) => format!(
                "{} tokens in, {} out, {:.1} s",
                count(reply.prompt_tokens),
                count(reply.reply_tokens),
                *milliseconds as f64 / 1000.0
            ),
        }
    }

    /// The prompt's messages and then the reply, each with a label.
    pub fn passages(&self) -> Vec<(String, String)> {
        let messages = self.request.as_ref().and_then(|it| it["messages"].as_array()).into_iter().flatten();
        let of_message = |it: &Value| {
            let calls = it["tool_calls"].as_array().into_iter().flatten().map(|it| format!("\n{}", it["function"]));
            let text = it["content"].as_str().unwrap_or_default().to_owned() + &calls.collect::<String>();
            (it["role"].as_str().unwrap_or_default().to_owned(), text)
        };
        let of_reply = |End { reply, .. }: &End| {
            let calls = reply.calls.iter().map(|it| (format!("calls {}", it.name), it.arguments.clone()));
            let texts = [("reasoning".into(), reply.reasoning.clone()), ("reply".into(), reply.text.clone())];
            texts.into_iter().filter(|it| !it.1.is_empty()).chain(calls).collect::<Vec<_>>()
        };
        messages.map(of_message).chain(self.end.iter().flat_map(of_reply)).collect()
    }
}

impl Log {
    pub fn of(vault: &Vault) -> Self {
        Self(vault.state_folder().join("calls"))
    }

    /// Returns once the prompt is on the disk.
    pub(super) fn begin(
        &self,
        occasion: Occasion,
        url: &str,
        model: &str,
        body: &str,
        key: Option<&str>,
    ) -> Result<Entry> {
        let (id, began, folder) = (system::random_id(), Timestamp::now(), self.0.join(system::today().to_string()));
        create_private_folder(&folder)?;
        let path = folder.join(format!("{}-{id}.jsonl", began.as_microsecond()));
        let head = Call { id, time: began, occasion, url: url.into(), model: model.into(), request: None, end: None };
        let lines = without_key(&format!("{}\n{body}\n", stored::to_text(&head)), key);
        let mut file = File::create_new(&path).cannot("record the call in", &path)?;
        file.write_all(lines.as_bytes()).and_then(|()| file.sync_data()).cannot("record the call in", &path)?;
        Ok(Entry { file, path, began })
    }

    /// Newest first. Without an `author`, everyone's.
    pub fn calls(&self, author: Option<&str>) -> impl Iterator<Item = Result<Call>> {
        let is_shown = move |call: &Call| author.is_none_or(|it| call.is_for(it));
        self.files().filter_map(move |it| read(&it, false).map(|it| it.filter(is_shown)).transpose())
    }

    pub fn today(&self) -> Result<Vec<Call>> {
        newest_first(&self.0.join(system::today().to_string())).filter_map(|it| read(&it, false).transpose()).collect()
    }

    /// With its request. Without an `author`, it may be anyone's.
    pub fn call(&self, id: &str, author: Option<&str>) -> Result<Call> {
        let file = self.files().find(|it| it.to_string_lossy().ends_with(&format!("-{id}.jsonl")));
        let call = file.map(|it| read(&it, true)).transpose()?.flatten();
        call.filter(|call| author.is_none_or(|it| call.is_for(it))).ok_or_else(|| {
            Error::refused(
                format!("there is no call \"{}\" on record", names::shorten(id, 40)),
                "List the calls for their ids",
            )
        })
    }

    fn files(&self) -> impl Iterator<Item = PathBuf> {
        newest_first(&self.0).flat_map(|day| newest_first(&day))
    }
}

impl Entry {
    pub(super) fn end(mut self, reply: &Reply, error: Option<&Error>, key: Option<&str>) -> Result<()> {
        let milliseconds = Timestamp::now().as_millisecond() - self.began.as_millisecond();
        let end = End { milliseconds, reply: reply.clone(), error: error.map(|it| it.message.clone()) };
        writeln!(self.file, "{}", without_key(&stored::to_text(&end), key)).cannot("record the reply in", &self.path)
    }
}

fn newest_first(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).collect();
    paths.retain(|it| it.file_name().is_some_and(|it| it.as_encoded_bytes()[0].is_ascii_digit()));
    paths.sort_unstable();
    paths.into_iter().rev()
}

/// `None` for a file that a crash cut short before the call was sent.
fn read(path: &Path, with_request: bool) -> Result<Option<Call>> {
    let mut file = BufReader::new(File::open(path).cannot("read", path)?);
    let mut whole_line = || {
        let mut line = Vec::new();
        file.read_until(b'\n', &mut line).cannot("read", path).map(|_| line.ends_with(b"\n").then_some(line))
    };
    let (Some(head), Some(body), end) = (whole_line()?, whole_line()?, whole_line()?) else { return Ok(None) };
    let request = with_request.then(|| serde_json::from_slice(&body).ok()).flatten();
    Ok(Some(Call { request, end: end.map(|it| stored::parse(&it, path)).transpose()?, ..stored::parse(&head, path)? }))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Format 1, as it is in users' state folders.
    const STORED: &str = r#"{"format":1,"id":"0a1b2c3d4e5f","time":"2027-01-04T12:00:00Z","purpose":"chat","subject":"5f0c2a9e41b7","author":"local","url":"http://localhost:8080/v1/chat/completions","model":"m"}
{"model":"m","messages":[{"role":"user","content":"Hello"}]}
{"format":1,"milliseconds":1500,"reply":{"text":"Hi","model":"m","finish_reason":"stop","prompt_tokens":9,"reply_tokens":2}}
"#;

    #[test]
    fn the_stored_format_opens_wherever_a_crash_has_cut_it() {
        let scratch = tempfile::NamedTempFile::new().unwrap();
        let cut_at = |end: usize| {
            std::fs::write(&scratch, &STORED[..end]).map(|()| read(scratch.path(), true).unwrap()).unwrap()
        };
        let whole = cut_at(STORED.len()).unwrap();
        assert_eq!((whole.outcome(), whole.passages().len()), ("9 tokens in, 2 out, 1.5 s".into(), 2));
        assert!((0..STORED.len()).filter_map(cut_at).all(|it| it.end.is_none()));
    }
}
