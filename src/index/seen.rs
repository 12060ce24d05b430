//! What has changed since something was last worked out from the catalog, so that it need not start again.

use std::collections::VecDeque;

use foldhash::HashSet;

use super::catalog::{CatalogView, Filing};
use crate::error::Result;
use crate::note::resolve;

/// After more changed files than this, starting again costs about as much as following them.
const MOST_TOUCHES: usize = 20_000;

/// A file that a refresh has changed. Attachments count too, since one can take a link.
pub(super) struct Touch {
    pub path: String,
    /// It is new, gone or of another kind, so links may lead elsewhere.
    pub came_or_went: bool,
}

/// The latest touches, oldest first, each with the generation that it led to.
#[derive(Default)]
pub(super) struct Recent {
    /// It has every touch of the generations after this one.
    whole_after: u32,
    touches: VecDeque<(u32, Touch)>,
}

impl Recent {
    pub fn add(&mut self, generation: u32, touches: Vec<Touch>) {
        self.touches.extend(touches.into_iter().map(|it| (generation, it)));
        let surplus = self.touches.len().saturating_sub(MOST_TOUCHES);
        self.whole_after = self.touches.drain(..surplus).next_back().map_or(self.whole_after, |it| it.0);
    }

    /// For a generation that shares nothing with those before it.
    pub fn start_again(&mut self, generation: u32) {
        *self = Self { whole_after: generation, ..Self::default() };
    }

    fn between(&self, early: u32, late: u32) -> Option<impl Iterator<Item = &Touch>> {
        let [start, end] = [early, late].map(|generation| self.touches.partition_point(|it| it.0 <= generation));
        (early >= self.whole_after).then(|| self.touches.range(start..end).map(|it| &it.1))
    }
}

/// The state of the catalog that something was last worked out from.
#[derive(Default)]
pub struct Seen(Option<u32>);

impl Seen {
    /// The paths of the files that have changed, come or gone, and of the notes whose links may now lead elsewhere.
    /// `None` if that may be all.
    pub fn advance(&mut self, catalog: &CatalogView<'_>) -> Result<Option<HashSet<String>>> {
        let now = catalog.generation()?;
        // In Logseq an edit can give a page another name.
        let Some(before) = self.0.replace(now).filter(|_| !catalog.app.is_logseq()) else { return Ok(None) };
        let (mut changed, mut keys) = (HashSet::default(), Vec::new());
        let recent = catalog.recent();
        // A request with an older snapshot may come after one with a newer.
        let Some(touches) = recent.between(before.min(now), before.max(now)) else { return Ok(None) };
        for Touch { path, came_or_went } in touches {
            changed.insert(path.clone());
            if *came_or_went {
                keys.extend(resolve::mention_keys(catalog.app, path, &[]));
            }
        }
        drop(recent);
        for id in catalog.filed_under_any(Filing::Link, &keys)? {
            changed.insert(catalog.path(id)?.to_owned());
        }
        Ok(Some(changed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn touches(count: usize) -> Vec<Touch> {
        (0..count).map(|it| Touch { path: format!("{it}.md"), came_or_went: false }).collect()
    }

    #[test]
    fn a_generation_that_is_partly_forgotten_cannot_be_followed() {
        let mut recent = Recent::default();
        let count = |recent: &Recent, early, late| recent.between(early, late).map(Iterator::count);
        recent.add(1, touches(MOST_TOUCHES - 1));
        recent.add(2, touches(1));
        assert_eq!((count(&recent, 0, 2), count(&recent, 1, 1)), (Some(MOST_TOUCHES), Some(0)));
        recent.add(3, touches(2));
        assert_eq!((count(&recent, 0, 3), count(&recent, 1, 3), count(&recent, 1, 2)), (None, Some(3), Some(1)));
        recent.start_again(4);
        assert_eq!((count(&recent, 3, 4), count(&recent, 4, 4)), (None, Some(0)));
    }
}
