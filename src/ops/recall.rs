//! `recall`: search.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::arguments::date;
use super::checks::Checks;
use super::{Capability, Context, Operation, page};
use crate::error::{Error, ErrorKind, Result};
use crate::index::{Backlog, Coverage, FileRef, Snapshot};
use crate::memory::Tier;
use crate::search::{
    self, Archived, Candidate, Check, Filter, Hit, KeywordScores, Mode, Neighbour, Query, Search, ShownRelation, Unit,
};

const DEFAULT_LIMIT: usize = 10;
/// No page of a tool result holds more hits than this.
const MOST_HITS_A_PAGE: usize = 200;
const MOST_RELATIONS: usize = 12;
const DEFAULT_CANDIDATES: usize = 20;
const MOST_CANDIDATES: usize = 200;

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
    /// Slower: a cross-encoder reorders the best hits.
    pub rerank: Option<bool>,
    /// How many to rerank. Default 20.
    pub candidates: Option<usize>,
    pub require_rerank: Option<bool>,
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
    /// A date: only what was valid then.
    pub as_of: Option<String>,
    pub tier: Option<Tier>,
}

impl FilterArguments {
    /// Without the tier, which takes the history to tell.
    pub fn to_filter(&self) -> Result<Filter<'_>> {
        let (note_type, folder, as_of) =
            (self.note_type.as_deref(), self.folder.as_deref(), date("as_of", &self.as_of)?);
        Ok(Filter { note_type, tags: &self.tags, folder, conditions: &self.conditions, as_of, ..Filter::default() })
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Recalled {
    pub hits: Vec<Hit>,
    /// What was searched for, if that is not the query as it was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub corrected: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub neighbours: Vec<Neighbour>,
    /// Of the notes that the query names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub relations: Vec<ShownRelation>,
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
        self.mode != Some(Mode::Keyword) || self.reranked().is_ok_and(|it| it > 0)
    }

    fn run(self, context: &Context<'_>) -> Result<Recalled> {
        let recalled = self.search(context)?;
        let paths = recalled.hits.iter().take(MOST_HITS_A_PAGE).map(|it| it.path.as_str());
        context.count_as_recalled(paths, page::offset(self.cursor.as_deref())?);
        Ok(recalled)
    }
}

impl Recall {
    pub(super) fn search(&self, context: &Context<'_>) -> Result<Recalled> {
        let query = Query::parse(&self.query)?;
        let offset = page::offset(self.cursor.as_deref())?;
        let limit = page::limit(self.limit, DEFAULT_LIMIT)?;
        let limit = if context.caller.is_paged { limit.min(MOST_HITS_A_PAGE) } else { limit };
        let mode = self.mode.unwrap_or_default();
        let snapshot = context.snapshot()?;
        let (filter, today) = (self.filter.to_filter()?, crate::system::today());
        let allowed = context.passing(&self.filter, Archived::HiddenUnlessSuperseded, &snapshot)?;
        let (settings, reranked) = (context.settings()?.search, self.reranked()?);
        let backlog =
            if mode == Mode::Keyword { None } else { self.or_fall_back(context, self.backlog(context, &snapshot))? };
        if let Some(backlog) = backlog.as_ref().filter(|_| settings.is_approximate())
            && !context.engine.is_read_only()
        {
            backlog.planter.start(backlog.vectors());
        }

        let text = snapshot.text();
        let model = backlog.as_ref().map(|it| &**it.model());
        let corrected = search::correct(&snapshot, &query, model)?;
        let query = corrected.as_deref().and_then(|it| Query::parse(it).ok()).unwrap_or(query);
        let (keywords, vector) = KeywordScores::during(text, &query, model.map(|it| || it.embed_query(&query.text)));
        let vector = vector.map(|it| self.or_fall_back(context, it)).transpose()?.flatten();
        let related = search::related(&snapshot.catalog, &query, filter.as_of.unwrap_or(today))?;
        let search = Search {
            query: &query,
            meaning: vector.as_ref().zip(backlog.as_ref().map(|it| &**it.vectors())),
            mode,
            by: self.by.unwrap_or_default(),
            allowed: &allowed,
            is_filtered: filter.is_set() || self.filter.tier.is_some(),
            // One more than is shown tells whether there is a next page.
            limit: (offset + limit + 1).max(reranked),
            today,
            as_of: filter.as_of,
            settings,
            corrections: &*snapshot.corrections()?,
            lifts: &related.lifts,
        };
        let knowledge = context.knowledge(&snapshot)?;
        let trust = context.trust(&knowledge)?;
        let prior = context.engine.memory.usage.prior(&snapshot, settings, &trust);
        let mut ranking = search::rank(&snapshot, &search, &keywords?, &prior)?;
        if reranked > 0 {
            self.rerank(context, &snapshot, &query, &mut ranking.candidates)?;
        }
        let page =
            &ranking.candidates[offset.min(ranking.candidates.len())..ranking.candidates.len().min(offset + limit)];
        let checks = Checks::new(context);
        let check_of =
            |path: &str, hash: &dyn Fn() -> String| checks.of(path, || vec![hash()]).pop().unwrap_or_default();
        let mut cited = search::cite(&snapshot, &query, page, today, &check_of)?;
        checks.name_actors(cited.iter_mut().flatten());
        for hit in cited.iter_mut().flatten() {
            hit.trusted = trust.of(&hit.path)?;
        }
        let mut budget = context.budget();
        let cited = budget.fill(cited);
        let shown = &page[..cited.len()];
        let hits: Vec<Hit> = cited.into_iter().flatten().collect();
        let expands = self.expand.unwrap_or(true) && offset == 0;
        let passes = |file: FileRef<'_>| allowed.get(file.id as usize) == Some(&true);
        let relations = related
            .relations
            .iter()
            .filter(|it| offset == 0 && !hits.is_empty() && (passes(it.from) || passes(it.holder)));
        Ok(Recalled {
            relations: budget.fill(relations.take(MOST_RELATIONS).map(|it| ShownRelation::of(it, today))),
            hits,
            corrected: corrected.filter(|_| !shown.is_empty()),
            neighbours: if expands {
                search::neighbours(&snapshot, shown, &ranking.note_scores, &allowed)?
            } else {
                Vec::new()
            },
            cursor: (offset + shown.len() < ranking.candidates.len()).then(|| (offset + shown.len()).to_string()),
            degraded: context.degraded(),
        })
    }

