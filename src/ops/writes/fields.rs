//! `set_fields` and `archive_note`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::target::{Target, with_target};
use super::{Plan, WriteArguments, Written, write, write_note};
use crate::error::{Error, Result};
use crate::index::Snapshot;
use crate::note::edit::{self, fields, relink};
use crate::note::provenance::SUPERSEDES;
use crate::note::{links, names};
use crate::ops::arguments::within_limit;
use crate::ops::{Capability, Context, Operation, lookup};
use crate::records::items_mut;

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
        write(context, Self::NAME, &self.write, |snapshot| {
            let plan =
                |target: &Target<'_>| self.plan(target, &with_links(context, snapshot, target.path, &self.fields)?);
            with_target(context, snapshot, &self.note, &self.write, plan)
        })
    }
}

impl SetFields {
    fn plan(&self, target: &Target<'_>, values: &Map<String, Value>) -> Result<Plan> {
        for key in self.fields.keys().chain(&self.remove) {
            if target.seen.as_ref().is_some_and(|seen| seen.fields.get(key) != target.note.fields.get(key)) {
                return Err(target.changed(&format!("the field {key}")));
            }
        }
        let text = edit::change_fields(&target.note, target.path, |text| self.applied(text, target.path, values))?;
        let removed: foldhash::HashSet<_> =
            self.remove_tags.iter().map(|it| names::fold(it.trim_start_matches('#'))).collect();
        let in_text = target.parse(&text).tag_names().into_iter().find(|tag| removed.contains(&names::fold(tag)));
        let warning = in_text.map(|tag| format!("#{tag} is written in the note's text, where only `edit` removes it"));
        Ok(Plan {
            change: target.change("Set fields of", &[], text),
            result: Written { warning, ..Written::default() },
        })
    }

    fn applied(&self, text: &str, path: &str, values: &Map<String, Value>) -> Result<String> {
        // New values go in first, so that replacing a note's only field does not drop its fences in between.
        let mut text = with_fields(text, path, values)?;
        for key in &self.remove {
            if self.fields.keys().any(|it| it.eq_ignore_ascii_case(key)) {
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
    values.iter().try_fold(text.to_owned(), |text, (key, value)| fields::set(&text, path, key, Some(value)))
}

/// Where `supersedes` names a note by a title or an alias, which no link follows, puts a link in its place.
pub(super) fn with_links(
    context: &Context<'_>,
    snapshot: &Snapshot<'_>,
    path: &str,
    values: &Map<String, Value>,
) -> Result<Map<String, Value>> {
    let mut values = values.clone();
    for (key, value) in values.iter_mut().filter(|it| it.0.eq_ignore_ascii_case(SUPERSEDES)) {
        let items = items_mut(value);
        within_limit(items.len(), key)?;
        for item in items {
            link(context, snapshot, path, key, item)?;
        }
    }
    Ok(values)
}

/// Puts a link in the place of a note's name, title or path, in the field `key` of the note at `path`.
/// Gives the name if no note has it.
pub(in crate::ops) fn link(
    context: &Context<'_>,
    snapshot: &Snapshot<'_>,
    path: &str,
    key: &str,
    item: &mut Value,
) -> Result<Option<String>> {
    let catalog = &snapshot.catalog;
    let Some(name) = item.as_str().filter(|it| !it.trim().is_empty()) else { return Ok(None) };
    if let Some(link) = links::in_value(catalog.app, key, name).pop()
        && catalog.resolve(&link.target, link.style, path)?.is_some()
    {
        return Ok(None);
    }
    let Some(file) = lookup::find_if_written(context, snapshot, name)? else { return Ok(Some(name.into())) };
    *item = relink::new_link(&catalog, path, file.path).into();
    Ok(None)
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
            let text = edit::set_archived(&target.note, target.path, archives)?;
            Ok(target.change(if archives { "Archive" } else { "Restore" }, &[], text).into())
        };
        write_note(context, Self::NAME, &self.note, &self.write, plan)
    }
}
