//! The programs that people write notes in, where their syntax or their links differ.

use serde::{Deserialize, Serialize};

use super::dates::Order;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum App {
    /// Foam, or any editor. Obsidian's rules hold, and a link to a folder opens its index.
    #[default]
    Plain,
    Obsidian,
    /// With the order in which its journals' titles give day and month.
    Logseq(Order),
    Dendron,
}

impl App {
    pub fn is_logseq(self) -> bool {
        matches!(self, Self::Logseq(_))
    }
}

/// How Obsidian is set to write a link's path.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LinkFormat {
    #[default]
    Shortest,
    Relative,
    Absolute,
}
