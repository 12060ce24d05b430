//! Runs another program to its end, or to a time limit.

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
