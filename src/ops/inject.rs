//! `context`: what a hook gives an agent, and what it tells about the conversation.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::recall::Recall;
use super::writes::dream::Dream;
use super::{Caller, Capability, Context, Identity, Operation, Patience, Request, to_json};
use crate::error::Result;
use crate::memory::context::{briefing, passages, question_in, rules_alone};
use crate::memory::sessions::{self, Ending, Session};
use crate::note::names;

const SESSIONS_BETWEEN_DREAMS: u64 = 10;
/// For a client that announces a compaction before every turn, whether or not one follows.
const PROMPTS_BETWEEN_BRIEFINGS: u64 = 10;
/// Some clients also run the hooks of others.
const ECHO_SECONDS: i64 = 10;
const CANDIDATES: usize = 6;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Inject {
    pub moment: Moment,
    /// The conversation's id and its client's name. Without an id, nothing is recorded.
    pub session: Option<String>,
    pub client: String,
    /// The prompt, or the reply.
    pub text: String,
    /// In milliseconds since 1970. What is ready only after this will not reach the agent.
    pub deadline: Option<i64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Moment {
    /// Also after a compaction.
    #[default]
    Start,
    /// It still has what it was given before.
    Resume,
    Prompt,
    /// A prompt to which the client can add nothing.
    ClosedPrompt,
    Reply,
    Compacting,
    MaybeCompacting,
    End,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Injected {
    /// Empty if there is nothing to say.
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub degraded: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Rules {}

impl Operation for Rules {
    const NAME: &'static str = "rules";
    const DESCRIPTION: &'static str = "The approved rules and guidance, as an agent is given them.";
    const CAPABILITY: Capability = Capability::Operate;
    type Output = String;

    fn run(self, context: &Context<'_>) -> Result<String> {
        rules_alone(
            &context.knowledge(&context.snapshot_for_writing()?)?,
            context.machine_settings()?.context.start_tokens,
        )
    }
}

impl Operation for Inject {
    const NAME: &'static str = "context";
    const DESCRIPTION: &'static str = "What an agent is given at the start of a conversation, or for a prompt.";
    const CAPABILITY: Capability = Capability::Operate;
    type Output = Injected;

    fn needs_model(&self) -> bool {
        self.moment == Moment::Prompt
    }

    fn run(self, context: &Context<'_>) -> Result<Injected> {
        let (place, memory) = (context.place()?, &context.engine.memory);
        let id = self.session.as_deref().map(|it| names::shorten(it, 200));
        // Claude Code also reports the end of commands that were no conversation.
        if self.moment == Moment::End && !id.as_ref().is_some_and(|it| memory.sessions.has(it)) {
            return Ok(Injected::default());
        }
        let update = |change: &mut dyn FnMut(&mut Session)| {
            let changed = |session: &mut Session| {
                change(session);
                session.clone()
            };
            id.as_ref().map(|id| memory.sessions.update(id, &self.client, &place, changed))
        };
        // The session comes first, so that a briefing which is not ready in time is still owed.
        let (mut is_new, mut is_echo) = (false, false);
        let session = update(&mut |session| {
            is_new = session.last_active == Timestamp::default();
            is_echo = session.client != self.client
                && Timestamp::now().as_second() - session.last_active.as_second() < ECHO_SECONDS;
            if !is_echo {
                self.note(session);
            }
        });
        let answers = !is_echo && matches!(self.moment, Moment::Start | Moment::Resume | Moment::Prompt);
        let injected = if answers { self.answer(context, session.as_ref(), &update)? } else { Injected::default() };
        if is_new && session.is_some_and(|it| it.number.is_multiple_of(SESSIONS_BETWEEN_DREAMS)) {
            let identity =
                Identity { name: Some("rootnote".into()), calls_tools: true, ..context.caller.identity.clone() };
            let caller = Caller { identity, patience: Patience::Person, ..context.caller.clone() };
            context.engine.call_later(Request::new(Dream::NAME, to_json(&Dream::default()), caller));
        }
        Ok(injected)
    }
}

type Update<'a> = &'a dyn Fn(&mut dyn FnMut(&mut Session)) -> Option<Session>;

impl Inject {
    fn note(&self, session: &mut Session) {
        match self.moment {
            Moment::Resume => session.needs_briefing = true,
            Moment::MaybeCompacting if !session.prompts.is_multiple_of(PROMPTS_BETWEEN_BRIEFINGS) => {}
            Moment::Start | Moment::Compacting | Moment::MaybeCompacting => {
                (session.needs_briefing, session.sent) = (true, Default::default())
            }
            Moment::Prompt | Moment::ClosedPrompt => {
                session.prompts += 1;
                // "Go on" would not tell the next conversation what this one was about.
                if question_in(&self.text).is_some() {
                    (session.last_prompt, session.last_reply) = (sessions::excerpt(&self.text), None);
                }
            }
            Moment::Reply => session.last_reply = sessions::excerpt(&self.text),
            Moment::End => session.ending = Some(Ending::Ended),
        }
    }

    fn answer(&self, context: &Context<'_>, session: Option<&Session>, update: Update<'_>) -> Result<Injected> {
        let (limits, memory) = (context.machine_settings()?.context, &context.engine.memory);
        let briefs = session.map_or(self.moment != Moment::Prompt, |it| it.needs_briefing);
        let question = question_in(&self.text).filter(|_| self.moment == Moment::Prompt && limits.prompt_tokens > 0);
        let recall = |query: String| {
            Recall { query, limit: Some(CANDIDATES), expand: Some(false), ..Recall::default() }.search(context)
        };
        let hits = question.map(recall).transpose()?.map(|it| it.hits).unwrap_or_default();
        if !briefs && hits.is_empty() {
            return Ok(Injected { text: String::new(), degraded: context.degraded() });
        }
        // With half an index, a rule that is not read yet would pass for one that was removed.
        let snapshot = context.snapshot_for_writing()?;
        let knowledge = context.knowledge(&snapshot)?;
        let mut text = String::new();
        if briefs {
            let previous = memory.sessions.previous(&context.place()?, session.map(|it| &*it.id));
            text = briefing(
                &knowledge,
                previous.as_ref(),
                context.caller.identity.project.as_deref(),
                limits.start_tokens,
            )?;
        }
        let sent = session.map(|it| it.sent.clone()).unwrap_or_default();
        let (cited, given) = passages(&knowledge, &hits, &sent, limits.prompt_tokens);
        let is_in_time = self.deadline.is_none_or(|it| Timestamp::now().as_millisecond() < it);
        if is_in_time && session.is_some() && (briefs || !given.is_empty()) {
            update(&mut |session| {
                session.sent.extend(given.iter().map(|it| it.1));
                (session.prompts, session.needs_briefing) =
                    (if briefs { u64::from(self.moment == Moment::Prompt) } else { session.prompts }, false);
            });
            context.count_as_recalled(given.iter().map(|it| it.0.as_str()), 0);
        }
        Ok(Injected { text: text + &cited, degraded: context.degraded() })
    }
}
