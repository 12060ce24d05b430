//! Prompts that walk an agent through the memory's main jobs.

use rmcp::model::{GetPromptResult, JsonObject, Prompt, PromptArgument, PromptMessage, Role};

use crate::error::{Error, Result};
use crate::note::names;

struct Template {
    name: &'static str,
    description: &'static str,
    writes: bool,
    /// Each name with its description. The first is required.
    arguments: &'static [(&'static str, &'static str)],
    steps: &'static str,
}

const SOURCE: (&str, &str) = ("source", "Where it comes from");

const TEMPLATES: [Template; 3] = [
    Template {
        name: "store",
        description: "Store a fact with its provenance",
        writes: true,
        arguments: &[("fact", "What to remember"), SOURCE],
        steps: "Store the fact below in the memory.\n\
            1. `recall` it. If it is known, stop. If a note contradicts it, correct that note instead.\n\
            2. If a note on the subject exists, `append` to it, with `source`. Otherwise `create_note`, with `source`, and \
            in `fields` a `confidence` from 0 to 1, and `valid_from` or `valid_to` if it holds only for a time.\n\
            3. If it connects two people or things, also `relate` them.\n\
            4. Say where it went. Never invent a source: without one, name this conversation.",
    },
    Template {
        name: "retrieve",
        description: "Gather what the memory knows about a topic",
        writes: false,
        arguments: &[("topic", "What to find out about"), ("as_of", "A date, for what was true then")],
        steps: "Gather what the memory knows about the topic below.\n\
            1. `recall` it, with `as_of` if one is given, and again in other words if little comes.\n\
            2. `read_note` the best hits, and follow their `relations`.\n\
            3. Sum it up, with each claim's path, source and actor. Say which hits are `expired`, `stale`, \
            `superseded_by` another or of low `confidence`. If nothing is known, say so.",
    },
    Template {
        name: "correct",
        description: "Correct a fact that no longer holds",
        writes: true,
        arguments: &[("correction", "What is true now"), ("note", "The note that is out of date"), SOURCE],
        steps: "Correct the memory with the statement below.\n\
            1. Find the note that says otherwise, with `recall` unless it is given, and `read_note` it.\n\
            2. If only a passage is wrong, `edit` that, with a `reason`.\n\
            3. If the note was true and no longer is, `create_note` with the current fact and its `source`, and in `fields` \
            `supersedes` with the old note's path and `valid_from`. Searches for the old one then give the new one.\n\
            4. For a relation, `relate` the new value with `settle`: replace.",
    },
];

pub fn list(is_read_only: bool) -> Vec<Prompt> {
    let prompt = |template: &Template| {
        let argument =
            |(at, &(name, description))| PromptArgument::new(name).with_description(description).with_required(at == 0);
        Prompt::new(
            template.name,
            Some(template.description),
            Some(template.arguments.iter().enumerate().map(argument).collect()),
        )
    };
    offered(is_read_only).map(prompt).collect()
}

pub fn get(name: &str, given: &JsonObject, is_read_only: bool) -> Result<GetPromptResult> {
    let template = offered(is_read_only).find(|it| it.name == name).ok_or_else(|| {
        Error::refused(format!("there is no prompt \"{}\"", names::shorten(name, 60)), "List the prompts")
    })?;
    let value = |name: &str| given.get(name).filter(|it| it.as_str().is_some_and(|it| !it.trim().is_empty()));
    let required = template.arguments[0].0;
    value(required)
        .ok_or_else(|| Error::refused(format!("the prompt {name} has no `{required}`"), "Give it as text"))?;
    // In JSON's quotes, no text can pass for one of the steps.
    let lines: String =
        template.arguments.iter().filter_map(|(name, _)| Some(format!("\n{name}: {}", value(name)?))).collect();
    Ok(GetPromptResult::new(vec![PromptMessage::new_text(Role::User, format!("{}\n{lines}", template.steps))]))
}

fn offered(is_read_only: bool) -> impl Iterator<Item = &'static Template> {
    TEMPLATES.iter().filter(move |it| !(it.writes && is_read_only))
}
