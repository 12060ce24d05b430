//! What a model has judged in upkeep: a note's main idea, and that two notes are related.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::review::{self, Review, Reviewed};
use super::{WriteArguments, Written, write};
use crate::error::{Error, Result};
use crate::memory::{Answer, Card, Remedy};
use crate::note::{Note, Version};
use crate::ops::{Capability, Context, Operation};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct AddCard {
    /// The source's path, and the version that was read.
    pub path: String,
    pub version: String,
    pub title: String,
    pub text: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct EndorseLink {
    pub id: String,
    pub model: String,
}

impl Operation for AddCard {
    const NAME: &'static str = "add_card";
    const DESCRIPTION: &'static str = "Write the card that a model has distilled from a note.";
    const CAPABILITY: Capability = Capability::Operate;
    type Output = Written;

    fn run(self, context: &Context<'_>) -> Result<Written> {
        // No person has seen it, and a field could have it supersede any note.
        if Note::parse("card.md", &format!("# {}\n\n{}", self.title, self.text)).inline_values().next().is_some() {
            return Err(Error::refused("the model's card sets fields, and so was not written", "Try again"));
        }
        let remedy = Remedy::Distill { note: self.path.clone() };
        let written = write(context, Review::NAME, &WriteArguments::default(), |snapshot| {
            let card = Card { title: &self.title, text: &self.text };
            let change = remedy.change(&context.knowledge(snapshot)?, Answer::Accept, Some(card))?;
            if Version::of(snapshot.vault.read(&self.path)?.as_bytes()).to_string() != self.version {
                return Err(Error::conflict(format!("{} changed while the model read it", self.path), "Try again"));
            }
            Ok(change.into())
        })?;
        let waiting = context.knowledge(&context.snapshot_for_writing()?)?.waiting()?;
        let mut answered = waiting.iter().filter(|it| it.remedy == remedy);
        answered.try_for_each(|it| context.engine.memory.queue.close(it, true)).map(|()| written)
    }
}

impl Operation for EndorseLink {
    const NAME: &'static str = "endorse_link";
    const DESCRIPTION: &'static str = "Accept a link in an agent's note, or leave one in anyone else's to the person.";
    const CAPABILITY: Capability = Capability::Operate;
    /// `None` if it now waits for the person.
    type Output = Option<Reviewed>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let snapshot = context.snapshot_for_writing()?;
        let knowledge = context.knowledge(&snapshot)?;
        let proposal = review::find(&knowledge, &self.id)?;
        let Remedy::Link { note, .. } = &proposal.remedy else {
            return Err(Error::refused(format!("the proposal {} is no link", self.id), "Answer it with `review`"));
        };
        if !knowledge.standing(note)?.map(|it| knowledge.biography(it)).transpose()?.is_some_and(|it| it.is_agents) {
            return context.engine.memory.queue.endorse(&proposal, &self.model).map(|()| None);
        }
        drop(snapshot);
        Review { id: Some(self.id), answer: Some("accept".into()), ..Review::default() }.run(context).map(Some)
    }
}
