//! `code`: questions about the checkouts. Each action gives rows, which are paged and made compact here.

pub mod checkouts;
mod files;
mod search;
mod symbols;
mod targets;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use self::checkouts::Opened;
use super::{Capability, Context, Operation, page};
use crate::code::compact::{self, Row};
use crate::error::{Error, Result};

const DEFAULT_DEPTH: usize = 3;
const GREATEST_DEPTH: usize = 10;
const LONGEST_TARGET: usize = 8_000;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Code {
    pub action: Action,
    /// A symbol, file or folder; for search, a description.
    pub target: Option<String>,
    pub to: Option<String>,
    pub repo: Option<String>,
    pub compact: Option<bool>,
    pub depth: Option<usize>,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    #[default]
    Find,
    Search,
    Outline,
    Source,
    Imports,
    Importers,
    Path,
    Callers,
    Callees,
    Impact,
    Cycles,
    Dead,
    Complexity,
    Churn,
    Hotspots,
    Importance,
    Coupling,
}

/// What an action has found.
#[derive(Default)]
struct Found {
    /// The first is the one that the cursor is for.
    lists: Vec<(&'static str, Vec<Row>)>,
    nearest: Vec<String>,
    /// A walk has met its bound.
    is_truncated: bool,
}

impl Found {
    fn list(key: &'static str, rows: impl IntoIterator<Item = Row>) -> Self {
        Self { lists: vec![(key, rows.into_iter().collect())], ..Self::default() }
    }
}

/// A row of these fields, without those that are `null`.
fn row(fields: Value) -> Row {
    let Value::Object(mut row) = fields else { return Row::new() };
    row.retain(|_, value| !value.is_null());
    row
}

fn rounded(number: f64) -> f64 {
    (number * 100.0).round() / 100.0
}

impl Operation for Code {
    const NAME: &'static str = "code";
    const DESCRIPTION: &'static str = "Navigate code checkouts. In compact rows, cells are split by |, ^ repeats the cell \
        above, and @N is folders[N].";
    const CAPABILITY: Capability = Capability::Read;
    type Output = Map<String, Value>;

    fn needs_model(&self) -> bool {
        self.action == Action::Search
    }

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let is_ranking = matches!(
            self.action,
            Action::Complexity | Action::Churn | Action::Hotspots | Action::Importance | Action::Coupling
        );
        let usual_limit = match self.action {
            Action::Search | Action::Source => 10,
            _ if is_ranking => 25,
            _ => 200,
        };
        let (offset, limit) = (page::offset(self.cursor.as_deref())?, page::limit(self.limit, usual_limit)?);
        if self.target.iter().chain(&self.to).any(|it| it.len() > LONGEST_TARGET) {
            return Err(Error::refused("the target is over the limit of 8,000 characters", "Give a shorter one"));
        }
        let opened = checkouts::open_meant(context, self.repo.as_deref())?;
        let found = self.answer(context, &opened, offset + limit + 1)?;

        let is_graph = !matches!(self.action, Action::Find | Action::Search | Action::Outline | Action::Source);
        let (mut result, mut budget, mut is_truncated) = (Map::new(), context.budget(), found.is_truncated);
        for (at, (key, rows)) in found.lists.into_iter().enumerate().take(if offset > 0 { 1 } else { usize::MAX }) {
            let total = rows.len();
            let shown = budget.fill(rows.into_iter().skip(offset).take(limit));
            let next = Some(offset + shown.len()).filter(|&it| it < total);
            result.insert(
                key.into(),
                if self.compact.unwrap_or(is_graph) { compact::encode(&shown) } else { shown.into() },
            );
            is_truncated |= at > 0 && next.is_some();
            if let Some(next) = next.filter(|_| at == 0) {
                result.extend((self.action != Action::Search).then(|| ("total".into(), total.into())));
                result.insert("cursor".into(), next.to_string().into());
            }
        }
        result.extend((!found.nearest.is_empty()).then(|| ("nearest".into(), found.nearest.into())));
        result.extend(is_truncated.then(|| ("truncated".into(), true.into())));
        result.extend(context.degraded().map(|it| ("degraded".into(), it.into())));
        Ok(result)
    }
}

impl Code {
    /// `wanted` is how many rows can be of use.
    fn answer(&self, context: &Context<'_>, opened: &[Opened], wanted: usize) -> Result<Found> {
        let given =
            |it: &'_ Option<String>| it.as_deref().map(str::trim).filter(|it| !it.is_empty()).map(str::to_owned);
        let (within, to) = (given(&self.target), given(&self.to));
        let within = within.as_deref();
        let target =
            |what: &str| within.ok_or_else(|| Error::refused("this action needs a `target`", format!("Give {what}")));
        let (symbol, file) = (|| target("a symbol's name, such as Parser.parse"), || target("a file or a folder"));
        match self.action {
            Action::Find => Ok(symbols::find(opened, symbol()?)),
            Action::Search => search::search(context, opened, target("a description of the problem")?, wanted),
            Action::Outline => symbols::outline(opened, file()?),
            Action::Source => symbols::source(opened, symbol()?, context.budget().left()),
            Action::Callers => symbols::callers(opened, symbol()?),
            Action::Callees => symbols::callees(opened, symbol()?),
            Action::Impact => symbols::impact(opened, target("a symbol or a file")?, self.depth()?),
            Action::Dead => symbols::dead(opened, within),
            Action::Complexity => symbols::complexity(opened, within),
            Action::Imports => files::imports(opened, file()?),
            Action::Importers => files::importers(opened, file()?),
            Action::Path => {
                let to = to.ok_or_else(|| Error::refused("`path` needs `to`", "Give the file where the chain ends"))?;
                files::path(opened, file()?, &to)
            }
            Action::Cycles => files::cycles(opened, within),
            Action::Churn => files::churn(context, opened, within),
            Action::Hotspots => files::hotspots(context, opened, within),
            Action::Importance => files::importance(opened, within),
            Action::Coupling => files::coupling(opened, within),
        }
    }

    fn depth(&self) -> Result<usize> {
        match self.depth.unwrap_or(DEFAULT_DEPTH) {
            depth @ 1..=GREATEST_DEPTH => Ok(depth),
            depth => Err(Error::refused(format!("a depth of {depth} is not possible"), "Give from 1 to 10")),
        }
    }
}
