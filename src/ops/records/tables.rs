//! What an operation needs to query the tables.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::error::Result;
use crate::git::{Shared, Source};
use crate::index::Snapshot;
use crate::ops::{Context, history, past};
use crate::records::Schemas;
use crate::records::sql::{Fault, Past, Query, Reader, Sources};

pub struct Tables<'a> {
    context: &'a Context<'a>,
    snapshot: &'a Snapshot<'a>,
    pub schemas: Schemas,
    with_archived: bool,
}

impl<'a> Tables<'a> {
    pub fn new(context: &'a Context<'a>, snapshot: &'a Snapshot<'a>, with_archived: bool) -> Self {
        Self { context, snapshot, schemas: Schemas::load(snapshot.vault), with_archived }
    }

    pub fn sources(&self) -> Sources<'_> {
        Sources { snapshot: self.snapshot, schemas: &self.schemas, with_archived: self.with_archived, past: self }
    }

    pub fn query(&self, query: &Query<'_>, reader: Option<Reader<'_>>) -> Result<Vec<String>, Fault> {
        self.context.engine.records.mirrors.query(&self.sources(), query, reader)
    }

    /// One of rootnote's own.
    pub fn read(&self, sql: &str, reader: Reader<'_>) -> Result<Vec<String>> {
        Ok(self.query(&Query { sql, params: &Default::default(), is_timed: false }, Some(reader))?)
    }

    fn repositories(&self) -> Result<Vec<Arc<Shared>>> {
        past::repositories(self.context, self.snapshot)
    }
}

impl Past for Tables<'_> {
    fn tips(&self) -> Result<String> {
        self.repositories()?.iter().map(|it| it.with_repo(|repo| Ok(format!("{:?}", repo.tip("HEAD")?)))).collect()
    }

    fn rows(&self) -> Result<Vec<Vec<Value>>> {
        let (mut scanner, mut rows) = (self.snapshot.scanner()?, Vec::new());
        for shared in self.repositories()? {
            shared.with_ledger(Source::Branch, |repo, ledger| {
                for at in 0..ledger.entries.len() {
                    let shown = history::in_scope(repo, ledger, at, &self.snapshot.scope);
                    let Some(change) = history::describe(repo, &shown, &mut scanner, None)? else { continue };
                    let client = repo.message(shown.0.commit())?.0.client;
                    let about =
                        json!([change.id, change.time, change.actor, client, change.session, change.op, change.reason]);
                    let paths = shown.0.touches.iter().filter_map(|it| history::visible(repo, it, &mut scanner));
                    rows.extend(paths.map(|path| {
                        [path.into()].into_iter().chain(about.as_array().into_iter().flatten().cloned()).collect()
                    }));
                }
                Ok(())
            })?;
        }
        Ok(rows)
    }
}
