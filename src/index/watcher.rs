//! Tells a refresh where to look. An event is only a hint: the scan decides what changed.
//!
//! inotify has one ordered queue. So once the event for a file that we rename ourselves has come through, so has
//! that of every save before it. Nowhere else does that hold, and there each request scans everything.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use notify::event::{EventKind, ModifyKind};
use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use parking_lot::{Condvar, Mutex};

use crate::note::names;
use crate::system;
use crate::vault::{Vault, create_private_folder};

const HAS_BARRIER: bool = cfg!(target_os = "linux");
const BARRIER_PATIENCE: Duration = Duration::from_secs(2);
/// Past this many hints, one scan of everything is cheaper.
const MOST_PATHS: usize = 10_000;

/// Where to look.
pub enum Changes {
    Everything,
    /// These vault paths, and all below them.
    Paths(BTreeSet<String>),
}

pub struct Watcher {
    /// Or why there is none.
    events: Result<RecommendedWatcher, String>,
    inbox: Arc<Inbox>,
    markers: PathBuf,
    last_marker: u64,
}

#[derive(Default)]
struct Inbox {
    hints: Mutex<Hints>,
    marker_arrived: Condvar,
}

#[derive(Default)]
struct Hints {
    paths: BTreeSet<String>,
    is_incomplete: bool,
    last_marker: u64,
}

impl Watcher {
    pub fn off(why: &str) -> Self {
        Self { events: Err(why.to_owned()), inbox: Arc::default(), markers: PathBuf::new(), last_marker: 0 }
    }

    /// `on_hint` is called from the watcher's thread whenever something may have changed.
    pub fn start(vault: &Vault, on_hint: impl Fn() + Send + 'static) -> Self {
        let (inbox, markers) = (Arc::new(Inbox::default()), vault.state_folder().join("barrier"));
        let handler = {
            let (inbox, root, markers) = (Arc::clone(&inbox), vault.root().to_owned(), markers.clone());
            move |event| {
                if inbox.receive(event, &root, &markers) {
                    on_hint();
                }
            }
        };
        let start = || -> notify::Result<_> {
            // Closing counts, because a write through a memory map shows no sooner. Our own reads must not.
            let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
            let mut events = RecommendedWatcher::new(
                handler,
                Config::default().with_event_kinds(kinds).with_follow_symlinks(false),
            )?;
            if HAS_BARRIER {
                let _ = fs::remove_dir_all(&markers);
                create_private_folder(&markers).map_err(|error| notify::Error::generic(&error.message))?;
                fs::File::create(markers.join("0"))?;
                events.watch(&markers, RecursiveMode::NonRecursive)?;
            } else {
                events.watch(vault.root(), RecursiveMode::Recursive)?;
            }
            Ok(events)
        };
        Self { events: start().map_err(|cause| explain(&cause)), inbox, markers, last_marker: 0 }
    }

    /// Why each request has to scan the vault, if it has to.
    pub fn trouble(&self) -> Option<&str> {
        self.events
            .as_ref()
            .err()
            .map(String::as_str)
            .or((!HAS_BARRIER).then_some("this system does not order its file events"))
    }

    /// Watches one folder, which must be listed only afterwards: files already in it get no event.
    pub fn enter(&mut self, folder: &Path) {
        let Some(events) = self.events.as_mut().ok().filter(|_| HAS_BARRIER) else { return };
        let watched = match system::fault("exhaust-watches") {
            true => Err(notify::Error::new(notify::ErrorKind::MaxFilesWatch)),
            false => events.watch(folder, RecursiveMode::NonRecursive),
        };
        let trouble = match watched {
            // A folder that is gone or closed to us has nothing to report, and its parent will tell when that changes.
            Err(_) if fs::read_dir(folder).is_err() => None,
            Err(cause) => Some(explain(&cause)),
            Ok(()) => system::may_change_unseen(folder)
                .then(|| "the vault is on a network or user-space file system".to_owned()),
        };
        if let Some(trouble) = trouble {
            tracing::warn!(event = "watcher", cause = trouble, "falling back to scans");
            self.events = Err(trouble);
        }
    }

