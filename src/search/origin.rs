//! A note's or a relation's provenance as results show it.

use std::ops::Not;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::index::Relation;
use crate::note::provenance::Provenance;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Origin {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confidence: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub valid_from: Option<Date>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub valid_to: Option<Date>,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub expired: bool,
    /// It does not hold yet.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub upcoming: bool,
}

impl Origin {
    pub fn of(Provenance { sources, confidence, validity }: Provenance, today: Date) -> Self {
        let (expired, upcoming) = (validity.has_ended(today), validity.is_upcoming(today));
        Self { sources, confidence, valid_from: validity.from, valid_to: validity.to, expired, upcoming }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ShownRelation {
    pub from: String,
    pub relation: String,
    /// A path, or the name of a note that is not written yet.
    pub to: String,
    /// The relation's own note, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(flatten)]
    pub origin: Origin,
}

impl ShownRelation {
    pub fn of(relation: &Relation<'_>, today: Date) -> Self {
        Self {
            from: relation.from.path.into(),
            relation: relation.name.clone(),
            to: relation.to.name().into(),
            note: relation.has_own_note().then(|| relation.holder.path.into()),
            origin: Origin::of(relation.provenance.clone(), today),
        }
    }
}

/// Whether the code that a note describes is still as it was.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Trusted {
    /// `None` for a note that is tied to none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trust: Option<f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub drift: Vec<Drift>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Drift {
    pub symbol: String,
    /// `changed` or `removed`.
    pub change: String,
    pub repo: String,
    /// `None` if its file is gone too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
}

impl Trusted {
    /// What has changed, in words.
    pub fn remark(&self) -> Option<String> {
        let one = |it: &Drift| {
            let path = it.path.as_ref().map(|it| format!("/{it}")).unwrap_or_default();
            let line = it.line.map(|it| format!(":{it}")).unwrap_or_default();
            format!("{} was {} in {}{path}{line}", it.symbol, it.change, it.repo)
        };
        let all: Vec<_> = self.drift.iter().take(3).map(one).collect();
        self.trust.filter(|_| !all.is_empty()).map(|trust| format!("trust {trust:.2}: {}", all.join("; ")))
    }
}
