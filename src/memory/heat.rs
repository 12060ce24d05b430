//! Heat, and the priors that it is one of.
//!
//! A note's heat is its share of all warmth, so the total is fixed, and warming one note costs every other without
//! touching any.

use super::trust::Trust;
use super::usage::{Totals, Usage};
use crate::error::Result;
use crate::index::Snapshot;
use crate::index::text::Run;
use crate::vault::settings::SearchSettings;

const NEIGHBOURS_SHARE: f64 = 0.25;
/// Among more than these, a share is nothing.
const MOST_NEIGHBOURS: usize = 200;
/// Heat moves a score in steps, so that asking again or turning a page does not change the order.
const HEAT_STEPS: f64 = 8.0;
/// At this age a note has lost half of what recency can cost it.
const HALF_AGE_DAYS: f32 = 365.0;
const NANOSECONDS_A_DAY: i64 = 86_400_000_000_000;

impl Totals {
    /// 1 is the mean of the vault's `notes`.
    pub fn heat(&self, path: &str, notes: usize) -> f64 {
        let notes = notes.max(1) as f64;
        (1.0 + self.notes.get(path).map_or(0.0, |it| it.warmth)) * notes / (notes + self.warmth)
    }
}

impl Usage {
    /// The factor on a note's score for its heat, its age, its confidence and its trust.
    pub fn prior<'a>(
        &'a self,
        snapshot: &'a Snapshot<'_>,
        settings: SearchSettings,
        trust: &'a Trust<'_>,
    ) -> impl Fn(&Run, &str) -> Result<f32> + 'a {
        let now = jiff::Timestamp::now().as_nanosecond() as i64;
        move |run, path| {
            let heat = self.totals().heat(path, snapshot.text().notes);
            let warmth = (((heat - 1.0) / (heat + 1.0) * HEAT_STEPS).trunc() / HEAT_STEPS) as f32;
            let days = (now.saturating_sub(snapshot.catalog.modified(run.id)?) / NANOSECONDS_A_DAY).max(0) as f32;
            Ok(1.0 + settings.heat_weight.0 * warmth
                - settings.recency_weight.0 * days / (days + HALF_AGE_DAYS)
                - settings.trust_weight.0 * (1.0 - run.confidence * trust.of(path)?.trust.unwrap_or(1.0) as f32))
        }
    }

    /// Gives linked neighbours their share of what notes have gained, and compacts the log. No search waits for this.
    pub fn tidy(&self, snapshot: &Snapshot<'_>) -> Result<()> {
        let catalog = &snapshot.catalog;
        self.spread(|path, warmth| {
            let neighbours = catalog.at(path)?.map(|file| catalog.neighbours(file, MOST_NEIGHBOURS)).transpose()?;
            let neighbours = neighbours.unwrap_or_default();
            let share = NEIGHBOURS_SHARE * warmth / neighbours.len() as f64;
            Ok(neighbours.into_iter().map(|it| (it.path.to_owned(), share)).collect())
        })?;
        // An index that is still being built lacks notes that are there.
        self.compact(|path| !matches!(catalog.at(path), Ok(None)) || snapshot.vault.root().join(path).exists())
    }
}
