//! A note that supersedes a hit takes its place.

use foldhash::HashSet;
use jiff::civil::Date;

use super::rank::{Candidate, Search};
use super::score::Scorer;
use crate::error::Result;
use crate::index::text::{Run, TextView};
use crate::index::{Corrections, Snapshot};

const SUPERSEDED_FACTOR: f32 = 0.5;

/// Takes out of `allowed` the corrections that have no date, but whose old note says that it still held on `day`.
pub fn hide_later_ones(text: &TextView, corrections: &Corrections, day: Date, allowed: &mut [bool]) {
    for (old, new) in corrections.pairs() {
        if let Some((old, new)) = corrections.run(text, old).zip(corrections.run(text, new)) {
            allowed[new.id as usize] &= !began_later(old, new, day);
        }
    }
}

/// Puts the current note where each superseded one is. That one follows at half its score, unless it is archived.
pub fn replace<'a>(
    snapshot: &'a Snapshot<'_>,
    search: &Search<'_>,
    scorer: &Scorer<'_>,
    candidates: &mut Vec<Candidate<'a>>,
) -> Result<()> {
    let (text, corrections) = (snapshot.text(), search.corrections);
    let mut seen = HashSet::default();
    let superseded: Vec<_> =
        candidates.iter().filter(|it| corrections.is_superseded(it.id) && seen.insert(it.id)).copied().collect();
    for old in superseded {
        let old_run = &text.parts[old.part].runs()[text.parts[old.part].run_of(old.passage)];
        let held_on = |day: Date, new: &Run| {
            new.validity.holds_on(day)
                && !began_later(old_run, new, day)
                && (!new.archived || corrections.is_superseded(new.id))
        };
        let current = match search.as_of {
            Some(day) => {
                corrections.current(old.id, |id| corrections.run(text, id).is_some_and(|new| held_on(day, new)))
            }
            None => corrections.standing(text, old.id, search.today),
        };
        for &id in current.iter().filter(|&&id| search.allowed[id as usize]) {
            let Some(at) = corrections.run_of(id) else { continue };
            let new_run = &text.parts[at.0].runs()[at.1];
            let score = old.score / scorer.factor(old_run) * scorer.factor(new_run);
            let place = match candidates.iter().position(|it| it.id == id) {
                Some(place) => place,
                None => {
                    candidates.push(Candidate::first_of(snapshot, at, search)?);
                    candidates.len() - 1
                }
            };
            let new = &mut candidates[place];
            new.evidence = if score > new.score { old.evidence } else { new.evidence };
            (new.score, new.tier) = (new.score.max(score), new.tier.min(old.tier));
            new.replaces.get_or_insert(old.id);
        }
        let is_shown = if search.as_of.is_some() { current.is_empty() } else { !old_run.archived };
        candidates.retain(|it| is_shown || it.id != old.id);
        for candidate in candidates.iter_mut().filter(|it| it.id == old.id && !current.is_empty()) {
            candidate.score *= SUPERSEDED_FACTOR;
            candidate.superseded_by = current.first().copied();
        }
    }
    Ok(())
}

fn began_later(old: &Run, new: &Run, day: Date) -> bool {
    new.validity.from.is_none() && old.validity.to.is_some_and(|last| day <= last)
}
