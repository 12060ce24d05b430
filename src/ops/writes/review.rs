//! `review`: the upkeep that awaits a judgement.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{WriteArguments, Written, diff_of, held, write};
use crate::error::{Error, Result};
use crate::memory::{Answer, Card, Knowledge, Proposal, Remedy, suggestions};
use crate::note::names;
use crate::ops::{Capability, Context, Operation, page};

const DEFAULT_LIMIT: usize = 20;
const LONGEST_LISTED_DIFF: usize = 1_500;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    pub id: Option<String>,
    /// accept or reject.
    pub answer: Option<String>,
    /// With `text`, the card that a distill proposal asks for.
    pub title: Option<String>,
    pub text: Option<String>,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
    #[serde(flatten)]
    pub write: WriteArguments,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Reviewed {
    Listed {
        proposals: Vec<Shown>,
        total: usize,
        #[serde(skip_serializing_if = "Option::is_none")]
        cursor: Option<String>,
    },
    /// An answer that changes no note.
    Closed {
        id: String,
        answer: String,
        unchanged: bool,
    },
    Written(Box<Written>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Shown {
    pub id: String,
    pub kind: String,
    pub notes: Vec<String>,
    pub evidence: String,
    /// What accepting it would change.
    pub diff: String,
    /// Who may answer: `person` or `anyone`.
    pub waits_for: String,
}

impl Shown {
    pub fn of(knowledge: &Knowledge<'_>, proposal: &Proposal, longest_diff: Option<usize>) -> Self {
        let diff = match &proposal.remedy {
            Remedy::Chat(held) => held.diff.clone(),
            remedy => remedy.preview(knowledge).map_or_else(|error| error.message, |change| diff_of(&change)),
        };
        Self {
            id: proposal.id.clone(),
            kind: proposal.remedy.kind().into(),
            notes: proposal.notes.iter().map(|it| it.0.clone()).collect(),
            evidence: proposal.evidence.clone(),
            diff: names::shorten(&diff, longest_diff.unwrap_or(LONGEST_LISTED_DIFF)),
            waits_for: if proposal.is_for_agents() { "anyone" } else { "person" }.into(),
        }
    }
}

impl Operation for Review {
    const NAME: &'static str = "review";
    const DESCRIPTION: &'static str = "List the upkeep that awaits a judgement, with evidence and diffs, or answer one by \
        `id`. You may answer link and distill proposals; the rest wait for the person.";
    const CAPABILITY: Capability = Capability::Write;
    type Output = Reviewed;

    fn run(self, context: &Context<'_>) -> Result<Reviewed> {
        match [&self.id, &self.answer].map(|it| it.as_deref().map(str::trim).filter(|it| !it.is_empty())) {
            [id, None] => self.list(context, id),
            [Some(id), Some(answer)] => self.answer(context, id, answer),
            [None, Some(_)] => Err(Error::refused("there is an answer, but no `id`", "Give the proposal's id too")),
        }
    }
}

impl Review {
    fn list(&self, context: &Context<'_>, id: Option<&str>) -> Result<Reviewed> {
        let offset = page::offset(self.cursor.as_deref())?;
        let limit = page::limit(self.limit, if context.caller.is_paged { DEFAULT_LIMIT } else { usize::MAX })?;
        let snapshot = context.snapshot_for_writing()?;
        let (knowledge, mut budget) = (context.knowledge(&snapshot)?, context.budget());
        let mut waiting = match id {
            Some(id) => vec![find(&knowledge, id)?],
            None => suggestions::offer(&knowledge, false)
                .and_then(|_| knowledge.instructions())
                .and_then(|_| knowledge.waiting())?,
        };
        waiting.sort_by_key(|it| it.is_for_agents() == context.caller.is_person());
        let longest_diff = (id.is_some() || !context.caller.is_paged).then(|| budget.left() / 2);
        let proposals =
            budget.fill(waiting.iter().skip(offset).take(limit).map(|it| Shown::of(&knowledge, it, longest_diff)));
        let end = offset + proposals.len();
        Ok(Reviewed::Listed { proposals, total: waiting.len(), cursor: (end < waiting.len()).then(|| end.to_string()) })
    }

    fn answer(&self, context: &Context<'_>, id: &str, word: &str) -> Result<Reviewed> {
        let is_dry_run = self.write.dry_run == Some(true);
        if let Some(written) = context.earlier_result(&context.write_turn()?)? {
            return Ok(Reviewed::Written(Box::new(written)));
        }
        let proposal = find(&context.knowledge(&context.snapshot_for_writing()?)?, id)?;
        let answer = parse_answer(word, &proposal)?;
        if !proposal.is_for_agents() && !context.caller.is_person() {
            return Err(Error::refused(
                format!("the {} proposal {id} waits for the person", proposal.remedy.kind()),
                "Tell them to run `rootnote review`",
            ));
        }
        // Two values may come to contradict each other again, and a rule may change back and forth.
        let is_for_good = match proposal.remedy {
            Remedy::Chat(_) => false,
            Remedy::Conflict { .. } => answer == Answer::KeepBoth,
            Remedy::Write { .. } | Remedy::Rule { .. } => answer == Answer::Reject,
            _ => true,
        };
        if let (Remedy::Rule { note, to }, Answer::Accept, false) = (&proposal.remedy, answer, is_dry_run) {
            context.engine.memory.approvals.approve(note, to.clone())?;
        }
        let close = || if is_dry_run { Ok(()) } else { context.engine.memory.queue.close(&proposal, is_for_good) };
        if !proposal.remedy.writes_on(answer) {
            close()?;
            return Ok(Reviewed::Closed { id: id.into(), answer: word.into(), unchanged: true });
        }
        if let Remedy::Chat(held) = &proposal.remedy {
            return held::carry_out(context, &proposal, held, is_dry_run).map(|it| Reviewed::Written(Box::new(it)));
        }
        let reason = self
            .write
            .reason
            .clone()
            .or(matches!(proposal.remedy, Remedy::Write { .. }).then(|| proposal.evidence.clone()));
        let mut written = write(context, Self::NAME, &WriteArguments { reason, ..self.write.clone() }, |snapshot| {
            let knowledge = context.knowledge(snapshot)?;
            let card = self.title.as_deref().zip(self.text.as_deref()).map(|(title, text)| Card { title, text });
            Ok(find(&knowledge, id)?.remedy.change(&knowledge, answer, card)?.into())
        })?;
        written.warning =
            written.warning.or(close().err().map(|it| format!("The answer was not recorded: {}.", it.message)));
        Ok(Reviewed::Written(Box::new(written)))
    }
}

pub(super) fn find(knowledge: &Knowledge<'_>, id: &str) -> Result<Proposal> {
    knowledge.waiting()?.into_iter().find(|it| it.id == id).ok_or_else(|| {
        Error::refused(
            format!(
                "no proposal \"{}\" is waiting: it was answered, or has lapsed because its notes changed",
                names::shorten(id, 40)
            ),
            "List the proposals again",
        )
    })
}

fn parse_answer(word: &str, proposal: &Proposal) -> Result<Answer> {
    match (word.to_ascii_lowercase().as_str(), proposal.remedy.is_conflict()) {
        ("accept" | "approve" | "yes", _) | ("replace", true) => Ok(Answer::Accept),
        ("reject", _) | ("no", false) => Ok(Answer::Reject),
        ("both", true) => Ok(Answer::KeepBoth),
        (_, is_conflict) => Err(Error::refused(
            format!("\"{}\" is no answer to a {} proposal", names::shorten(word, 40), proposal.remedy.kind()),
            if is_conflict { "Answer replace, both or reject" } else { "Answer accept or reject" },
        )),
    }
}
