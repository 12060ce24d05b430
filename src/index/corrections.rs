//! Which notes supersede which, across the whole vault.

use foldhash::{HashMap, HashSet};
use jiff::civil::Date;

use super::catalog::{CatalogView, FileId, Filing};
use super::text::{Run, RunAt, TextView};
use crate::error::Result;

#[derive(Default)]
pub struct Corrections {
    /// For each superseded note, those that say so, by path.
    successors: HashMap<FileId, Vec<FileId>>,
    /// Where each note on either side has its passages.
    runs: HashMap<FileId, RunAt>,
}

impl Corrections {
    pub(super) fn of(catalog: &CatalogView<'_>, text: &TextView) -> Result<Self> {
        let correcting = catalog.filed(Filing::Correction, "")?.into_iter().map(|id| Ok((catalog.path(id)?, id)));
        let mut correcting = correcting.collect::<Result<Vec<_>>>()?;
        correcting.sort_unstable();
        let mut corrections = Self::default();
        for (path, id) in correcting {
            for link in catalog.links(id)?.iter().filter(|it| it.supersedes()) {
                let Some(old) = catalog.resolve(&link.target, link.style, path)? else { continue };
                if !catalog.scope.layout.may_supersede(path, old.file.path) {
                    continue;
                }
                let successors = corrections.successors.entry(old.file.id).or_default();
                successors.extend((successors.last() != Some(&id)).then_some(id));
            }
        }
        let involved: HashSet<_> = corrections.pairs().flat_map(|(old, new)| [old, new]).collect();
        for (at, part) in text.parts.iter().enumerate().filter(|_| !involved.is_empty()) {
            let runs = part.live_runs().filter(|it| involved.contains(&it.1.id));
            corrections.runs.extend(runs.map(|(run, it)| (it.id, (at, run))));
        }
        corrections.successors.retain(|old, _| corrections.runs.contains_key(old));
        Ok(corrections)
    }

    pub fn is_empty(&self) -> bool {
        self.successors.is_empty()
    }

    pub fn is_superseded(&self, id: FileId) -> bool {
        self.successors.contains_key(&id)
    }

    /// Each superseded note with each that supersedes it directly.
    pub fn pairs(&self) -> impl Iterator<Item = (FileId, FileId)> {
        self.successors.iter().flat_map(|(&old, successors)| successors.iter().map(move |&new| (old, new)))
    }

    pub fn run_of(&self, id: FileId) -> Option<RunAt> {
        self.runs.get(&id).copied()
    }

    pub fn run<'a>(&self, text: &'a TextView, id: FileId) -> Option<&'a Run> {
        self.run_of(id).map(|(part, run)| &text.parts[part].runs()[run])
    }

    /// Whether following corrections from this note leads back to it, which only an editor or a merge can bring about.
    pub fn is_in_cycle(&self, id: FileId) -> bool {
        self.later(id).1.contains_key(&id)
    }

    /// The newest notes in place of `old`, among those that `stands` accepts. A note in a cycle has none.
    pub fn current(&self, old: FileId, stands: impl Fn(FileId) -> bool) -> Vec<FileId> {
        let (mut later, earlier) = self.later(old);
        later.retain(|&id| stands(id) && !earlier.contains_key(&old));
        let (mut outdated, mut pending) = (HashSet::default(), later.clone());
        while let Some(id) = pending.pop() {
            pending.extend(earlier.get(&id).into_iter().flatten().filter(|&&it| outdated.insert(it)));
        }
        later.retain(|id| !outdated.contains(id));
        later
    }

    /// The newest notes in place of `old` that are neither archived nor yet to begin. One that has ended gives way to it
    /// again, if it still holds itself.
    pub fn standing(&self, text: &TextView, old: FileId, today: Date) -> Vec<FileId> {
        let may_return = self.run(text, old).is_some_and(|it| !it.archived && it.validity.holds_on(today));
        let stands = |new: &Run| {
            !new.archived && if may_return { new.validity.holds_on(today) } else { !new.validity.is_upcoming(today) }
        };
        self.current(old, |id| self.run(text, id).is_some_and(stands))
    }

    /// The notes that supersede `old`, directly or not, nearest first; and for each, those that it supersedes.
    fn later(&self, old: FileId) -> (Vec<FileId>, HashMap<FileId, Vec<FileId>>) {
        let (mut reached, mut earlier) = (vec![old], HashMap::<_, Vec<_>>::default());
        let mut next = 0;
        while let Some(&id) = reached.get(next) {
            for &new in self.successors.get(&id).into_iter().flatten() {
                reached.extend((new != old && !earlier.contains_key(&new)).then_some(new));
                earlier.entry(new).or_default().push(id);
            }
            next += 1;
        }
        (reached.split_off(1), earlier)
    }
}
