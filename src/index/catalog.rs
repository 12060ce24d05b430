//! The tables of files, notes and links.
//!
//! Links are stored as written and resolved when read, so a new or removed file never makes a stored link wrong.

use std::cell::RefCell;
use std::path::Path;

use heed::byteorder::BE;
use heed::types::{Bytes, Str, U32, U64, Unit};
use heed::{EnvFlags, RoTxn, RwTxn, WithoutTls};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::lmdb::{Access, Postcard, Store, Table};
use crate::error::{Error, Result};
use crate::note::resolve::{self, Files, Resolved};
use crate::note::sections::Qualifier;
use crate::note::{LinkStyle, Note, Passage, Section, Version, Warning};
use crate::vault::{FileKind, Stamp};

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

/// The first of a note's links to one target.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LinkRecord {
    pub target: String,
    pub style: LinkStyle,
    pub line: u32,
    pub field: Option<String>,
}

/// All that the catalog holds of a note's content.
#[derive(Debug, Clone, PartialEq)]
pub struct Parsed {
    pub note: NoteRecord,
    pub outline: Outline,
    pub links: Vec<LinkRecord>,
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
    /// From the hash of a file's name key or path key, and its id, to its path.
    names: Table<Bytes, Str>,
    /// The hash of a link's name key, and the id of the note that holds the link.
    mentions: Table<Bytes, Unit>,
}

/// Keeps the kinds of key in `names` apart.
#[derive(Clone, Copy)]
enum KeyKind {
    Name,
    Path,
    /// All repositories share one key.
    Repository,
}

/// A hash and a file's id.
type Key = [u8; 12];

const GENERATION: &str = "generation";

impl Catalog {
    pub fn open(folder: &Path, access: Access) -> Result<Self> {
        let tables = ["counters", "files", "notes", "outlines", "links", "names", "mentions"];
        let (store, [counters, files, notes, outlines, links, names, mentions]) =
            Store::open(folder, access, EnvFlags::NO_SYNC, tables)?;
        Ok(Self {
            store,
            counters: counters.remap_types(),
            files: files.remap_types(),
            notes: notes.remap_types(),
            outlines: outlines.remap_types(),
            links: links.remap_types(),
            names: names.remap_types(),
            mentions: mentions.remap_types(),
        })
    }

    pub fn view(&self) -> Result<CatalogView<'_>> {
        Ok(CatalogView { tables: self, txn: self.store.env.read_txn()?, failure: RefCell::new(None) })
    }

    pub fn edit(&self) -> Result<CatalogEdit<'_>> {
        Ok(CatalogEdit { tables: self, txn: self.store.env.write_txn()?, names: Vec::new(), mentions: Vec::new() })
    }
}

pub struct CatalogView<'a> {
    tables: &'a Catalog,
    txn: RoTxn<'a, WithoutTls>,
    /// Resolving is pure and cannot fail, so a failed look-up waits here until it returns.
    failure: RefCell<Option<Error>>,
}

impl CatalogView<'_> {
    pub fn generation(&self) -> Result<u32> {
        Ok(self.tables.counters.get(&self.txn, GENERATION)?.unwrap_or(0) as u32)
    }

    pub fn files(&self) -> Result<Vec<(FileId, FileRecord)>> {
        Ok(self.tables.files.iter(&self.txn)?.collect::<heed::Result<_>>()?)
    }

    pub fn notes(&self) -> Result<Vec<(FileId, NoteRecord)>> {
        Ok(self.tables.notes.iter(&self.txn)?.collect::<heed::Result<_>>()?)
    }

    pub fn file(&self, id: FileId) -> Result<FileRecord> {
        present(self.tables.files.get(&self.txn, &id)?)
    }

    /// The path is the record's first field, so it can be borrowed without decoding the rest.
    pub fn path(&self, id: FileId) -> Result<&str> {
        present(self.tables.files.remap_data_type::<Postcard<&str>>().get(&self.txn, &id)?)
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

    /// The notes with a link that has this file's name. Not all of those need lead to it.
    pub fn mentions(&self, path: &str) -> Result<Vec<FileId>> {
        let entries = self.tables.mentions.prefix_iter(&self.txn, &hash(&resolve::name_key(path), KeyKind::Name))?;
        entries.map(|entry| id_in(entry?.0)).collect()
    }

    /// The folders that are repositories, in order. The vault's own is the empty one.
    pub fn repositories(&self) -> Result<Vec<&str>> {
        let mut folders: Vec<_> =
            self.look_up("", KeyKind::Repository).iter().map(|it| crate::note::names::folder(it.path)).collect();
        folders.sort_unstable();
        self.failure.take().map_or(Ok(folders), Err)
    }

    pub fn resolve(&self, target: &str, style: LinkStyle, source: &str) -> Result<Option<Resolved<FileRef<'_>>>> {
        let resolved = resolve::resolve(&self, target, style, source);
        self.failure.take().map_or(Ok(resolved), Err)
    }

    fn look_up(&self, key: &str, kind: KeyKind) -> Vec<FileRef<'_>> {
        let read = || -> Result<Vec<_>> {
            let entries = self.tables.names.prefix_iter(&self.txn, &hash(key, kind))?;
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

impl<'a> Files for &'a CatalogView<'_> {
    type File = FileRef<'a>;

    fn named(&self, key: &str) -> Vec<FileRef<'a>> {
        self.look_up(key, KeyKind::Name)
    }

    fn at(&self, key: &str) -> Vec<FileRef<'a>> {
        self.look_up(key, KeyKind::Path)
    }
}

