//! `relations`: every relation in the vault.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Capability, Context, Operation, page};
use crate::error::Result;
use crate::search::ShownRelation;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ListRelations {
    pub cursor: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Relations {
    pub relations: Vec<ShownRelation>,
    pub total: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub degraded: Option<String>,
}

impl Operation for ListRelations {
    const NAME: &'static str = "relations";
    const DESCRIPTION: &'static str = "Every relation, by the note that it leads from.";
    const CAPABILITY: Capability = Capability::Operate;
    type Output = Relations;

    fn run(self, context: &Context<'_>) -> Result<Relations> {
        let (offset, today) = (page::offset(self.cursor.as_deref())?, crate::system::today());
        let snapshot = context.snapshot()?;
        let all = snapshot.catalog.all_relations(today)?;
        let relations = context.budget().fill(all.iter().skip(offset).map(|it| ShownRelation::of(it, today)));
        let end = offset + relations.len();
        Ok(Relations {
            relations,
            total: all.len(),
            cursor: (end < all.len()).then(|| end.to_string()),
            degraded: context.degraded(),
        })
    }
}