    /// The model, once the passages have as many vectors as can be had now.
    fn backlog(&self, context: &Context<'_>, snapshot: &Snapshot<'_>) -> Result<Arc<Backlog>> {
        let (backlog, is_required) = (context.backlog()?, self.require_embeddings.unwrap_or(false));
        let may_wait = is_required && context.caller.patience == super::Patience::Person;
        if may_wait && Coverage::of(snapshot.text(), backlog.vectors())?.missing > 0 {
            backlog.finish(None)?;
        }
        let coverage = context.fill_vectors(&backlog, snapshot)?;
        if is_required && coverage.missing > 0 {
            return Err(Error::refused(
                format!(
                    "embeddings are required, and {} of {} passages have none yet",
                    coverage.missing, coverage.passages
                ),
                "Run `rootnote index`, which returns when all have one",
            ));
        }
        context.describe(coverage).into_iter().for_each(|sentence| context.fall_short(sentence));
        Ok(backlog)
    }

    /// Gives `None` for a failure that search by keyword can make up for.
    fn or_fall_back<T>(&self, context: &Context<'_>, outcome: Result<T>) -> Result<Option<T>> {
        let is_required = self.require_embeddings.unwrap_or(false);
        match outcome {
            Err(error) if !is_required && !matches!(error.kind, ErrorKind::Damaged | ErrorKind::Interrupted) => {
                context.fall_back_to_keywords(&error);
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    /// How many of the best hits the cross-encoder reads. Each of the three arguments asks for it.
    fn reranked(&self) -> Result<usize> {
        let is_wanted = self.require_rerank == Some(true) || self.rerank.unwrap_or(self.candidates.is_some());
        match self.candidates.unwrap_or(DEFAULT_CANDIDATES) {
            count @ 1..=MOST_CANDIDATES => Ok(if is_wanted { count } else { 0 }),
            count => Err(Error::refused(format!("{count} candidates cannot be reranked"), "Give from 1 to 200")),
        }
    }

    fn rerank(
        &self,
        context: &Context<'_>,
        snapshot: &Snapshot<'_>,
        query: &Query,
        candidates: &mut [Candidate<'_>],
    ) -> Result<()> {
        let best = &candidates[..self.reranked()?.min(candidates.len())];
        let hits = search::cite(snapshot, query, best, crate::system::today(), &|_, _| Check::default())?;
        let reranker = context.engine.reranker(&context.caller.model);
        match reranker.and_then(|reranker| search::rerank(&reranker, &query.text, candidates, &hits)) {
            Err(error) if self.require_rerank != Some(true) => {
                context.fall_short(format!("The hits are not reranked, because {}.", error.with_next()));
                Ok(())
            }
            outcome => outcome,
        }
    }
}
