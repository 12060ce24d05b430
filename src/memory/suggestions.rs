//! The two proposals that follow from use: a link between notes that are recalled together, and a card from a reference.

use super::remedies::DISTILLED_FROM;
use super::{Knowledge, Proposal, Remedy, Tier};
use crate::error::Result;
use crate::index::FileRef;

const FEWEST_RECALLS_TOGETHER: u32 = 3;
/// Notes are companions if they share one in this many of the recalls of each.
const ONE_RECALL_IN: u32 = 4;
const FEWEST_USES_TO_DISTILL: u32 = 3;
/// Of the most used notes. Each listing of the queue looks at them, and after a year nearly all have been used.
const MOST_LOOKED_AT: usize = 500;

/// Queues what is due of both kinds, the strongest cases first.
pub fn offer(knowledge: &Knowledge<'_>, is_dry_run: bool) -> Result<Vec<Proposal>> {
    let (mut pairs, mut used) = (Vec::new(), Vec::new());
    let totals = knowledge.memory.usage.totals();
    for (path, usage) in &totals.notes {
        for (other, together) in usage.companions.iter().filter(|it| *path < it.0 && it.1 >= FEWEST_RECALLS_TOGETHER) {
            let recalls = [usage.recalls, totals.notes.get(other).map_or(0, |it| it.recalls)];
            if recalls.iter().all(|&it| together * ONE_RECALL_IN >= it) {
                pairs.push((std::cmp::Reverse(*together), [path.clone(), other.clone()], recalls));
            }
        }
        if usage.recalls + usage.reads >= FEWEST_USES_TO_DISTILL {
            used.push((std::cmp::Reverse((usage.reads, usage.recalls)), path.clone()));
        }
    }
    drop(totals);
    pairs.sort_unstable();
    used.sort_unstable();
    used.truncate(MOST_LOOKED_AT);
    let links =
        pairs.iter().filter_map(|(together, paths, recalls)| link(knowledge, paths, together.0, *recalls).transpose());
    let card = |(uses, path): &(std::cmp::Reverse<(u32, u32)>, String)| {
        let evidence = format!("This reference note was recalled {} times and read {} times.", uses.0.1, uses.0.0);
        knowledge.standing(path)?.map_or(Ok(None), |file| distill(knowledge, file, evidence))
    };
    Ok([
        knowledge.offer(links, is_dry_run)?,
        knowledge.offer(used.iter().filter_map(|it| card(it).transpose()), is_dry_run)?,
    ]
    .concat())
}

fn link(knowledge: &Knowledge<'_>, [a, b]: &[String; 2], together: u32, recalls: [u32; 2]) -> Result<Option<Proposal>> {
    let (catalog, corrections) = (&knowledge.snapshot.catalog, knowledge.snapshot.corrections()?);
    let Some((a, b)) = knowledge.standing(a)?.zip(knowledge.standing(b)?) else { return Ok(None) };
    let are_linked = catalog.link_between(a.id, b)?.or(catalog.link_between(b.id, a)?).is_some();
    if are_linked
        || [a, b].iter().any(|it| corrections.is_superseded(it.id))
        || !knowledge.share_a_repository(a.path, b.path)
    {
        return Ok(None);
    }
    let evidence = format!(
        "They were recalled together {together} times: {} in {} recalls, and {} in {}. Accept only if they are related.",
        a.path, recalls[0], b.path, recalls[1]
    );
    // Where there is a choice, the person's note stays as it is.
    let [from, to] =
        if knowledge.biography(b)?.is_agents && !knowledge.biography(a)?.is_agents { [b, a] } else { [a, b] };
    knowledge.proposal(Remedy::Link { note: from.path.into(), to: to.path.into() }, evidence, &[from, to], 2).map(Some)
}

/// `None` unless the note is a reference without a card.
pub fn distill(knowledge: &Knowledge<'_>, file: FileRef<'_>, evidence: String) -> Result<Option<Proposal>> {
    if knowledge.shape(file.id)?.tier() != Tier::Reference || knowledge.biography(file)?.revisions == 0 {
        return Ok(None);
    }
    let relations = knowledge.snapshot.catalog.relations_of(file, usize::MAX, knowledge.today)?;
    let has_card = relations.iter().any(|it| it.name == DISTILLED_FROM && it.from.id != file.id);
    let evidence = format!("{evidence} Accept with a `title` and a `text` that state its one main idea.");
    (!has_card)
        .then(|| knowledge.proposal(Remedy::Distill { note: file.path.into() }, evidence, &[file], 1))
        .transpose()
}
