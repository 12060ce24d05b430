//! `eval`: runs a set of questions through `recall`, and prints the scores.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;

use super::arguments::ModeName;
use super::session::Session;
use super::terminal::{FAINT, HEADING, PLAIN, Text};
use crate::error::{Error, IoContext, Result};
use crate::eval::{self, Row, Set, Tally};
use crate::ops::index::BuildIndex;
use crate::ops::read::ReadNote;
use crate::ops::recall::Recall;
use crate::search::{Mode, Unit};
use crate::vault::{Places, Vault};

const MOST_MISSES_SHOWN: usize = 20;

#[derive(Debug, Args)]
pub struct Eval {
    /// A set in BEIR layout, a folder of such sets, or .jsonl files of your own questions about the vault
    dir: PathBuf,
    /// Which file of judgements or questions to use [default: test, or the only one; all of your own]
    #[arg(long, value_name = "NAME")]
    split: Option<String>,
    /// Only this mode; may be repeated
    #[arg(long = "mode", value_enum, value_delimiter = ',', value_name = "MODE")]
    modes: Vec<ModeName>,
    /// Let the cross-encoder reorder the best hits
    #[arg(long)]
    rerank: bool,
}

#[derive(Debug, Serialize)]
pub struct Report {
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<String>,
    results: Vec<Row>,
}

impl Eval {
    pub fn run(&self, vault: impl Fn() -> Result<Vault>) -> Result<Report> {
        let (mut tally, mut model) = (Tally::default(), None);
        let sets = eval::find_sets(&self.dir, self.split.as_deref())?;
        let is_own = sets.iter().all(|set| set.corpus.is_none());
        for mut set in sets {
            model = match &set.corpus {
                Some(corpus) => self.in_scratch(&set, corpus, &mut tally)?,
                None => {
                    let session = Session::new(vault()?, false, false).without_trace();
                    resolve_answers(&mut set, &session)?;
                    self.ask(&set, session, &mut tally, |path| path)?
                }
            };
        }
        let mut results = tally.rows();
        results.iter_mut().filter(|_| !is_own).for_each(|row| row.missed.clear());
        Ok(Report { model, results })
    }

    /// The corpus becomes a vault of its own, which goes again with its index.
    fn in_scratch(&self, set: &Set, corpus: &Path, tally: &mut Tally) -> Result<Option<String>> {
        let scratch = tempfile::tempdir().cannot("write to", &std::env::temp_dir())?;
        let root = scratch.path().join("notes");
        std::fs::create_dir(&root).cannot("create", &root)?;
        let ids = eval::write_corpus(corpus, &root)?;
        let (state, cache) = (scratch.path().join("state"), scratch.path().join("cache"));
        let vault = Vault::open(&root, Places { state, cache, ..Places::from_environment()? })?;
        self.ask(set, Session::for_scratch(vault).without_trace(), tally, |path| ids[&path].clone())
    }

    /// Returns the model's name. A search that cannot run in full is an error, since its score would mislead.
    fn ask(
        &self,
        set: &Set,
        session: Session,
        tally: &mut Tally,
        id_of: impl Fn(String) -> String,
    ) -> Result<Option<String>> {
        let mut modes = Vec::new();
        for mode in self.modes.iter().map(|&it| Mode::from(it)) {
            if !modes.contains(&mode) {
                modes.push(mode);
            }
        }
        let modes = if modes.is_empty() { vec![Mode::Hybrid, Mode::Keyword, Mode::Semantic] } else { modes };
        let no_embed = modes == [Mode::Keyword];
        let indexed = session.run(&BuildIndex { no_embed, require_embeddings: !no_embed, ..BuildIndex::default() })?;
        let session = if set.corpus.is_some() { session.without_refresh() } else { session };
        for mode in modes {
            let search = |query: &str| {
                let recall = Recall {
                    query: query.to_owned(),
                    limit: Some(eval::DEPTH),
                    mode: Some(mode),
                    by: Some(Unit::Note),
                    require_embeddings: Some(true),
                    require_rerank: Some(self.rerank),
                    ..Recall::default()
                };
                Ok(session.run(&recall)?.hits.into_iter().map(|hit| id_of(hit.path)).collect())
            };
            // The first search loads what the rest find loaded.
            search("warm up")?;
            tally.ask(set, mode, search)?;
        }
        Ok(indexed.model.filter(|_| !no_embed))
    }
}

/// An answer may name its note as any argument may. One that names none would count as a miss for ever.
fn resolve_answers(set: &mut Set, session: &Session) -> Result<()> {
    let mut paths: HashMap<String, String> = HashMap::new();
    for question in &mut set.questions {
        for (note, gain) in std::mem::take(&mut question.answers) {
            if !paths.contains_key(&note) {
                let read = session.run(&ReadNote { note: note.clone(), ..ReadNote::default() }).map_err(|it| {
                    Error { message: format!("in the answers to \"{}\", {}", question.text, it.message), ..it }
                })?;
                paths.insert(note.clone(), read.path);
            }
            question.answers.insert(paths[&note].clone(), gain);
        }
    }
    Ok(())
}

pub fn render(out: &mut Text, report: &Report) {
    let label = |row: &Row| row.kind.as_ref().map_or(row.set.clone(), |kind| format!("{}: {kind}", row.set));
    let width = report.results.iter().map(|row| label(row).chars().count()).max().unwrap_or(0).max(3);
    let columns = "Mode      Queries  nDCG@10  Recall@10    MRR  Top 3  Nothing known  p50 ms  p95 ms";
    out.line(HEADING, format_args!("{:width$}  {columns}", "Set"));
    for row in &report.results {
        let Row { queries, nothing_known, p50_ms, p95_ms, .. } = row;
        let [ndcg, recall, mrr, top] = [row.ndcg_at_10, row.recall_at_10, row.mrr, row.top_3]
            .map(|it| it.map_or("-".into(), |it| format!("{it:.3}")));
        let mode = format!("{:?}", row.mode).to_lowercase();
        out.add(
            PLAIN,
            format_args!("{:width$}  {mode:9} {queries:7}  {ndcg:>7}  {recall:>9}  {mrr:>5}  {top:>5}", label(row)),
        )
        .line(PLAIN, format_args!("  {nothing_known:13.3}  {p50_ms:6.1}  {p95_ms:6.1}"));
    }
    let first_mode = report.results.iter().filter(|row| row.mode == report.results[0].mode);
    let missed: Vec<_> = first_mode.flat_map(|row| &row.missed).collect();
    if !missed.is_empty() {
        out.end_line().line(HEADING, "Missed in the first mode");
    }
    for question in missed.iter().take(MOST_MISSES_SHOWN) {
        out.line(PLAIN, format_args!("  {question}"));
    }
    if missed.len() > MOST_MISSES_SHOWN {
        out.line(FAINT, format_args!("  and {} more, which --json lists", missed.len() - MOST_MISSES_SHOWN));
    }
}
