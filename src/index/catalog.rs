//! The tables of files, notes and links.
//!
//! Links are stored as written and resolved when read, so a new or removed file never makes a stored link wrong.

use std::cell::RefCell;

use std::path::Path;
use std::sync::Arc;

use heed::byteorder::BE;
use heed::types::{Bytes, Str, U32, U64, Unit};
use heed::{EnvFlags, RoTxn, RwTxn, WithoutTls};
use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::lmdb::{Access, Postcard, Store, Table};
use super::seen::Recent;
use crate::error::{Error, Result};
use crate::note::provenance::{self, Provenance};
use crate::note::resolve::{self, Files, KeyKind, Resolved};
use crate::note::sections::Qualifier;
use crate::note::{App, LinkStyle, Note, Passage, Section, Version, Warning, names, sections};
use crate::vault::{FileKind, Scope, Stamp};

/// A small number that stands for a path until the file is removed.
pub type FileId = u32;
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileRecord {
    pub path: String,
    pub kind: FileKind,
    pub stamp: Stamp,
    /// Whether an equal stamp proves equal content.
    pub is_settled: bool,
    pub version: Version,
    /// The generation that put the note's passages in the text index.
    pub indexed_in: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NoteRecord {
    pub title: String,
    pub aliases: Vec<String>,
    pub description: Option<String>,
    pub warnings: Vec<Warning>,
    /// What else links can call it.
    pub other_names: Vec<String>,
    pub provenance: Provenance,
    /// If it is a note of type `relation`, the relation's name.
    pub relation: Option<String>,
    pub is_archived: bool,
}

/// What a hit needs of its note, without parsing it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    pub sections: Vec<SectionRecord>,
    pub passages: Vec<Passage>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SectionRecord {
    pub heading: String,
    pub length: usize,
    pub parent: Option<usize>,
    pub qualifier: Qualifier,
}

/// A note's links to one target.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LinkRecord {
    pub target: String,
    pub style: LinkStyle,
    pub line: u32,
    pub field: Option<String>,
    pub later_lines: Vec<u32>,
}

impl LinkRecord {
    pub fn lines(&self) -> impl Iterator<Item = u32> {
        [self.line].into_iter().chain(self.later_lines.iter().copied())
    }

    pub fn is_in_field(&self, key: &str) -> bool {
        self.field.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(key))
    }

    pub fn supersedes(&self) -> bool {
        self.is_in_field(provenance::SUPERSEDES)
    }

    /// The name of the relation that it states, if it is in such a field.
    pub fn relation(&self) -> Option<&str> {
        self.field.as_deref().filter(|it| provenance::names_a_relation(it) && !names::is_attachment(&self.target))
    }
}

/// What a note is filed as. Each kind has its own keys.
#[derive(Debug, Clone, Copy)]
pub enum Filing {
    /// By the [mention key](resolve::mention_key) of each of its links.
    Link,
    /// The same, for the notes that its relations lead from, and to.
    Subject,
    Object,
    /// By the [`entity_key`] of each of its names.
    Entity,
    /// Under the empty key, if it states any relation, or supersedes any note.
    Relation,
    Correction,
}

/// All that the catalog holds of a note's content.
#[derive(Debug, Clone, PartialEq)]
pub struct Parsed {
    pub note: NoteRecord,
    pub outline: Outline,
    pub links: Vec<LinkRecord>,
    /// What the folder's [flavour](crate::vault::Flavour) keeps of it.
    pub facts: Vec<u8>,
}

/// A file that can be linked to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileRef<'a> {
    pub path: &'a str,
    pub id: FileId,
}

impl AsRef<str> for FileRef<'_> {
    fn as_ref(&self) -> &str {
        self.path
    }
}

impl Outline {
    pub fn of(note: &Note<'_>, passages: &[Passage]) -> Self {
        let record = |it: &Section| SectionRecord {
            heading: it.heading.clone(),
            length: it.range.len(),
            parent: it.parent,
            qualifier: it.qualifier,
        };
        Self { sections: note.sections.iter().map(record).collect(), passages: passages.to_vec() }
    }

    /// The headings from the section `at` outward.
    pub fn lineage(&self, at: usize) -> impl Iterator<Item = &str> {
        std::iter::successors(Some(at), |&at| self.sections[at].parent).map(|at| self.sections[at].heading.as_str())
    }

