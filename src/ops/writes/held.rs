//! Writes that a model asks for in chat. Each is held in the queue until its conversation's author answers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::Written;
use super::review::Shown;
use crate::error::{Error, Result};
use crate::git::message::one_line;
use crate::memory::{HeldWrite, Proposal, Remedy};
use crate::note::{Version, names};
use crate::ops::history::History;
use crate::ops::{Caller, Capability, Context, Entry, Operation, Request, typed};
use crate::vault::layout::is_within;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct HoldWrite {
    pub conversation: String,
    pub model: String,
    /// The id that the change will have, by which a second call finds the first.
    pub change: String,
    pub tool: String,
    pub arguments: Map<String, Value>,
    /// The folders that the model must learn nothing of.
    pub withheld: Vec<String>,
    /// Only say what has become of it.
    pub is_held: bool,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Held {
    Waiting(Shown),
    /// With what the model may be told.
    Written(Value),
    Unchanged,
    Denied,
}

impl Operation for HoldWrite {
    const NAME: &'static str = "hold_write";
    const DESCRIPTION: &'static str = "Queue a write that a model asks for, or say what has become of it.";
    const CAPABILITY: Capability = Capability::Operate;
    type Output = Held;

    fn run(self, context: &Context<'_>) -> Result<Held> {
        Entry::find(&self.tool, Entry::writes)?;
        if let Some(waiting) = context.engine.memory.queue.held(&self.change)? {
            return Ok(Held::Waiting(Shown::of(&context.knowledge(&context.snapshot()?)?, &waiting, Some(usize::MAX))));
        }
        if let Some(told) = self.outcome(context)? {
            return Ok(Held::Written(told));
        }
        if self.is_held {
            return Ok(Held::Denied);
        }
        let Self { conversation, model, change, tool, arguments, withheld, .. } = self;
        let author = context.scope()?.author.clone();
        let held = HeldWrite { author, conversation, model, change, tool, arguments, diff: String::new() };
        // Only a refusal from within the model's own scope may reach it.
        rehearse(context, &held, withheld)?;
        let planned = rehearse(context, &held, Vec::new()).map_err(|_| {
            Error::refused("that write collides with a note that you cannot see", "Use a full path, or another name")
        })?;
        if planned.unchanged { Ok(Held::Unchanged) } else { queue(context, held, planned).map(Held::Waiting) }
    }
}

impl HoldWrite {
    fn outcome(&self, context: &Context<'_>) -> Result<Option<Value>> {
        let receipt = context.write_turn()?.receipt(&self.change)?;
        let is_in_history =
            || context.door().run(&History { change: Some(self.change.clone()), ..History::default() }).is_ok();
        let is_shown = |it: &&Value| {
            !self.withheld.iter().any(|folder| is_within(it["path"].as_str().unwrap_or_default(), folder))
        };
        let mut told = json!({"approved": true, "change": self.change});
        if let Some(receipt) = receipt.as_ref().filter(is_shown) {
            (told["path"], told["version"]) = (receipt["path"].clone(), receipt["version"].clone());
        }
        Ok((receipt.is_some() || (self.is_held && is_in_history())).then_some(told))
    }
}

/// Makes the write, if it still does what was shown. If not, it is queued again as it would be now.
pub(super) fn carry_out(
    context: &Context<'_>,
    proposal: &Proposal,
    held: &HeldWrite,
    is_dry_run: bool,
) -> Result<Written> {
    let planned = rehearse(context, held, Vec::new())?;
    if is_dry_run {
        return Ok(planned);
    }
    let is_as_shown = planned.diff.as_deref().is_none_or(|it| gist(it) == gist(&held.diff));
    let close = || context.engine.memory.queue.close(proposal, false);
    if !is_as_shown {
        let again = queue(context, held.clone(), planned)?;
        close()?;
        return Err(Error::conflict(
            format!("{} has changed, so that the write would now do something else", again.notes[0]),
            format!("Look at its new diff, which is the proposal {}", again.id),
        ));
    }
    let caller = Caller { approved: Some(gist(&held.diff)), ..in_conversation(context, held) };
    let written = run(context, held, held.arguments.clone(), caller)?;
    close().map(|()| written)
}

/// What a diff does, wherever in its notes that has moved to.
pub(super) fn gist(diff: &str) -> String {
    Version::of(diff.split_inclusive('\n').filter(|it| !it.starts_with("@@")).collect::<String>().as_bytes())
        .to_string()
}

fn in_conversation(context: &Context<'_>, held: &HeldWrite) -> Caller {
    let mut caller = Caller { is_paged: false, ..context.caller.clone() };
    (caller.identity.session, caller.identity.assistant) = (held.conversation.clone(), Some(held.model.clone()));
    caller
}

fn rehearse(context: &Context<'_>, held: &HeldWrite, withheld: Vec<String>) -> Result<Written> {
    let mut arguments = held.arguments.clone();
    arguments.insert("dry_run".into(), true.into());
    run(context, held, arguments, Caller { withheld, leaves_no_trace: true, ..in_conversation(context, held) })
}

/// As a retry, so that it lands once however often it is approved.
fn run(context: &Context<'_>, held: &HeldWrite, arguments: Map<String, Value>, caller: Caller) -> Result<Written> {
    let request = Request::new(&held.tool, arguments.into(), caller);
    typed(context.engine.call(Request { change: held.change.clone(), is_retry: true, ..request })?)
}

fn queue(context: &Context<'_>, held: HeldWrite, planned: Written) -> Result<Shown> {
    let held = HeldWrite { diff: planned.diff.unwrap_or_default(), ..held };
    let reason = held.arguments.get("reason").and_then(Value::as_str).map(|it| format!(" Its reason: {it}"));
    // A check changes no text, so only its arguments say what it does.
    let particulars = if held.diff.is_empty() { format!(" with {}", json!(held.arguments)) } else { String::new() };
    let evidence =
        format!("In chat, {} asks to run {}{particulars}.{}", held.model, held.tool, reason.unwrap_or_default());
    let evidence = names::shorten(&one_line(&evidence), super::LONGEST_REASON + 500);
    let proposal = Proposal::new(Remedy::Chat(held), evidence, vec![planned.path], Vec::new());
    let snapshot = context.snapshot_for_writing()?;
    let knowledge = context.knowledge(&snapshot)?;
    let queued = knowledge.offer([Ok(proposal)], false)?.pop();
    let queued =
        queued.ok_or_else(|| Error::refused("50 writes from chat are waiting already", "Answer some in `review`"))?;
    Ok(Shown::of(&knowledge, &queued, Some(usize::MAX)))
}
