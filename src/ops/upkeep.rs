//! The background thread of an engine that stays: it takes in saves as they happen, and tidies up after a burst.

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, RwLock};

use super::chores::Chores;
use super::copying::{Copying, EngineCall};
use super::{AfterUse, Caller, Door, Engine, Request};
use crate::embed::ModelFiles;
use crate::error::Error;
use crate::system;

/// An editor's save is several events, and the file may be half written between them.
const TICK: Duration = Duration::from_millis(200);
const QUIET_BEFORE_SETTLING: Duration = Duration::from_secs(2);

/// How the watcher and the requests reach the thread. With nothing due, it sleeps without a timer.
#[derive(Default)]
pub struct Upkeep {
    wishes: Mutex<Wishes>,
    wished: Condvar,
    /// Held while the thread uses the engine.
    working: Mutex<()>,
    /// Held while a background sync does.
    calling: RwLock<()>,
    pub after_use: OnceLock<AfterUse>,
}

#[derive(Default)]
struct Wishes {
    has_hints: bool,
    last_activity: Option<Instant>,
    model: Option<ModelFiles>,
    errands: Vec<Request>,
    last_user: Option<Caller>,
    is_stopping: bool,
}

impl Upkeep {
    pub fn spawn(self: &Arc<Self>, engine: Weak<Engine>) {
        let upkeep = Arc::clone(self);
        std::thread::spawn(move || upkeep.run(&engine));
    }

    pub fn hint(&self) {
        self.wish(|it| it.has_hints = true);
    }

    /// A request has ended. With `model`, embedding should resume. It has a `user` if it was a use of the notes.
    pub fn after_request(&self, model: Option<ModelFiles>, user: Option<Caller>) {
        self.wish(|it| (it.model, it.last_user) = (model.or(it.model.take()), user.or(it.last_user.take())));
    }

    pub fn run_errand(&self, request: Request) {
        self.wish(|it| it.errands.push(request));
    }

    /// Returns once the thread has let go of the engine.
    pub fn stop(&self) {
        self.wishes.lock().is_stopping = true;
        self.wished.notify_all();
        drop(self.working.lock());
        // With a limit, because the last such call may itself be what drops the engine.
        drop(self.calling.try_write_for(Duration::from_secs(10)));
    }

    fn engine_call(self: &Arc<Self>, engine: Weak<Engine>) -> EngineCall {
        let upkeep = Arc::clone(self);
        Arc::new(move |request| {
            let _calling = upkeep.calling.read();
            let is_stopping = upkeep.wishes.lock().is_stopping;
            engine.upgrade().filter(|it| !is_stopping && it.is_intact()).ok_or_else(Error::interrupted)?.call(request)
        })
    }

    fn wish(&self, change: impl FnOnce(&mut Wishes)) {
        let mut wishes = self.wishes.lock();
        change(&mut wishes);
        // A thread that is ticking will see it soon enough, and waking it would cost each request a context switch.
        if wishes.last_activity.replace(Instant::now()).is_none() {
            self.wished.notify_all();
        }
    }

    fn run(self: &Arc<Self>, engine: &Weak<Engine>) {
        let (mut copying, call) = (Copying::default(), self.engine_call(engine.clone()));
        let (mut embedded_generation, mut chores) = (None, Chores::default());
        loop {
            let mut wishes = self.wishes.lock();
            let is_idle = |it: &mut Wishes| it.last_activity.is_none() && !it.is_stopping;
            match chores.next_due().into_iter().chain(copying.next_due()).min() {
                Some(due) => drop(self.wished.wait_while_until(&mut wishes, is_idle, due)),
                None => self.wished.wait_while(&mut wishes, is_idle),
            }
            self.wished.wait_while_for(&mut wishes, |it| !it.is_stopping, TICK);
            if wishes.is_stopping {
                return;
            }
            let (has_hints, model) = (std::mem::take(&mut wishes.has_hints), wishes.model.take());
            for (request, call) in wishes.errands.drain(..).map(|it| (it, Arc::clone(&call))) {
                std::thread::spawn(move || call(request));
            }
            let is_quiet = wishes.last_activity.take_if(|last| last.elapsed() >= QUIET_BEFORE_SETTLING).is_some();
            let user = wishes.last_user.take_if(|_| is_quiet);
            let working = self.working.lock();
            drop(wishes);

            let Some(engine) = engine.upgrade().filter(|it| it.is_intact()) else { return };
            if let Some((caller, &after_use)) = user.zip(self.after_use.get()) {
                let (vault, call) = (engine.vault.clone(), Arc::clone(&call));
                std::thread::spawn(move || after_use(&Door { vault: &vault, caller: &caller, call: Box::new(&*call) }));
            }
            let outcome = system::contain_panic(|| {
                if has_hints {
                    engine.index.refresh(None)?;
                }
                model.map(|files| engine.resume_embedding(files)).transpose()?;
                let generation = Some(engine.index.snapshot()?.text().generation);
                let backlogs = engine.loaded_backlogs();
                if !backlogs.is_empty() && embedded_generation != generation {
                    embedded_generation = generation;
                    backlogs.iter().for_each(|backlog| backlog.wake());
                }
                if is_quiet {
                    engine.index.seal()?;
                    engine.checkouts.seal();
                    engine.tidy_usage()?;
                    system::return_free_memory();
                }
                let copied = copying.run(&engine.vault, engine.writer.commits.load(Ordering::Relaxed), &call);
                chores.run(&engine).and(copied)
            });
            if let Err(error) = outcome {
                // What failed may still be due, and must not be tried in a tight loop.
                (chores, copying) = (Chores::default(), std::mem::take(&mut copying).paused());
                engine.note_failure(&error);
                tracing::warn!(event = "upkeep", cause = %error);
            }
            // Should this be the last reference, dropping it calls `stop`, which takes that lock.
            drop(working);
        }
    }
}
