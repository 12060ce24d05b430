//! The vault's settings, which every clone shares.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{edit, invalid, load};
use crate::error::{Error, IoContext, Result};
use crate::vault::apps::AppName;
use crate::vault::layout::{LayoutName, RingSettings};
use crate::vault::passes_symlink;

pub const VAULT_FOLDER: &str = ".rootnote";
pub const VAULT_FILE: &str = ".rootnote/config.toml";

/// What is known of a note apart from the query may move its score by this share at most.
const MOST_PRIOR_WEIGHT: f32 = 0.1;

const TEMPLATE: &str = "\
# rootnote's settings for this vault. They are shared with every clone.
format = 1

# Files and folders to keep out of search and links, as patterns in the style of .gitignore.
exclude = []
";

// Unknown keys are errors, because a misspelt `exclude` would expose what it was meant to hide.
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema, serde::Serialize))]
#[serde(default, deny_unknown_fields)]
pub struct VaultSettings {
    /// The file's format, which is 1.
    #[serde(rename = "format")]
    _format: u32,
    /// `"obsidian"`, `"logseq"`, `"dendron"` or `"foam"`: whose rules the links follow, if not those of the app that is
    /// [detected](notes.md#apps).
    pub app: Option<AppName>,
    /// Files and folders to keep out altogether, as patterns in the style of `.gitignore`, in any letter case.
    pub exclude: Vec<String>,
    /// Or `"agents"`, for [all the rings, and minds](context.md#rings).
    pub layout: LayoutName,
    /// Under `rules`, `guidance`, `behaviours`, `tasks`, `memories` and `logs`, that ring's folders in place of the
    /// layout's. `*` stands for any one name.
    pub rings: RingSettings,
    pub search: SearchSettings,
    pub memory: MemorySettings,
}

impl VaultSettings {
    /// Writes the file of a vault that has none.
    pub fn create(root: &Path) -> Result<()> {
        let file = own_file(root)?;
        let write = |()| File::create_new(&file)?.write_all(TEMPLATE.as_bytes());
        fs::create_dir_all(root.join(VAULT_FOLDER)).and_then(write).cannot("write", &file)
    }

    pub fn record_layout(root: &Path, layout: LayoutName) -> Result<()> {
        let name = if layout == LayoutName::Agents { "agents" } else { "plain" };
        edit(&own_file(root)?, |document| document["layout"] = toml_edit::value(name))
    }

    pub fn load(root: &Path) -> Result<Self> {
        let file = root.join(VAULT_FILE);
        let settings: Self = match file.metadata() {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Self::default()),
            // Anyone can push a link to a pipe or a device, whose reading would never end.
            Ok(found) if !found.is_file() => return Err(invalid(&file, &"it is not a plain file")),
            _ => load(&file)?,
        };
        if settings.search.keyword_weight.0 + settings.search.meaning_weight.0 == 0.0 {
            return Err(invalid(&file, &"`keyword_weight` and `meaning_weight` are both 0"));
        }
        let SearchSettings { heat_weight, recency_weight, trust_weight, .. } = settings.search;
        if heat_weight.0 + recency_weight.0 + trust_weight.0 > MOST_PRIOR_WEIGHT + f32::EPSILON {
            return Err(invalid(&file, &"`heat_weight`, `recency_weight` and `trust_weight` add up to more than 0.1"));
        }
        Ok(settings)
    }
}

/// The file to write to. The vault's content must not lead a write out of it.
fn own_file(root: &Path) -> Result<PathBuf> {
    if passes_symlink(root, VAULT_FILE) {
        return Err(Error::refused(format!("{VAULT_FILE} is behind a symbolic link"), "Write it by hand"));
    }
    Ok(root.join(VAULT_FILE))
}

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema, serde::Serialize))]
#[serde(default, deny_unknown_fields)]
pub struct MemorySettings {
    /// Whether [a write must say](memory.md#provenance-and-validity) where its text comes from.
    pub require_source: bool,
    /// The least `confidence` that a write may give.
    pub min_confidence: Weight,
    /// The overlap from which a new note is [named as similar](memory.md#duplicates).
    pub similar_from: Weight,
    /// The overlap from which it is merged.
    pub merge_from: Weight,
    /// The relations of which a note has one value at a time.
    pub single_valued: Vec<String>,
}

impl Default for MemorySettings {
    fn default() -> Self {
        let single_valued =
            "born_in employer lives_in located_in manager married_to owned_by owner reports_to works_at";
        Self {
            require_source: false,
            min_confidence: Weight(0.0),
            similar_from: Weight(0.6),
            merge_from: Weight(0.85),
            single_valued: single_valued.split(' ').map(Into::into).collect(),
        }
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema, serde::Serialize))]
#[serde(default, deny_unknown_fields)]
pub struct SearchSettings {
    /// One part of a hybrid [score](search.md#ranking), from 0 to 1.
    pub keyword_weight: Weight,
    /// The other. Only their ratio counts.
    pub meaning_weight: Weight,
    /// From 0 to 1: how much of their score the five best notes lend to hits that they are linked with.
    pub link_weight: Weight,
    /// The [prior](memory.md#heat) for use. The three priors together are at most 0.1.
    pub heat_weight: Weight,
    /// The prior for recent edits.
    pub recency_weight: Weight,
    /// The prior for trust.
    pub trust_weight: Weight,
    /// Or `"approximate"`: how [the nearest vectors are found](search.md#large-vaults).
    vectors: VectorSearch,
}

impl Default for SearchSettings {
    fn default() -> Self {
        Self {
            keyword_weight: Weight(0.3),
            meaning_weight: Weight(0.7),
            link_weight: Weight(0.0),
            heat_weight: Weight(0.02),
            recency_weight: Weight(0.01),
            trust_weight: Weight(0.05),
            // The scan is the faster of the two at every size that docs/performance.md has.
            vectors: VectorSearch::Exact,
        }
    }
}

impl SearchSettings {
    pub fn is_approximate(&self) -> bool {
        self.vectors == VectorSearch::Approximate
    }
}

/// From 0 to 1.
#[derive(Debug, Clone, Copy, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema, serde::Serialize))]
#[serde(try_from = "f32")]
pub struct Weight(pub f32);

impl TryFrom<f32> for Weight {
    type Error = &'static str;

    fn try_from(weight: f32) -> Result<Self, Self::Error> {
        (0.0..=1.0).contains(&weight).then_some(Self(weight)).ok_or("it must be from 0 to 1")
    }
}

/// How the vectors nearest to a query are found.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema, serde::Serialize))]
#[serde(rename_all = "lowercase")]
enum VectorSearch {
    Exact,
    Approximate,
}
