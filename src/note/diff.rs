//! What differs between two states of a note: in lines, and in which section is which.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, TextDiff};

use super::sections::{Qualifier, slug};
use super::{Note, Section};

/// Past this, a diff is still right but no longer the shortest.
const DEADLINE: Duration = Duration::from_secs(2);
/// Renamed sections are matched by comparing each with each, up to this many on a side.
const MOST_UNMATCHED: usize = 100;

/// The items `old` of one list became the items `new` of the other.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hunk {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

pub fn hunks<T: Eq + Hash>(old: &[T], new: &[T]) -> Vec<Hunk> {
    let mut hunks: Vec<Hunk> = Vec::new();
    let (mut old_at, mut new_at) = (0, 0);
    for operation in similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + DEADLINE))
    {
        let (old, new) = (old_at..old_at + operation.old_range().len(), new_at..new_at + operation.new_range().len());
        (old_at, new_at) = (old.end, new.end);
        match hunks.last_mut() {
            _ if operation.tag() == DiffTag::Equal => {}
            Some(last) if last.old.end == old.start && last.new.end == new.start => {
                (last.old.end, last.new.end) = (old.end, new.end)
            }
            _ => hunks.push(Hunk { old, new }),
        }
    }
    hunks
}

/// A unified diff. A side that is `None` has no file.
pub fn unified(before: Option<(&str, &str)>, after: Option<(&str, &str)>) -> String {
    let name =
        |side: &str, file: Option<(&str, &str)>| file.map_or("/dev/null".to_owned(), |it| format!("{side}/{}", it.0));
    let diff =
        TextDiff::configure().timeout(DEADLINE).diff_lines(before.map_or("", |it| it.1), after.map_or("", |it| it.1));
    format!("--- {}\n+++ {}\n{}", name("a", before), name("b", after), diff.unified_diff().context_radius(2))
}

/// The share of their lines that two texts have in common.
pub fn likeness(a: &str, b: &str) -> f32 {
    let lines =
        |text| -> foldhash::HashSet<&str> { str::lines(text).map(str::trim).filter(|it| !it.is_empty()).collect() };
    let (a, b) = (lines(a), lines(b));
    2.0 * a.intersection(&b).count() as f32 / (a.len() + b.len()).max(1) as f32
}

/// For each section of `old`, the section of `new` that it has become.
pub fn counterparts(old: &Note<'_>, new: &Note<'_>) -> Vec<Option<usize>> {
    let mut found = vec![None; old.sections.len()];
    let mut is_taken = vec![false; new.sections.len()];
    let mut match_by = |key: &dyn Fn(&Note<'_>, &Section) -> Option<String>| {
        let mut waiting: HashMap<String, Vec<usize>> = HashMap::new();
        for (at, section) in new.sections.iter().enumerate().rev().filter(|it| !is_taken[it.0]) {
            key(new, section).into_iter().for_each(|key| waiting.entry(key).or_default().push(at));
        }
        for (section, found) in old.sections.iter().zip(&mut found).filter(|it| it.1.is_none()) {
            *found = key(old, section).and_then(|key| waiting.get_mut(&key)?.pop());
            found.inspect(|&at| is_taken[at] = true);
        }
    };
    // A number says only where a section stands among its equals, so there the text decides first.
    match_by(&|_, it| (!matches!(it.qualifier, Qualifier::Number(_))).then(|| it.id.clone()));
    match_by(&|note, it| Some(note.settled_text(it.range.clone())));
    match_by(&|_, it| (it.level > 0).then(|| slug(&it.heading)));

    let lost: Vec<_> = (0..found.len()).filter(|&at| found[at].is_none() && old.sections[at].level > 0).collect();
    let mut fresh: Vec<_> = (0..is_taken.len()).filter(|&at| !is_taken[at] && new.sections[at].level > 0).collect();
    if lost.len().max(fresh.len()) <= MOST_UNMATCHED {
        let content = |note: &Note<'_>, at: usize| {
            note.text[note.sections[at].content_start..note.sections[at].range.end].to_owned()
        };
        for at in lost {
            let was = content(old, at);
            let score = |&candidate: &usize| {
                let is_in_its_place = at.checked_sub(1).and_then(|it| found[it]) == candidate.checked_sub(1);
                let now = content(new, candidate);
                if was.trim().is_empty() && now.trim().is_empty() {
                    f32::from(is_in_its_place)
                } else {
                    likeness(&was, &now)
                }
            };
            let best = fresh.iter().map(score).enumerate().filter(|it| it.1 >= 0.5).max_by(|a, b| a.1.total_cmp(&b.1));
            found[at] = best.map(|(place, _)| fresh.remove(place));
        }
    }
    found
}
