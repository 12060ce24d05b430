//! `confirm`: a commit that changes no file, and names the hash of each section that was verified.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::target::{Target, Use};
use super::{WriteArguments, Written, write_note};
use crate::error::Result;
use crate::git::message::Confirmation;
use crate::ops::{Capability, Context, Operation, versions};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Confirm {
    pub note: String,
    /// Default: all.
    #[serde(default)]
    pub sections: Vec<String>,
    /// `human` only on the person's word.
    pub by: Option<Checker>,
    #[serde(flatten)]
    pub write: WriteArguments,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Checker {
    Agent,
    Human,
}

impl Operation for Confirm {
    const NAME: &'static str = "confirm";
    const DESCRIPTION: &'static str = "Record that sections were verified as they now read. Needs `version`.";
    const CAPABILITY: Capability = Capability::Add;
    type Output = Written;

    fn run(self, context: &Context<'_>) -> Result<Written> {
        let plan = |target: &Target<'_>| {
            let wanted = self.sections.iter().chain(&target.subpath);
            let mut named = wanted.map(|it| target.section(it, Use::Overwrite)).collect::<Result<Vec<_>>>()?;
            named.sort_unstable();
            named.dedup();
            target.require_version()?;
            let checked = if named.is_empty() { (0..target.note.sections.len()).collect() } else { named.clone() };
            checked.iter().try_for_each(|&at| target.ensure_seen(at))?;
            versions::remember(context, target.path, target.note.text);
            let mut change = target.change("Confirm", &named, target.note.text.to_owned());
            change.confirms.extend(checked.into_iter().map(|at| Confirmation {
                path: target.path.to_owned(),
                section: target.note.sections[at].id.clone(),
                hash: target.note.section_hash(at),
                by_human: self.by == Some(Checker::Human),
            }));
            Ok(change.into())
        };
        write_note(context, Self::NAME, &self.note, &self.write, plan)
    }
}
