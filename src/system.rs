//! The few things asked of the operating system that the standard library does not offer.

use std::panic::{AssertUnwindSafe, catch_unwind};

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

/// Lets any other thread take the core from this one at once. It cannot be undone without privileges.
#[allow(unsafe_code)]
pub fn run_only_when_idle() {
    // SAFETY: both calls only read their arguments, and affect only this thread's scheduling.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::sched_setscheduler(0, libc::SCHED_IDLE, &std::mem::zeroed());
    }
    #[cfg(target_os = "macos")]
    unsafe {
        libc::pthread_set_qos_class_self_np(libc::qos_class_t::QOS_CLASS_UTILITY, 0);
    }
}

/// glibc keeps what a burst of work has freed, which a long-lived process would hold for good.
#[allow(unsafe_code)]
pub fn return_free_memory() {
    // SAFETY: `malloc_trim` has no preconditions.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
}
