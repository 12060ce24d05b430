//! What the server remembers only for a while: attempts, and values that are handed over once.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::secret;

/// Past this many keys a limiter refuses new ones, and the oldest nonces lapse.
const MOST_KEYS: usize = 10_000;

pub struct Limiter {
    most: usize,
    within: Duration,
    attempts: Mutex<HashMap<String, Vec<Instant>>>,
}

impl Limiter {
    pub fn new(most: usize, within: Duration) -> Self {
        Self { most, within, attempts: Mutex::default() }
    }

    /// Counts an attempt before it is made, so that parallel ones gain nothing. The error is how long to wait.
    pub fn attempt(&self, key: &str, now: Instant) -> Result<(), Duration> {
        let mut attempts = self.attempts.lock();
        let is_recent = |at: &Instant| now.duration_since(*at) < self.within;
        if attempts.len() >= MOST_KEYS && !attempts.contains_key(key) {
            attempts.retain(|_, times| times.iter().any(is_recent));
            (attempts.len() < MOST_KEYS).then_some(()).ok_or(self.within)?;
        }
        let times = attempts.entry(key.into()).or_default();
        times.retain(is_recent);
        if times.len() >= self.most {
            return Err(self.within - now.duration_since(times[0]));
        }
        times.push(now);
        Ok(())
    }

    /// Takes back one attempt, which has succeeded. The failures before it still count.
    pub fn forgive(&self, key: &str) {
        self.attempts.lock().get_mut(key).map(Vec::pop);
    }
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
            (Limiter::new(5, Duration::from_secs(900)), Instant::now(), Duration::from_secs(60));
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
