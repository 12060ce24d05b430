//! How the process shares cores and memory with others.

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

/// Sets a process up for a long life of short requests.
#[allow(unsafe_code)]
pub fn prepare_to_stay() {
    // With lower thresholds, glibc hands score tables and tensors back to the kernel, and each call faults them in again.
    // Each arena keeps up to the trim threshold even when idle, so there is only one for each core, and one more.
    // SAFETY: `mallopt` only sets the allocator's parameters.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 8 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 8 << 20);
        libc::mallopt(
            libc::M_ARENA_MAX,
            std::thread::available_parallelism().map_or(1, |it| it.get().min(8) as i32) + 1,
        );
    }
}
