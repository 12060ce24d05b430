//! Scores the real search on questions with known answers.

mod beir;
mod lines;
mod metrics;
mod own;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

pub use self::beir::write_corpus;
use self::metrics::Outcome;
pub use self::metrics::Row;
use crate::error::{Error, IoContext, Result};
use crate::search::Mode;

/// How many notes are asked for.
pub const DEPTH: usize = 10;

pub struct Set {
    pub name: String,
    /// Its own documents. Without them, the questions are about the user's vault.
    pub corpus: Option<PathBuf>,
    pub questions: Vec<Question>,
}

pub struct Question {
    pub text: String,
    /// Questions of one kind are scored together.
    pub kind: Option<String>,
    /// Each right document or note, with its gain. None is right if the answer is not known.
    pub answers: BTreeMap<String, f64>,
}

/// The set at `path`, or else each of those in the folders below it.
pub fn find_sets(path: &Path, split: Option<&str>) -> Result<Vec<Set>> {
    path.metadata().cannot("read", path)?;
    let set_at =
        |path: &Path| if beir::is_at(path) { beir::read(path, split).map(Some) } else { own::read(path, split) };
    let mut sets = Vec::from_iter(set_at(path)?);
    if sets.is_empty() {
        for folder in entries(path).into_iter().filter(|it| beir::is_at(it)) {
            sets.push(beir::read(&folder, split)?);
        }
    }
    if let Some(empty) = sets.iter().find(|set| set.questions.is_empty()) {
        return Err(Error::refused(format!("{} has no question with a judged answer", empty.name), "Add some"));
    }
    if sets.is_empty() {
        return Err(Error::refused(
            format!("{} holds no set of questions", path.display()),
            r#"Give a folder with corpus.jsonl, queries.jsonl and qrels/, or a .jsonl file of {"question", "notes"}"#,
        ));
    }
    Ok(sets)
}

/// What happened to each question so far, by set, kind and mode.
#[derive(Default)]
pub struct Tally(Vec<(String, Option<String>, Mode, Vec<Outcome>)>);

impl Tally {
    /// Asks each of the set's questions. `search` gives the documents that it finds, best first.
    pub fn ask(&mut self, set: &Set, mode: Mode, mut search: impl FnMut(&str) -> Result<Vec<String>>) -> Result<()> {
        for question in &set.questions {
            let started = Instant::now();
            let found = search(&question.text)?;
            let outcome = Outcome::of(question, &found, started.elapsed());
            self.group(&set.name, &question.kind, mode).push(outcome);
        }
        Ok(())
    }

    /// A row for each group, and after those of several sets, one for all their questions together.
    pub fn rows(&self) -> Vec<Row> {
        let mut together = Self::default();
        if self.0.iter().any(|group| group.0 != self.0[0].0) {
            self.0
                .iter()
                .for_each(|(_, kind, mode, outcomes)| together.group("all", kind, *mode).extend(outcomes.clone()));
        }
        let groups = self.0.iter().chain(&together.0);
        groups.map(|(set, kind, mode, outcomes)| Row::of(set.clone(), kind.clone(), *mode, outcomes)).collect()
    }

    fn group(&mut self, set: &str, kind: &Option<String>, mode: Mode) -> &mut Vec<Outcome> {
        let at = self.0.iter().position(|it| (it.0.as_str(), &it.1, it.2) == (set, kind, mode)).unwrap_or(self.0.len());
        if at == self.0.len() {
            self.0.push((set.to_owned(), kind.clone(), mode, Vec::new()));
        }
        &mut self.0[at].3
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<_> = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).collect();
    entries.sort();
    entries
}

/// The files in `folder` with this extension, or of those the one that `split` names.
fn splits(folder: &Path, extension: &str, split: Option<&str>) -> Result<Vec<PathBuf>> {
    let mut files = entries(folder);
    files.retain(|it| it.extension().is_some_and(|it| it.eq_ignore_ascii_case(extension)));
    let Some(split) = split.filter(|_| !files.is_empty()) else { return Ok(files) };
    let named = files.iter().find(|it| name_of(it).eq_ignore_ascii_case(split));
    named.map(|it| vec![it.clone()]).ok_or_else(|| no_such_split(folder, split, &files))
}

fn no_such_split(folder: &Path, split: &str, files: &[PathBuf]) -> Error {
    let names: Vec<_> = files.iter().map(|it| name_of(it)).collect();
    Error::refused(
        format!("{} has no split \"{split}\"", folder.display()),
        format!("Give --split one of: {}", names.join(", ")),
    )
}

/// A file goes by the name that it is listed under, also if it is a link.
fn name_of(path: &Path) -> String {
    let folder = dunce::canonicalize(path).ok().filter(|it| it.is_dir());
    folder.as_deref().map_or(path.file_stem(), Path::file_name).unwrap_or_default().to_string_lossy().into_owned()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_split_that_is_a_link_keeps_its_name() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("blob"), r#"{"question": "Why?", "notes": ["a.md"]}"#).unwrap();
        std::os::unix::fs::symlink("blob", folder.path().join("dev.jsonl")).unwrap();
        assert_eq!(find_sets(folder.path(), Some("dev")).unwrap()[0].questions.len(), 1);
    }
}
