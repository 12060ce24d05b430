//! `edit` and `append`.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::target::{Target, Use};
use super::{Plan, WriteArguments, Written, write_note};
use crate::error::{Error, Result};
use crate::memory::rules;
use crate::note::edit::{self, Splice, fields};
use crate::note::sections::{self, TOP};
use crate::ops::{Capability, Context, Operation};

/// What fits in one result beside a note's outline and fields.
const LONGEST_REPLACED_SECTION: usize = 20_000;
const DEFAULT_SECTION: &str = "key-findings";

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Edit {
    pub note: String,
    pub edits: Vec<Replacement>,
    #[serde(flatten)]
    pub write: WriteArguments,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Replacement {
    pub old: Option<String>,
    pub section: Option<String>,
    pub new: String,
}

impl Operation for Edit {
    const NAME: &'static str = "edit";
    const DESCRIPTION: &'static str = "Replace text, all or none. Each edit is {old, new} for a quote that occurs once, \
        or {section, new} for the text under a heading, which needs `version`.";
    const CAPABILITY: Capability = Capability::Write;
    type Output = Written;

    fn run(self, context: &Context<'_>) -> Result<Written> {
        if self.edits.is_empty() {
            return Err(Error::refused("there are no edits", "Give at least one {old, new} or {section, new}"));
        }
        write_note(context, Self::NAME, &self.note, &self.write, |target| self.plan(target))
    }
}

impl Edit {
    fn plan(&self, target: &Target<'_>) -> Result<Plan> {
        let (mut splices, mut written) = (Vec::new(), Vec::new());
        let mut claimed: Vec<Range<usize>> = Vec::new();
        for replacement in &self.edits {
            let (place, splice) =
                match (replacement.old.as_deref(), replacement.section.as_deref().filter(|it| !it.is_empty())) {
                    (Some(old), None) => replace_quote(target, old, &replacement.new)?,
                    (None | Some(""), Some(section)) => replace_section(target, section, &replacement.new)?,
                    _ => {
                        return Err(Error::refused(
                            "an edit has both `old` and `section`, or neither",
                            "Give {old, new} or {section, new}",
                        ));
                    }
                };
            if claimed.iter().any(|it| it.start < place.end && place.start < it.end) {
                return Err(Error::refused("two of the edits overlap", "Make them one edit"));
            }
            written.extend(target.note.section_at(place.start));
            claimed.push(place);
            splices.push(splice);
        }
        let after = edit::apply(target.note.text, splices)?;
        if fields::read(target.note.text, target.path).is_ok() && fields::read(&after, target.path).is_err() {
            return Err(Error::refused(
                format!("that would leave the front matter of {} invalid", target.path),
                "Use set_fields, which quotes values as needed",
            ));
        }
        written.sort_unstable();
        Ok(target.change("Edit", &written, after).into())
    }
}

fn replace_quote(target: &Target<'_>, old: &str, new: &str) -> Result<(Range<usize>, Splice)> {
    let (place, splice) = edit::replace_quote(&target.note, target.path, old, new)?;
    if let Some(last) = target.note.section_at(place.end - 1) {
        (target.note.section_at(place.start).unwrap_or(0)..=last).try_for_each(|at| target.ensure_seen(at))?;
    }
    Ok((place, splice))
}

fn replace_section(target: &Target<'_>, wanted: &str, new: &str) -> Result<(Range<usize>, Splice)> {
    if wanted == TOP && target.note.sections[0].level > 0 {
        let splice = edit::before_headings(&target.note, new);
        return target.spliced(vec![splice.clone()]).map(|_| (splice.range.clone(), splice));
    }
    let at = target.section(wanted, Use::Overwrite)?;
    let range = target.note.sections[at].range.clone();
    // A reader is shown neither all of a long section nor any base64, and would overwrite what they have not seen.
    if range.len() > LONGEST_REPLACED_SECTION || target.note.readable(range.clone()).len() != range.len() {
        let message = format!(
            "the section {} of {} is too long to replace whole, or holds inline data",
            target.note.sections[at].id, target.path
        );
        return Err(Error::refused(message, "Edit it by quotes: {old, new}"));
    }
    let splice = edit::replace_section(&target.note, at, new);
    target.spliced(vec![splice.clone()])?;
    Ok((range, splice))
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Append {
    pub note: String,
    pub text: String,
    /// Default: "Key findings" if there is one, else the end.
    pub section: Option<String>,
    /// Where this comes from.
    pub source: Option<String>,
    #[serde(flatten)]
    pub write: WriteArguments,
}

impl Operation for Append {
    const NAME: &'static str = "append";
    const DESCRIPTION: &'static str = "Add text at the end of a section. The usual way to record a finding.";
    const CAPABILITY: Capability = Capability::Add;
    type Output = Written;

    fn run(self, context: &Context<'_>) -> Result<Written> {
        rules::require_source(&context.settings()?.memory, self.source.as_deref())?;
        let plan = |target: &Target<'_>| {
            let note = &target.note;
            let default = || {
                note.sections.iter().any(|it| sections::slug(&it.heading) == DEFAULT_SECTION).then_some(DEFAULT_SECTION)
            };
            let text = edit::with_source(&self.text, self.source.as_deref().unwrap_or_default());
            if self.section.as_deref() == Some(TOP) && note.sections[0].level > 0 && !text.is_empty() {
                return Ok(target
                    .change("Append to", &[], target.spliced(vec![edit::before_headings(note, &text)])?)
                    .into());
            }
            let at = match self
                .section
                .as_deref()
                .filter(|it| !it.is_empty())
                .or(target.subpath.as_deref())
                .or_else(default)
            {
                Some(wanted) => target.section(wanted, Use::AddTo)?,
                None => target.ensure_seen(note.sections.len() - 1).map(|()| note.sections.len() - 1)?,
            };
            let after = target.spliced(vec![edit::append(note, at, &text)?])?;
            if at + 1 == note.sections.len()
                && target
                    .parse(&format!("{after}\n\n# end"))
                    .sections
                    .last()
                    .is_none_or(|it| it.range.start < after.len())
            {
                let message = format!(
                    "{} would end inside an open code fence or comment, which swallows what is added",
                    target.path
                );
                return Err(Error::refused(message, "Close it, in the text or with `edit`"));
            }
            let change = target.change("Append to", &[at], after);
            Ok(Plan { change, result: Written { section: Some(note.sections[at].id.clone()), ..Written::default() } })
        };
        write_note(context, Self::NAME, &self.note, &self.write, plan)
    }
}
