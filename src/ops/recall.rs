//! `recall`: search.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::checks::Checks;
use super::{Capability, Context, Operation, page};
use crate::embed::Vector;
use crate::error::{Error, ErrorKind, Result};
use crate::index::Snapshot;
use crate::search::{self, Filter, Hit, Mode, Neighbour, Query, Search, Unit};

const DEFAULT_LIMIT: usize = 10;
/// No page of a tool result holds more hits than this.
const MOST_HITS_A_PAGE: usize = 200;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Recall {
    /// A question or keywords. "Quoted phrases" must occur.
    pub query: String,
    /// Default 10.
    pub limit: Option<usize>,
    pub mode: Option<Mode>,
    /// `note` gives one hit for each note.
    pub by: Option<Unit>,
    #[serde(flatten)]
    pub filter: FilterArguments,
    /// false leaves out the linked neighbours.
    pub expand: Option<bool>,
    /// Fail rather than answer by keyword only.
    pub require_embeddings: Option<bool>,
    pub cursor: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct FilterArguments {
    #[serde(rename = "type")]
    pub note_type: Option<String>,
    /// All must be present.
    #[serde(default)]
    pub tags: Vec<String>,
    pub folder: Option<String>,
    /// Conditions on fields, such as status=open, due<2027-03-01 or has:owner.
    #[serde(default, rename = "where")]
    pub conditions: Vec<String>,
}

impl FilterArguments {
    pub fn to_filter(&self) -> Filter<'_> {
        let (note_type, folder) = (self.note_type.as_deref(), self.folder.as_deref());
        Filter { note_type, tags: &self.tags, folder, conditions: &self.conditions, ..Filter::default() }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Recalled {
    pub hits: Vec<Hit>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub neighbours: Vec<Neighbour>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub degraded: Option<String>,
}

impl Operation for Recall {
    const NAME: &'static str = "recall";
    const DESCRIPTION: &'static str = "Search the notes by keyword and meaning. Returns the best passages, each with a \
        citation, and notes linked to them. No hits means that nothing is known.";
    const CAPABILITY: Capability = Capability::Read;
    type Output = Recalled;

    fn needs_model(&self) -> bool {
        self.mode != Some(Mode::Keyword)
    }

    fn run(self, context: &Context<'_>) -> Result<Recalled> {
        let query = Query::parse(&self.query)?;
        let offset = page::offset(self.cursor.as_deref())?;
        let limit = page::limit(self.limit, DEFAULT_LIMIT)?;
        let limit = if context.caller.is_paged { limit.min(MOST_HITS_A_PAGE) } else { limit };
        let mode = self.mode.unwrap_or_default();
        let snapshot = context.snapshot()?;
        let allowed = self.filter.to_filter().apply(snapshot.text())?;
        let vector = if mode == Mode::Keyword { None } else { self.vector(context, &snapshot)? };

        let today = jiff::ZonedDateTime::now().date();
        let by = self.by.unwrap_or_default();
        // One more than is shown tells whether there is a next page.
        let search = Search {
            query: &query,
            vector: vector.as_ref(),
            mode,
            by,
            allowed: &allowed,
            limit: offset + limit + 1,
            today,
        };
        let ranking = search::rank(&snapshot, &search)?;
        let page =
            &ranking.candidates[offset.min(ranking.candidates.len())..ranking.candidates.len().min(offset + limit)];
        let checks = Checks::new(context);
        let check_of =
            |path: &str, hash: &dyn Fn() -> String| checks.of(path, || vec![hash()]).pop().unwrap_or_default();
        let cited = context.budget().fill(search::cite(&snapshot, &query, page, &check_of)?);
        let shown = &page[..cited.len()];
        let expands = self.expand.unwrap_or(true) && offset == 0;
        Ok(Recalled {
            hits: cited.into_iter().flatten().collect(),
            neighbours: if expands {
                search::neighbours(&snapshot, shown, &ranking.note_scores, &allowed)?
            } else {
                Vec::new()
            },
            cursor: (offset + shown.len() < ranking.candidates.len()).then(|| (offset + shown.len()).to_string()),
            degraded: context.degraded(),
        })
    }
}

impl Recall {
    /// The query's vector, once the passages have as many as can be had now.
    fn vector(&self, context: &Context<'_>, snapshot: &Snapshot<'_>) -> Result<Option<Vector>> {
        let is_required = self.require_embeddings.unwrap_or(false);
        let prepared = context.backlog().and_then(|backlog| {
            if is_required && context.caller.patience == super::Patience::Person && snapshot.coverage()?.missing > 0 {
                backlog.finish(None)?;
            }
            Ok((context.fill_vectors(backlog, snapshot)?, backlog.model().embed(&self.query)?))
        });
        match prepared {
            Ok((coverage, _)) if is_required && coverage.missing > 0 => Err(Error::refused(
                format!(
                    "embeddings are required, and {} of {} passages have none yet",
                    coverage.missing, coverage.passages
                ),
                "Run `rootnote index`, which returns when all have one",
            )),
            Ok((coverage, vector)) => {
                context.describe(coverage).into_iter().for_each(|sentence| context.fall_short(sentence));
                Ok(Some(vector))
            }
            Err(error) if is_required || matches!(error.kind, ErrorKind::Damaged | ErrorKind::Interrupted) => {
                Err(error)
            }
            Err(error) => {
                context.fall_back_to_keywords(&error);
                Ok(None)
            }
        }
    }
}
