//! Which notes a search or a listing may return.

use std::cmp::Ordering;

use jiff::civil::Date;

use crate::error::{Error, Result};
use crate::index::text::facet::{Facet, field_value};
use crate::index::{FileId, Snapshot};
use crate::note::{dates, names, resolve};
use crate::vault::layout::{self, Ring};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Archived {
    #[default]
    Hidden,
    /// A search has to find these, to give the notes that replaced them.
    HiddenUnlessSuperseded,
    Only,
}

/// A note passes if it meets all of these.
#[derive(Debug, Default)]
pub struct Filter<'a> {
    pub note_type: Option<&'a str>,
    pub tags: &'a [String],
    pub folder: Option<&'a str>,
    pub conditions: &'a [String],
    pub archived: Archived,
    pub as_of: Option<Date>,
}

impl Filter<'_> {
    pub fn is_set(&self) -> bool {
        self.note_type.is_some()
            || self.folder.is_some()
            || self.as_of.is_some()
            || !self.tags.is_empty()
            || !self.conditions.is_empty()
    }

    /// For each note id, whether that note passes.
    pub fn apply(&self, snapshot: &Snapshot<'_>) -> Result<Vec<bool>> {
        let (text, corrections) = (snapshot.text(), snapshot.corrections()?);
        let mut passes = vec![false; text.id_limit];
        for run in text.live_runs() {
            let is_wanted = match self.archived {
                Archived::HiddenUnlessSuperseded if run.archived => corrections.is_superseded(run.id),
                archived => run.archived == (archived == Archived::Only),
            };
            passes[run.id as usize] = is_wanted && self.as_of.is_none_or(|day| run.validity.holds_on(day));
        }
        if let Some(listed) = snapshot.listed()? {
            // Logs are found by whoever names their folder.
            let names_logs =
                self.folder.and_then(layout::as_folder).is_some_and(|it| snapshot.scope.layout.ring(&it) == Ring::Logs);
            for (id, passes) in passes.iter_mut().enumerate().filter(|it| *it.1) {
                *passes = if names_logs { snapshot.catalog.shows(id as FileId) } else { listed[id] };
            }
        }
        if let Some(day) = self.as_of {
            super::corrections::hide_later_ones(text, &corrections, day, &mut passes);
        }
        let mut narrow = |notes: Vec<FileId>, must_be_among: bool| {
            let mut among = vec![false; passes.len()];
            notes.into_iter().for_each(|id| among[id as usize] = true);
            passes.iter_mut().zip(among).for_each(|(passes, among)| *passes &= among == must_be_among);
        };
        if let Some(note_type) = self.note_type.filter(|it| !it.trim().is_empty()) {
            narrow(text.notes_with(Facet::Field("type", note_type))?, true);
        }
        for tag in self.tags {
            narrow(text.notes_with(Facet::Tag(tag.trim()))?, true);
        }
        if let Some(folder) = self.folder {
            let inside = resolve::normalise(folder).ok_or_else(|| {
                Error::refused(
                    format!("the folder \"{folder}\" is outside the vault"),
                    "Give a folder relative to the vault's root",
                )
            })?;
            if !inside.is_empty() {
                narrow(text.notes_with(Facet::Folder(&inside))?, true);
            }
        }
        for condition in self.conditions {
            let Condition { key, test, value, is_negated } = Condition::parse(condition)?;
            let notes = match test {
                Test::Equal if ["tags", "tag"].iter().any(|it| key.eq_ignore_ascii_case(it)) => {
                    text.notes_with(Facet::Tag(&value))?
                }
                _ => text.notes_where(key, |stored| test.holds(stored, &value))?,
            };
            narrow(notes, !is_negated);
        }
        Ok(passes)
    }

    /// Says which conditions on dates some notes could not be tested against.
    pub fn doubts(&self, snapshot: &Snapshot<'_>) -> Result<Vec<String>> {
        let mut doubts = Vec::new();
        for condition in self.conditions {
            let Condition { key, value, .. } = Condition::parse(condition)?;
            let count = dates::parse(&value).map_or(Ok(0), |_| {
                snapshot
                    .text()
                    .notes_where(key, dates::is_ambiguous)
                    .map(|it| it.into_iter().filter(|&id| snapshot.catalog.shows(id)).count())
            })?;
            doubts.extend((count > 0).then(|| format!(
                "In {}, {key} is a date whose day and month can be read in two ways, so it was not compared; `rootnote doctor` lists them.",
                names::counted(count, "note")
            )));
        }
        Ok(doubts)
    }
}

/// A test of one field. It holds if any of the field's values passes; a negated one, if none does.
struct Condition<'a> {
    key: &'a str,
    test: Test,
    value: String,
    is_negated: bool,
}

#[derive(Clone, Copy)]
enum Test {
    Present,
    Equal,
    Contains,
    Order(fn(Ordering) -> bool),
}

