//! The faults that tests inject.

/// Tells whether a test has asked, in `ROOTNOTE_TEST_FAULTS`, for the fault `name`. A release build has none.
pub fn fault(name: &str) -> bool {
    cfg!(debug_assertions) && std::env::var("ROOTNOTE_TEST_FAULTS").is_ok_and(|all| all.split(',').any(|it| it == name))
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
    if fault(&format!("pause:{name}")) {
        #[cfg(unix)]
        let _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::STOP);
    }
}
