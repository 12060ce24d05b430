//! The built-in assistant: chat with the vault, and upkeep that takes judgement. It only calls the operations.

mod chat;
mod compaction;
pub mod conversation;
mod prompt;
pub mod store;
mod tools;
mod transcript;
pub mod upkeep;

pub use self::chat::{Chat, Event};
pub use self::transcript::share;
use crate::llm::Model;
use crate::vault::Vault;
use crate::vault::assistant::CHATS;

/// Prose takes more bytes for a token and JSON fewer, so this errs on the safe side.
const BYTES_A_TOKEN: usize = 3;

/// The folders that this model is not shown. Conversations are among them, since they quote the others.
fn barred(model: &Model, vault: &Vault) -> Vec<String> {
    let mut folders = if model.is_remote() { model.settings.local_only(vault.root()) } else { Vec::new() };
    folders.extend((!folders.is_empty()).then(|| CHATS.to_owned()));
    folders
}

/// How many bytes a prompt may have, which leaves a fifth of the context to the reply.
fn room(model: &Model) -> usize {
    model.settings.context_tokens.saturating_mul(BYTES_A_TOKEN) / 5 * 4
}