    /// The text of the section `at`, given the note's. Sections reach to the end of that.
    pub fn section_text<'a>(&self, text: &'a str, at: usize) -> Option<&'a str> {
        let start = text.len().checked_sub(self.sections[at..].iter().map(|it| it.length).sum())?;
        text.get(start..start + self.sections[at].length)
    }

    pub fn section_id(&self, at: usize) -> String {
        self.sections[at].qualifier.id(self.lineage(at))
    }
}

pub struct Catalog {
    pub(super) store: Store,
    counters: Table<Str, U64<BE>>,
    files: Table<U32<BE>, Postcard<FileRecord>>,
    notes: Table<U32<BE>, Postcard<NoteRecord>>,
    outlines: Table<U32<BE>, Postcard<Outline>>,
    links: Table<U32<BE>, Postcard<Vec<LinkRecord>>>,
    facts: Table<U32<BE>, Bytes>,
    /// From the hash of each key of a file, and its id, to its path.
    names: Table<Bytes, Str>,
    /// The hash of each key that a note is [filed](Filing) under, and its id.
    mentions: Table<Bytes, Unit>,
    pub(super) recent: Mutex<Recent>,
}

/// A hash and a file's id.
type Key = [u8; 12];

const GENERATION: &str = "generation";
const APP: &str = "app";
/// All repositories share one key in `names`.
const REPOSITORY: [u8; 8] = [0; 8];

impl Catalog {
    pub fn open(folder: &Path, access: Access) -> Result<Self> {
        let tables = ["counters", "files", "notes", "outlines", "links", "facts", "names", "mentions"];
        let (store, [counters, files, notes, outlines, links, facts, names, mentions]) =
            Store::open(folder, access, EnvFlags::NO_SYNC, tables)?;
        Ok(Self {
            store,
            counters: counters.remap_types(),
            files: files.remap_types(),
            notes: notes.remap_types(),
            outlines: outlines.remap_types(),
            links: links.remap_types(),
            facts: facts.remap_types(),
            names: names.remap_types(),
            mentions: mentions.remap_types(),
            recent: Mutex::default(),
        })
    }

    pub fn view(&self) -> Result<CatalogView<'_>> {
        let txn = self.store.env.read_txn()?;
        let app = self.counters.remap_data_type::<Postcard<App>>().get(&txn, APP)?.unwrap_or_default();
        Ok(CatalogView { tables: self, txn, app, scope: Arc::default(), failure: RefCell::new(None) })
    }

    pub(super) fn used_bytes(&self) -> Result<u64> {
        let txn = self.store.env.read_txn()?;
        let (files, notes, outlines) = (self.files.stat(&txn), self.notes.stat(&txn), self.outlines.stat(&txn));
        let tables = [
            files,
            notes,
            outlines,
            self.links.stat(&txn),
            self.facts.stat(&txn),
            self.names.stat(&txn),
            self.mentions.stat(&txn),
        ];
        let bytes = |it: heed::DatabaseStat| {
            (it.branch_pages + it.leaf_pages + it.overflow_pages) as u64 * u64::from(it.page_size)
        };
        Ok(tables.into_iter().map(|table| table.map(bytes)).sum::<heed::Result<_>>()?)
    }

    /// `app` is the one that the stored notes were read for, unless the edit clears them.
    pub fn edit(&self, app: App) -> Result<CatalogEdit<'_>> {
        let mut txn = self.store.env.write_txn()?;
        self.counters.remap_data_type::<Postcard<App>>().put(&mut txn, APP, &app)?;
        Ok(CatalogEdit { tables: self, txn, app, names: Vec::new(), mentions: Vec::new() })
    }
}

pub struct CatalogView<'a> {
    tables: &'a Catalog,
    txn: RoTxn<'a, WithoutTls>,
    /// The one that the notes were read for.
    pub app: App,
    /// Whatever lies outside it is not there.
    pub(super) scope: Arc<Scope>,
    /// Resolving is pure and cannot fail, so a failed look-up waits here until it returns.
    failure: RefCell<Option<Error>>,
}

