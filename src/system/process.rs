//! Other processes: running one to its end or to a time limit, and letting one go its own way.

use std::io::{self, Read};
use std::process::{Command, Output, Stdio};
use std::sync::mpsc;
use std::time::Duration;

/// Feeds it `input` and collects what it prints. Past `patience` it is killed, and the error is `TimedOut`.
pub fn run(
    command: &mut Command,
    mut input: impl Read + Send + 'static,
    patience: Option<Duration>,
) -> io::Result<Output> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let mut stdin = child.stdin.take().expect("stdin is piped");
    // It may exit without reading; its status then tells why.
    std::thread::spawn(move || io::copy(&mut input, &mut stdin));
    let (stdout, stderr) = (read_in_background(child.stdout.take()), read_in_background(child.stderr.take()));
    let Ok(stdout) = stdout.recv_timeout(patience.unwrap_or(Duration::MAX)) else {
        // A detached process leads a group, with its own children in it. Asked politely, Git removes its locks.
        #[cfg(unix)]
        if rustix::process::kill_process_group(rustix::process::Pid::from_child(&child), rustix::process::Signal::TERM)
            .is_ok()
        {
            std::thread::sleep(Duration::from_millis(100));
        }
        let _ = child.kill().and_then(|()| child.wait());
        return Err(io::ErrorKind::TimedOut.into());
    };
    let status = child.wait()?;
    // A helper that it started, such as an SSH master, can keep this pipe open.
    let stderr =
        if status.success() { Vec::new() } else { stderr.recv_timeout(Duration::from_secs(1)).unwrap_or_default() };
    Ok(Output { status, stdout, stderr })
}

fn read_in_background(pipe: Option<impl Read + Send + 'static>) -> mpsc::Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        pipe.map(|mut pipe| pipe.read_to_end(&mut bytes));
        sender.send(bytes)
    });
    receiver
}

/// Makes the command's process independent of this one's terminal, signals and open files.
#[allow(unsafe_code)]
pub fn detach(command: &mut Command) {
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
pub fn user_id() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// A process closes its files a moment before it is gone.
pub fn wait_briefly_for_exit(pid: u32) {
    let is_running = || std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "));
    for _ in (0..100).take_while(|_| is_running()) {
        std::thread::sleep(Duration::from_millis(2));
    }
}
