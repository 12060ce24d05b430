//! Who has written a section, and who has verified it as it now reads.

use std::cell::RefCell;
use std::sync::Arc;

use foldhash::HashMap;

use super::Context;
use crate::git::{Place, Shared, Source};
use crate::note::names;
use crate::search::{Check, Checked, Hit};

/// Looks up checks for one request.
pub struct Checks<'a> {
    context: &'a Context<'a>,
    /// The repositories that have turned out to have none, as most do.
    without_any: RefCell<Vec<Place>>,
    /// The repository of each folder so far.
    holders: RefCell<HashMap<String, Option<Arc<Shared>>>>,
}

impl<'a> Checks<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        Self { context, without_any: RefCell::default(), holders: RefCell::default() }
    }

    fn holder(&self, path: &str) -> Option<Arc<Shared>> {
        let find = || self.context.engine.writer.repos.holding(path);
        self.holders.borrow_mut().entry(names::folder(path).into()).or_insert_with(find).clone()
    }

    pub fn name_actors<'h>(&self, hits: impl Iterator<Item = &'h mut Hit>) {
        let mut held: Vec<_> = hits.filter_map(|hit| Some((self.holder(&hit.path)?, hit))).collect();
        held.sort_by(|a, b| a.0.place.folder.cmp(&b.0.place.folder));
        for group in held.chunk_by_mut(|a, b| a.0.place == b.0.place) {
            let _ = Arc::clone(&group[0].0).with_ledger(Source::Claims, |repo, ledger| {
                for (_, hit) in group {
                    hit.actor = ledger
                        .writer(&repo.place.inside(&hit.path), Some(&hit.section))
                        .map(|it| names::shorten(it, 200));
                }
                Ok(())
            });
        }
    }

    /// The check of each section of the note at `path`. `hashes` is called only if the repository has any checks.
    /// A repository that cannot be read has none, and must not keep a note from being found.
    pub fn of(&self, path: &str, hashes: impl FnOnce() -> Vec<String>) -> Vec<Check> {
        let Some(shared) = self.holder(path).filter(|it| !self.without_any.borrow().contains(&it.place)) else {
            return Vec::new();
        };
        let inside = shared.place.inside(path);
        let checks = shared.with_ledger(Source::Claims, |_, ledger| {
            let check_of = |hash: &String| {
                // The same text under a path that is gone is this note's, before a rename by any tool.
                let own = ledger
                    .checks(hash)
                    .filter(|(_, it)| it.path == inside || !shared.place.top.join(&it.path).exists());
                own.max_by_key(|(_, it)| it.by_human).map_or(Check::default(), |(entry, it)| Check {
                    checked: if it.by_human { Checked::Human } else { Checked::Agent },
                    checked_by: Some(entry.actor.to_string()),
                })
            };
            Ok(if ledger.has_checks() { hashes().iter().map(check_of).collect() } else { Vec::new() })
        });
        let checks: Vec<_> = checks.unwrap_or_default();
        self.without_any.borrow_mut().extend(checks.is_empty().then(|| shared.place.clone()));
        checks
    }
}
