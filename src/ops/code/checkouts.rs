//! Which checkouts a request means, and `checkouts`, which lists them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::code::{Checkout, Named, Program, known_checkouts};
use crate::error::{Error, ErrorKind, Result};
use crate::memory::Knowledge;
use crate::memory::trust::Trust;
use crate::note::names;
use crate::ops::stats::Skipped;
use crate::ops::{Capability, Context, Operation};

const MOST_SKIPPED: usize = 50;

pub struct Opened {
    pub checkout: Arc<Checkout>,
    pub program: Arc<Program>,
}

impl Context<'_> {
    /// Those that the caller may see, and the place among them of the one that it works in.
    pub(in crate::ops) fn checkouts(&self) -> Result<(Vec<Named>, Option<usize>)> {
        let all = known_checkouts(&self.engine.vault, self.machine_settings()?, self.scope()?);
        let folder = self
            .caller
            .identity
            .folder
            .as_deref()
            .filter(|_| all.len() > 1)
            .and_then(|it| dunce::canonicalize(it).ok());
        let holding = (0..all.len()).filter(|&at| folder.as_ref().is_some_and(|it| it.starts_with(&all[at].folder)));
        let own = holding.max_by_key(|&at| all[at].folder.as_os_str().len());
        Ok((all, own))
    }

    /// With every finished save in it.
    fn open_checkout(&self, named: &Named) -> Result<Opened> {
        let checkout = self.engine.checkouts.open(named)?;
        let program = checkout.program(&named.name, self.caller.patience.for_refresh())?.ok_or_else(|| {
            let count =
                checkout.index.progress().map_or(String::new(), |it| format!(" ({} of {} files)", it.done, it.total));
            Error::refused(format!("the checkout {} is being indexed{count}", named.name), "Ask again in a moment")
        })?;
        Ok(Opened { checkout, program })
    }

    pub(in crate::ops) fn trust<'s>(&'s self, knowledge: &'s Knowledge<'s>) -> Result<Trust<'s>> {
        let open =
            |named: &Named| self.open_checkout(named).inspect_err(|it| self.leave_out(it)).ok().map(|it| it.program);
        Trust::new(knowledge, self.checkouts()?, Box::new(open))
    }

    pub(in crate::ops) fn leave_out(&self, cause: &Error) {
        self.fall_short(format!("Some code is left out, because {}.", cause.with_next()));
    }
}

/// The one that is named, else the one that the caller works in, else all.
pub(super) fn open_meant(context: &Context<'_>, repo: Option<&str>) -> Result<Vec<Opened>> {
    let (all, own) = context.checkouts()?;
    if all.is_empty() {
        return Err(Error::refused("no checkout is known here", "The person can add one with `rootnote code add DIR`"));
    }
    let by_name = |name: &str| {
        all.iter().position(|it| it.is_called(name)).ok_or_else(|| {
            let known: Vec<_> = all.iter().map(|it| it.name.as_str()).collect();
            Error::refused(
                format!("there is no checkout \"{}\"", names::shorten(name, 100)),
                format!("Use one of: {}", known.join(", ")),
            )
        })
    };
    let meant = repo.map(str::trim).filter(|it| !it.is_empty()).map(by_name).transpose()?.or(own);
    let (mut opened, mut failures) = (Vec::new(), Vec::new());
    for named in meant.map_or(&all[..], |at| &all[at..=at]) {
        context.open_checkout(named).map_or_else(|error| failures.push(error), |it| opened.push(it));
    }
    if opened.is_empty() {
        return Err(failures.remove(0));
    }
    failures.iter().for_each(|it| context.leave_out(it));
    if context.engine.is_read_only() {
        context.fall_short("This process cannot reach the daemon, so the answer is from the cached index.".into());
    }
    Ok(opened)
}

/// Returns when every checkout is indexed and, if it `embeds`, has its vectors.
pub(in crate::ops) fn index_all(context: &Context<'_>, rebuilds: bool, embeds: bool) -> Result<()> {
    for named in context.checkouts()?.0 {
        let index = || {
            if rebuilds {
                context.engine.checkouts.open(&named)?.index.rebuild()?;
            }
            let Opened { checkout, .. } = context.open_checkout(&named)?;
            checkout.index.seal()?;
            if embeds { checkout.backlog(context.backlog()?.model())?.finish(None) } else { Ok(()) }
        };
        match index() {
            Err(error) if error.kind == ErrorKind::Refused => context.leave_out(&error),
            outcome => outcome?,
        }
    }
    Ok(())
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ListCheckouts {
    /// Only the one of this name.
    pub name: Option<String>,
    /// The folder of one that was removed, whose index is to go.
    pub forget: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CheckoutList {
    pub checkouts: Vec<Listed>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Listed {
    pub name: String,
    pub path: PathBuf,
    /// Why it cannot be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trouble: Option<String>,
    pub files: usize,
    pub lines: usize,
    pub symbols: usize,
    /// How many files each has.
    pub languages: BTreeMap<String, usize>,
    /// The files of which only a part parses.
    pub with_errors: usize,
    pub left_out: usize,
    /// The first of those.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<Skipped>,
}

impl Operation for ListCheckouts {
    const NAME: &'static str = "checkouts";
    const DESCRIPTION: &'static str = "Index the checkouts of code, and list them.";
    const CAPABILITY: Capability = Capability::Operate;
    type Output = CheckoutList;

    fn run(self, context: &Context<'_>) -> Result<CheckoutList> {
        if let Some(folder) = &self.forget {
            context.engine.checkouts.forget(Path::new(folder));
            return Ok(CheckoutList { checkouts: Vec::new() });
        }
        let listed = |named: Named| {
            let counts = context.open_checkout(&named).map(|it| count(&it.program));
            let counts =
                counts.unwrap_or_else(|error| Listed { trouble: Some(error.with_next()), ..Listed::default() });
            Listed { name: named.name, path: named.folder, ..counts }
        };
        let wanted =
            context.checkouts()?.0.into_iter().filter(|it| self.name.as_ref().is_none_or(|name| it.is_called(name)));
        let checkouts = wanted.map(listed).collect();
        // This is the moment from which the notes' `symbols` fields count.
        let _ = context.snapshot().and_then(|snapshot| context.trust(&context.knowledge(&snapshot)?).map(drop));
        Ok(CheckoutList { checkouts })
    }
}

fn count(program: &Program) -> Listed {
    let mut listed = Listed::default();
    for (at, file) in program.files.iter().enumerate() {
        if let Some(language) = file.facts.language {
            *listed.languages.entry(format!("{language:?}").to_lowercase()).or_default() += 1;
            (listed.files, listed.lines) = (listed.files + 1, listed.lines + file.facts.lines as usize);
            listed.symbols += program.symbols_in(at).count();
            listed.with_errors += usize::from(file.facts.has_errors);
        } else if let Some(reason) = &file.facts.skipped {
            listed.left_out += 1;
            listed.skipped.extend(
                (listed.left_out <= MOST_SKIPPED).then(|| Skipped { path: file.path.clone(), reason: reason.clone() }),
            );
        }
    }
    listed
}