    /// What may have changed since the last call, up to the moment of this one.
    pub fn changes(&mut self) -> Changes {
        let marker = |number: u64| self.markers.join(number.to_string());
        if self.trouble().is_some() || fs::rename(marker(self.last_marker), marker(self.last_marker + 1)).is_err() {
            self.inbox.hints.lock().paths.clear();
            return Changes::Everything;
        }
        self.last_marker += 1;
        let mut hints = self.inbox.hints.lock();
        let is_behind = |hints: &mut Hints| hints.last_marker < self.last_marker && !hints.is_incomplete;
        let is_late = self.inbox.marker_arrived.wait_while_for(&mut hints, is_behind, BARRIER_PATIENCE).timed_out();
        let paths = std::mem::take(&mut hints.paths);
        if std::mem::take(&mut hints.is_incomplete) || is_late { Changes::Everything } else { Changes::Paths(paths) }
    }
}

impl Inbox {
    /// Tells whether the event hints at a change in the vault.
    fn receive(&self, event: notify::Result<Event>, root: &Path, markers: &Path) -> bool {
        let mut hints = self.hints.lock();
        let Some(event) = event.ok().filter(|it| !it.need_rescan() && hints.paths.len() < MOST_PATHS) else {
            hints.paths.clear();
            hints.is_incomplete = true;
            self.marker_arrived.notify_all();
            return true;
        };
        let mut is_hint = false;
        for path in &event.paths {
            if let Ok(marker) = path.strip_prefix(markers) {
                let number = marker.to_str().and_then(|it| it.parse().ok()).unwrap_or(0);
                if number > hints.last_marker {
                    hints.last_marker = number;
                    self.marker_arrived.notify_all();
                }
            } else if let Some(place) = path.strip_prefix(root).ok().and_then(|it| place_to_look(it, event.kind)) {
                hints.paths.insert(place);
                is_hint = true;
            }
        }
        is_hint
    }
}

/// The vault path to scan for an event at `path`.
fn place_to_look(path: &Path, kind: EventKind) -> Option<String> {
    // A name that is not Unicode is only reached by listing its folder.
    let path = path.ancestors().find_map(Path::to_str)?.replace(std::path::MAIN_SEPARATOR, "/");
    let comes_or_goes =
        matches!(kind, EventKind::Create(_) | EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_)));
    let place = match names::file_name(&path) {
        ".gitignore" | ".ignore" => names::folder(&path),
        ".git" if comes_or_goes => names::folder(&path),
        _ => &path,
    };
    (!place.split('/').any(|name| name.starts_with('.'))).then(|| place.to_owned())
}

fn explain(cause: &notify::Error) -> String {
    match &cause.kind {
        notify::ErrorKind::MaxFilesWatch => {
            "the system's watches are used up; raise fs.inotify.max_user_watches".into()
        }
        notify::ErrorKind::Io(cause) => {
            format!("files cannot be watched ({cause}); check fs.inotify.max_user_instances")
        }
        other => format!("files cannot be watched ({other:?})"),
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;
    use crate::vault::Places;

    #[test]
    fn an_overflowing_queue_asks_for_a_scan_of_everything() {
        let (folder, home) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let vault = Vault::open(folder.path(), Places::under(home.path())).unwrap();
        let mut watcher = Watcher::start(&vault, || {});
        watcher.enter(vault.root());
        fs::write(vault.root().join("a.md"), "").unwrap();
        assert!(matches!(watcher.changes(), Changes::Paths(paths) if paths == BTreeSet::from(["a.md".to_owned()])));

        // While the inbox is locked nothing is read, and the kernel's queue fills up.
        let room: usize = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap().trim().parse().unwrap();
        let stalled = watcher.inbox.hints.lock();
        for number in 0..room {
            fs::write(vault.root().join(["a.md", "b.md"][number % 2]), "x").unwrap();
        }
        drop(stalled);
        assert!(matches!(watcher.changes(), Changes::Everything));
    }
}
