//! `chat`, and its output. The doc comments are the help text.

use std::io::{IsTerminal, Write};

use clap::Args;
use serde_json::json;

use super::session::{Session, ensure_person_if_confined};
use super::terminal::{self, FAINT, HEADING, NOTICE, PATH, PLAIN, Text};
use super::{text_or_stdin, writes};
use crate::assistant::conversation::{Conversation, Turn};
use crate::assistant::store::{Open, Store};
use crate::assistant::{self, Chat, Event};
use crate::error::{Error, ErrorKind, Result};
use crate::llm::Model;
use crate::ops::Door;
use crate::ops::writes::review::Shown;

#[derive(Debug, Args)]
pub struct ChatArguments {
    /// What to ask, or - to read it from stdin; without one, a terminal keeps asking until Ctrl-D
    #[arg(conflicts_with_all = ["list", "show", "share"])]
    question: Vec<String>,
    /// Go on with your latest conversation
    #[arg(long = "continue", short = 'c', group = "what")]
    latest: bool,
    /// Go on with this conversation
    #[arg(long, alias = "resume", value_name = "ID", group = "what")]
    conversation: Option<String>,
    /// List your conversations
    #[arg(long, group = "what")]
    list: bool,
    /// Print a conversation
    #[arg(long, value_name = "ID", group = "what")]
    show: Option<String>,
    /// Move a conversation's note into the shared vault
    #[arg(long, value_name = "ID", group = "what")]
    share: Option<String>,
    /// Where to share it [default: conversations/]
    #[arg(long, value_name = "PATH", requires = "share")]
    to: Option<String>,
}

pub fn run(session: &Session, arguments: ChatArguments) -> Result<()> {
    ensure_person_if_confined(session.vault())?;
    let caller = session.caller();
    let (door, store) = (session.door(&caller), Store::of(session.vault(), &caller.identity));
    if arguments.list {
        return list(session, &store);
    }
    if let Some(id) = &arguments.show {
        return session.print(&store.read(id)?, show);
    }
    if let Some(id) = &arguments.share {
        return session.print(&assistant::share(&door, &store.read(id)?, arguments.to.as_deref())?, writes::written);
    }
    // Before anyone types a question. Each exchange opens the model anew, since a key may have expired meanwhile.
    Model::open(session.vault())?;
    let none = || Error::refused("you have no conversation yet", "Start one with `rootnote chat`");
    let latest = arguments.latest.then(|| store.list().next().unwrap_or_else(|| Err(none()))).transpose()?;
    let mut open =
        latest.map(|it| it.id).or(arguments.conversation).map_or_else(|| store.begin(), |id| store.open(&id))?;
    let json = session.speaks_json();
    let talk = Talk { door: &door, json, may_ask: std::io::stdin().is_terminal() && !json };
    let is_unfinished = !open.turns.is_empty() && open.answer().is_none();
    match (arguments.question.join(" "), talk.may_ask) {
        (question, _) if !question.is_empty() => talk.exchange(&mut open, Some(&text_or_stdin(question)?)),
        (_, true) => talk.keep_asking(&mut open, is_unfinished),
        _ if is_unfinished => talk.exchange(&mut open, None),
        _ => talk.exchange(&mut open, Some(&text_or_stdin("-".into())?)),
    }
}

struct Talk<'a> {
    door: &'a Door<'a>,
    json: bool,
    /// Whether a person is there to approve a write.
    may_ask: bool,
}

