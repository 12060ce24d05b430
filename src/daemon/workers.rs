//! A thread for each request. One that has just finished takes the next, with its stack and buffers still warm.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, SendError, SyncSender};
use std::time::Duration;

use parking_lot::Mutex;

const LINGER: Duration = Duration::from_secs(1);

type Job = Box<dyn FnOnce() + Send>;

/// The threads that wait for work, and some that have given up waiting.
#[derive(Default)]
pub struct Workers(Arc<Mutex<Vec<SyncSender<Job>>>>);

impl Workers {
    /// Never waits for another job.
    pub fn run(&self, job: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let mut job: Job = Box::new(job);
        for worker in std::iter::from_fn(|| self.0.lock().pop()) {
            let Err(SendError(refused)) = worker.send(job) else { return Ok(()) };
            job = refused;
        }
        let waiting = Arc::clone(&self.0);
        let work = move || {
            // With no buffer, a job is either taken or given back.
            let (sender, jobs) = mpsc::sync_channel(0);
            let mut next = Some(job);
            while let Some(job) = next {
                job();
                waiting.lock().push(sender.clone());
                next = jobs.recv_timeout(LINGER).ok();
            }
        };
        std::thread::Builder::new().spawn(work).map(drop)
    }
}
