//! `relate`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Plan, WriteArguments, Written, write};
use crate::error::{Error, Result};
use crate::git::message::one_line;
use crate::index::{Relation, Value};
use crate::memory::{Draft, Knowledge, dream, relating};
use crate::note::names;
use crate::note::provenance::{self, Provenance, SUPERSEDES, Validity, relation_key};
use crate::ops::arguments::date;
use crate::ops::{Capability, Context, Operation, lookup};
use crate::search::ShownRelation;

const LONGEST_RELATION: usize = 60;
const MOST_RIVALS: usize = 10;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Relate {
    pub from: String,
    /// Such as depends_on.
    pub relation: String,
    pub to: String,
    pub source: Option<String>,
    /// 0 to 1.
    pub confidence: Option<f64>,
    pub valid_from: Option<String>,
    pub valid_to: Option<String>,
    /// true ends it: on valid_to, or else as of today.
    pub end: Option<bool>,
    /// For a `conflict`.
    pub settle: Option<Settle>,
    #[serde(flatten)]
    pub write: WriteArguments,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Settle {
    Replace,
    Both,
    Reject,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Conflict {
    /// The other values that hold at the same time.
    pub with: Vec<ShownRelation>,
    /// Its id in `review`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proposal: Option<String>,
    pub next: String,
}

impl Operation for Relate {
    const NAME: &'static str = "relate";
    const DESCRIPTION: &'static str = "Record a typed link between two notes, or end one. A second value of a single-valued relation is a `conflict`.";
    const CAPABILITY: Capability = Capability::Write;
    type Output = Written;

    fn run(self, context: &Context<'_>) -> Result<Written> {
        let provenance = self.provenance()?;
        let mut written = write(context, Self::NAME, &self.write, |snapshot| {
            let knowledge = context.knowledge(snapshot)?;
            self.plan(&knowledge, &self.statement(context, &knowledge, &provenance)?)
        })?;
        if self.write.dry_run != Some(true) && (written.conflict.is_some() || self.settle == Some(Settle::Both)) {
            // The relation is written, so a queue that cannot be must not make this a refusal.
            match self.queue(context, &provenance) {
                Ok(id) => {
                    let is_open = |conflict: Conflict| id.is_some().then_some(Conflict { proposal: id, ..conflict });
                    written.conflict = written.conflict.and_then(is_open);
                }
                Err(error) => written.warning = Some(format!("`review` was not told: {}.", error.with_next())),
            }
        }
        Ok(written)
    }
}

impl Relate {
    fn provenance(&self) -> Result<Provenance> {
        let validity = Validity { from: date("valid_from", &self.valid_from)?, to: date("valid_to", &self.valid_to)? };
        let sources = self.source.as_deref().map(one_line).filter(|it| !it.is_empty()).into_iter().collect();
        Ok(Provenance { sources, confidence: self.confidence, validity })
    }

    fn statement<'a>(
        &self,
        context: &Context<'_>,
        knowledge: &Knowledge<'a>,
        provenance: &Provenance,
    ) -> Result<Relation<'a>> {
        let (snapshot, name) = (knowledge.snapshot, relation_key(&self.relation));
        if name.is_empty() || name.len() > LONGEST_RELATION || !provenance::names_a_relation(&name) {
            return Err(Error::refused(
                format!(
                    "\"{}\" is no name for a relation: it is empty, long, or a field with a meaning",
                    names::shorten(&self.relation, 80)
                ),
                "Give a few words, such as depends_on",
            ));
        }
        if name == SUPERSEDES && *provenance != Provenance::default() {
            return Err(Error::refused(
                "a correction has no source, confidence or dates apart from its note's",
                "Leave them out here, and give them to the newer note with `set_fields`",
            ));
        }
        let from = lookup::find_only_note(context, snapshot, &self.from)?.file;
        if knowledge.standing(from.path)?.is_none()
            || snapshot.catalog.note(from.id)?.is_some_and(|it| it.relation.is_some())
        {
            let message =
                format!("{} is archived, a canvas, or itself a relation, so no relation can lead from it", from.path);
            return Err(Error::refused(message, "Give another note as `from`"));
        }
        let to = match (lookup::find_if_written(context, snapshot, &self.to)?, lookup::bare_name(snapshot, &self.to)) {
            (Some(file), _) if file == from && name != SUPERSEDES => {
                return Err(Error::refused(
                    format!("`from` and `to` are both {}", from.path),
                    "Give two different notes",
                ));
            }
            (Some(file), _) => Value::File(file),
            (None, name)
                if name.len() > names::LONGEST_NAME
                    || name.contains(|it: char| it.is_control() || "[]|#^".contains(it)) =>
            {
                let message =
                    format!("there is no note \"{}\", and no link can have that name", names::shorten(name, 80));
                return Err(Error::refused(message, "Create the note first"));
            }
            (None, name) => Value::Unwritten(name.into()),
        };
        Ok(Relation { from, name, to, holder: from, provenance: provenance.clone() })
    }

    fn plan(&self, knowledge: &Knowledge<'_>, new: &Relation<'_>) -> Result<Plan> {
        let (mut draft, mut result, today) = (Draft::new(knowledge.snapshot), Written::default(), knowledge.today);
        let values = knowledge.values(new.from, &new.name)?;
        let standing = values.iter().filter(|it| it.key() == new.key() && !it.provenance.validity.has_ended(today));
        let (standing, ends) = (standing.collect::<Vec<_>>(), self.end == Some(true));
        if ends && !values.iter().any(|it| it.key() == new.key()) {
            let message = format!("{} has no relation {} to {}", new.from.path, new.name, new.to.name());
            return Err(Error::refused(message, "`links` lists its relations"));
        }
        if self.settle == Some(Settle::Reject) || (ends && new.name == SUPERSEDES) {
            standing.iter().try_for_each(|it| relating::retract(&mut draft, it))?;
        } else if ends && new.provenance.validity.to.is_none() {
            let yesterday = today.yesterday().unwrap_or(today);
            standing.iter().try_for_each(|it| relating::end(knowledge, &mut draft, it, yesterday))?;
        } else {
            relating::record(knowledge, &mut draft, new)?;
            let rivals: Vec<_> = values.iter().filter(|it| !ends && knowledge.contradict(it, new)).collect();
            if self.settle == Some(Settle::Replace) {
                rivals.iter().try_for_each(|old| relating::replace(knowledge, &mut draft, old, new))?;
            }
            result.conflict = (self.settle.is_none() && !rivals.is_empty()).then(|| Conflict {
                with: rivals.iter().take(MOST_RIVALS).map(|it| ShownRelation::of(it, today)).collect(),
                proposal: None,
                next: "Relate it again with `settle`: replace ends the other value, both keeps it, reject takes this one back".into(),
            });
            let unwritten =
                |name: &str| format!("There is no note \"{name}\" yet; the link will find it once it is written.");
            result.warning = new.to.file().is_none().then(|| unwritten(new.to.name()));
        }
        draft.include(new.from.path)?;
        Ok(Plan { change: draft.into_change("Relate"), result })
    }

    /// Puts the conflicts in the queue, and gives the first one's id; or records that both values are to stay.
    fn queue(&self, context: &Context<'_>, provenance: &Provenance) -> Result<Option<String>> {
        let snapshot = context.snapshot_for_writing()?;
        let knowledge = context.knowledge(&snapshot)?;
        let said = self.statement(context, &knowledge, provenance)?;
        let values = knowledge.values(said.from, &said.name)?;
        let pairs =
            values.iter().filter(|it| it.key() == said.key()).flat_map(|new| values.iter().map(move |old| (old, new)));
        let conflicts = pairs.filter(|(old, new)| knowledge.contradict(old, new)).take(MOST_RIVALS);
        let proposals =
            conflicts.map(|(old, new)| dream::conflict(&knowledge, old, new)).collect::<Result<Vec<_>>>()?;
        if self.settle == Some(Settle::Both) {
            return proposals.iter().try_for_each(|it| knowledge.memory.queue.close(it, true)).map(|()| None);
        }
        knowledge.offer(proposals.iter().cloned().map(Ok), false)?;
        // With a full queue it is still a conflict.
        let mut open = proposals.into_iter().filter_map(|it| knowledge.memory.queue.open_id(&it).transpose());
        open.next().transpose()
    }
}
