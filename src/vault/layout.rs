//! Rings: what a note is to an agent. Only its folder decides that, never its own text.

use serde::{Deserialize, Serialize};

use super::assistant::is_chat;
use crate::note::{names, resolve};

pub const MINDS: &str = "mind";
/// In the layout for agents these hold no notes, and stay out of Git.
pub const PRIVATE_FOLDERS: [&str; 4] = ["secrets", "scratch", "projects", "mind/models"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Ring {
    Rules,
    Guidance,
    Behaviours,
    Knowledge,
    Tasks,
    Memories,
    Logs,
}

impl Ring {
    /// Whether its notes are given to every agent as instructions.
    pub fn instructs(self) -> bool {
        self <= Self::Guidance
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema, serde::Serialize))]
#[serde(rename_all = "lowercase")]
pub enum LayoutName {
    #[default]
    Plain,
    Agents,
}

/// The folders of the rings that the settings change. A `*` stands for any one name.
pub type RingSettings = std::collections::BTreeMap<Ring, Vec<String>>;

#[derive(Debug, Clone, Default, Hash)]
pub struct Layout {
    pub name: LayoutName,
    folders: Vec<(Ring, String)>,
}

impl Layout {
    pub fn new(name: LayoutName, settings: &RingSettings) -> Self {
        let everywhere = [
            (Ring::Rules, "knowledge/rules"),
            (Ring::Behaviours, "knowledge/behaviours"),
            (Ring::Tasks, "todo/backlog todo/active todo/blocked todo/done"),
        ];
        // Elsewhere these are ordinary words for ordinary folders.
        let for_agents = [
            (Ring::Guidance, "mind/*/guidance mind/*/identity mind/*/policy"),
            (Ring::Memories, "mind/*/memories"),
            (Ring::Logs, "logs"),
        ];
        let defaults = everywhere.into_iter().chain(for_agents.into_iter().filter(|_| name == LayoutName::Agents));
        let defaults = defaults.filter(|it| !settings.contains_key(&it.0));
        let defaults = defaults.flat_map(|(ring, folders)| folders.split(' ').map(move |it| (ring, it.to_owned())));
        let given = settings
            .iter()
            .flat_map(|(&ring, folders)| folders.iter().filter_map(move |it| Some((ring, as_folder(it)?))));
        Self { name, folders: defaults.chain(given).filter(|it| !it.1.is_empty()).collect() }
    }

    /// The deepest folder decides. A note such as `mind/desk/identity.md` counts as the folder of its name.
    pub fn ring(&self, path: &str) -> Ring {
        let has_own_ring = |ring: Ring| if ring == Ring::Guidance { names::without_note_extension(path) } else { path };
        let holding =
            self.folders.iter().filter(|(ring, folder)| is_within(has_own_ring(*ring), folder) && !is_chat(path));
        holding
            .min_by_key(|(ring, folder)| (std::cmp::Reverse(folder.split('/').count()), *ring))
            .map_or(Ring::Knowledge, |it| it.0)
    }

    /// What instructs gives way only to what instructs as strongly, which takes the same approval.
    /// Nothing gives way to a conversation, whose text no person has approved.
    pub fn may_supersede(&self, new: &str, old: &str) -> bool {
        !is_chat(new) && (!self.ring(old).instructs() || self.ring(new) <= self.ring(old))
    }

    /// A ring's folders, with `mind` for each `*`.
    pub fn folders(&self, ring: Ring, mind: &str) -> Vec<String> {
        self.folders.iter().filter(|it| it.0 == ring).map(|it| it.1.replace('*', mind)).collect()
    }
}

/// A folder as people type it, as a vault path. `None` if it would leave the vault.
pub fn as_folder(given: &str) -> Option<String> {
    resolve::normalise(&given.trim().replace('\\', "/"))
}

/// Whether `path` is `folder` or lies below it, whatever the letter case.
pub fn is_within(path: &str, folder: &str) -> bool {
    let mut parts = path.split('/');
    let fits = |wanted: &str, part: &str| {
        wanted == "*"
            || wanted.eq_ignore_ascii_case(part)
            || (!wanted.is_ascii() && names::fold(wanted) == names::fold(part))
    };
    folder.is_empty() || folder.split('/').all(|wanted| parts.next().is_some_and(|part| fits(wanted, part)))
}

/// The name of a mind's folder.
pub fn mind_name(given: &str) -> String {
    let name: String = given
        .trim()
        .chars()
        .map(|it| if it.is_alphanumeric() || "_.".contains(it) { it } else { '-' })
        .take(60)
        .collect();
    match name.trim_matches('.') {
        "" => "default".into(),
        taken if taken.eq_ignore_ascii_case("models") => "models-mind".into(),
        name => name.into(),
    }
}
