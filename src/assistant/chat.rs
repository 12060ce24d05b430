//! The chat loop. Reads run at once; a write only ever goes to the queue, where the person answers it.

use serde_json::{Map, Value, json};

use super::conversation::{Conversation, Turn, Verdict};
use super::prompt::Frame;
use super::store::Open;
use super::tools::Offer;
use super::{barred, compaction, prompt, room, tools, transcript};
use crate::error::{Error, ErrorKind, Result};
use crate::llm::record::{Occasion, Purpose};
use crate::llm::{Model, Reply, ToolCall};
use crate::note::names;
use crate::ops::inject::Rules;
use crate::ops::recall::Recall;
use crate::ops::writes::held::{Held, HoldWrite};
use crate::ops::writes::review::{Review, Shown};
use crate::ops::{Caller, Door, Entry, Patience, Request};
use crate::records::Schemas;
use crate::system::derived_id;
use crate::vault::layout::is_within;

/// In a row, with no word from the person.
const MOST_REPLIES: usize = 12;
const MOST_MALFORMED: usize = 3;
const PASSAGES: usize = 5;
const LONGEST_QUERY: usize = 1_000;

pub struct Chat<'a> {
    /// Its caller is the person.
    door: &'a Door<'a>,
    model: Model,
    offer: Offer,
}

