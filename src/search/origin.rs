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
