//! Makes a long conversation fit, by having the model summarise its oldest turns. They stay stored.

use super::conversation::{Conversation, Turn};
use super::prompt::{self, Frame};
use crate::error::{Error, Result};
use crate::llm::record::Occasion;
use crate::llm::{Model, Prompt};
use crate::note::names;

const INSTRUCTIONS: &str = "Summarise this conversation between a person and the assistant of their notes, in at most 300 words, \
    so that it can go on without it. Keep the person's wishes, the facts with their [[links]], what was written or denied, \
    and what is still open. Reply with the summary alone.";
const LONGEST_RESULT: usize = 300;

/// The turn to summarise up to, if the prompt is over `room` bytes and has a whole exchange to spare.
/// It aims at half the room that turns have, so that the next question does not need it again.
pub fn due(conversation: &Conversation, frame: &Frame, room: usize) -> Option<usize> {
    let (turns, whole) = (&conversation.turns, prompt::size(&prompt::build(conversation, frame, usize::MAX)));
    let size_from = |start: usize| prompt::size_of_all(&prompt::messages(&turns[start..]));
    let wanted = (whole > room).then(|| room.saturating_sub(whole - size_from(conversation.summarised)) / 2)?;
    let starts: Vec<_> = (conversation.summarised + 1..turns.len()).filter(|&at| turns[at].is_question()).collect();
    starts.get(starts.partition_point(|&at| size_from(at) > wanted)).or(starts.last()).copied()
}

/// Summarises up to `end`, or as many exchanges as one prompt holds.
pub fn summarise(
    conversation: &mut Conversation,
    end: usize,
    model: &Model,
    room: usize,
    occasion: Occasion,
) -> Result<()> {
    let (mut text, mut reached) = (conversation.summary.clone(), conversation.summarised);
    let share = room * 3 / 4;
    for exchange in conversation.turns[reached..end].chunk_by(|_, next| !next.is_question()) {
        let lines: String = exchange.iter().map(|it| names::shorten(&line(it), share / exchange.len())).collect();
        if reached > conversation.summarised && text.len() + lines.len() > share {
            break;
        }
        (text, reached) = (text + &lines, reached + exchange.len());
    }
    let summary = model.complete(&Prompt::of(INSTRUCTIONS, text.trim()), occasion, &mut |_| true)?.text;
    if summary.is_empty() {
        return Err(Error::failed(
            "the model gave no summary of the conversation's start",
            "Try again, or start a new one",
        ));
    }
    (conversation.summary, conversation.summarised) = (names::shorten(&summary, room / 8), reached);
    Ok(())
}

fn line(turn: &Turn) -> String {
    match turn {
        Turn::Question { text, .. } => format!("\n\nPerson: {text}"),
        Turn::Reply(reply) if !reply.text.is_empty() => format!("\n\nAssistant: {}", reply.text),
        Turn::Outcome { verdict, step, result } => {
            format!("\n\nTool {step}, {}: {}", verdict.word(), names::shorten(result, LONGEST_RESULT))
        }
        _ => String::new(),
    }
}
