//! Finds out which resources have changed, so that a client can be told.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::model::SubscriptionFilter;

use super::backend::Backend;
use super::resources::Address;
use crate::error::{Error, Result};
use crate::ops::pulse::{Marks, Pulse};
use crate::vault::Stamp;

const PAUSE: Duration = Duration::from_millis(500);
const MOST_SUBSCRIPTIONS: usize = 1_000;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    /// Which resources there are.
    List,
    Resource(String),
}

impl Topic {
    pub fn all_of(filter: &SubscriptionFilter) -> BTreeSet<Self> {
        let uris = filter.resource_subscriptions.iter().flatten().cloned().map(Self::Resource);
        uris.chain((filter.resources_list_changed == Some(true)).then_some(Self::List)).collect()
    }
}

pub struct Watch {
    backend: Arc<Backend>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Each with its mark at the last look.
    topics: BTreeMap<Topic, Option<String>>,
    changed: BTreeSet<Topic>,
    marks: Option<Marks>,
    index: Option<Stamp>,
}

impl Watch {
    pub fn new(backend: Arc<Backend>) -> Arc<Self> {
        Arc::new(Self { backend, state: Mutex::default() })
    }

    /// Any change after this returns is noticed.
    pub fn add(&self, topics: BTreeSet<Topic>) -> Result<()> {
        let mut state = self.state.lock();
        if state.topics.len() + topics.iter().filter(|it| !state.topics.contains_key(it)).count() > MOST_SUBSCRIPTIONS {
            return Err(Error::refused(
                "that is over the limit of 1,000 subscriptions",
                "Subscribe to rootnote://changes",
            ));
        }
        for topic in topics {
            if let Topic::Resource(uri) = &topic {
                Address::parse(uri)?;
            }
            state.topics.entry(topic).or_default();
        }
        self.look(&mut state)
    }

    pub fn is_of(&self, topics: &BTreeSet<Topic>) -> bool {
        self.state.lock().topics.keys().eq(topics)
    }

    pub fn remove(&self, topic: &Topic) {
        self.state.lock().topics.remove(topic);
    }

    /// Waits until some topics have changed.
    pub async fn changes(self: &Arc<Self>) -> BTreeSet<Topic> {
        loop {
            tokio::time::sleep(PAUSE).await;
            let watch = Arc::clone(self);
            let changed = tokio::task::spawn_blocking(move || watch.poll()).await.unwrap_or_default();
            if !changed.is_empty() {
                return changed;
            }
        }
    }

    fn poll(&self) -> BTreeSet<Topic> {
        let mut state = self.state.lock();
        // Many clients only list the resources. For them the daemon is neither woken nor kept from exiting.
        let is_subscribed = state.topics.keys().any(|it| *it != Topic::List);
        if is_subscribed || self.backend.index_stamp() != state.index {
            let _ = self.look(&mut state);
        }
        std::mem::take(&mut state.changed)
    }

    fn look(&self, state: &mut State) -> Result<()> {
        state.index = self.backend.index_stamp();
        let address = |topic: &Topic| match topic {
            Topic::List => Ok(Address::Notes),
            Topic::Resource(uri) => Address::parse(uri).map(|it| it.0),
        };
        let addresses = state.topics.keys().map(address).collect::<Result<Vec<_>>>()?;
        let notes =
            addresses.iter().filter_map(|it| if let Address::Note(path) = it { Some(path.clone()) } else { None });
        let last = state.marks.as_ref();
        let mut marks =
            self.backend.observe(&Pulse { notes: notes.collect(), generation: last.map(|it| it.generation) })?;
        marks.listing = marks.listing.or(last.and_then(|it| it.listing));
        marks.relations = marks.relations.or(last.and_then(|it| it.relations));
        let mut versions = marks.notes.iter();
        for ((topic, known), address) in state.topics.iter_mut().zip(addresses) {
            let mark = match address {
                Address::Notes => format!("{:?}", marks.listing),
                Address::Relations => format!("{:?}", marks.relations),
                Address::Changes => marks.changes.clone(),
                Address::Note(_) => versions.next().cloned().unwrap_or_default(),
                Address::Change(_) => String::new(),
            };
            state.changed.extend(known.replace(mark.clone()).filter(|it| *it != mark).map(|_| topic.clone()));
        }
        state.marks = Some(marks);
        Ok(())
    }
}
