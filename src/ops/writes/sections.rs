//! `add_section`, `remove_section` and `move_section`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::target::{Target, Use};
use super::{Plan, WriteArguments, Written, write_note};
use crate::error::{Error, Result};
use crate::memory::rules;
use crate::note::edit;
use crate::note::sections::TOP;
use crate::ops::{Capability, Context, Operation};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct AddSection {
    pub note: String,
    pub heading: String,
    pub text: String,
    pub level: Option<usize>,
    /// A section id. Default: the end.
    pub after: Option<String>,
    pub source: Option<String>,
    #[serde(flatten)]
    pub write: WriteArguments,
}

impl Operation for AddSection {
    const NAME: &'static str = "add_section";
    const DESCRIPTION: &'static str = "Add a section to a note.";
    const CAPABILITY: Capability = Capability::Add;
    type Output = Written;

    fn run(self, context: &Context<'_>) -> Result<Written> {
        rules::require_source(&context.settings()?.memory, self.source.as_deref())?;
        let source = self.source.as_deref().filter(|it| !it.trim().is_empty());
        let text = source.map_or_else(|| self.text.clone(), |source| edit::with_source(&self.text, source));
        let plan = |target: &Target<'_>| {
            let level = self.level.map(|it| u8::try_from(it).unwrap_or(u8::MAX));
            let splice =
                match self.after.as_deref().filter(|it| !it.is_empty()).map(|it| place(target, it)).transpose()? {
                    Some(None) => edit::add_first_section(&target.note, &self.heading, &text, level)?,
                    after => edit::add_section(&target.note, &self.heading, &text, level, after.flatten())?,
                };
            let heading_at = splice.range.start + splice.text.find('#').unwrap_or(0);
            let after = target.spliced(vec![splice])?;
            let note = target.parse(&after);
            let added =
                note.sections.iter().find(|it| it.range.start == heading_at && it.level > 0).ok_or_else(|| {
                    Error::refused(
                        format!(
                            "{} has an open code fence or comment there, which would hide the heading",
                            target.path
                        ),
                        "Close it with `edit` first",
                    )
                })?;
            let mut change = target.change("Add a section to", &[], after.clone());
            change.sections.push((added.id.clone(), added.heading.clone()));
            Ok(Plan { change, result: Written { section: Some(added.id.clone()), ..Written::default() } })
        };
        write_note(context, Self::NAME, &self.note, &self.write, plan)
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RemoveSection {
    pub note: String,
    pub section: String,
    #[serde(flatten)]
    pub write: WriteArguments,
}

impl Operation for RemoveSection {
    const NAME: &'static str = "remove_section";
    const DESCRIPTION: &'static str = "Remove a section with its subsections. Needs `version`.";
    const CAPABILITY: Capability = Capability::Write;
    type Output = Written;

    fn run(self, context: &Context<'_>) -> Result<Written> {
        let plan = |target: &Target<'_>| {
            let at = target.section(&self.section, Use::Remove)?;
            Ok(target
                .change("Remove a section from", &[at], target.spliced(vec![edit::remove_section(&target.note, at)])?)
                .into())
        };
        write_note(context, Self::NAME, &self.note, &self.write, plan)
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct MoveSection {
    pub note: String,
    pub section: String,
    /// A section id, or _top for first.
    pub after: String,
    #[serde(flatten)]
    pub write: WriteArguments,
}

impl Operation for MoveSection {
    const NAME: &'static str = "move_section";
    const DESCRIPTION: &'static str = "Move a section with its subsections.";
    const CAPABILITY: Capability = Capability::Write;
    type Output = Written;

    fn run(self, context: &Context<'_>) -> Result<Written> {
        let plan = |target: &Target<'_>| {
            let at = target.section(&self.section, Use::Place)?;
            let after = target.spliced(edit::move_section(&target.note, at, place(target, &self.after)?)?)?;
            Ok(target.change("Move a section in", &[at], after).into())
        };
        write_note(context, Self::NAME, &self.note, &self.write, plan)
    }
}

/// `None` is before the first heading, which is a place even in a note with no text there.
fn place(target: &Target<'_>, after: &str) -> Result<Option<usize>> {
    (after != TOP).then(|| target.section(after, Use::Place)).transpose()
}
