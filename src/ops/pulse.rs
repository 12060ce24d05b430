//! `pulse`: marks that change when something does, for a caller that sends change notices.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{Capability, Context, Operation, past};
use crate::error::Result;
use crate::git::Source;
use crate::search::{Filter, ShownRelation};

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Pulse {
    /// Paths.
    #[serde(default)]
    pub notes: Vec<String>,
    /// The last result's. While it stays the same, `listing` and `relations` are not worked out.
    pub generation: Option<u32>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Marks {
    pub generation: u32,
    /// Of the notes' paths and titles.
    pub listing: Option<u64>,
    pub relations: Option<u64>,
    pub changes: String,
    /// The version of each note that was asked for, or nothing if there is none.
    pub notes: Vec<String>,
}

impl Operation for Pulse {
    const NAME: &'static str = "pulse";
    const DESCRIPTION: &'static str = "Marks that change with the notes, the relations and the history.";
    const CAPABILITY: Capability = Capability::Operate;
    type Output = Marks;

    fn run(self, context: &Context<'_>) -> Result<Marks> {
        let (snapshot, today) = (context.snapshot()?, crate::system::today());
        let (catalog, generation) = (&snapshot.catalog, snapshot.text().generation);
        let mut marks = Marks { generation, ..Marks::default() };
        if self.generation != Some(generation) {
            let mut listing = 0;
            for (id, _) in (0..).zip(Filter::default().apply(&snapshot)?).filter(|it| it.1) {
                listing ^= xxh3_64([catalog.path(id)?, catalog.title(id)?].concat().as_bytes());
            }
            let relations: Vec<_> =
                catalog.all_relations(today)?.iter().map(|it| ShownRelation::of(it, today)).collect();
            (marks.listing, marks.relations) =
                (Some(listing), Some(xxh3_64(super::to_json(&relations).to_string().as_bytes())));
        }
        for shared in past::repositories(context, &snapshot)? {
            let head = shared.with_ledger(Source::Claims, |repo, _| repo.tip("HEAD"));
            marks.changes.extend(head.ok().flatten().map(|it| it.to_string()));
        }
        for path in &self.notes {
            let file = catalog.at(path)?.map(|it| catalog.file(it.id)).transpose()?;
            marks.notes.push(file.map(|it| it.version.to_string()).unwrap_or_default());
        }
        Ok(marks)
    }
}
