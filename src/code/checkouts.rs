//! The checkouts that a vault knows, each with an index of its own that is opened on first use.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use super::digest::CODE;
use super::history::{self, History};
use super::program::Program;
use crate::embed::Model;
use crate::error::{Error, ErrorKind, Result};
use crate::index::{Backlog, Index, Progress};
use crate::note::names;
use crate::vault::layout::LayoutName;
use crate::vault::settings::MachineSettings;
use crate::vault::{Scope, Vault, identity_of};

const PROJECTS: &str = "projects";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Named {
    pub name: String,
    pub folder: PathBuf,
}

impl Named {
    pub fn is_called(&self, name_or_folder: &str) -> bool {
        self.name == name_or_folder || self.folder == Path::new(name_or_folder)
    }
}

/// Those in the machine's settings and those under `projects/`, by name. A workspace has only its own project's.
pub fn known_checkouts(vault: &Vault, machine: &MachineSettings, scope: &Scope) -> Vec<Named> {
    let projects = vault.root().join(PROJECTS);
    let entries = std::fs::read_dir(&projects).into_iter().flatten().flatten().filter(|_| !projects.is_symlink());
    let is_checkout = |it: &std::fs::DirEntry| {
        it.file_type().is_ok_and(|it| it.is_dir())
            && (scope.layout.name == LayoutName::Agents || it.path().join(".git").exists())
    };
    let found = entries.filter(is_checkout).filter_map(|it| Some((it.file_name().into_string().ok()?, it.path())));
    let mut all: BTreeMap<_, _> = found.filter(|it| !it.0.starts_with('.')).collect();
    let added = machine.checkouts.iter().filter(|it| it.is_of(vault.root()));
    added.clone().for_each(|it| all.retain(|_, folder| *folder != it.path));
    all.extend(added.map(|it| (it.name.clone(), it.path.clone())));
    let is_shown = |name: &str, folder: &Path| {
        scope.workspace.as_ref().is_none_or(|(_, it)| {
            let is_listed =
                folder.starts_with(&projects) && scope.contains(&names::join(&names::join(PROJECTS, name), ".git"));
            is_listed || folder.starts_with(&it.project)
        })
    };
    all.into_iter().filter(|it| is_shown(&it.0, &it.1)).map(|(name, folder)| Named { name, folder }).collect()
}

pub struct Checkouts {
    vault: Vault,
    is_owner: bool,
    should_watch: AtomicBool,
    opened: Mutex<BTreeMap<PathBuf, Arc<Checkout>>>,
}

pub struct Checkout {
    // Embedding ends before the index closes.
    backlog: Mutex<Option<Arc<Backlog>>>,
    pub index: Arc<Index>,
    identity: Option<u64>,
    is_owner: bool,
    is_damaged: AtomicBool,
    program: Mutex<Option<Arc<Program>>>,
    history: Mutex<Option<Arc<History>>>,
}

impl Checkouts {
    /// Without `is_owner`, only what another process has stored is read.
    pub fn new(vault: &Vault, is_owner: bool) -> Self {
        Self { vault: vault.clone(), is_owner, should_watch: AtomicBool::new(false), opened: Mutex::default() }
    }

    pub fn keep_current(&self) {
        self.should_watch.store(true, Ordering::Relaxed);
    }