impl Talk<'_> {
    fn keep_asking(&self, open: &mut Open, is_unfinished: bool) -> Result<()> {
        let mut exchange = |question: Option<&str>| {
            if let Err(error) = self.exchange(open, question) {
                terminal::report(&error);
            }
        };
        if is_unfinished {
            exchange(None);
        }
        while let Some(line) = read_line("> ")? {
            if !line.is_empty() {
                exchange(Some(&line));
            }
        }
        Ok(())
    }

    /// Without a question, it takes up where the conversation stopped.
    fn exchange(&self, open: &mut Open, question: Option<&str>) -> Result<()> {
        let chat = Chat::new(self.door, true)?;
        if let Some(question) = question {
            chat.ask(open, question)?;
        }
        let go_on = format!("`rootnote chat --conversation {}`", open.id);
        let waiting = loop {
            let waiting = self.advance(&chat, open).map_err(|error| match error.kind {
                ErrorKind::Refused => error,
                _ => Error { next: format!("{}. The conversation is kept: {go_on} goes on", error.next), ..error },
            })?;
            let Some(waiting) = waiting else { break None };
            if !self.json {
                let mut out = Text::default();
                out.line(NOTICE, &waiting.evidence);
                writes::diff(&mut out, &waiting.diff);
                out.print()?;
            }
            let Some(word) =
                self.may_ask.then(|| read_line("Write this? [y/N, or say why not] ")).transpose()?.flatten()
            else {
                break Some(waiting);
            };
            let is_any_of = |words: &[&str]| words.iter().any(|it| word.eq_ignore_ascii_case(it));
            let why = (!is_any_of(&["", "n", "no"])).then_some(word.as_str());
            if let Err(error) = chat.answer(open, &waiting.id, is_any_of(&["y", "yes"]), why) {
                terminal::report(&error);
            }
        };
        self.conclude(open, waiting.as_ref(), &go_on)
    }

    fn advance(&self, chat: &Chat<'_>, open: &mut Open) -> Result<Option<Shown>> {
        let mut is_within_line = false;
        let outcome = chat.advance(open, &mut |event| {
            let mut out = Text::default();
            match event {
                Event::Text(text) if !self.json && !text.is_empty() => {
                    out.flowing(PLAIN, text);
                    is_within_line = !text.ends_with('\n');
                }
                Event::Step(step) if !self.json => {
                    let _ = terminal::print(if std::mem::take(&mut is_within_line) { b"\n" } else { b"" });
                    terminal::remark(FAINT, "tool", step);
                }
                _ => {}
            }
            out.print().is_ok()
        });
        terminal::print(if is_within_line { b"\n" } else { b"" }).and(outcome)
    }

    fn conclude(&self, conversation: &Conversation, waiting: Option<&Shown>, go_on: &str) -> Result<()> {
        let (note, sources) = (conversation.note(&self.door.caller.identity), conversation.sources());
        let mut result =
            json!({"conversation": conversation.id, "note": note, "answer": conversation.answer(), "sources": sources});
        if let Some(waiting) = waiting {
            result["proposal"] = json!(waiting);
        }
        super::print(&result, self.json, |out, _| match waiting {
            Some(Shown { id, .. }) => {
                out.line(
                    PLAIN,
                    format_args!(
                        "Nothing is written yet. Answer with `rootnote review {id} accept|reject`; {go_on} goes on."
                    ),
                );
            }
            None if !sources.is_empty() => drop(out.add(FAINT, "Looked at: ").line(PATH, sources.join(", "))),
            None => {}
        })
    }
}

/// `None` at the end of the input.
fn read_line(prompt: &str) -> Result<Option<String>> {
    let _ = write!(std::io::stderr(), "{prompt}");
    let line = std::io::stdin().lines().next().transpose().map_err(|cause| Error::io("read the terminal", &cause))?;
    Ok(line.map(|it| it.trim().to_owned()))
}

fn list(session: &Session, store: &Store) -> Result<()> {
    let conversations = store.list().collect::<Result<Vec<_>>>()?;
    session.print(&json!({ "conversations": conversations }), |out, _| {
        for it in &conversations {
            out.add(HEADING, &it.id)
                .add(FAINT, format_args!("  {}  ", terminal::minute(it.time)))
                .add(PLAIN, &it.title);
            out.line(NOTICE, if it.is_paused { "  stopped at a write" } else { "" });
        }
        if conversations.is_empty() {
            out.line(FAINT, "You have no conversation yet.");
        }
    })
}

fn show(out: &mut Text, conversation: &Conversation) {
    for (at, turn) in conversation.turns.iter().enumerate() {
        let unless_summarised = |style| if at < conversation.summarised { FAINT } else { style };
        if at > 0 && at == conversation.summarised {
            out.end_line().line(NOTICE, "The model now has this summary in place of the turns above:");
            out.flowing(PLAIN, &conversation.summary).end_line();
        }
        match turn {
            Turn::Question { text, .. } => {
                out.flowing(unless_summarised(HEADING), &format!("{}> {text}\n", if at > 0 { "\n" } else { "" }))
            }
            Turn::Reply(reply) if reply.text.is_empty() => out,
            Turn::Reply(reply) => out.flowing(unless_summarised(PLAIN), &reply.text).end_line(),
            Turn::Outcome { verdict, step, .. } => out.line(FAINT, format_args!("{step}: {}", verdict.word())),
            Turn::Failure(error) => out.line(unless_summarised(NOTICE), format_args!("error: {}", error.message)),
        };
    }
}
