//! `export`: the vault in forms that other programs read.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::tables::Tables;
use crate::error::{Error, IoContext, Result};
use crate::git::Source;
use crate::index::Snapshot;
use crate::ops::{Capability, Context, Operation, past};
use crate::records::sql::tables::{Typed, read_each};
use crate::records::{Record, Schemas, csv, members, types};
use crate::vault::FileKind;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Jsonl,
    Csv,
    Markdown,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Export {
    /// A full path.
    pub dir: PathBuf,
    /// By default the first two, or with `at` the last.
    pub format: Option<Format>,
    pub at: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Exported {
    pub dir: PathBuf,
    pub files: usize,
    /// Why each note that could not be read is left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<String>,
}

impl Operation for Export {
    const NAME: &'static str = "export";
    const DESCRIPTION: &'static str = "Write the notes in scope to a new folder, as JSON Lines, CSV or Markdown.";
    const CAPABILITY: Capability = Capability::Operate;
    type Output = Exported;

    fn run(self, context: &Context<'_>) -> Result<Exported> {
        let (snapshot, mut out) = (context.snapshot_for_writing()?, Exported { dir: self.dir, ..Exported::default() });
        ensure_fit(&out.dir, snapshot.vault.root())?;
        match (self.format, self.at) {
            (None | Some(Format::Markdown), Some(change)) => out.notes_as_of(context, &snapshot, &change)?,
            (_, Some(_)) => {
                return Err(Error::refused(
                    "only Markdown can be exported as of a change",
                    "Leave out --format or --at",
                ));
            }
            (Some(Format::Markdown), None) => out.notes(&snapshot)?,
            (Some(Format::Jsonl), None) => out.json_lines(context, &snapshot)?,
            (Some(Format::Csv), None) => out.records(&snapshot)?,
            (None, None) => out.json_lines(context, &snapshot).and_then(|()| out.records(&snapshot))?,
        }
        Ok(out)
    }
}

fn ensure_fit(dir: &Path, root: &Path) -> Result<()> {
    let nearest = dir.ancestors().find_map(|it| dunce::canonicalize(it).ok().map(|real| (it, real)));
    // What does not exist yet cannot be resolved, so it must not lead back up.
    let is_plain = |existing: &Path| dir.strip_prefix(existing).is_ok_and(|rest| rest.iter().all(|it| it != ".."));
    let why = match nearest.filter(|it| dir.is_absolute() && is_plain(it.0)) {
        None => "is not a plain, full path",
        Some((_, real)) if real.starts_with(root) => "is inside the vault, where it would be indexed and synced",
        Some(_) if dir.is_file() || fs::read_dir(dir).is_ok_and(|mut it| it.next().is_some()) => {
            "is not empty, and nothing is overwritten"
        }
        Some(_) => return Ok(()),
    };
    Err(Error::refused(format!("{} {why}", dir.display()), "Name a new folder outside the vault"))
}

impl Exported {
    fn write(
        &mut self,
        name: &str,
        fill: impl FnOnce(&mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        let path = self.dir.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&self.dir)).cannot("create the folder of", &path)?;
        let mut file = BufWriter::new(File::create_new(&path).cannot("create", &path)?);
        fill(&mut |bytes| file.write_all(bytes).cannot("write", &path))?;
        self.files += 1;
        file.flush().cannot("write", &path)
    }

    fn json_lines(&mut self, context: &Context<'_>, snapshot: &Snapshot<'_>) -> Result<()> {
        let tables = Tables::new(context, snapshot, true);
        for table in ["notes", "fields", "tags", "links", "relations", "changes"] {
            self.write(&format!("{table}.jsonl"), |put| {
                let mut line = |columns: &[String], cells: Vec<Value>| {
                    let mut row: Map<_, _> = columns.iter().cloned().zip(cells).collect();
                    if table == "notes" {
                        row["archived"] = (row["archived"] == 1).into();
                        row.insert(
                            "text".into(),
                            snapshot.vault.read(row["path"].as_str().unwrap_or_default())?.into(),
                        );
                    }
                    put(format!("{}\n", Value::from(row)).as_bytes()).map(|()| true)
                };
                tables
                    .read(
                        &format!(
                            "SELECT * FROM {table} ORDER BY {}",
                            if table == "changes" { "rowid" } else { "1, rowid" }
                        ),
                        &mut line,
                    )
                    .map(drop)
            })?;
        }
        Ok(())
    }

    fn records(&mut self, snapshot: &Snapshot<'_>) -> Result<()> {
        let schemas = Schemas::load(snapshot.vault);
        for key in types(snapshot)?.into_keys() {
            let records = read_each(snapshot, &members(snapshot, &key)?, Record::of);
            let typed = Typed::new(&key, schemas.get(&key).ok().flatten().cloned(), &records);
            self.write(&format!("records/{}.csv", &key[..key.floor_char_boundary(240)]), |put| {
                put(csv::header(typed.names()).as_bytes())?;
                records.iter().try_for_each(|it| put(csv::line(&typed.row(snapshot, it, true)?).as_bytes()))
            })?;
        }
        Ok(())
    }

    fn notes(&mut self, snapshot: &Snapshot<'_>) -> Result<()> {
        let files = snapshot.catalog.files()?.into_iter().map(|it| it.1).filter(|it| it.kind == FileKind::Note);
        files.into_iter().try_for_each(|it| self.note(&it.path, snapshot.vault.read(&it.path)))
    }

    fn note(&mut self, path: &str, text: Result<String>) -> Result<()> {
        let Ok(text) = text.map_err(|it| self.skipped.push(it.message)) else { return Ok(()) };
        self.write(path, |put| put(text.as_bytes()))
    }

    /// A repository that has no part in the change is taken as it was at that time.
    fn notes_as_of(&mut self, context: &Context<'_>, snapshot: &Snapshot<'_>, id: &str) -> Result<()> {
        let (found, mut scanner) = (past::find_change(context, snapshot, id)?, snapshot.scanner()?);
        let time = found[0].shared.with_ledger(found[0].source, |_, ledger| {
            Ok(past::position(ledger, id)?.map(|at| ledger.entries[at].time))
        })?;
        for shared in past::repositories(context, snapshot)? {
            let source = found.iter().find(|it| it.shared.place == shared.place).map_or(Source::Branch, |it| it.source);
            shared.with_ledger(source, |repo, ledger| {
                let by_time = || ledger.entries.iter().rposition(|it| Some(it.time) <= time);
                let Some(at) = past::position(ledger, id)?.or_else(by_time) else { return Ok(()) };
                for file in repo.differences(None, ledger.entries[at].commit())? {
                    let is_still_in_scope = repo
                        .place
                        .in_vault(ledger.path_now(&file.path, at))
                        .is_none_or(|it| snapshot.scope.contains(&it));
                    let path = repo
                        .place
                        .in_vault(&file.path)
                        .filter(|it| is_still_in_scope && scanner.kind_of(it) == Some(FileKind::Note));
                    if let Some((path, blob)) = path.zip(file.new.filter(|it| it.is_file())) {
                        self.note(&path, repo.text_for_folder(blob.id, &file.path))?;
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}