pub enum Event<'a> {
    /// More of a reply, which may be nothing.
    Text(&'a str),
    Step(&'a str),
}

enum Ran {
    Ended(Verdict, Value),
    /// It is a write, which the person has yet to answer.
    Waiting(Shown),
}

/// Gives `false` to stop the reply.
type Listener<'a> = &'a mut dyn FnMut(Event<'_>) -> bool;

impl<'a> Chat<'a> {
    pub fn new(door: &'a Door<'a>, may_write: bool) -> Result<Self> {
        Ok(Self {
            door,
            model: Model::open(door.vault)?,
            offer: Offer { may_write, has_records: Schemas::exist_in(door.vault) },
        })
    }

    /// A write that was answered in `review` gets its outcome first.
    pub fn ask(&self, open: &mut Open, question: &str) -> Result<()> {
        if let Some(call) = open.held_call().cloned() {
            self.run(open, &call, room(&self.model), &mut |_| true)?;
        }
        open.ask(question)
    }

    /// Goes on until there is an answer, or a write that waits. The conversation is saved after each step.
    pub fn advance(&self, open: &mut Open, listener: Listener<'_>) -> Result<Option<Shown>> {
        open.save()?;
        let outcome = self.take_steps(open, listener);
        let outcome = match (outcome, transcript::keep(self.door, open, &self.model.name)) {
            (Ok(None), Err(it)) => {
                Err(Error { message: format!("the conversation is kept, but not yet as a note: {}", it.message), ..it })
            }
            (outcome, _) => outcome,
        };
        open.turns.extend(outcome.as_ref().err().cloned().map(Turn::Failure));
        open.save().and(outcome)
    }

    /// The write that the person has yet to answer.
    pub fn waiting(&self, conversation: &Conversation) -> Result<Option<Shown>> {
        let Some(call) = conversation.held_call() else { return Ok(None) };
        let (entry, arguments) = tools::decode(call, Offer::ALL)?;
        Ok(if let Held::Waiting(shown) = self.hold(conversation, entry, arguments)? { Some(shown) } else { None })
    }

    /// Answers the waiting write, if that is still the `proposal` that the person saw. `why` goes with a denial.
    pub fn answer(&self, open: &mut Open, proposal: &str, approves: bool, why: Option<&str>) -> Result<()> {
        if self.waiting(open)?.is_none_or(|it| it.id != proposal) {
            return Err(Error::conflict(
                "that write has been answered, or has changed",
                "Look at the conversation again",
            ));
        }
        let answer = Some(if approves { "accept" } else { "reject" }.into());
        self.door.run(&Review { id: Some(proposal.into()), answer, ..Review::default() })?;
        if let Some(step) = open.open_call().map(tools::describe).filter(|_| !approves) {
            open.turns.push(Turn::Outcome { verdict: Verdict::Denied, step, result: denial(why).to_string() });
            open.is_held = false;
        }
        open.save()
    }

    fn take_steps(&self, open: &mut Open, listener: Listener<'_>) -> Result<Option<Shown>> {
        self.ensure_nothing_barred(open)?;
        self.search(open)?;
        let rules = self.door.run_as(self.models_caller(open), &Rules {})?;
        let frame = Frame::new(self.offer, &rules);
        let (mut replies, mut malformed, mut room) = (0, 0, room(&self.model));
        while open.answer().is_none() {
            if let Some(call) = open.open_call().cloned() {
                match self.run(open, &call, room, listener)? {
                    Ran::Waiting(waiting) => return Ok(Some(waiting)),
                    Ran::Ended(Verdict::Malformed, result) if malformed + 1 == MOST_MALFORMED => {
                        let last = result["refused"].as_str().unwrap_or_default();
                        let message = format!(
                            "{} made {MOST_MALFORMED} malformed tool calls, the last because {last}",
                            self.model.name
                        );
                        return Err(Error::failed(message, "Try again, or name a model that is trained to call tools"));
                    }
                    Ran::Ended(verdict, _) => malformed += usize::from(verdict == Verdict::Malformed),
                }
            } else if replies == MOST_REPLIES {
                let message = format!("{} has called tools {MOST_REPLIES} times without answering", self.model.name);
                return Err(Error::failed(message, "Let it continue, or ask something narrower"));
            } else {
                let mut reply = self.reply(open, &frame, &mut room, listener)?;
                let (is_cut, is_empty) = (reply.is_cut(), reply.text.is_empty() && reply.calls.is_empty());
                // Half of a call must not run.
                reply.calls.retain(|_| !is_cut);
                open.turns.extend((!reply.text.is_empty() || !reply.calls.is_empty()).then_some(Turn::Reply(reply)));
                if is_cut || is_empty {
                    let message =
                        if is_cut { "the model's server cut the reply off" } else { "the model's reply is empty" };
                    return Err(Error::failed(message, "Ask again, or give the server a larger context"));
                }
                replies += 1;
            }
            open.save()?;
        }
        Ok(None)
    }

    /// What a local model has read is in the conversation for good.
    fn ensure_nothing_barred(&self, conversation: &mut Conversation) -> Result<()> {
        let barred = barred(&self.model, self.door.vault);
        let was_unseen = |folder: &&String| {
            conversation.unseen.as_ref().is_none_or(|all| all.iter().any(|it| is_within(folder, it)))
        };
        if let Some(folder) = barred.iter().find(|it| !was_unseen(it)) {
            let message = format!("this conversation may quote {folder}, which must not leave this machine");
            return Err(Error::refused(message, "Start a new conversation, or go on with a local model"));
        }
        conversation.unseen = Some(barred);
        Ok(())
    }

    /// The conversation's own notes would only echo it.
    fn withheld(&self, conversation: &Conversation) -> Vec<String> {
        [barred(&self.model, self.door.vault), conversation.own_paths(&self.door.caller.identity).into()].concat()
    }

    fn models_caller(&self, conversation: &Conversation) -> Caller {
        let withheld = self.withheld(conversation);
        let mut caller = Caller { withheld, is_paged: true, patience: Patience::Agent, ..self.door.caller.clone() };
        (caller.identity.calls_tools, caller.identity.session) = (true, conversation.id.clone());
        caller.identity.assistant = Some(self.model.name.clone());
        caller
    }

    /// Each question comes with passages, which saves a call, and grounds even a model that calls no tools.
    fn search(&self, conversation: &mut Conversation) -> Result<()> {
        let caller = self.models_caller(conversation);
        let Some(Turn::Question { text, found: found @ None, .. }) =
            conversation.turns.iter_mut().rfind(|it| it.is_question())
        else {
            return Ok(());
        };
        // In a sentence, quotes do not mean that the words must occur.
        let query = text[..text.floor_char_boundary(LONGEST_QUERY)].replace('"', " ");
        let recall = Recall { query, limit: Some(PASSAGES), expand: Some(false), ..Recall::default() };
        let (hits, degraded) = match self.door.run_as(caller, &recall) {
            Err(error) if error.kind == ErrorKind::Refused => (Vec::new(), None),
            recalled => recalled.map(|it| (it.hits, it.degraded))?,
        };
        *found = Some(prompt::found(&hits, degraded.as_deref(), room(&self.model) / 5));
        conversation.add_sources(hits.iter().map(|it| it.path.as_str()));
        Ok(())
    }

    /// If the server holds less than the settings say, `room` shrinks to fit.
    fn reply(&self, open: &mut Open, frame: &Frame, room: &mut usize, listener: Listener<'_>) -> Result<Reply> {
        let (subject, author) = (open.id.clone(), Some(self.door.caller.identity.author()));
        let occasion = |purpose| Occasion { purpose, subject: subject.clone(), author: author.clone() };
        let mut refused: Option<(usize, Error)> = None;
        loop {
            while let Some(end) = compaction::due(open, frame, *room) {
                listener(Event::Step("summarising the oldest turns"));
                compaction::summarise(open, end, &self.model, *room, occasion(Purpose::Compaction))?;
                open.save()?;
            }
            let prompt = prompt::build(open, frame, *room);
            let size = prompt::size(&prompt);
            if let Some((_, error)) = refused.filter(|it| it.0 <= size) {
                return Err(error);
            }
            match self.model.complete(&prompt, occasion(Purpose::Chat), &mut |text| listener(Event::Text(text))) {
                Err(error) if error.kind == ErrorKind::Refused => {
                    (*room, refused) = (size.min(*room) * 2 / 3, Some((size, error)))
                }
                outcome => return outcome,
            }
        }
    }

    /// Gives the call its outcome, unless it is a write that waits.
    fn run(&self, open: &mut Open, call: &ToolCall, room: usize, listener: Listener<'_>) -> Result<Ran> {
        let step = tools::describe(call);
        let outcome = match tools::decode(call, if open.is_held { Offer::ALL } else { self.offer }) {
            Err(error) => Ok((Verdict::Malformed, error.to_json())),
            Ok((entry, arguments)) if entry.writes() => match self.hold(open, entry, arguments) {
                Ok(Held::Waiting(shown)) => {
                    open.is_held = true;
                    return Ok(Ran::Waiting(shown));
                }
                Ok(Held::Written(told)) => Ok((Verdict::Approved, told)),
                Ok(Held::Unchanged) => Ok((Verdict::Done, json!({"unchanged": true}))),
                Ok(Held::Denied) => Ok((Verdict::Denied, denial(None))),
                Err(error) => Err(error),
            },
            Ok((entry, arguments)) => {
                (self.door.call)(Request::new(entry.name, arguments.into(), self.models_caller(open)))
                    .map(|it| (Verdict::Done, it))
            }
        };
        let (verdict, result) = match outcome {
            Err(error) if matches!(error.kind, ErrorKind::Refused | ErrorKind::Conflict) && !open.is_held => {
                (Verdict::Refused, error.to_json())
            }
            outcome => outcome?,
        };
        listener(Event::Step(&if verdict == Verdict::Done {
            step.clone()
        } else {
            format!("{step}: {}", verdict.word())
        }));
        let shown =
            result["hits"].as_array().into_iter().flatten().chain([&result]).filter(|it| it["text"].is_string());
        open.add_sources(shown.filter_map(|it| it["path"].as_str()));
        let mut told = result.to_string();
        if told.len() > room / 3 {
            told = names::shorten(&told, room / 3)
                + "\nThe rest does not fit. Ask for less: a lower limit, or some sections.";
        }
        open.turns.push(Turn::Outcome { verdict, step, result: told });
        open.is_held = false;
        Ok(Ran::Ended(verdict, result))
    }

    fn hold(&self, conversation: &Conversation, entry: &Entry, arguments: Map<String, Value>) -> Result<Held> {
        // The same after a restart, and another for each call.
        let calls_before = conversation.turns.iter().filter(|it| matches!(it, Turn::Outcome { .. })).count();
        let change = derived_id(&format!("{} {calls_before}", conversation.id));
        self.door.run(&HoldWrite {
            conversation: conversation.id.clone(),
            model: self.model.name.clone(),
            change,
            tool: entry.name.into(),
            arguments,
            withheld: self.withheld(conversation),
            is_held: conversation.is_held,
        })
    }
}

fn denial(why: Option<&str>) -> Value {
    json!({"refused": "the person denied this write, and nothing was written", "next": why.unwrap_or("Do not repeat it")})
}
