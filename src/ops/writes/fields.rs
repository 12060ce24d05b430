//! `set_fields` and `archive_note`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::target::Target;
use super::{Plan, WriteArguments, Written, write_note};
use crate::error::{Error, Result};
use crate::note::dates;
use crate::note::edit::{self, fields};
use crate::note::names;
use crate::ops::arguments::within_limit;
use crate::ops::{Capability, Context, Operation};

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct SetFields {
    pub note: String,
    #[serde(default)]
    pub fields: Map<String, Value>,
    #[serde(default)]
    pub remove: Vec<String>,
    #[serde(default)]
    pub add_tags: Vec<String>,
    #[serde(default)]
    pub remove_tags: Vec<String>,
    #[serde(flatten)]
    pub write: WriteArguments,
}

impl Operation for SetFields {
    const NAME: &'static str = "set_fields";
    const DESCRIPTION: &'static str = "Set or remove front matter fields and tags.";
    const CAPABILITY: Capability = Capability::Write;
    type Output = Written;

    fn run(self, context: &Context<'_>) -> Result<Written> {
        if self.fields.is_empty() && self.remove.is_empty() && self.add_tags.is_empty() && self.remove_tags.is_empty() {
            return Err(Error::refused(
                "no field or tag was given",
                "Give `fields`, `remove`, `add_tags` or `remove_tags`",
            ));
        }
        write_note(context, Self::NAME, &self.note, &self.write, |target| self.plan(target))
    }
}

impl SetFields {
    fn plan(&self, target: &Target<'_>) -> Result<Plan> {
        for key in self.fields.keys().chain(&self.remove) {
            if target.seen.as_ref().is_some_and(|seen| seen.fields.get(key) != target.note.fields.get(key)) {
                return Err(target.changed(&format!("the field {key}")));
            }
        }
        let text = edit::change_fields(&target.note, target.path, |text| self.applied(text, target.path))?;
        let removed: foldhash::HashSet<_> =
            self.remove_tags.iter().map(|it| names::fold(it.trim_start_matches('#'))).collect();
        let in_text = target.parse(&text).tag_names().into_iter().find(|tag| removed.contains(&names::fold(tag)));
        let warning = in_text.map(|tag| format!("#{tag} is written in the note's text, where only `edit` removes it"));
        Ok(Plan {
            change: target.change("Set fields of", &[], text),
            result: Written { warning, ..Written::default() },
        })
    }

    fn applied(&self, text: &str, path: &str) -> Result<String> {
        // New values go in first, so that replacing a note's only field does not drop its fences in between.
        let mut text = with_fields(text, path, &self.fields)?;
        for key in &self.remove {
            if self.fields.contains_key(key) {
                return Err(Error::refused(
                    format!("the field {key} is both set and removed"),
                    "Name it in only one of `fields` and `remove`",
                ));
            }
            text = fields::set(&text, path, key, None)?;
        }
        fields::retag(&text, path, &self.add_tags, &self.remove_tags)
    }
}

pub(super) fn with_fields(text: &str, path: &str, values: &Map<String, Value>) -> Result<String> {
    let keys = |value: &Value| value.as_object().map_or(1, Map::len);
    within_limit(values.values().map(keys).sum(), "fields")?;
    values.iter().try_fold(text.to_owned(), |text, (key, value)| {
        if key.eq_ignore_ascii_case("stale_after")
            && !value.is_null()
            && value.as_str().and_then(dates::parse).is_none()
        {
            return Err(Error::refused(
                format!("stale_after is {value}, which is not a date"),
                "Write the date as 2031-04-09",
            ));
        }
        fields::set(&text, path, key, Some(value))
    })
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ArchiveNote {
    pub note: String,
    pub restore: Option<bool>,
    #[serde(flatten)]
    pub write: WriteArguments,
}

impl Operation for ArchiveNote {
    const NAME: &'static str = "archive_note";
    const DESCRIPTION: &'static str = "Hide a note from search and lists, or restore it. It stays readable.";
    const CAPABILITY: Capability = Capability::Write;
    type Output = Written;

    fn run(self, context: &Context<'_>) -> Result<Written> {
        let archives = self.restore != Some(true);
        let plan = |target: &Target<'_>| {
            let text = if target.note.fields.archived() == archives {
                target.note.text.to_owned()
            } else {
                let set = |value: Option<bool>| {
                    edit::change_fields(&target.note, target.path, |text| {
                        fields::set(text, target.path, "archived", value.map(Value::Bool).as_ref())
                    })
                };
                let text = set(archives.then_some(true))?;
                // Removing the line would take the person's comment along.
                if text.matches('#').count() < target.note.text.matches('#').count() { set(Some(false))? } else { text }
            };
            Ok(target.change(if archives { "Archive" } else { "Restore" }, &[], text).into())
        };
        write_note(context, Self::NAME, &self.note, &self.write, plan)
    }
}
