//! What a note's fields say of where it comes from, when it holds, and how it relates to other notes.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Fields, dates, names, sections, templates};

pub const SUPERSEDES: &str = "supersedes";
/// The `type` of a note that states one relation, and the field with that relation's name.
pub const RELATION: &str = "relation";
pub const DATE_FIELDS: [&str; 3] = ["stale_after", "valid_from", "valid_to"];

/// A link in one of these is no relation.
const OTHER_FIELDS: &str = "alias aliases archived confidence description source sources stale_after status symbols \
    tag tags title type valid_from valid_to workspace";
const MOST_SOURCES: usize = 5;

/// The first and the last day on which something holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Validity {
    pub from: Option<Date>,
    pub to: Option<Date>,
}

impl Validity {
    pub fn has_ended(self, day: Date) -> bool {
        self.to.is_some_and(|last| last < day)
    }

    pub fn is_upcoming(self, day: Date) -> bool {
        self.from.is_some_and(|first| day < first)
    }

    pub fn holds_on(self, day: Date) -> bool {
        !self.has_ended(day) && !self.is_upcoming(day)
    }

    /// One may begin on the day that the other ends. Without a first day, nothing is claimed for the past.
    pub fn overlaps(self, other: Self, today: Date) -> bool {
        let last = |it: Self| it.to.unwrap_or(Date::MAX);
        let first = |it: Self| it.from.unwrap_or(today.min(last(it)).yesterday().unwrap_or(today));
        first(self) < last(other) && first(other) < last(self)
    }
}

/// A value that is not valid counts as absent.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Provenance {
    /// The first few.
    pub sources: Vec<String>,
    pub confidence: Option<f64>,
    pub validity: Validity,
}

impl Fields {
    pub fn provenance(&self) -> Provenance {
        let sources = ["sources", "source"].into_iter().flat_map(|key| self.values(key));
        let (from, to) = (self.date("valid_from"), self.date("valid_to"));
        let is_reversed = from.zip(to).is_some_and(|(from, to)| to < from);
        Provenance {
            sources: sources.take(MOST_SOURCES).map(|it| names::shorten(&it, names::LONGEST_NAME)).collect(),
            confidence: self.text("confidence").and_then(|it| parse_confidence(&it)),
            validity: if is_reversed { Validity::default() } else { Validity { from, to } },
        }
    }

    pub fn date(&self, key: &str) -> Option<Date> {
        dates::parse(&self.text(key)?)
    }

    /// If this is a note of type `relation`, the relation's name.
    pub fn relation(&self) -> Option<String> {
        let is_relation = self.text("type").is_some_and(|it| it.eq_ignore_ascii_case(RELATION));
        self.text(RELATION).filter(|_| is_relation).map(|it| names::shorten(&it, names::LONGEST_NAME))
    }

    /// The dates and the confidence that are not valid: each key, and a sentence about it.
    pub fn invalid_values(&self) -> Vec<(&'static str, String)> {
        let flaw = |key: &'static str| {
            let text = match self.get(key)? {
                object @ Value::Object(_) => object.to_string(),
                Value::Array(several) if several.len() > 1 => Value::from(several.clone()).to_string(),
                _ => self.text(key).filter(|it| !templates::has_placeholder(it))?,
            };
            let cause = match key {
                "confidence" if parse_confidence(&text).is_some() => return None,
                "confidence" => "which is not a number from 0 to 1",
                _ if dates::is_ambiguous(&text) => dates::AMBIGUOUS,
                _ if dates::parse(&text).is_none() => "which is not a date such as 2031-04-09",
                _ => return None,
            };
            Some((key, format!("{key} is \"{}\", {cause}", names::shorten(&text, 80))))
        };
        let reversed = self.date("valid_from").zip(self.date("valid_to")).filter(|(from, to)| to < from);
        let reversed = reversed.map(|(from, to)| ("valid_to", format!("valid_to is {to}, before valid_from, {from}")));
        DATE_FIELDS.into_iter().chain(["confidence"]).filter_map(flaw).chain(reversed).collect()
    }
}

/// A relation's name as it is compared, so that `Works at` is `works_at`.
pub fn relation_key(name: &str) -> String {
    sections::words_of(name).replace('-', "_")
}

/// Whether a link in the field `key` is a relation.
pub fn names_a_relation(key: &str) -> bool {
    !OTHER_FIELDS.split(' ').any(|it| it.eq_ignore_ascii_case(key))
}

/// Also `0,8` and `80%`.
fn parse_confidence(text: &str) -> Option<f64> {
    let (number, scale) = text.strip_suffix('%').map_or((text, 1.0), |it| (it.trim_end(), 100.0));
    number.replace(',', ".").parse::<f64>().ok().map(|it| it / scale).filter(|it| (0.0..=1.0).contains(it))
}