impl<'a> Condition<'a> {
    fn parse(text: &'a str) -> Result<Self> {
        const OPERATORS: [(&str, Test, bool); 8] = [
            ("!=", Test::Equal, true),
            ("==", Test::Equal, false),
            ("<=", Test::Order(Ordering::is_le), false),
            (">=", Test::Order(Ordering::is_ge), false),
            ("=", Test::Equal, false),
            ("<", Test::Order(Ordering::is_lt), false),
            (">", Test::Order(Ordering::is_gt), false),
            ("~", Test::Contains, false),
        ];
        let invalid = |cause: &str| {
            let next =
                "Write it as key=value, or with != < <= > >= or ~ (contains); has:key and no:key test for a field";
            Error::refused(format!("the condition \"{text}\" {cause}"), next)
        };
        let found = OPERATORS.iter().filter_map(|it| Some((text.find(it.0)?, it))).min_by_key(|it| it.0);
        let Some((at, &(sign, test, is_negated))) = found else {
            let presence = [("has:", false), ("no:", true)]
                .into_iter()
                .find_map(|(word, no)| Some((text.trim().strip_prefix(word)?, no)));
            let (key, is_negated) =
                presence.filter(|it| !it.0.trim().is_empty()).ok_or_else(|| invalid("has no operator"))?;
            return Ok(Self { key, test: Test::Present, value: String::new(), is_negated });
        };
        let (key, value) = (text[..at].trim(), text[at + sign.len()..].trim());
        let unquoted = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
        let value = field_value(unquoted.unwrap_or(value));
        if key.is_empty() || value.is_empty() || (unquoted.is_none() && value.starts_with(['=', '<', '>'])) {
            return Err(invalid("needs a key, one operator and a value"));
        }
        let looks_like_date =
            value.split(['-', '/']).count() == 3 && value.bytes().all(|it| it.is_ascii_digit() || b"-/".contains(&it));
        if matches!(test, Test::Order(_))
            && (looks_like_date || dates::is_ambiguous(&value))
            && dates::parse(&value).is_none()
        {
            return Err(Error::refused(
                format!("\"{value}\" in the condition \"{text}\" is not a date"),
                "Write the date as 2031-04-09",
            ));
        }
        Ok(Self { key, test, value, is_negated })
    }
}

impl Test {
    fn holds(self, stored: &str, wanted: &str) -> bool {
        match self {
            Self::Present => true,
            Self::Contains => stored.contains(wanted),
            Self::Equal => stored == wanted || compare(stored, wanted).is_some_and(Ordering::is_eq),
            Self::Order(accepts) => compare(stored, wanted).is_some_and(accepts),
        }
    }
}

/// Compares as whatever `wanted` is: a day, a number or text. A value of another kind has no order against it.
fn compare(stored: &str, wanted: &str) -> Option<Ordering> {
    // `01234` is a code, not the number 1234.
    let number_of = |text: &str| {
        let is_code = text.starts_with('0') && text[1..].starts_with(|it: char| it.is_ascii_digit());
        text.parse::<f64>().ok().filter(|it| it.is_finite() && !is_code)
    };
    let are_numbers = number_of(stored).is_some() && number_of(wanted).is_some();
    if let Some(day) = dates::parse(wanted).filter(|_| !are_numbers) {
        let by_time = dates::time(wanted).map_or(Ordering::Equal, |time| {
            let stored = dates::time(stored).unwrap_or_else(|| "00:00:00".into());
            stored.chars().take(time.len()).cmp(time.chars())
        });
        return Some(dates::parse(stored)?.cmp(&day).then(by_time));
    }
    match (number_of(stored), number_of(wanted)) {
        (Some(number), Some(other)) => Some(
            stored.parse::<i128>().ok().zip(wanted.parse().ok()).map_or(number.total_cmp(&other), |(a, b)| a.cmp(&b)),
        ),
        // A year alone still orders dates.
        (None, Some(year)) => {
            dates::parse(stored).filter(|_| wanted.len() == 4).map(|it| f64::from(it.year()).total_cmp(&year))
        }
        _ => Some(stored.cmp(wanted)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const VALUE: &str = "([0-9]{1,4}|[-/.:e T]|2031-04-09|apr|pm|é|\\PC){0,6}";

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]

        #[test]
        fn any_condition_is_refused_or_has_a_key(text in "(has:|no:|[!=<>~\"' ]|\\[\\[|\\]\\]|a|04/09/2031|\\PC){0,8}", stored in VALUE) {
            if let Ok(condition) = Condition::parse(&text) {
                prop_assert!(!condition.key.trim().is_empty());
                condition.test.holds(&stored, &condition.value);
            }
        }

        #[test]
        fn no_value_is_before_or_after_itself(value in VALUE) {
            let value = field_value(&value);
            prop_assert_eq!(compare(&value, &value), Some(Ordering::Equal));
        }
    }
}
