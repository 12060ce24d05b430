//! One state of a checkout: every file's facts, and what is worked out from them on first use.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::facts::{Facts, Kind, Language, Symbol, name_hash};
use super::imports::{Modules, Target};
use crate::error::{Error, Result};
use crate::index::Snapshot;
use crate::note::{Version, names};
use crate::vault::layout::as_folder;
use crate::vault::{FileKind, Vault};

/// A file's place among its program's, which are in the order of their paths.
pub type FileAt = usize;
pub type SymbolAt = (FileAt, usize);

pub struct File {
    pub path: String,
    pub version: Version,
    /// Empty unless it is source code.
    pub facts: Arc<Facts>,
    targets: OnceLock<Vec<Target>>,
}

pub struct Program {
    /// Its checkout's.
    pub name: String,
    pub(super) folder: Vault,
    pub(super) generation: u32,
    pub files: Vec<File>,
    /// By name in lower case.
    definitions: OnceLock<HashMap<Box<str>, Vec<SymbolAt>>>,
    modules: OnceLock<Modules>,
    importers: OnceLock<Vec<Vec<(FileAt, usize)>>>,
}

impl Program {
    /// What has not changed since `previous` is shared with it.
    pub(super) fn new(name: &str, snapshot: &Snapshot<'_>, previous: Option<&Self>) -> Result<Self> {
        let (mut files, none) = (Vec::new(), Arc::new(Facts::default()));
        for (id, record) in snapshot.catalog.files()? {
            let known = previous
                .and_then(|it| it.at(&record.path).map(|at| &it.files[at]))
                .filter(|it| it.version == record.version);
            let facts = match (record.kind, known) {
                (FileKind::Note, Some(known)) => Arc::clone(&known.facts),
                (FileKind::Note, None) => {
                    Arc::new(postcard::from_bytes(snapshot.catalog.facts(id)?).map_err(Error::damaged)?)
                }
                (FileKind::Unlisted(why), _) => Arc::new(Facts { skipped: Some(why), ..Facts::default() }),
                (FileKind::Attachment, _) => Arc::clone(&none),
                (FileKind::Skipped(_) | FileKind::Repository, _) => continue,
            };
            files.push(File { path: record.path, version: record.version, facts, targets: OnceLock::new() });
        }
        files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        let (definitions, modules, importers) = Default::default();
        let (folder, generation) = (snapshot.vault.clone(), snapshot.text().generation);
        Ok(Self { name: name.into(), folder, generation, files, definitions, modules, importers })
    }

    pub fn at(&self, path: &str) -> Option<FileAt> {
        self.files.binary_search_by(|it| it.path.as_str().cmp(path)).ok()
    }

    /// The files in or below `folder`.
    pub fn under(&self, folder: &str) -> std::ops::Range<FileAt> {
        let prefix = names::join(folder, "");
        let start = self.files.partition_point(|it| it.path < prefix);
        start..start + self.files[start..].partition_point(|it| it.path.starts_with(&prefix))
    }

    /// The files that were parsed.
    pub fn sources(&self) -> impl Iterator<Item = FileAt> {
        (0..self.files.len()).filter(|&at| self.files[at].facts.language.is_some())
    }

    pub fn path(&self, file: FileAt) -> &str {
        &self.files[file].path
    }

    pub fn facts(&self, file: FileAt) -> &Facts {
        &self.files[file].facts
    }

    pub fn family(&self, file: FileAt) -> Option<Language> {
        self.facts(file).language.map(Language::family)
    }

    pub fn symbol(&self, (file, at): SymbolAt) -> &Symbol {
        &self.facts(file).symbols[at]
    }

    /// The hash under which files count their mentions of it.
    pub(super) fn mention_hash(&self, at: SymbolAt) -> u32 {
        let name = &self.symbol(at).name;
        if self.family(at.0) == Some(Language::Sql) { name_hash(&name.to_lowercase()) } else { name_hash(name) }
    }

    /// Importers call such a symbol by a name of their own.
    pub(super) fn is_default_export(&self, at: SymbolAt) -> bool {
        let name = &self.symbol(at).name;
        self.facts(at.0).imports.iter().any(|it| &*it.alias == "default" && it.name.as_ref() == Some(name))
    }

    pub fn symbols_in(&self, file: FileAt) -> impl Iterator<Item = SymbolAt> + use<> {
        (0..self.facts(file).symbols.partition_point(|it| it.kind != Kind::Object)).map(move |at| (file, at))
    }

    pub fn read(&self, file: FileAt) -> Result<String> {
        self.folder.read(self.path(file))
    }

    pub fn root(&self) -> &std::path::Path {
        self.folder.root()
    }

    /// The symbols of this name in any letter case, by path.
    pub fn alike(&self, name: &str) -> &[SymbolAt] {
        self.definitions().get(&*name.to_lowercase()).map_or(&[], Vec::as_slice)
    }

