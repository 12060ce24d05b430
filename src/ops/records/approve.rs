//! Listing views and extensions, and the person's approval of them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::tables::Tables;
use crate::error::{Error, Result};
use crate::note::names;
use crate::ops::{Capability, Context, Operation};
use crate::records::approvals::State;
use crate::records::extensions::queue::{Stage, Ticket};
use crate::records::extensions::{self, Extension, Manifest, sandbox};
use crate::records::sql::Query;
use crate::records::views::{self, View};
use crate::records::{Field, Flaw};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Program {
    View,
    Extension,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ListPrograms {
    pub kind: Program,
    /// Only this one, with its files.
    pub name: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Approve {
    pub kind: Program,
    pub name: String,
    /// The start of the hash that was shown. It is refused if that has changed.
    pub hash: Option<String>,
    #[serde(default)]
    pub revoke: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Described {
    pub name: String,
    pub path: String,
    pub state: State,
    #[serde(flatten)]
    pub content: Content,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Flaw>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Content {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hash: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub params: Vec<Field>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifest: Option<Manifest>,
    /// Each file's path and text.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<(String, String)>,
    /// How many of an extension's reactions are still to run, with those that failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_failure: Option<String>,
}

impl Program {
    pub fn name(self) -> &'static str {
        ["view", "extension"][self as usize]
    }
}

impl Operation for ListPrograms {
    const NAME: &'static str = "list_programs";
    const DESCRIPTION: &'static str = "The views or the extensions, and whether each is approved.";
    const CAPABILITY: Capability = Capability::Operate;
    type Output = Vec<Described>;

    fn run(self, context: &Context<'_>) -> Result<Vec<Described>> {
        let mut all =
            if self.kind == Program::View { describe_views(context, true) } else { describe_extensions(context) }?;
        let Some(name) = self.name else {
            all.iter_mut().for_each(|it| it.content.files.clear());
            return Ok(all);
        };
        Ok(vec![find(self.kind, all.into_iter().map(|it| (it.name.clone(), String::new(), it)), &name)?.2])
    }
}

impl Operation for Approve {
    const NAME: &'static str = "approve";
    const DESCRIPTION: &'static str = "Let a view or an extension run on this machine as it now is, or stop it.";
    const CAPABILITY: Capability = Capability::Operate;
    type Output = Described;

    fn run(self, context: &Context<'_>) -> Result<Described> {
        let (kind, records) = (self.kind.name(), &context.engine.records);
        if !context.caller.is_person() {
            return Err(Error::refused(
                format!("only the person can approve or revoke {kind}s"),
                "Ask them to run it in a terminal",
            ));
        }
        let describe =
            || ListPrograms { kind: self.kind, name: Some(self.name.clone()) }.run(context).map(|mut it| it.remove(0));
        let found = context.require_lock().and_then(|()| describe())?;
        if self.revoke {
            records.approvals.set(&found.path, None)?;
            let _turn = records.reactions.turn();
            let waiting = records.reactions.tickets(&[Stage::Due, Stage::Failed], Some(&found.name));
            waiting.into_iter().filter(|_| self.kind == Program::Extension).try_for_each(Ticket::close)?;
            return describe();
        }
        found.error.map_or(Ok(()), Err)?;
        let hash = found.content.hash.unwrap_or_default();
        if self.hash.as_ref().is_some_and(|it| !hash.starts_with(it.trim())) {
            return Err(Error::conflict(
                format!("the {kind} {} has changed since it was shown", found.name),
                "Read it again",
            ));
        }
        records.approvals.set(&found.path, Some(&hash)).and_then(|()| describe())
    }
}

/// Among things that each have a name and a path.
pub(super) fn find<T>(
    kind: Program,
    all: impl Iterator<Item = (String, String, T)>,
    name: &str,
) -> Result<(String, String, T)> {
    let mut all: Vec<_> = all.collect();
    let at = all
        .iter()
        .position(|it| it.0 == name)
        .or_else(|| all.iter().position(|it| names::fold(&it.0) == names::fold(name.trim())));
    at.map(|at| all.swap_remove(at)).ok_or_else(|| {
        let (kind, known) = (kind.name(), all.iter().map(|it| it.0.as_str()).collect::<Vec<_>>().join(", "));
        let next =
            if known.is_empty() { format!("Write one in .rootnote/{kind}s/") } else { format!("Use one of: {known}") };
        Error::refused(format!("there is no {kind} \"{}\"", names::shorten(name, 80)), next)
    })
}

/// `in_full` has their files, and compiles their queries without running them.
pub(super) fn describe_views(context: &Context<'_>, in_full: bool) -> Result<Vec<Described>> {
    let (approved, mut all) = (context.engine.records.approvals.load()?, Vec::new());
    for (name, path, view) in views::all(&context.engine.vault) {
        let error = match &view {
            Ok(view) if in_full => compile(context, view)?,
            view => view.as_ref().err().cloned(),
        };
        let state =
            view.as_ref().ok().filter(|_| error.is_none()).map_or(State::Broken, |it| approved.state(&path, &it.hash));
        let content = view.map(|View { description, params, file, hash, .. }| {
            let files = in_full.then_some((file.path, file.text)).into_iter().collect();
            Content { hash: in_full.then_some(hash), description, params, files, ..Content::default() }
        });
        all.push(Described { name, path, state, content: content.unwrap_or_default(), error });
    }
    Ok(all)
}

fn compile(context: &Context<'_>, view: &View) -> Result<Option<Flaw>> {
    let (snapshot, params) =
        (context.snapshot()?, view.params.iter().map(|it| (it.name.clone(), Default::default())).collect());
    let compiled =
        Tables::new(context, &snapshot, false).query(&Query { sql: &view.sql, params: &params, is_timed: true }, None);
    compiled.err().map(|fault| view.locate(fault)).transpose()
}

pub(super) fn describe_extensions(context: &Context<'_>) -> Result<Vec<Described>> {
    let (records, mut all) = (&context.engine.records, Vec::new());
    let approved = records.approvals.load()?;
    for path in extensions::folders(&context.engine.vault) {
        let (name, extension) = (names::file_name(&path).to_owned(), Extension::read(&context.engine.vault, &path));
        let error = extension.as_ref().map_err(Clone::clone).and_then(sandbox::check).err();
        let state = extension
            .as_ref()
            .ok()
            .filter(|_| error.is_none())
            .map_or(State::Broken, |it| approved.state(&path, &it.hash));
        let waiting = records.reactions.tickets(&[Stage::Due, Stage::Failed], Some(&name));
        // A script's words may quote any note.
        let failed =
            waiting.iter().rfind(|it| it.is(Stage::Failed) && context.scope().is_ok_and(|it| it.workspace.is_none()));
        let last_failure = failed.map(Ticket::read).transpose()?.and_then(|it| it.error);
        let content = extension.map(|it| Content {
            hash: Some(it.hash),
            description: it.manifest.description.clone(),
            manifest: Some(it.manifest),
            files: it.files.into_iter().map(|it| (it.path, it.text)).collect(),
            ..Content::default()
        });
        let content = Content { pending: Some(waiting.len()), last_failure, ..content.unwrap_or_default() };
        all.push(Described { name, path, state, content, error });
    }
    Ok(all)
}