impl CatalogView<'_> {
    pub fn generation(&self) -> Result<u32> {
        Ok(self.tables.counters.get(&self.txn, GENERATION)?.unwrap_or(0) as u32)
    }

    pub fn files(&self) -> Result<Vec<(FileId, FileRecord)>> {
        let mut files: Vec<(FileId, FileRecord)> = self.tables.files.iter(&self.txn)?.collect::<heed::Result<_>>()?;
        files.retain(|it| self.scope.contains(&it.1.path));
        Ok(files)
    }

    pub(super) fn recent(&self) -> MutexGuard<'_, Recent> {
        self.tables.recent.lock()
    }

    pub fn notes(&self) -> Result<Vec<(FileId, NoteRecord)>> {
        let mut notes: Vec<(FileId, NoteRecord)> = self.tables.notes.iter(&self.txn)?.collect::<heed::Result<_>>()?;
        notes.retain(|it| self.shows(it.0));
        Ok(notes)
    }

    /// Of each file in scope, in one pass and without the cost of its whole record.
    pub fn kinds(&self) -> Result<impl Iterator<Item = Result<(FileRef<'_>, FileKind)>>> {
        let starts = self.tables.files.remap_data_type::<Postcard<(&str, FileKind)>>().iter(&self.txn)?;
        let kinds = starts.map(|entry| Ok(entry.map(|(id, (path, kind))| (FileRef { path, id }, kind))?));
        Ok(kinds.filter(|entry| entry.as_ref().map_or(true, |(file, _)| self.scope.contains(file.path))))
    }

    /// Of the notes in scope, likewise.
    pub fn warnings(&self) -> Result<Vec<(FileId, Warning)>> {
        let starts = self.tables.notes.remap_data_type::<Postcard<(&str, Vec<&str>, Option<&str>, Vec<Warning>)>>();
        let mut all = Vec::new();
        for entry in starts.iter(&self.txn)? {
            let (id, (.., warnings)) = entry?;
            all.extend(warnings.into_iter().map(|it| (id, it)));
        }
        all.retain(|it| self.shows(it.0));
        Ok(all)
    }

    pub fn shows(&self, id: FileId) -> bool {
        !self.scope.is_restricted() || self.path(id).is_ok_and(|path| self.scope.contains(path))
    }

    pub fn file(&self, id: FileId) -> Result<FileRecord> {
        present(self.tables.files.get(&self.txn, &id)?)
    }

    /// The path is the record's first field, so it can be borrowed without decoding the rest.
    pub fn path(&self, id: FileId) -> Result<&str> {
        present(self.tables.files.remap_data_type::<Postcard<&str>>().get(&self.txn, &id)?)
    }

    pub fn file_ref(&self, id: FileId) -> Result<FileRef<'_>> {
        Ok(FileRef { path: self.path(id)?, id })
    }

    /// In nanoseconds since 1970.
    pub fn modified(&self, id: FileId) -> Result<i64> {
        let start = self.tables.files.remap_data_type::<Postcard<(&str, FileKind, Stamp)>>().get(&self.txn, &id)?;
        present(start).map(|it| it.2.modified)
    }

    /// `None` for a file that is not an indexed note.
    pub fn note(&self, id: FileId) -> Result<Option<NoteRecord>> {
        Ok(self.tables.notes.get(&self.txn, &id)?)
    }

    pub fn title(&self, id: FileId) -> Result<&str> {
        present(self.tables.notes.remap_data_type::<Postcard<&str>>().get(&self.txn, &id)?)
    }

    pub fn outline(&self, id: FileId) -> Result<Outline> {
        present(self.tables.outlines.get(&self.txn, &id)?)
    }

    pub fn links(&self, id: FileId) -> Result<Vec<LinkRecord>> {
        Ok(self.tables.links.get(&self.txn, &id)?.unwrap_or_default())
    }

    pub fn facts(&self, id: FileId) -> Result<&[u8]> {
        present(self.tables.facts.get(&self.txn, &id)?)
    }

    /// The notes that are filed under `key`, by id.
    pub fn filed(&self, filing: Filing, key: &str) -> Result<Vec<FileId>> {
        let ids = self.tables.mentions.prefix_iter(&self.txn, &hash(key, filing as u64))?.map(|entry| id_in(entry?.0));
        ids.filter(|id| id.as_ref().map_or(true, |&id| self.shows(id))).collect()
    }

    pub fn has_any(&self, filing: Filing) -> Result<bool> {
        Ok(self.tables.mentions.prefix_iter(&self.txn, &hash("", filing as u64))?.next().is_some())
    }

    /// Each note once.
    pub fn filed_under_any(&self, filing: Filing, keys: &[String]) -> Result<Vec<FileId>> {
        let mut notes = keys.iter().map(|key| self.filed(filing, key)).collect::<Result<Vec<_>>>()?.concat();
        notes.sort_unstable();
        notes.dedup();
        Ok(notes)
    }

    /// The file at exactly this path.
    pub fn at(&self, path: &str) -> Result<Option<FileRef<'_>>> {
        let found = Visible(self).with(KeyKind::Path, &resolve::path_key(path)).into_iter().find(|it| it.path == path);
        self.failure.take().map_or(Ok(found), Err)
    }

    /// The folders that are repositories, in order. The vault's own is the empty one.
    pub fn repositories(&self) -> Result<Vec<&str>> {
        let mut folders: Vec<_> = self.look_up(REPOSITORY).iter().map(|it| names::folder(it.path)).collect();
        folders.retain(|it| self.scope.reaches_into(it));
        folders.sort_unstable();
        self.failure.take().map_or(Ok(folders), Err)
    }

    /// Where a link leads, unless that is nowhere or out of scope.
    pub fn resolve(&self, target: &str, style: LinkStyle, source: &str) -> Result<Option<Resolved<FileRef<'_>>>> {
        self.follow(target, style, source).map(Option::flatten)
    }

    /// Like [`Self::resolve`], but a link that leads out of scope gives the outer `None`: it is not there either.
    pub(super) fn follow(
        &self,
        target: &str,
        style: LinkStyle,
        source: &str,
    ) -> Result<Option<Option<Resolved<FileRef<'_>>>>> {
        let mut resolved = resolve::resolve(&self, target, style, source);
        resolved.iter_mut().for_each(|it| it.rivals.retain(|rival| self.scope.contains(rival.path)));
        let shown = Some(resolved).filter(|it| it.as_ref().is_none_or(|it| self.scope.contains(it.file.path)));
        self.failure.take().map_or(Ok(shown), Err)
    }

    /// What a caller means by `name`. Unlike a link, it is resolved as if there were nothing out of scope.
    pub fn resolve_name(&self, name: &str) -> Result<Option<Resolved<FileRef<'_>>>> {
        let resolved = resolve::resolve(&Visible(self), name, LinkStyle::Wiki, "");
        self.failure.take().map_or(Ok(resolved), Err)
    }

    /// The files that have this file name.
    pub fn named(&self, name: &str) -> Vec<FileRef<'_>> {
        Visible(self).with(KeyKind::Name, &names::fold(name))
    }

    fn look_up(&self, hash: [u8; 8]) -> Vec<FileRef<'_>> {
        let read = || -> Result<Vec<_>> {
            let entries = self.tables.names.prefix_iter(&self.txn, &hash)?;
            entries
                .map(|entry| entry.map_err(Error::from).and_then(|(key, path)| Ok(FileRef { path, id: id_in(key)? })))
                .collect()
        };
        read().unwrap_or_else(|error| {
            self.failure.replace(Some(error));
            Vec::new()
        })
    }
}

