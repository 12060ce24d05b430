//! Ranking: keyword and meaning scores for every passage, fused into one.

mod corrections;
mod entities;
mod evidence;
mod filter;
mod forms;
mod hits;
mod keyword;
mod links;
mod meaning;
mod origin;
mod query;
mod rank;
mod rerank;
mod score;
mod spelling;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::entities::related;
pub use self::filter::{Archived, Filter};
pub use self::hits::{Check, Checked, Hit, cite};
pub use self::keyword::KeywordScores;
pub use self::links::{Neighbour, neighbours};
pub use self::origin::{Drift, Origin, ShownRelation, Trusted};
pub use self::query::{QUOTES, Query};
pub use self::rank::{Candidate, Search, rank};
pub use self::rerank::rerank;
pub use self::spelling::correct;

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
