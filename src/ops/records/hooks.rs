//! Extensions at work: their say before a write, and their reactions after it.
//!
//! They belong to the vault's own repository, and hear and see nothing of nested ones.

use std::cell::Cell;
use std::time::Instant;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{Error, ErrorKind, Result};
use crate::git::message::one_line;
use crate::index::Snapshot;
use crate::note::names;
use crate::ops::code::Code;
use crate::ops::writes::confirm::Confirm;
use crate::ops::writes::review::Review;
use crate::ops::{Caller, Capability, Context, Entry, Identity, Operation, Patience, Request};
use crate::records::extensions::queue::{Reaction, Stage, Ticket};
use crate::records::extensions::{self, Event, Extension, Right, sandbox};
use crate::system::{crash_point, derived_id};
use crate::vault::assistant::CHATS;
use crate::vault::layout::{LayoutName, is_within};
use crate::write::Change;

const CLIENT: &str = "rootnote extension";
const LONGEST_CHAIN: u8 = 3;
const MOST_WRITES: usize = 10;

/// The approved extensions that a change concerns, each with its news.
pub struct Hooks<'a> {
    context: &'a Context<'a>,
    concerned: Vec<(Extension, Vec<Value>)>,
    nested: Vec<String>,
    pub warning: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct RunPending {
    /// Also those that have failed before.
    #[serde(default)]
    pub retry: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Ran {
    pub ran: usize,
    pub failed: Vec<String>,
    /// They wait for their extension to be approved.
    pub waiting: usize,
}

impl<'a> Hooks<'a> {
    /// `op` is `None` for a change that is none of their business.
    pub fn concerning(
        context: &'a Context<'a>,
        snapshot: &Snapshot<'_>,
        op: Option<&str>,
        change: &Change,
    ) -> Result<Self> {
        let mut hooks = Self { context, concerned: Vec::new(), nested: Vec::new(), warning: None };
        let Some(op) = op else { return Ok(hooks) };
        let mut folders: Vec<_> = extensions::folders(snapshot.vault).collect();
        if folders.is_empty() {
            return Ok(hooks);
        }
        let approved = context.engine.records.approvals.load()?;
        folders.retain(|it| approved.was_ever(it));
        if !folders.is_empty() {
            hooks.nested = nested(context)?;
        }
        for folder in folders {
            let Some(extension) = Extension::read_if_approved(snapshot.vault, &folder, &approved) else {
                let name = names::file_name(&folder);
                hooks.warning =
                    Some(format!("The extension {name} has changed, and does not run until it is approved again."));
                continue;
            };
            let own = change.files.iter().filter(|it| !hooks.nested.iter().any(|folder| is_within(&it.path, folder)));
            let mut news: Vec<_> = own.filter_map(|it| extension.news(snapshot.catalog.app, it)).collect();
            for one in &mut news {
                (one["op"], one["change"], one["actor"]) =
                    (op.into(), context.change.into(), context.caller.identity.actor().into());
            }
            hooks.concerned.extend((!news.is_empty()).then_some((extension, news)));
        }
        Ok(hooks)
    }

    /// A script that fails has refused nothing: its fault must not cost the writer their text.
    pub fn ask(&mut self) -> Result<()> {
        let context = self.context;
        for (extension, news) in self.concerned.iter().filter(|it| it.0.manifest.events.contains(&Event::BeforeWrite)) {
            // Its words go to the writer, so it sees no more than they do.
            let withheld = [&self.nested[..], &context.caller.withheld].concat();
            let caller =
                Caller { withheld, ..as_extension(context.caller, context.caller.identity.clone(), extension, 0) };
            let tools = |tool: &str, arguments| {
                context.engine.call(Request::new(offered(extension, tool, false)?.name, arguments, caller.clone()))
            };
            let deadline = Instant::now() + Event::BeforeWrite.patience();
            match news
                .iter()
                .find_map(|it| sandbox::run(extension, Event::BeforeWrite, it, deadline, &tools).transpose())
            {
                Some(Ok(why)) => {
                    let message = format!(
                        "the extension {} refuses this: {}",
                        extension.name,
                        one_line(why.trim_end_matches('.'))
                    );
                    return Err(Error::refused(message, "Change the write, or ask the person"));
                }
                Some(Err(flaw)) => {
                    self.warning =
                        Some(format!("The extension {} failed, and was passed over: {flaw}.", extension.name))
                }
                None => {}
            }
        }
        Ok(())
    }

    /// An extension does not react to itself.
    pub fn plan_reactions(self) -> Result<Vec<Ticket>> {
        let Caller { identity, chain, .. } = self.context.caller;
        let reacts = |it: &Extension| {
            it.manifest.events.contains(&Event::AfterWrite) && (*chain == 0 || identity.name.as_ref() != Some(&it.name))
        };
        let plan = |(extension, news): (Extension, _)| {
            let reaction = Reaction {
                extension: extension.name,
                change: self.context.change.into(),
                depth: *chain,
                news,
                error: None,
            };
            self.context.engine.records.reactions.plan(&reaction)
        };
        self.concerned.into_iter().filter(|it| reacts(&it.0)).map(plan).collect()
    }
}

impl Operation for RunPending {
    const NAME: &'static str = "run_pending";
    const DESCRIPTION: &'static str = "Run the extensions' reactions that are due.";
    const CAPABILITY: Capability = Capability::Operate;
    type Output = Ran;

    fn run(self, context: &Context<'_>) -> Result<Ran> {
        context.scope()?.ensure_whole().and_then(|()| context.require_lock())?;
        let (queue, mut ran) = (&context.engine.records.reactions, Ran::default());
        let _turn = queue.turn();
        settle_planned(context)?;
        let mut stages = if self.retry { &[Stage::Due, Stage::Failed][..] } else { &[Stage::Due] };
        loop {
            let done = ran.ran + ran.failed.len();
            ran.waiting = 0;
            queue.tickets(stages, None).into_iter().try_for_each(|it| take(context, it, &mut ran))?;
            if ran.ran + ran.failed.len() == done {
                return Ok(ran);
            }
            stages = &[Stage::Due];
        }
    }
}

/// With the writer's turn held, one that is still only planned has been left by a crash.
fn settle_planned(context: &Context<'_>) -> Result<()> {
    let turn = context.write_turn()?;
    turn.recover()?;
    for ticket in context.engine.records.reactions.tickets(&[Stage::Planned], None) {
        if turn.receipt(&ticket.read()?.change)?.is_some() {
            ticket.move_to(Stage::Due).map(drop)
        } else {
            ticket.close()
        }?;
    }
    Ok(())
}

fn take(context: &Context<'_>, ticket: Ticket, ran: &mut Ran) -> Result<()> {
    let (mut reaction, approved) = (ticket.read()?, context.engine.records.approvals.load()?);
    let vault = &context.engine.vault;
    let folder = extensions::folders(vault).find(|it| names::file_name(it) == reaction.extension);
    let Some(extension) = folder.and_then(|it| Extension::read_if_approved(vault, &it, &approved)) else {
        ran.waiting += 1;
        return Ok(());
    };
    reaction.error = react(context, &extension, &reaction)?;
    crash_point("reacted");
    let Some(error) = &reaction.error else {
        ran.ran += 1;
        return ticket.close();
    };
    tracing::warn!(event = "extension", name = extension.name, "a reaction failed");
    ran.failed.push(error.clone());
    ticket.fail(&reaction)
}

/// Says why it failed, if it did.
fn react(context: &Context<'_>, extension: &Extension, reaction: &Reaction) -> Result<Option<String>> {
    if reaction.depth >= LONGEST_CHAIN {
        return Ok(Some(format!(
            "{}: a chain of reactions is over the limit of {LONGEST_CHAIN}, and ends here",
            extension.script().path
        )));
    }
    let identity = Identity {
        session: reaction.change.clone(),
        mind: context.caller.identity.mind.clone(),
        ..Identity::default()
    };
    let caller =
        Caller { withheld: nested(context)?, ..as_extension(context.caller, identity, extension, reaction.depth) };
    let interruption = Cell::new(None);
    for (at, news) in reaction.news.iter().enumerate() {
        let writes = Cell::new(0);
        let tools = |tool: &str, arguments| {
            let entry = offered(extension, tool, true)?;
            let mut request = Request::new(entry.name, arguments, caller.clone());
            if entry.writes() {
                if writes.replace(writes.get() + 1) >= MOST_WRITES {
                    return Err(Error::refused("it is over the limit of 10 writes for one note", "Write less"));
                }
                // The same on each attempt, so that a reaction which is run again repeats no write.
                let seed = format!("{} {} {at} {} {tool}", reaction.change, extension.name, writes.get());
                (request.change, request.is_retry) = (derived_id(&seed), true);
            }
            context
                .engine
                .call(request)
                .inspect_err(|it| interruption.set((it.kind == ErrorKind::Interrupted).then(|| it.clone())))
        };
        let outcome =
            sandbox::run(extension, Event::AfterWrite, news, Instant::now() + Event::AfterWrite.patience(), &tools);
        interruption.take().map_or(Ok(()), Err)?;
        if let Err(flaw) = outcome {
            return Ok(Some(flaw.to_string()));
        }
    }
    Ok(None)
}

fn as_extension(caller: &Caller, identity: Identity, extension: &Extension, depth: u8) -> Caller {
    let (name, client) = (Some(extension.name.clone()), Some((CLIENT.into(), String::new())));
    let identity = Identity { name, client, calls_tools: true, assistant: None, ..identity };
    let caller = Caller { identity, chain: depth + 1, approved: None, patience: Patience::Agent, ..caller.clone() };
    Caller { is_paged: true, is_at_terminal: false, leaves_no_trace: true, ..caller }
}

/// No script answers the queue or vouches for a text, and checkouts lie outside the vault.
fn offered(extension: &Extension, tool: &str, is_after: bool) -> Result<&'static Entry> {
    let entry = Entry::find(tool, |it| {
        (it.reads() || it.writes()) && ![Code::NAME, Review::NAME, Confirm::NAME].contains(&it.name)
    })?;
    let (right, word) = if entry.writes() { (Right::Write, "write") } else { (Right::Read, "read") };
    if entry.writes() && !is_after {
        return Err(Error::refused(format!("{tool} writes, which before_write cannot"), "Do that in after_write"));
    }
    let lacking =
        || Error::refused(format!("{tool} needs the capability {word}"), "Add it to `capabilities` in extension.toml");
    extension.manifest.capabilities.contains(&right).then_some(entry).ok_or_else(lacking)
}

fn nested(context: &Context<'_>) -> Result<Vec<String>> {
    let snapshot = context.engine.index.snapshot()?;
    let folders = snapshot.catalog.repositories()?.into_iter().filter(|it| !it.is_empty());
    // These two have repositories that a write may only just have made.
    let scope = context.scope()?;
    let mind = (scope.layout.name == LayoutName::Agents).then(|| scope.own_mind());
    Ok(folders.chain([CHATS]).map(Into::into).chain(mind).collect())
}
