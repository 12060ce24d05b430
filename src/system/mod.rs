//! The few things asked of the operating system that the standard library does not offer.

mod faults;
pub mod files;
pub mod http;
pub mod process;
mod tuning;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use self::faults::{crash_point, fault, pause_point};
pub use self::files::{may_change_unseen, sync_folder};
#[cfg(unix)]
pub use self::process::user_id;
pub use self::process::{detach, wait_briefly_for_exit};
pub use self::tuning::{prepare_to_stay, return_free_memory, run_only_when_idle};
use crate::error::{Error, Result};

/// Turns a panic in `work` into an error, so that one request's fault is not every client's.
pub fn contain_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(Error::failed(
            "rootnote hit an internal fault",
            "Try again, and please report this as a bug with the log that `rootnote doctor` names",
        ))
    })
}

/// In the machine's time zone.
pub fn today() -> jiff::civil::Date {
    jiff::ZonedDateTime::now().date()
}

/// Twelve random hex digits.
pub fn random_id() -> String {
    id_of(getrandom::u64().expect("the system has a source of randomness"))
}

/// Like `random_id`, but the same for the same `seed`, so that a repeated step is known for one.
pub fn derived_id(seed: &str) -> String {
    id_of(xxhash_rust::xxh3::xxh3_64(seed.as_bytes()))
}

fn id_of(bits: u64) -> String {
    format!("{:012x}", bits >> 16)
}
