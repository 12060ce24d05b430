//! Sync and backup in the background, where the machine's settings ask for them. A failure affects nothing else.

use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::sync::{Backup, Sync};
use super::{Caller, Door, Operation, Request};
use crate::error::Result;
use crate::sync::records;
use crate::vault::Vault;
use crate::vault::settings::MachineSettings;

const BACKUP_EVERY: Duration = Duration::from_secs(24 * 3_600);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(3_600);
/// How often a running job is looked in on.
const POLL: Duration = Duration::from_millis(500);

/// A way for another thread to call the engine, which fails once that is closing.
pub type EngineCall = std::sync::Arc<dyn Fn(Request) -> Result<serde_json::Value> + Send + std::marker::Sync>;

#[derive(Default)]
pub struct Copying {
    sync: Job,
    backup: Job,
    /// How many commits rootnote had made when it last looked.
    commits_seen: u64,
}

#[derive(Default)]
struct Job {
    /// `None` while it is switched off.
    due: Option<Instant>,
    /// The network is slow, so it has a thread of its own, which tells whether all went well.
    running: Option<JoinHandle<bool>>,
    failures: u32,
}

impl Copying {
    pub fn next_due(&self) -> Option<Instant> {
        [&self.sync, &self.backup]
            .iter()
            .filter_map(|job| if job.running.is_some() { Some(Instant::now() + POLL) } else { job.due })
            .min()
    }

    /// Keeps the running jobs, and starts none for a minute.
    pub fn paused(mut self) -> Self {
        for job in [&mut self.sync, &mut self.backup] {
            job.running.take_if(|it| it.is_finished());
            job.due = job.due.map(|due| due.max(Instant::now() + Duration::from_secs(60)));
        }
        self
    }

    pub fn run(&mut self, vault: &Vault, commits: u64, engine: &EngineCall) -> Result<()> {
        let (settings, now) = (MachineSettings::load(vault.places())?, Instant::now());
        self.sync.plan(settings.sync.interval(), || Duration::ZERO);
        // While it is failing, writes do not hurry it.
        if self.sync.running.is_none()
            && std::mem::replace(&mut self.commits_seen, commits) != commits
            && self.sync.failures == 0
        {
            self.sync.due = self.sync.due.map(|due| due.min(now + settings.sync.after_write()));
        }
        self.sync.start_if_due(vault, engine, |door| {
            Sync::default().run_in_caller(door).is_ok_and(|it| it.repos.iter().all(|it| !it.needs_user))
        });

        // A backup by hand to another place does not stand in for this one.
        let age = || {
            let last = records::of_backup(vault);
            let made = last.last_good.filter(|_| last.to == settings.backup.to)?;
            Duration::try_from(jiff::Timestamp::now().duration_since(made)).ok()
        };
        self.backup.plan(settings.backup.to.as_ref().map(|_| BACKUP_EVERY), || {
            age().map_or(Duration::ZERO, |age| BACKUP_EVERY.saturating_sub(age))
        });
        let backup = Backup { to: settings.backup.to.unwrap_or_default() };
        self.backup.start_if_due(vault, engine, |door| {
            backup.run_in_caller(door).is_ok_and(|it| it.repos.iter().all(|it| it.error.is_none()))
        });
        Ok(())
    }
}

impl Job {
    fn plan(&mut self, interval: Option<Duration>, first_after: impl Fn() -> Duration) {
        let Some(interval) = interval else {
            self.running.take_if(|it| it.is_finished());
            self.due = None;
            return;
        };
        if let Some(finished) = self.running.take_if(|it| it.is_finished()) {
            self.failures = if finished.join().unwrap_or(false) { 0 } else { self.failures + 1 };
            let back_off =
                || (interval.min(Duration::from_secs(15)) * (1 << self.failures.min(12))).min(LONGEST_BACK_OFF);
            self.due = Some(Instant::now() + if self.failures == 0 { interval } else { back_off() });
        }
        self.due.get_or_insert_with(|| Instant::now() + first_after());
    }

    fn start_if_due(
        &mut self,
        vault: &Vault,
        engine: &EngineCall,
        work: impl FnOnce(&Door<'_>) -> bool + Send + 'static,
    ) {
        if self.running.is_none() && self.due.is_some_and(|due| due <= Instant::now()) {
            let (vault, engine) = (vault.clone(), engine.clone());
            // It is nobody's request, so its commits are the person's, whoever happened to start the daemon.
            let caller = Caller { identity: Default::default(), ..Caller::new(vault.places()) };
            self.running = Some(std::thread::spawn(move || {
                work(&Door { vault: &vault, caller: &caller, call: Box::new(&*engine) })
            }));
        }
    }
}
