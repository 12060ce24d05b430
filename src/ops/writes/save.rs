//! `save_note`: a note's whole text, as a person has typed it into a form.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::create::CreateNote;
use super::target::Target;
use super::text::Edit;
use super::{Plan, WriteArguments, Written, write, write_note};
use crate::error::{Error, Result};
use crate::note::merge::{self, Favour};
use crate::note::{diff, edit};
use crate::ops::{Capability, Context, Operation};
use crate::write::{Change, FileEdit, paths};

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct SaveNote {
    pub path: String,
    pub text: String,
    /// Where a newer version has changed the same passage, put the two one after the other.
    #[serde(default)]
    pub keep_both: bool,
    /// Without a `version`, the note is new.
    #[serde(flatten)]
    pub write: WriteArguments,
}

impl Operation for SaveNote {
    const NAME: &'static str = "save_note";
    const DESCRIPTION: &'static str = "Save a note's whole text, merged with whatever has changed since `version`.";
    const CAPABILITY: Capability = Capability::Operate;
    type Output = Written;

    fn run(self, context: &Context<'_>) -> Result<Written> {
        if self.write.version.is_some() {
            return write_note(context, Edit::NAME, &format!("/{}", self.path), &self.write, |it| self.plan(it));
        }
        write(context, CreateNote::NAME, &self.write, |snapshot| {
            let path = paths::for_new_note(snapshot.vault, &snapshot.scope, &self.path, None)?;
            let mut text = edit::with_line_ends(&self.text, "\n");
            text.extend((!text.ends_with('\n')).then_some('\n'));
            let files = vec![FileEdit::in_place(&path, None, Some(text))];
            Ok(Change { path, verb: "Create", files, ..Change::default() }.into())
        })
    }
}

impl SaveNote {
    fn plan(&self, target: &Target<'_>) -> Result<Plan> {
        target.require_version()?;
        let (now, base) = (&target.note, target.seen.as_ref().unwrap_or(&target.note).text);
        let merged = merge::merge(base, now.text, &edit::retype(base, &self.text), Favour::Both);
        if !merged.conflicts.is_empty() && !self.keep_both {
            return Err(Error::conflict(
                format!("{} has changed since you opened it, also in {}", target.path, merged.conflicts.join(", ")),
                "Keep both, and then tidy up",
            ));
        }
        let after = target.parse(&merged.text);
        let is_written = |&(was, is): &(usize, usize)| now.section_hash(was) != after.section_hash(is);
        let kept = diff::counterparts(now, &after).into_iter().enumerate().filter_map(|(was, is)| Some((was, is?)));
        let written: Vec<_> = kept.filter(is_written).map(|it| it.0).collect();
        Ok(target.change("Edit", &written, merged.text.clone()).into())
    }
}
