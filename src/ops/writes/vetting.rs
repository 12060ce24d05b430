//! Holds a planned change against the vault's rules and schemas, and adds what follows from them.

use super::rename::RenameNote;
use super::revert::Revert;
use crate::error::Result;
use crate::index::Snapshot;
use crate::memory::rules;
use crate::note::Note;
use crate::ops::{Context, Operation};
use crate::records::Schemas;
use crate::vault::assistant::is_chat;
use crate::write::Change;

/// Refuses it, or says what its caller should know.
pub fn vet(context: &Context<'_>, snapshot: &Snapshot<'_>, op: &str, change: &mut Change) -> Result<Option<String>> {
    // A rename only moves what a note already said, and a conversation is kept whatever it says.
    if op == RenameNote::NAME || change.paths().all(is_chat) {
        return Ok(None);
    }
    let schemas = Schemas::load(snapshot.vault);
    if op == Revert::NAME {
        let breach = change.files.iter().find_map(|it| schemas.enforce(snapshot, &mut it.clone()).err());
        return Ok(breach.map(|it| format!("Once more, {}.", it.message)));
    }
    let (knowledge, mut warning) = (context.knowledge(snapshot)?, None);
    for file in &mut change.files {
        let of_schema = schemas.enforce(snapshot, file)?;
        warning = warning.or(rules::check(&knowledge, file)?).or(of_schema);
    }
    let text = change.files.iter().find(|it| it.path == change.path).and_then(|it| it.after.as_deref());
    let may_name_a_symbol = |it: &&str| it.contains('`') || it.to_lowercase().contains("symbols");
    let Some(text) = text.filter(|it| !change.is_empty() && may_name_a_symbol(it)) else { return Ok(warning) };
    let note = Note::parse_for(snapshot.catalog.app, &change.path, text);
    let (ties, of_code) = context.trust(&knowledge)?.to_record(&change.path, &note, !change.confirms.is_empty())?;
    change.ties = ties;
    Ok(warning.or(of_code).or(context.degraded()))
}
