//! `list_notes`: the notes that pass a filter, by path.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::recall::FilterArguments;
use super::{Capability, Context, Operation, page};
use crate::error::Result;
use crate::note::names;
use crate::search::Archived;

const DEFAULT_LIMIT: usize = 100;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ListNotes {
    #[serde(flatten)]
    pub filter: FilterArguments,
    /// true lists the archived notes instead.
    pub archived: Option<bool>,
    /// Default 100.
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Listing {
    pub notes: Vec<Listed>,
    pub total: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub degraded: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Listed {
    pub path: String,
    pub title: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

impl Operation for ListNotes {
    const NAME: &'static str = "list_notes";
    const DESCRIPTION: &'static str = "List notes by type, tags, folder or fields.";
    const CAPABILITY: Capability = Capability::Read;
    type Output = Listing;

    fn run(self, context: &Context<'_>) -> Result<Listing> {
        let offset = page::offset(self.cursor.as_deref())?;
        let limit = page::limit(self.limit, if context.caller.is_paged { DEFAULT_LIMIT } else { usize::MAX })?;
        let snapshot = context.snapshot()?;
        let archived = if self.archived == Some(true) { Archived::Only } else { Archived::Hidden };
        let passes = context.passing(&self.filter, archived, &snapshot)?;
        let ids = (0..).zip(passes).filter_map(|(id, passes)| passes.then_some(id));
        let mut found = ids.map(|id| Ok((snapshot.catalog.path(id)?, id))).collect::<Result<Vec<_>>>()?;
        found.retain(|it| names::is_note(it.0));
        found.sort_unstable();

        let (mut notes, mut budget) = (Vec::new(), context.budget());
        for &(path, id) in found.iter().skip(offset).take(limit) {
            let Some(note) = snapshot.catalog.note(id)? else { continue };
            let listed = Listed { path: path.to_owned(), title: note.title, description: note.description };
            if !budget.admit(&listed) {
                break;
            }
            notes.push(listed);
        }
        let end = offset + notes.len();
        Ok(Listing {
            notes,
            total: found.len(),
            cursor: (end < found.len()).then(|| end.to_string()),
            degraded: context.degraded(),
        })
    }
}
