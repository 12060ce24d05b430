//! What an operation gets from the engine: a current snapshot and the model, each within the caller's patience.

use std::cell::{Cell, OnceCell, RefCell};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::page::{Budget, TOOL_BUDGET};
use super::recall::FilterArguments;
use super::{Caller, Door, Engine, Patience};
use crate::error::{Error, Result};
use crate::index::{Backlog, Coverage, Snapshot, Space};
use crate::memory::Knowledge;
use crate::memory::sessions::Place;
use crate::search::{Archived, Filter};
use crate::vault::Scope;
use crate::vault::settings::{MachineSettings, VaultSettings};
use crate::write::Turn;

pub struct Context<'a> {
    pub(super) engine: &'a Engine,
    pub(super) caller: &'a Caller,
    /// The id for the change that this request makes.
    pub(super) change: &'a str,
    pub(super) is_retry: bool,
    /// Set once its change has queued any.
    pub(super) has_reactions: Cell<bool>,
    /// The ways in which the answer falls short, each a sentence.
    shortfalls: RefCell<Vec<String>>,
    settings: OnceCell<Result<Settings>>,
}

/// As they were when the request first needed any.
struct Settings {
    machine: MachineSettings,
    vault: VaultSettings,
    scope: Arc<Scope>,
}

impl Patience {
    /// How long to wait for a refresh that another thread is running.
    pub(super) fn for_refresh(self) -> Option<Duration> {
        match self {
            Self::Hook => Some(Duration::from_millis(600)),
            Self::Agent => Some(Duration::from_secs(8)),
            Self::Cached | Self::Person => None,
        }
    }

    /// The longest backlog that is worth waiting for.
    fn for_vectors(self) -> Duration {
        match self {
            Self::Hook => Duration::from_millis(200),
            Self::Agent => Duration::from_secs(5),
            Self::Cached | Self::Person => Duration::from_secs(10),
        }
    }
}

impl<'a> Context<'a> {
    pub(super) fn new(engine: &'a Engine, caller: &'a Caller, change: &'a str, is_retry: bool) -> Self {
        Self {
            engine,
            caller,
            change,
            is_retry,
            has_reactions: Cell::new(false),
            shortfalls: RefCell::default(),
            settings: OnceCell::new(),
        }
    }