struct Visible<'a, 'txn>(&'a CatalogView<'txn>);

impl<'a> Files for Visible<'a, '_> {
    type File = FileRef<'a>;

    fn app(&self) -> App {
        self.0.app
    }

    fn with(&self, kind: KeyKind, key: &str) -> Vec<FileRef<'a>> {
        self.0.with(kind, key).into_iter().filter(|it| self.0.scope.contains(it.path)).collect()
    }
}

/// All files, in scope or not, since a link has to lead to the right one in the person's editor.
impl<'a> Files for &'a CatalogView<'_> {
    type File = FileRef<'a>;

    fn app(&self) -> App {
        self.app
    }

    fn with(&self, kind: KeyKind, key: &str) -> Vec<FileRef<'a>> {
        self.look_up(hash(key, kind as u64))
    }
}

pub struct CatalogEdit<'a> {
    tables: &'a Catalog,
    txn: RwTxn<'a>,
    app: App,
    /// Hashed keys wait for the commit, since LMDB fills its pages only when keys come in order.
    names: Vec<(Key, String)>,
    mentions: Vec<Key>,
}

impl CatalogEdit<'_> {
    pub fn clear(&mut self) -> Result<()> {
        let Self { tables, txn, .. } = self;
        tables.files.clear(txn)?;
        tables.notes.clear(txn)?;
        tables.outlines.clear(txn)?;
        tables.links.clear(txn)?;
        tables.facts.clear(txn)?;
        tables.names.clear(txn)?;
        Ok(tables.mentions.clear(txn)?)
    }

    /// Records a new stamp for a file whose content is as it was.
    pub fn restamp(&mut self, id: FileId, file: &FileRecord) -> Result<()> {
        Ok(self.tables.files.put(&mut self.txn, &id, file)?)
    }

    /// Any removal of this file comes first.
    pub fn insert(&mut self, id: FileId, file: &FileRecord, parsed: Option<&Parsed>) -> Result<()> {
        let Self { tables, txn, app, names, mentions } = self;
        let other_names = parsed.map_or(&[][..], |it| &it.note.other_names);
        tables.files.put(txn, &id, file)?;
        match file.kind {
            FileKind::Skipped(_) => {}
            FileKind::Repository => names.push((with_id(REPOSITORY, id), file.path.clone())),
            _ => names.extend(keys(*app, &file.path, other_names, id).map(|key| (key, file.path.clone()))),
        }
        let Some(Parsed { note, outline, links, facts }) = parsed else { return Ok(()) };
        tables.notes.put(txn, &id, note)?;
        tables.outlines.put(txn, &id, outline)?;
        if !links.is_empty() {
            tables.links.put(txn, &id, links)?;
        }
        if !facts.is_empty() {
            tables.facts.put(txn, &id, facts)?;
        }
        mentions.extend(filings(*app, &file.path, note, links, id));
        Ok(())
    }

    /// Commits the records so far, and goes on. LMDB keeps, for good, as much memory as its largest transaction took.
    pub fn commit_part(self) -> Result<Self> {
        self.tables.store.commit(self.txn)?;
        Ok(Self { txn: self.tables.store.env.write_txn()?, ..self })
    }

    pub fn remove(&mut self, id: FileId, path: &str) -> Result<()> {
        let Self { tables, txn, app, .. } = self;
        let (note, links) = (tables.notes.get(txn, &id)?, tables.links.get(txn, &id)?.unwrap_or_default());
        for key in note.iter().flat_map(|note| filings(*app, path, note, &links, id)) {
            tables.mentions.delete(txn, &key)?;
        }
        let other_names = note.map(|it| it.other_names).unwrap_or_default();
        for key in keys(*app, path, &other_names, id).chain([with_id(REPOSITORY, id)]) {
            tables.names.delete(txn, &key)?;
        }
        tables.files.delete(txn, &id)?;
        tables.notes.delete(txn, &id)?;
        tables.outlines.delete(txn, &id)?;
        tables.links.delete(txn, &id)?;
        tables.facts.delete(txn, &id)?;
        Ok(())
    }

    pub fn commit(mut self, generation: u32) -> Result<()> {
        self.names.sort_unstable();
        self.mentions.sort_unstable();
        self.names.iter().try_for_each(|(key, path)| self.tables.names.put(&mut self.txn, key, path))?;
        self.mentions.iter().try_for_each(|key| self.tables.mentions.put(&mut self.txn, key, &()))?;
        self.tables.counters.put(&mut self.txn, GENERATION, &u64::from(generation))?;
        self.tables.store.commit(self.txn)
    }
}

