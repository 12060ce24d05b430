//! The few things asked of the operating system that the standard library does not offer.

pub mod files;
pub mod http;
pub mod process;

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

/// Makes the command's process independent of this one's terminal, signals and open files.
#[allow(unsafe_code)]
pub fn detach(command: &mut std::process::Command) {
    // SAFETY: both are plain system calls, which are allowed between fork and exec.
    #[cfg(unix)]
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, || {
            libc::setsid();
            // A pipe inherited from a script would keep whoever reads it waiting until the daemon exits.
            #[cfg(target_os = "linux")]
            libc::syscall(libc::SYS_close_range, 3_u32, u32::MAX, libc::CLOSE_RANGE_CLOEXEC);
            Ok(())
        });
    }
    #[cfg(windows)]
    {
        const DETACHED_PROCESS: u32 = 0x8;
        const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
        std::os::windows::process::CommandExt::creation_flags(command, DETACHED_PROCESS | CREATE_NEW_PROCESS_GROUP);
    }
}

#[cfg(unix)]
#[allow(unsafe_code)]
pub fn user_id() -> u32 {
    // SAFETY: `geteuid` has no preconditions.
    unsafe { libc::geteuid() }
}

/// A process closes its files a moment before it is gone.
pub fn wait_briefly_for_exit(pid: u32) {
    let is_running = || std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "));
    for _ in (0..100).take_while(|_| is_running()) {
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
}

/// Tells whether `folder` is on a file system that another machine or process can change with no event here.
#[allow(unsafe_code)]
pub fn may_change_unseen(folder: &std::path::Path) -> bool {
    #[cfg(target_os = "linux")]
    {
        // ext4, XFS, Btrfs, tmpfs, overlayfs, ZFS, F2FS, bcachefs, eCryptfs, FAT, exFAT and ntfs3.
        const LOCAL: [u32; 12] = [
            0xef53,
            0x5846_5342,
            0x9123_683e,
            0x0102_1994,
            0x794c_7630,
            0x2fc1_2fc1,
            0xf2f5_2010,
            0xca45_1a4e,
            0xf15f,
            0x4d44,
            0x2011_bab0,
            0x7366_746e,
        ];
        let Ok(path) = std::ffi::CString::new(folder.as_os_str().as_encoded_bytes()) else { return true };
        // SAFETY: `statfs` is plain data, and the call gets a valid string and a valid place to write it.
        let (status, facts) = unsafe {
            let mut facts: libc::statfs = std::mem::zeroed();
            (libc::statfs(path.as_ptr(), &mut facts), facts)
        };
        status == 0 && !LOCAL.contains(&(facts.f_type as u32))
    }
    #[cfg(not(target_os = "linux"))]
    folder.exists()
}

/// Tells whether a test has asked, in `ROOTNOTE_TEST_FAULTS`, for the fault `name`. A release build has none.
pub fn fault(name: &str) -> bool {
    cfg!(debug_assertions) && std::env::var("ROOTNOTE_TEST_FAULTS").is_ok_and(|all| all.split(',').any(|it| it == name))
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

/// Ends the process as a kill would, if a test has asked for `crash:<name>`, or with `:<n>` for the nth time here.
pub fn crash_point(name: &str) {
    static PASSED: parking_lot::Mutex<Vec<String>> = parking_lot::Mutex::new(Vec::new());
    if cfg!(debug_assertions) && std::env::var_os("ROOTNOTE_TEST_FAULTS").is_some() {
        let mut passed = PASSED.lock();
        passed.push(name.to_owned());
        if fault(&format!("crash:{name}"))
            || fault(&format!("crash:{name}:{}", passed.iter().filter(|it| *it == name).count()))
        {
            std::process::exit(137);
        }
    }
}

/// Stops the process until it is continued, if a test has asked for `pause:<name>`.
pub fn pause_point(name: &str) {
    if cfg!(debug_assertions) && fault(&format!("pause:{name}")) {
        #[cfg(unix)]
        let _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::STOP);
    }
}

/// Makes a folder's entries durable.
pub fn sync_folder(folder: &std::path::Path) -> std::io::Result<()> {
    if cfg!(unix) { std::fs::File::open(folder)?.sync_all() } else { Ok(()) }
}
