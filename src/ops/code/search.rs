//! `search`: the symbols that fit a description, ranked as passages of notes are.

use std::sync::Arc;

use serde_json::json;

use super::checkouts::Opened;
use super::symbols::symbol_row;
use super::{Found, rounded};
use crate::code::spelt_out;
use crate::embed::{Model, QueryVector};
use crate::error::Result;
use crate::index::Corrections;
use crate::ops::Context;
use crate::search::{self, Filter, KeywordScores, Mode, Query, Search, Unit};
use crate::system;
use crate::vault::settings::SearchSettings;

pub fn search(context: &Context<'_>, opened: &[Opened], description: &str, wanted: usize) -> Result<Found> {
    let query = Query::parse(&spelt_out(description))?;
    let embed = || -> Result<(Arc<Model>, QueryVector)> {
        let model = Arc::clone(context.backlog()?.model());
        model.embed_query(&query.text).map(|vector| (model, vector))
    };
    let meaning = embed().inspect_err(|error| context.fall_back_to_keywords(error)).ok();
    let mut rated = Vec::new();
    for Opened { checkout, program } in opened {
        let snapshot = checkout.index.snapshot()?;
        let backlog = meaning.as_ref().map(|it| checkout.backlog(&it.0)).transpose()?;
        if let Some(backlog) = &backlog {
            let shortfall = context.describe(context.fill_vectors(backlog, &snapshot)?);
            shortfall.into_iter().for_each(|sentence| context.fall_short(format!("In {}: {sentence}", program.name)));
        }
        let search = Search {
            query: &query,
            meaning: meaning.as_ref().map(|it| &it.1).zip(backlog.as_ref().map(|it| &**it.vectors())),
            mode: Mode::Hybrid,
            by: Unit::Passage,
            allowed: &Filter::default().apply(&snapshot)?,
            is_filtered: false,
            // A symbol may have several passages.
            limit: 3 * wanted,
            today: system::today(),
            as_of: None,
            settings: SearchSettings::default(),
            corrections: &Corrections::default(),
            lifts: &[],
        };
        let ranking = search::rank(&snapshot, &search, &KeywordScores::of(snapshot.text(), &query)?, &|_, _| Ok(1.0))?;
        let mut seen = foldhash::HashSet::default();
        for candidate in ranking.candidates {
            let version = snapshot.catalog.file(candidate.id)?.version;
            let file = program.at(candidate.path).filter(|&at| program.files[at].version == version);
            let section = snapshot.catalog.outline(candidate.id)?.passages.get(candidate.ordinal).map(|it| it.section);
            let Some(at) = file.zip(section.and_then(|it| it.checked_sub(1))).filter(|&it| seen.insert(it)) else {
                continue;
            };
            let score = rounded(candidate.score.into());
            rated.push((candidate.score, symbol_row(program, at, json!({ "score": score }))));
        }
    }
    rated.sort_by(|a, b| b.0.total_cmp(&a.0));
    Ok(Found::list("symbols", rated.into_iter().map(|it| it.1)))
}
