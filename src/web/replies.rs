//! The assistant's replies that are under way. Each runs in a thread of its own, whether or not a page is watching.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;

use super::accounts::Right;
use super::visit::Visit;
use crate::assistant::store::Open;
use crate::assistant::{Chat, Event};
use crate::error::{Error, Result};
use crate::system::contain_panic;

const MOST_FOR_AN_ACCOUNT: usize = 3;

/// By account and conversation.
#[derive(Default)]
pub struct Replies(Mutex<HashMap<(String, String), Progress>>);

#[derive(Clone, Default, Serialize)]
pub struct Progress {
    pub text: String,
    pub step: String,
    #[serde(skip)]
    is_stopped: bool,
}

impl Replies {
    pub fn ensure_room(&self, visit: &Visit) -> Result<()> {
        let running = self.0.lock().keys().filter(|it| it.0 == visit.account().name).count();
        if running >= MOST_FOR_AN_ACCOUNT {
            let message = "the assistant is at work on three replies for you already";
            return Err(Error::refused(message, "Wait for one, or stop it"));
        }
        Ok(())
    }

    pub fn progress(&self, visit: &Visit, id: &str) -> Option<Progress> {
        self.0.lock().get(&key(visit, id)).cloned()
    }

    pub fn stop(&self, visit: &Visit, id: &str) {
        self.0.lock().entry(key(visit, id)).and_modify(|it| it.is_stopped = true);
    }

    pub fn start(&self, visit: &Visit, mut open: Open) -> Result<()> {
        let (site, key) = (Arc::clone(&visit.site), key(visit, &open.id));
        let (caller, may_write) = (visit.caller()?, visit.may(Right::Write));
        open.save()?;
        self.0.lock().insert(key.clone(), Progress::default());
        std::thread::spawn(move || {
            let mut listener = |event: Event<'_>| {
                let mut replies = site.replies.0.lock();
                let progress = replies.entry(key.clone()).or_default();
                match event {
                    Event::Text(text) => progress.text += text,
                    Event::Step(step) => (progress.step, progress.text) = (step.to_owned(), String::new()),
                }
                !progress.is_stopped
            };
            // A failure is a turn of the conversation, where the page finds it.
            let _ = contain_panic(|| Chat::new(&site.door(&caller), may_write)?.advance(&mut open, &mut listener));
            // Both at once, so that a page that finds it ended can add to it.
            let mut replies = site.replies.0.lock();
            drop(open);
            replies.remove(&key);
        });
        Ok(())
    }
}

fn key(visit: &Visit, id: &str) -> (String, String) {
    (visit.account().name.clone(), id.to_owned())
}