    pub fn open(&self, named: &Named) -> Result<Arc<Checkout>> {
        let identity = identity_of(&named.folder).filter(|_| named.folder.is_dir());
        let mut opened = self.opened.lock();
        let is_sound = |it: &Checkout| {
            it.identity == identity && it.index.is_undisturbed() && !it.is_damaged.load(Ordering::Relaxed)
        };
        match opened.get(&named.folder) {
            Some(known) if is_sound(known) => return Ok(Arc::clone(known)),
            _ => drop(opened.remove(&named.folder).inspect(|it| it.interrupt())),
        }
        if identity.is_none() {
            let message = format!("the checkout {} is gone from {}", named.name, named.folder.display());
            return Err(Error::refused(
                message,
                format!("Bring it back, or run `rootnote code remove {}`", named.name),
            ));
        }
        let folder = self.vault.beside(&named.folder, &CODE);
        let index = Arc::new(if self.is_owner { Index::open(&folder) } else { Index::open_stored(&folder) }?);
        if self.should_watch.load(Ordering::Relaxed) {
            index.watch(|| {});
        }
        let (backlog, is_damaged, program, history) = Default::default();
        let checkout = Checkout { backlog, index, identity, is_owner: self.is_owner, is_damaged, program, history };
        Ok(Arc::clone(opened.entry(named.folder.clone()).or_insert(Arc::new(checkout))))
    }

    /// Closes a checkout, and removes its index.
    pub fn forget(&self, folder: &Path) {
        drop(self.opened.lock().remove(folder).inspect(|it| it.interrupt()));
        let _ = std::fs::remove_dir_all(self.vault.beside(folder, &CODE).cache_folder());
    }

    pub fn progress(&self) -> Option<Progress> {
        let opened = self.opened.try_lock()?;
        opened.values().find_map(|it| it.index.progress().or_else(|| it.backlog.try_lock()?.as_ref()?.progress()))
    }

    /// Puts each index safely on disk.
    pub fn seal(&self) {
        let all: Vec<_> = self.opened.lock().values().cloned().collect();
        all.iter().filter(|it| it.index.progress().is_none()).for_each(|it| it.seal());
    }

    pub fn interrupt(&self) {
        self.opened.lock().values().for_each(|it| it.interrupt());
    }
}

impl Checkout {
    /// The checkout with every finished save in it. `None` if indexing is still going on after `patience`.
    pub fn program(&self, name: &str, patience: Option<Duration>) -> Result<Option<Arc<Program>>> {
        let current = || {
            if self.is_owner && !self.index.refresh(patience)? {
                return Ok(None);
            }
            let (mut known, snapshot) = (self.program.lock(), self.index.snapshot()?);
            if known.as_ref().is_none_or(|it| it.generation != snapshot.text().generation || it.name != name) {
                *known = Some(Arc::new(Program::new(name, &snapshot, known.as_deref())?));
            }
            Ok(known.clone())
        };
        current().inspect_err(|error: &Error| {
            if error.kind == ErrorKind::Damaged && self.is_owner {
                self.index.distrust();
                self.is_damaged.store(true, Ordering::Relaxed);
            }
        })
    }

    /// The vectors of its symbols, made with the vault's own model.
    pub fn backlog(&self, model: &Arc<Model>) -> Result<Arc<Backlog>> {
        let mut known = self.backlog.lock();
        let same = known.take().filter(|it| it.model().pack() == model.pack());
        let backlog = same.map_or_else(|| Backlog::for_model(&self.index, model).map(Arc::new), Ok)?;
        Ok(Arc::clone(known.insert(backlog)))
    }

    pub fn history(&self, program: &Program) -> Result<Arc<History>> {
        let (repo, mut known) = (history::open(program.root())?, self.history.lock());
        let head = repo.tip("HEAD")?;
        let history =
            known.take().filter(|it| it.head == head).map_or_else(|| History::of(&repo, head).map(Arc::new), Ok)?;
        Ok(Arc::clone(known.insert(history)))
    }

    fn interrupt(&self) {
        self.index.begin_closing();
        self.backlog.lock().iter().for_each(|it| it.stop());
    }

    fn seal(&self) {
        if self.is_owner
            && self.index.is_undisturbed()
            && !self.is_damaged.load(Ordering::Relaxed)
            && let Err(error) = self.index.seal()
        {
            tracing::warn!(event = "upkeep", cause = %error, "a checkout's index was not sealed, and will be built again");
        }
    }
}

impl Drop for Checkout {
    fn drop(&mut self) {
        self.interrupt();
        self.index.wait_for_refresh();
        self.seal();
    }
}
