//! How far a note has been worked out. Only editing earns a tier, and its present shape says which.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Biography, Knowledge};
use crate::error::Result;
use crate::index::{FileId, FileRef};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    Raw,
    Draft,
    Reference,
    Atomic,
}

impl Tier {
    pub const ALL: [Self; 4] = [Self::Raw, Self::Draft, Self::Reference, Self::Atomic];

    pub fn name(self) -> &'static str {
        ["raw", "draft", "reference", "atomic"][self as usize]
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Shape {
    /// Without the front matter.
    pub bytes: usize,
    pub headings: usize,
}

impl Shape {
    pub const LONGEST_ATOM: usize = 600;
    pub const SHORTEST_REFERENCE: usize = 1_200;
    pub const FEWEST_REFERENCE_HEADINGS: usize = 3;

    /// The tier of a revised note of this shape.
    pub fn tier(self) -> Tier {
        match self {
            Self { bytes: Self::SHORTEST_REFERENCE.., headings: Self::FEWEST_REFERENCE_HEADINGS.. } => Tier::Reference,
            Self { bytes: ..=Self::LONGEST_ATOM, headings: ..=1 } => Tier::Atomic,
            _ => Tier::Draft,
        }
    }
}

impl Knowledge<'_> {
    pub fn shape(&self, id: FileId) -> Result<Shape> {
        let sections = self.snapshot.catalog.outline(id)?.sections;
        let headings = sections.iter().filter(|it| !it.heading.is_empty()).count();
        Ok(Shape { bytes: sections.iter().map(|it| it.length).sum(), headings })
    }

    pub fn tier(&self, id: FileId, biography: &Biography) -> Result<Tier> {
        if biography.revisions == 0 { Ok(Tier::Raw) } else { self.shape(id).map(Shape::tier) }
    }

    /// One for each of `files`.
    pub fn tiers(&self, files: &[FileRef<'_>]) -> Result<Vec<Tier>> {
        files.iter().zip(self.biographies(files)?).map(|(file, biography)| self.tier(file.id, &biography)).collect()
    }
}