pub struct CatalogEdit<'a> {
    tables: &'a Catalog,
    txn: RwTxn<'a>,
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
        tables.names.clear(txn)?;
        Ok(tables.mentions.clear(txn)?)
    }

    /// Records a new stamp for a file whose content is as it was.
    pub fn restamp(&mut self, id: FileId, file: &FileRecord) -> Result<()> {
        Ok(self.tables.files.put(&mut self.txn, &id, file)?)
    }

    /// Any removal of this file comes first.
    pub fn insert(&mut self, id: FileId, file: &FileRecord, parsed: Option<&Parsed>) -> Result<()> {
        let Self { tables, txn, names, mentions } = self;
        tables.files.put(txn, &id, file)?;
        match file.kind {
            FileKind::Skipped(_) => {}
            FileKind::Repository => names.push((with_id(hash("", KeyKind::Repository), id), file.path.clone())),
            _ => names.extend(name_keys(&file.path, id).map(|key| (key, file.path.clone()))),
        }
        let Some(Parsed { note, outline, links }) = parsed else { return Ok(()) };
        tables.notes.put(txn, &id, note)?;
        tables.outlines.put(txn, &id, outline)?;
        if !links.is_empty() {
            tables.links.put(txn, &id, links)?;
        }
        mentions.extend(links.iter().map(|link| mention_key(link, id)));
        Ok(())
    }

    /// Commits the records so far, and goes on. LMDB keeps, for good, as much memory as its largest transaction took.
    pub fn commit_part(self) -> Result<Self> {
        self.tables.store.commit(self.txn)?;
        Ok(Self { txn: self.tables.store.env.write_txn()?, ..self })
    }

    pub fn remove(&mut self, id: FileId, path: &str) -> Result<()> {
        let Self { tables, txn, .. } = self;
        for link in tables.links.get(txn, &id)?.unwrap_or_default() {
            tables.mentions.delete(txn, &mention_key(&link, id))?;
        }
        for key in name_keys(path, id).into_iter().chain([with_id(hash("", KeyKind::Repository), id)]) {
            tables.names.delete(txn, &key)?;
        }
        tables.files.delete(txn, &id)?;
        tables.notes.delete(txn, &id)?;
        tables.outlines.delete(txn, &id)?;
        tables.links.delete(txn, &id)?;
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
fn hash(key: &str, kind: KeyKind) -> [u8; 8] {
    xxh3_64_with_seed(key.as_bytes(), kind as u64).to_be_bytes()
}

fn with_id(hash: [u8; 8], id: FileId) -> Key {
    std::array::from_fn(|at| if at < 8 { hash[at] } else { id.to_be_bytes()[at - 8] })
}

fn id_in(key: &[u8]) -> Result<FileId> {
    present(key.last_chunk().copied().map(FileId::from_be_bytes))
}

fn name_keys(path: &str, id: FileId) -> [Key; 2] {
    [hash(&resolve::name_key(path), KeyKind::Name), hash(&resolve::path_key(path), KeyKind::Path)]
        .map(|it| with_id(it, id))
}

fn mention_key(link: &LinkRecord, source: FileId) -> Key {
    with_id(hash(&resolve::name_key(link.target.trim_end_matches('/')), KeyKind::Name), source)
}