    /// SQL's names have no letter case.
    pub fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = SymbolAt> + 'a {
        self.alike(name)
            .iter()
            .copied()
            .filter(move |&it| *self.symbol(it).name == *name || self.family(it.0) == Some(Language::Sql))
    }

    /// The symbols that `written` means: `name`, `Type.name` or `Type::name`, each maybe after `path#` or `path:`.
    pub fn meant_by(&self, written: &str) -> Vec<SymbolAt> {
        self.look_up(written, false)
    }

    /// The same or, failing any, the objects of that name.
    pub fn found_by(&self, written: &str) -> Vec<SymbolAt> {
        self.look_up(written, true)
    }

    fn look_up(&self, written: &str, takes_objects: bool) -> Vec<SymbolAt> {
        let written = written.trim().trim_matches('`').trim_end_matches("()").trim_end_matches('!').replace("::", ".");
        let split = written.split_once(['#', ':']).filter(|it| Language::of(it.0.trim_end_matches('.')).is_some());
        let (path, qualified) = split.map_or((None, written.as_str()), |it| (Some(it.0), it.1));
        let (qualifier, name) =
            qualified.rsplit_once(['.', '#']).filter(|it| !it.0.is_empty()).unwrap_or(("", qualified));
        let qualifier = qualifier.rsplit('.').next().unwrap_or_default();
        let is_in = |it: SymbolAt| {
            let (symbol, file) = (self.symbol(it), self.path(it.0));
            let parent = symbol.parent.map(|at| &*self.symbol((it.0, at as usize)).name);
            let module = [names::file_name(file).split('.').next(), Some(names::file_name(names::folder(file)))];
            let is_qualified = qualifier.is_empty()
                || [symbol.owner.as_deref(), parent].iter().chain(&module).any(|it| *it == Some(qualifier))
                || self.family(it.0) == Some(Language::Sql);
            is_qualified && path.is_none_or(|path| ends_with_path(file, path))
        };
        let mut found: Vec<_> = self.named(name).filter(|&it| is_in(it)).collect();
        if found.is_empty() {
            found.extend(self.alike(name).iter().filter(|&&it| is_in(it)));
        }
        if found.is_empty() && takes_objects {
            let objects = |file: FileAt| {
                (self.symbols_in(file).count()..self.facts(file).symbols.len()).map(move |at| (file, at))
            };
            found.extend(
                self.mentioning(name_hash(name))
                    .flat_map(objects)
                    .filter(|&it| *self.symbol(it).name == *name && is_in(it)),
            );
        }
        found
    }

    /// The source files that `written` means: a path, the end of one, or a folder.
    pub fn files_meant_by(&self, written: &str) -> Vec<FileAt> {
        let inside = std::path::Path::new(written.trim()).strip_prefix(self.root()).ok().and_then(|it| it.to_str());
        let Some(path) = as_folder(inside.unwrap_or(written)) else { return Vec::new() };
        if let Some(exact) = self.at(&path) {
            return vec![exact];
        }
        let below: Vec<_> = self.under(&path).filter(|&at| self.family(at).is_some()).collect();
        if below.is_empty() {
            self.sources().filter(|&at| ends_with_path(self.path(at), &path)).collect()
        } else {
            below
        }
    }

    /// Each name that is defined, once for each spelling in lower case.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.definitions().values().map(|it| &*self.symbol(it[0]).name)
    }

    /// Where each of the file's imports leads.
    pub fn targets(&self, file: FileAt) -> &[Target] {
        self.files[file]
            .targets
            .get_or_init(|| self.facts(file).imports.iter().map(|it| self.modules().resolve(self, file, it)).collect())
    }

    /// The imports that lead to a file, each as its own file and its place there.
    pub fn importers(&self, file: FileAt) -> &[(FileAt, usize)] {
        let all = self.importers.get_or_init(|| {
            let mut importers = vec![Vec::new(); self.files.len()];
            for from in self.sources() {
                for (at, target) in self.targets(from).iter().enumerate() {
                    target.files().iter().filter(|&&to| to != from).for_each(|&to| importers[to].push((from, at)));
                }
            }
            importers
        });
        &all[file]
    }

    /// The files with an identifier of this hash.
    pub(super) fn mentioning(&self, hash: u32) -> impl Iterator<Item = FileAt> {
        (0..self.files.len()).filter(move |&at| self.facts(at).mentions(hash))
    }

    pub(super) fn modules(&self) -> &Modules {
        self.modules.get_or_init(|| Modules::of(self))
    }

    fn definitions(&self) -> &HashMap<Box<str>, Vec<SymbolAt>> {
        self.definitions.get_or_init(|| {
            let mut definitions: HashMap<Box<str>, Vec<SymbolAt>> = HashMap::default();
            for at in self.sources().flat_map(|file| self.symbols_in(file)) {
                definitions.entry(self.symbol(at).name.to_lowercase().into()).or_default().push(at);
            }
            definitions
        })
    }
}

fn ends_with_path(path: &str, end: &str) -> bool {
    path.strip_suffix(end.trim_start_matches("./")).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
}