    /// The index with every finished save in it, or else with a word on why not.
    pub(super) fn snapshot(&self) -> Result<Snapshot<'a>> {
        let index = &self.engine.index;
        if self.caller.patience == Patience::Cached && (index.age().is_some() || self.engine.is_read_only()) {
            let age = index.age().map_or("at an unknown time".into(), |age| format!("{} ago", rough_duration(age)));
            let cause = if self.engine.is_read_only() { "This process cannot reach the daemon, so the" } else { "The" };
            self.fall_short(format!(
                "{cause} answer is from the cached index, last checked {age}; later saves may be missing."
            ));
        } else if !index.refresh(self.caller.patience.for_refresh())? {
            let count = index.progress().map_or(String::new(), |it| format!(" ({} of {} files)", it.done, it.total));
            self.fall_short(format!(
                "Indexing is under way{count}, so notes may be missing or out of date. Ask again in a moment."
            ));
        }
        Ok(index.snapshot()?.within(Arc::clone(self.scope()?)))
    }

    /// A write must know every note, so it takes no older index.
    pub(super) fn snapshot_for_writing(&self) -> Result<Snapshot<'a>> {
        Ok(self.unscoped_snapshot()?.within(Arc::clone(self.scope()?)))
    }

    /// For work on every repository, other minds' too. It is refused in a workspace.
    pub(super) fn whole_snapshot(&self) -> Result<Snapshot<'a>> {
        self.scope()?.ensure_whole().and_then(|()| self.unscoped_snapshot())
    }

    fn unscoped_snapshot(&self) -> Result<Snapshot<'a>> {
        if !self.engine.is_read_only() && !self.engine.index.refresh(self.caller.patience.for_refresh())? {
            return Err(Error::refused("indexing is under way, so nothing was written", "Try again in a moment"));
        }
        self.engine.index.snapshot()
    }

    pub(super) fn door(&self) -> Door<'a> {
        let engine = self.engine;
        Door { vault: &engine.vault, caller: self.caller, call: Box::new(move |request| engine.call(request)) }
    }

    pub(super) fn write_turn(&self) -> Result<Turn<'a>> {
        self.require_lock().map(|()| self.engine.writer.turn())
    }

    pub(super) fn require_lock(&self) -> Result<()> {
        if self.engine.is_read_only() {
            return Err(Error::refused(
                "this process can reach neither the daemon nor the vault's lock",
                "Run it outside the sandbox",
            ));
        }
        Ok(())
    }

    pub(super) fn backlog(&self) -> Result<Arc<Backlog>> {
        self.engine.backlog(&self.caller.model)
    }

    /// Of the serving model, which need not be loaded.
    pub(super) fn coverage(&self, snapshot: &Snapshot<'_>) -> Result<Coverage> {
        let passages = snapshot.runs().map(|run| run.passages.len()).sum();
        let of = |space: Arc<Space>| {
            Coverage::among(snapshot.text(), &space.vectors, passages, |id| snapshot.catalog.shows(id))
        };
        self.engine.serving(&self.caller.model)?.map_or(Ok(Coverage { passages, missing: passages, failed: 0 }), of)
    }

    /// Why a search by meaning would find no model.
    pub(super) fn model_trouble(&self) -> Option<Error> {
        let serving = self.engine.spaces.all().into_iter().next();
        let trouble =
            || self.caller.model.as_ref().err().map(|it| it.to_error()).or_else(|| serving.as_ref()?.load_failure());
        if serving.as_ref().is_some_and(|it| it.loaded().is_some()) { None } else { trouble() }
    }

    /// For each note id, whether that note passes, with a word on any that could not be tested.
    pub(super) fn passing(
        &self,
        arguments: &FilterArguments,
        archived: Archived,
        snapshot: &Snapshot<'_>,
    ) -> Result<Vec<bool>> {
        let filter = Filter { archived, ..arguments.to_filter()? };
        let mut passes = filter.apply(snapshot)?;
        if let Some(wanted) = arguments.tier {
            let ids = (0..).zip(&passes).filter(|it| *it.1);
            let files = ids.map(|(id, _)| snapshot.catalog.file_ref(id)).collect::<Result<Vec<_>>>()?;
            let tiers = self.knowledge(snapshot)?.tiers(&files)?;
            files.iter().zip(tiers).for_each(|(file, tier)| passes[file.id as usize] = tier == wanted);
        }
        filter.doubts(snapshot)?.into_iter().for_each(|sentence| self.fall_short(sentence));
        Ok(passes)
    }

    fn all_settings(&self) -> Result<&Settings> {
        let (vault, identity) = (&self.engine.vault, &self.caller.identity);
        let load = || {
            let (machine, own) = (MachineSettings::load(vault.places())?, VaultSettings::load(vault.root())?);
            let folder = identity.folder.as_deref().map(Path::new);
            let scope =
                Scope::new(vault.root(), (&machine, &own), &identity.mind, folder, identity.workspace.as_deref())?;
            let scope = scope.of_author(vault.root(), identity.author(), self.caller.withheld.clone());
            Ok(Settings { machine, vault: own, scope: Arc::new(scope) })
        };
        self.settings.get_or_init(load).as_ref().map_err(Clone::clone)
    }

    pub(super) fn settings(&self) -> Result<&VaultSettings> {
        self.all_settings().map(|it| &it.vault)
    }

    pub(super) fn machine_settings(&self) -> Result<&MachineSettings> {
        self.all_settings().map(|it| &it.machine)
    }

    pub(super) fn scope(&self) -> Result<&Arc<Scope>> {
        self.all_settings().map(|it| &it.scope)
    }

    /// Without a workspace, a project is the checkout that the caller works in.
    pub(super) fn place(&self) -> Result<Place> {
        let scope = self.scope()?;
        let folder = self.caller.identity.folder.as_deref().map(Path::new).filter(|_| scope.workspace.is_none());
        let folder = folder.map(|it| dunce::canonicalize(it).unwrap_or_else(|_| it.into()));
        let project = folder.map(|it| it.ancestors().find(|it| it.join(".git").exists()).unwrap_or(&it).to_owned());
        Ok(Place { workspace: scope.workspace.as_ref().map(|it| it.0.clone()), project, mind: scope.mind.clone() })
    }

    pub(super) fn knowledge<'s>(&'s self, snapshot: &'s Snapshot<'_>) -> Result<Knowledge<'s>> {
        let (repos, memory) = (&self.engine.writer.repos, &self.engine.memory);
        Ok(Knowledge { snapshot, repos, memory, settings: &self.settings()?.memory, today: crate::system::today() })
    }

    /// `after` is how many hits came before these.
    pub(super) fn count_as_recalled<'p>(&self, paths: impl Iterator<Item = &'p str>, after: usize) {
        let mut seen = foldhash::HashSet::default();
        if !self.caller.leaves_no_trace {
            self.engine.memory.usage.recalled(paths.filter(|it| seen.insert(*it)).map(Into::into).collect(), after);
        }
    }

    pub(super) fn count_as_read(&self, path: &str) {
        if !self.caller.leaves_no_trace {
            self.engine.memory.usage.read(path);
            self.note_in_session(path, false);
        }
    }

    pub(super) fn note_in_session(&self, path: &str, is_change: bool) {
        if !self.caller.is_at_terminal
            && self.caller.identity.account.is_none()
            && self.caller.identity.assistant.is_none()
        {
            self.engine.memory.sessions.record(|| self.place().unwrap_or_default(), path, is_change);
        }
    }

    /// Embeds what `snapshot` lacks if that is quick, and otherwise leaves it to the background.
    pub(super) fn fill_vectors(&self, backlog: &Backlog, snapshot: &Snapshot<'_>) -> Result<Coverage> {
        let coverage = || Coverage::of(snapshot.text(), backlog.vectors());
        let at_first = coverage()?;
        if at_first.missing == 0 || self.caller.patience == Patience::Cached {
            return Ok(at_first);
        }
        backlog.catch_up()?;
        let (before, patience) = (coverage()?, self.caller.patience.for_vectors());
        if before.missing == 0 {
            return Ok(before);
        }
        if Backlog::time_for(Some(backlog), before.missing) > patience {
            backlog.wake();
            return Ok(before);
        }
        // The estimate may be off on a slow machine, and a complete first answer is worth a little more.
        backlog.finish(Some(2 * patience))?;
        coverage()
    }

    /// Says which vectors are lacking, if any are.
    pub(super) fn describe(&self, coverage: Coverage) -> Option<String> {
        let Coverage { passages, missing, failed } = coverage;
        let backlogs = self.engine.loaded_backlogs();
        let backlog = backlogs.first().map(|it| &**it);
        let time_left = match backlog.and_then(Backlog::failure) {
            Some(failure) => format!(", and stopped ({})", failure.message),
            None => {
                format!(", about {} left", rough_duration(Backlog::time_for(backlog, missing)))
            }
        };
        let pending = format!(
            "Embeddings are pending for {missing} of {passages} passages{time_left}; those are found by keyword only."
        );
        let failures = format!(
            "The model failed on {failed} passages, which are found by keyword only; `rootnote embed --retry-failed` tries again."
        );
        let sentences: Vec<_> =
            [(missing, pending), (failed, failures)].into_iter().filter(|it| it.0 > 0).map(|it| it.1).collect();
        (!sentences.is_empty()).then(|| sentences.join(" "))
    }

    pub(super) fn fall_short(&self, sentence: String) {
        self.shortfalls.borrow_mut().push(sentence);
    }

    pub(super) fn fall_back_to_keywords(&self, cause: &Error) {
        self.fall_short(format!("Search is by keyword only, because {}.", cause.with_next()));
    }

    /// The result's `degraded` field.
    pub(super) fn degraded(&self) -> Option<String> {
        Some(self.shortfalls.borrow().join(" ")).filter(|it| !it.is_empty())
    }

    pub(super) fn budget(&self) -> Budget {
        Budget::new(if self.caller.is_paged { TOOL_BUDGET } else { usize::MAX })
    }
}

pub fn rough_duration(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ 0..90 => format!("{} s", seconds.max(1)),
        seconds @ 90..5_400 => format!("{} min", seconds.div_ceil(60)),
        seconds => format!("{} h", seconds.div_ceil(3_600)),
    }
}
