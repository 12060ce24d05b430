//! What the server remembers only for a while: attempts, and values that are handed over once.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;

use super::secret;

/// Past this many keys a limiter refuses new ones, and the oldest nonces lapse.
const MOST_KEYS: usize = 10_000;

/// By key, oldest first.
pub type Attempts = HashMap<String, Vec<Timestamp>>;

pub struct Limiter {
    most: usize,
    within: Duration,
    attempts: Mutex<Attempts>,
}

impl Limiter {
    pub fn new(most: usize, within: Duration) -> Self {
        Self { most, within, attempts: Mutex::default() }
    }

    pub fn resuming(self, attempts: Attempts) -> Self {
        Self { attempts: Mutex::new(attempts), ..self }
    }

    /// Counts an attempt before it is made, so that parallel ones gain nothing. The error is how long to wait.
    pub fn attempt(&self, key: &str, now: Timestamp) -> Result<(), Duration> {
        let mut attempts = self.attempts.lock();
        if attempts.len() >= MOST_KEYS && !attempts.contains_key(key) {
            self.forget_old(&mut attempts, now);
            if attempts.len() >= MOST_KEYS {
                return Err(self.within);
            }
        }
        let times = attempts.entry(key.into()).or_default();
        times.retain(|&at| age(at, now) < self.within);
        if times.len() >= self.most {
            return Err(self.within - age(times[0], now));
        }
        times.push(now);
        Ok(())
    }

    /// Takes back one attempt, which has succeeded. The failures before it still count.
    pub fn forgive(&self, key: &str) {
        self.attempts.lock().get_mut(key).map(Vec::pop);
    }

    /// The attempts that still count.
    pub fn recent(&self, now: Timestamp) -> Attempts {
        let mut attempts = self.attempts.lock();
        self.forget_old(&mut attempts, now);
        attempts.clone()
    }

    fn forget_old(&self, attempts: &mut Attempts, now: Timestamp) {
        attempts.retain(|_, times| times.iter().any(|&at| age(at, now) < self.within));
    }
}

/// Either way, so that a clock that is set back a year locks nobody out for a year.
fn age(at: Timestamp, now: Timestamp) -> Duration {
    now.duration_since(at).unsigned_abs()
}

pub struct Nonces<T> {
    lifetime: Duration,
    /// By hash, so that the time a look-up takes says nothing of a nonce.
    waiting: Mutex<HashMap<String, (Instant, T)>>,
}

impl<T> Nonces<T> {
    pub fn new(lifetime: Duration) -> Self {
        Self { lifetime, waiting: Mutex::default() }
    }

    pub fn issue(&self, value: T) -> String {
        let (nonce, mut waiting) = (secret::random(), self.waiting.lock());
        let oldest = waiting.values().map(|it| it.0).min().filter(|_| waiting.len() >= MOST_KEYS);
        waiting.retain(|_, it| it.0.elapsed() < self.lifetime && Some(it.0) != oldest);
        waiting.insert(secret::hash(&nonce), (Instant::now(), value));
        nonce
    }

    pub fn has(&self, nonce: &str) -> bool {
        self.waiting.lock().get(&secret::hash(nonce)).is_some_and(|it| it.0.elapsed() < self.lifetime)
    }

    pub fn take(&self, nonce: &str) -> Option<T> {
        self.waiting.lock().remove(&secret::hash(nonce)).filter(|it| it.0.elapsed() < self.lifetime).map(|it| it.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lockout_ends_when_its_first_failure_is_old_enough() {
        let (limiter, start, minute) =
            (Limiter::new(5, Duration::from_secs(900)), Timestamp::now(), Duration::from_secs(60));
        (0..5).for_each(|at| limiter.attempt("owner", start + at * minute).unwrap());
        assert_eq!(limiter.attempt("owner", start + 14 * minute), Err(minute));
        assert_eq!(limiter.attempt("another", start + 14 * minute), Ok(()));
        assert_eq!(limiter.attempt("owner", start + 15 * minute), Ok(()));
        assert_eq!(limiter.attempt("owner", start + 15 * minute), Err(minute));
    }

    #[test]
    fn a_nonce_serves_once_and_not_after_its_time() {
        let (nonces, lapsing) = (Nonces::new(Duration::from_secs(600)), Nonces::new(Duration::ZERO));
        let nonce = nonces.issue(1);
        assert_eq!([nonces.take(&nonce), nonces.take(&nonce), lapsing.take(&lapsing.issue(2))], [Some(1), None, None]);
    }
}
