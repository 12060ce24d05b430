//! What an engine that stays does in Git when nothing else is going on.

use std::time::{Duration, Instant};

use super::Engine;
use crate::error::Result;
use crate::git::message::Message;
use crate::system;
use crate::vault::settings::MachineSettings;
use crate::write::own_edits::Consent;

const LONGEST_PAUSE_BEFORE_RETRY: Duration = Duration::from_secs(60);

/// When each chore is next due.
#[derive(Default)]
pub struct Chores {
    generation: Option<u32>,
    snapshot: Option<Instant>,
    auto_commit: Option<Instant>,
    /// With the pause that led up to it.
    retry: Option<(Instant, Duration)>,
}

impl Chores {
    pub fn next_due(&self) -> Option<Instant> {
        [self.snapshot, self.auto_commit, self.retry.map(|it| it.0)].into_iter().flatten().min()
    }

    /// Does what is due. Each change to the notes puts the snapshot and the automatic commit off again.
    pub fn run(&mut self, engine: &Engine) -> Result<()> {
        let now = Instant::now();
        let is_due = |time: &mut Option<Instant>| time.take_if(|it| *it <= now).is_some();
        let (takes_snapshot, commits) = (is_due(&mut self.snapshot), is_due(&mut self.auto_commit));
        let retried = self.retry.take_if(|it| it.0 <= now);
        if retried.is_some() {
            engine.writer.turn().recover()?;
        }
        if engine.writer.backlog().is_some() && self.retry.is_none() {
            let pause = retried.map_or(Duration::from_millis(500), |it| (2 * it.1).min(LONGEST_PAUSE_BEFORE_RETRY));
            self.retry = Some((now + pause, pause));
        }

        let snapshot = engine.index.snapshot()?;
        let folders: Vec<String> = std::iter::once("")
            .chain(snapshot.catalog.repositories()?.into_iter().filter(|it| !it.is_empty()))
            .map(Into::into)
            .collect();
        if self.generation.replace(snapshot.text().generation) != Some(snapshot.text().generation) {
            let settings = MachineSettings::load(engine.vault.places())?.git;
            (self.snapshot, self.auto_commit) =
                (settings.snapshot_after().map(|it| now + it), settings.commit_after().map(|it| now + it));
            return Ok(());
        }
        drop(snapshot);
        for shared in
            folders.iter().filter(|_| takes_snapshot || commits).filter_map(|folder| engine.writer.repos.at(folder))
        {
            let message =
                Message { change: Some(system::random_id()), op: Some("commit".into()), ..Message::default() };
            let snapshotted = if takes_snapshot { engine.writer.snapshot(&shared) } else { Ok(()) };
            let committed = commits
                .then(|| engine.writer.turn().commit_own_edits(&shared, Some(&message), Consent::default()))
                .transpose();
            engine.note_chore(shared.place.name(), snapshotted.err().or(committed.err()));
        }
        Ok(())
    }
}
