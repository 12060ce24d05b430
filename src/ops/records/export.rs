//! `export`: the vault in forms that other programs read.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::tables::Tables;
use crate::error::{Error, IoContext, Result};
use crate::git::Source;
use crate::index::Snapshot;
use crate::note::Note;
use crate::ops::{Capability, Context, Operation, past};
use crate::records::sql::tables::{BuiltIn, Misfit, Row, Typed, read_each};
use crate::records::{Record, Schemas, csv, members, types};
use crate::vault::FileKind;

/// One reading of a note gives its rows in all of these.
const FROM_TEXT: [BuiltIn; 3] = [BuiltIn::Notes, BuiltIn::Fields, BuiltIn::Tags];
/// The texts of this many notes are in memory at once.
const BATCH: usize = 500;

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

/// One of the files that are being written.
struct Output {
    path: PathBuf,
    file: BufWriter<File>,
}

impl Output {
    fn put(&mut self, text: &str) -> Result<()> {
        self.file.write_all(text.as_bytes()).cannot("write", &self.path)
    }

    fn finish(mut self) -> Result<()> {
        self.file.flush().cannot("write", &self.path)
    }
}

impl Exported {
    fn create(&mut self, name: &str) -> Result<Output> {
        let path = self.dir.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&self.dir)).cannot("create the folder of", &path)?;
        let file = BufWriter::new(File::create_new(&path).cannot("create", &path)?);
        self.files += 1;
        Ok(Output { path, file })
    }

    /// The rows are those of the SQL tables, but never pass through SQLite, which would keep them in memory.
    fn json_lines(&mut self, context: &Context<'_>, snapshot: &Snapshot<'_>) -> Result<()> {
        let tables = Tables::new(context, snapshot, true);
        let sources = tables.sources();
        let mut create = |table: BuiltIn| self.create(&format!("{}.jsonl", table.name()));
        let mut outputs = FROM_TEXT.into_iter().map(&mut create).collect::<Result<Vec<_>>>()?;
        let mut links = create(BuiltIn::Links)?;
        for batch in sources.notes()?.chunks(BATCH) {
            for lines in read_each(snapshot, batch, |path, note| FROM_TEXT.map(|it| lines_of(it, path, note))) {
                outputs.iter_mut().zip(lines).try_for_each(|(output, lines)| output.put(&lines))?;
            }
            BuiltIn::Links
                .rows(&sources, batch)?
                .into_iter()
                .try_for_each(|it| links.put(&line(BuiltIn::Links, it)))?;
        }
        for table in [BuiltIn::Relations, BuiltIn::Changes] {
            let mut output = create(table)?;
            table.rows(&sources, &[])?.into_iter().try_for_each(|it| output.put(&line(table, it)))?;
            outputs.push(output);
        }
        outputs.into_iter().chain([links]).try_for_each(Output::finish)
    }

    fn records(&mut self, snapshot: &Snapshot<'_>) -> Result<()> {
        let schemas = Schemas::load(snapshot.vault);
        for key in types(snapshot)?.into_keys() {
            let records = read_each(snapshot, &members(snapshot, &key)?, Record::of);
            let typed = Typed::new(&key, schemas.working(&key).cloned(), &records);
            let mut output = self.create(&format!("records/{}.csv", &key[..key.floor_char_boundary(240)]))?;
            output.put(&csv::header(typed.names()))?;
            records.iter().try_for_each(|it| output.put(&csv::line(&typed.row(snapshot, it, Misfit::AsWritten)?)))?;
            output.finish()?;
        }
        Ok(())
    }

    fn notes(&mut self, snapshot: &Snapshot<'_>) -> Result<()> {
        let files = snapshot.catalog.files()?.into_iter().map(|it| it.1).filter(|it| it.kind == FileKind::Note);
        files.into_iter().try_for_each(|it| self.note(&it.path, snapshot.vault.read(&it.path)))
    }

    fn note(&mut self, path: &str, text: Result<String>) -> Result<()> {
        let Ok(text) = text.map_err(|it| self.skipped.push(it.message)) else { return Ok(()) };
        let mut output = self.create(path)?;
        output.put(&text).and_then(|()| output.finish())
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

fn lines_of(table: BuiltIn, path: &str, note: &Note<'_>) -> String {
    let complete = |mut row: Row| {
        match table {
            BuiltIn::Notes => row.push(note.text.into()),
            // As in SQL, where true is 1.
            _ => row.iter_mut().filter(|it| it.is_boolean()).for_each(|it| *it = u8::from(*it == true).into()),
        }
        line(table, row)
    };
    table.of_note(path, note).into_iter().map(complete).collect()
}

/// A cell after the table's last column is the note's text.
fn line(table: BuiltIn, row: Row) -> String {
    format!("{}\n", Value::from_iter(table.column_names().chain(["text"]).zip(row)))
}
