//! What the file system says about a file, to tell without reading it that it has not changed.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use walkdir::Metadata;

/// Size, modification time, change time and inode. Times are nanoseconds since 1970.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub size: u64,
    pub modified: i64,
    changed: i64,
    inode: u64,
    /// Whether it has hard links, through which it can change with no event in the vault.
    pub has_other_names: bool,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        let modified = metadata.modified().map_or(0, nanoseconds);
        #[cfg(unix)]
        let (changed, inode, has_other_names) = {
            use walkdir::os::unix::MetadataExt;
            (
                metadata.ctime().saturating_mul(1_000_000_000).saturating_add(metadata.ctime_nsec()),
                metadata.ino(),
                metadata.nlink() > 1,
            )
        };
        #[cfg(not(unix))]
        let (changed, inode, has_other_names) = (modified, 0, false);
        Self { size: metadata.len(), modified, changed, inode, has_other_names }
    }

    pub fn at(file: &std::path::Path) -> Option<Self> {
        walkdir::metadata(file).ok().map(|metadata| Self::of(&metadata))
    }

    /// Tells whether any write after `seen` must give another stamp. Within one tick of the clock it need not.
    pub fn is_settled(&self, seen: SystemTime) -> bool {
        // Times in whole hundredths of a second come from file systems such as FAT, which round by up to two seconds.
        let tick = if self.changed % 10_000_000 == 0 { Duration::from_secs(2) } else { Duration::from_millis(20) };
        self.changed < nanoseconds(seen - tick)
    }
}

/// A number that changes when `path` comes to name another file or folder, and `None` when it names none.
pub fn identity_of(path: &std::path::Path) -> Option<u64> {
    let metadata = path.metadata().ok()?;
    // A new folder can get a deleted one's inode, but not its time of birth.
    let born = metadata.created().map_or(0, nanoseconds) as u64;
    #[cfg(unix)]
    let born = {
        use std::os::unix::fs::MetadataExt;
        born ^ metadata.ino().rotate_left(32) ^ metadata.dev()
    };
    Some(born)
}

fn nanoseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos().try_into().unwrap_or(i64::MAX))
}
