//! `keep_conversation`: what was said in chat, as notes in its author's own repository.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::create::CreateNote;
use super::text::Append;
use super::{WriteArguments, Written, write};
use crate::error::{Error, Result};
use crate::git::init::ensure_private_repository;
use crate::note::names;
use crate::ops::{Capability, Context, Operation};
use crate::write::{Change, FileEdit, paths};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct KeepConversation {
    /// The conversation's own comes first.
    pub notes: Vec<Addition>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Addition {
    /// Within the author's folder.
    pub path: String,
    /// What the note starts with, if it is new.
    pub opening: String,
    pub text: String,
}

impl Operation for KeepConversation {
    const NAME: &'static str = "keep_conversation";
    const DESCRIPTION: &'static str = "Add to a conversation's notes, which only their author sees.";
    const CAPABILITY: Capability = Capability::Operate;
    type Output = Written;

    fn run(self, context: &Context<'_>) -> Result<Written> {
        let (vault, home) = (&context.engine.vault, context.scope()?.own_chats());
        let first = self.notes.first().ok_or_else(|| Error::refused("there is nothing to keep", "Give `notes`"))?;
        let first = names::join(&home, &first.path);
        context.require_lock().and_then(|()| ensure_private_repository(vault.root(), &home))?;
        let is_new = !vault.root().join(&first).exists();
        let (op, verb) = if is_new { (CreateNote::NAME, "Create") } else { (Append::NAME, "Append to") };
        write(context, op, &WriteArguments::default(), |snapshot| {
            let edit = |Addition { path, opening, text }: &Addition| {
                let path = names::join(&home, path);
                if path.split('/').any(|it| it == "..")
                    || context.engine.writer.repos.owner(&path)?.place.folder != home
                {
                    return Err(Error::refused(
                        format!("{path} is not in the repository {home}"),
                        "Move what is in its way",
                    ));
                }
                let before = vault.read_if_present(&path)?;
                let path =
                    if before.is_some() { path } else { paths::for_new_note(vault, &snapshot.scope, &path, None)? };
                let start = before.as_deref().unwrap_or(opening);
                // An earlier attempt may have got through.
                let after = if start.ends_with(text) { start.to_owned() } else { format!("{start}\n{text}") };
                Ok(FileEdit::in_place(&path, before, Some(after)))
            };
            let files = self.notes.iter().map(edit).collect::<Result<Vec<_>>>()?;
            Ok(Change { path: files[0].path.clone(), verb, files, ..Change::default() }.into())
        })
    }
}
