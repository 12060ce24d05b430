//! For `doctor`: broken schemas, views and extensions, and the records that break their schema.

use super::approve::{describe_extensions, describe_views};
use crate::error::Result;
use crate::index::Snapshot;
use crate::note::front_matter;
use crate::ops::Context;
use crate::ops::problems::{Problem, ProblemKind};
use crate::records::approvals::State;
use crate::records::sql::tables::read_each;
use crate::records::{Flaw, Record, Schemas, members};

pub fn find(context: &Context<'_>, snapshot: &Snapshot<'_>) -> Result<Vec<Problem>> {
    let flawed = |Flaw { path, line, message }| Problem { kind: ProblemKind::Definition, path, line, message };
    let mut problems = Vec::new();
    for (key, schema) in Schemas::load(snapshot.vault).0 {
        let Ok(schema) = schema.map_err(|it| problems.push(flawed(it))) else { continue };
        let records = read_each(snapshot, &members(snapshot, &key)?, Record::of);
        for (path, breach) in schema.all_breaches(snapshot, &records)? {
            let line = line_of(&snapshot.vault.read(path).unwrap_or_default(), &breach.field);
            problems.push(Problem { kind: ProblemKind::Record, path: path.into(), line, message: breach.message });
        }
    }
    for it in describe_views(context, true)?.into_iter().chain(describe_extensions(context)?) {
        let changed = (it.state == State::Changed)
            .then(|| "it has changed, and does not run until it is approved again".to_owned());
        let failed = it
            .content
            .last_failure
            .map(|it| format!("a reaction failed, which `rootnote extension run-pending` tries again: {it}"));
        let others = changed.into_iter().chain(failed).map(|message| Flaw { path: it.path.clone(), line: 1, message });
        problems.extend(it.error.into_iter().chain(others).map(flawed));
    }
    Ok(problems)
}

/// The first line, for a field that is missing.
fn line_of(text: &str, field: &str) -> u32 {
    let is_its = |line: &str| {
        line.split_once(':').is_some_and(|it| it.0.trim_matches(['"', '\'', ' ']).eq_ignore_ascii_case(field))
    };
    front_matter::line_ranges(text, 0).position(|it| is_its(&text[it])).map_or(1, |at| at as u32 + 1)
}
