//! `knowledge`: the notes' tiers, heat and use.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::recall::FilterArguments;
use super::{Capability, Context, Operation, lookup, page};
use crate::error::Result;
use crate::index::FileRef;
use crate::memory::{Biography, Knowledge, Shape, Tier, suggestions};
use crate::note::names;
use crate::search::Archived;

const DEFAULT_LIMIT: usize = 100;
const MOST_RECENT: usize = 10;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Survey {
    /// Only this note, with what would raise its tier.
    pub note: Option<String>,
    /// If that note is a reference, queue it for distilling.
    #[serde(default)]
    pub promote: bool,
    #[serde(flatten)]
    pub filter: FilterArguments,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Surveyed {
    /// The hottest first.
    pub notes: Vec<Standing>,
    pub total: usize,
    /// The notes that searches found last, newest first.
    pub recent: Vec<Retrieval>,
    pub tiers: BTreeMap<Tier, usize>,
    /// How many are agents' notes.
    pub by_agents: usize,
    pub searches: u64,
    pub proposals: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub degraded: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Retrieval {
    pub path: String,
    pub title: String,
    pub time: Timestamp,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Standing {
    pub path: String,
    pub title: String,
    pub tier: Tier,
    /// 1 is the mean of all notes.
    pub heat: f64,
    pub recalls: u32,
    pub reads: u32,
    pub revisions: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_by: Option<String>,
    /// An agent created it, and the person has never touched it.
    pub by_agents: bool,
    /// What would raise its tier.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proposal: Option<String>,
}

impl Operation for Survey {
    const NAME: &'static str = "knowledge";
    const DESCRIPTION: &'static str = "The notes' tiers, heat and use.";
    const CAPABILITY: Capability = Capability::Operate;
    type Output = Surveyed;

    fn run(self, context: &Context<'_>) -> Result<Surveyed> {
        let offset = page::offset(self.cursor.as_deref())?;
        let limit = page::limit(self.limit, if context.caller.is_paged { DEFAULT_LIMIT } else { usize::MAX })?;
        let snapshot = context.snapshot()?;
        let knowledge = context.knowledge(&snapshot)?;
        knowledge.memory.usage.tidy(&context.engine.index.snapshot()?)?;
        let files = match &self.note {
            Some(note) => vec![lookup::find_note(context, &snapshot, note)?.file],
            None => {
                let passes = context.passing(&self.filter, Archived::Hidden, &snapshot)?;
                knowledge.notes()?.into_iter().filter(|it| passes[it.id as usize]).collect()
            }
        };
        let judged = files.iter().zip(knowledge.biographies(&files)?);
        let mut all = judged.map(|(&file, it)| Judged::of(&knowledge, file, it)).collect::<Result<Vec<_>>>()?;
        all.sort_by(|a, b| b.heat.total_cmp(&a.heat));
        let (total, by_agents) = (all.len(), all.iter().filter(|it| it.biography.is_agents).count());
        let tiers = Tier::ALL.map(|tier| (tier, all.iter().filter(|it| it.tier == tier).count())).into();
        let recent = last_recalled(&knowledge, &all)?;
        let page = all.iter().skip(offset).take(limit).map(|it| it.standing(&knowledge));
        let mut notes = page.collect::<Result<Vec<_>>>()?;
        if let (Some(_), [file], [note]) = (&self.note, &files[..], &mut notes[..]) {
            note.next = next_step(note.tier, knowledge.shape(file.id)?);
            let offer = self.promote.then(|| suggestions::distill(&knowledge, *file, "It was promoted.".into()));
            let offered = knowledge.offer(offer.and_then(Result::transpose), false)?;
            note.proposal = offered.into_iter().next().map(|it| it.id);
        }
        let notes = context.budget().fill(notes);
        let (end, searches) = (offset + notes.len(), knowledge.memory.usage.totals().searches);
        Ok(Surveyed {
            notes,
            total,
            recent,
            tiers,
            by_agents,
            searches,
            proposals: knowledge.waiting()?.len(),
            cursor: (end < total).then(|| end.to_string()),
            degraded: context.degraded(),
        })
    }
}

/// What the totals and the order need of every note. The rest is looked up only for those that are shown.
struct Judged<'a> {
    file: FileRef<'a>,
    biography: Biography,
    tier: Tier,
    heat: f64,
}

impl<'a> Judged<'a> {
    fn of(knowledge: &Knowledge<'_>, file: FileRef<'a>, biography: Biography) -> Result<Self> {
        let heat = knowledge.memory.usage.totals().heat(file.path, knowledge.snapshot.text().notes);
        Ok(Self { file, tier: knowledge.tier(file.id, &biography)?, biography, heat: (heat * 1e6).round() / 1e6 })
    }

    fn standing(&self, knowledge: &Knowledge<'_>) -> Result<Standing> {
        let totals = knowledge.memory.usage.totals();
        let (recalls, reads) = totals.notes.get(self.file.path).map_or((0, 0), |it| (it.recalls, it.reads));
        Ok(Standing {
            path: self.file.path.into(),
            title: knowledge.snapshot.catalog.title(self.file.id)?.into(),
            tier: self.tier,
            heat: self.heat,
            recalls,
            reads,
            revisions: self.biography.revisions,
            created_by: self.biography.birth.as_ref().map(|it| names::shorten(&it.actor, 200)),
            by_agents: self.biography.is_agents,
            next: None,
            proposal: None,
        })
    }
}

fn last_recalled(knowledge: &Knowledge<'_>, notes: &[Judged<'_>]) -> Result<Vec<Retrieval>> {
    let totals = knowledge.memory.usage.totals();
    let time_of = |path: &str| Timestamp::from_second(totals.notes.get(path)?.last_recalled?).ok();
    let mut recalled: Vec<_> = notes.iter().filter_map(|it| Some((it.file, time_of(it.file.path)?))).collect();
    recalled.sort_by_key(|it| std::cmp::Reverse(it.1));
    let retrieval = |(file, time): (FileRef<'_>, _)| {
        Ok(Retrieval { path: file.path.into(), title: knowledge.snapshot.catalog.title(file.id)?.into(), time })
    };
    recalled.into_iter().take(MOST_RECENT).map(retrieval).collect()
}

fn next_step(tier: Tier, shape: Shape) -> Option<String> {
    Some(match tier {
        Tier::Raw => {
            format!("A tier is earned by editing. Once revised, a note of this shape is {}.", shape.tier().name())
        }
        Tier::Draft => format!(
            "It has {} bytes and {}. With {} bytes and {} headings it is reference; within {} bytes and one heading, atomic.",
            shape.bytes,
            names::counted(shape.headings, "heading"),
            Shape::SHORTEST_REFERENCE,
            Shape::FEWEST_REFERENCE_HEADINGS,
            Shape::LONGEST_ATOM
        ),
        Tier::Reference => "Its main idea can be distilled into a card, through `review`.".into(),
        Tier::Atomic => return None,
    })
}