fn present<T>(record: Option<T>) -> Result<T> {
    record.ok_or_else(|| Error::damaged("a record is missing"))
}

/// Names can be longer than LMDB's keys.
fn hash(key: &str, kind: u64) -> [u8; 8] {
    xxh3_64_with_seed(key.as_bytes(), kind).to_be_bytes()
}

fn with_id(hash: [u8; 8], id: FileId) -> Key {
    std::array::from_fn(|at| if at < 8 { hash[at] } else { id.to_be_bytes()[at - 8] })
}

fn id_in(key: &[u8]) -> Result<FileId> {
    present(key.last_chunk().copied().map(FileId::from_be_bytes))
}

fn keys(app: App, path: &str, other_names: &[String], id: FileId) -> impl Iterator<Item = Key> + use<> {
    resolve::keys(app, path, other_names).into_iter().map(move |(kind, key)| with_id(hash(&key, kind as u64), id))
}

/// A name without its letter case, spaces and signs.
pub fn entity_key(name: &str) -> String {
    sections::words_of(name).replace('-', "")
}

fn filings(app: App, path: &str, note: &NoteRecord, links: &[LinkRecord], id: FileId) -> Vec<Key> {
    let mut keys = Vec::new();
    let mut file = |filing: Filing, key: &str| keys.push(with_id(hash(key, filing as u64), id));
    for link in links {
        let key = resolve::mention_key(app, &link.target, link.style);
        file(Filing::Link, &key);
        if link.relation().is_some() {
            file(
                if note.relation.is_some() && link.is_in_field("from") { Filing::Subject } else { Filing::Object },
                &key,
            );
            file(Filing::Relation, "");
        }
        if link.supersedes() {
            file(Filing::Correction, "");
        }
    }
    let own_names = note.aliases.iter().map(String::as_str).chain([&note.title, names::stem(path)]);
    own_names.filter(|_| !note.is_archived).for_each(|name| file(Filing::Entity, &entity_key(name)));
    keys
}
