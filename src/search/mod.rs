//! Ranking: keyword and meaning scores for every passage, fused into one.

mod filter;
mod hits;
mod keyword;
mod meaning;
mod neighbours;
mod query;
mod rank;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::filter::{Archived, Filter};
pub use self::hits::{Check, Checked, Hit, cite};
pub use self::neighbours::{Neighbour, neighbours};
pub use self::query::Query;
pub use self::rank::{Search, rank};

/// Which scores a search uses.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Hybrid,
    Keyword,
    Semantic,
}

/// What one hit stands for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    #[default]
    Passage,
    Note,
}
