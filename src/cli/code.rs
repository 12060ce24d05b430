//! `code`: the checkouts, and each action as a table. The doc comments are the help text.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use indicatif::HumanCount;
use serde_json::{Map, Value};

use super::arguments::Page;
use super::session::Session;
use super::terminal::{self, FAINT, HEADING, NOTICE, PATH, PLAIN, Text};
use crate::error::Result;
use crate::ops::code::checkouts::{CheckoutList, ListCheckouts};
use crate::ops::code::{Action, Code};
use crate::vault::settings::MachineSettings;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum CodeCommand {
    /// Index a checkout, and keep it current; it is never written to
    Add {
        /// The top of the checkout
        dir: PathBuf,
        /// What `--repo` calls it [default: the folder's name]
        #[arg(long)]
        name: Option<String>,
    },
    /// Forget a checkout, and delete its index
    Remove {
        /// Its name or its folder
        dir: String,
    },
    /// List the checkouts, and what was left out of each
    List {
        /// Only this one, by its name or its folder
        dir: Option<String>,
    },
    /// Find a symbol by name; a * stands for any part of one
    Find(Of),
    /// Find symbols by a description of the problem
    Search {
        /// In your own words
        #[arg(required = true)]
        description: Vec<String>,
        #[command(flatten)]
        options: Options,
    },
    /// List the symbols of a file, a folder or a type
    Outline(Of),
    /// Print a symbol
    Source(Of),
    /// Show what a file or folder imports, and what imports it
    Imports(Of),
    /// Show only what imports it
    Importers(Of),
    /// Show the shortest chain of imports from one file to another
    Path {
        #[command(flatten)]
        from: Of,
        /// Where the chain ends
        to: String,
    },
    /// Show where a symbol is called
    Callers(Of),
    /// Show what a symbol calls
    Callees(Of),
    /// Show what a change to a symbol or file would reach
    Impact {
        #[command(flatten)]
        of: Of,
        /// How many calls or imports to follow [default: 3]
        #[arg(long)]
        depth: Option<usize>,
    },
    /// Show the files that import each other
    Cycles(Within),
    /// List the functions and types that nothing names
    Dead(Within),
    /// Rank functions by their branches
    Complexity(Within),
    /// Rank files by their commits
    Churn(Within),
    /// Rank files by commits times complexity
    Hotspots(Within),
    /// Rank files by what imports them, directly or not
    Importance(Within),
    /// Rank files by their imports in and out, and show which change together
    Coupling(Within),
}

#[derive(Debug, Args)]
pub struct Of {
    /// A symbol, as name, Type.name or path#name; or a file or folder
    target: String,
    #[command(flatten)]
    options: Options,
}

#[derive(Debug, Args)]
pub struct Within {
    /// Only this file or folder
    target: Option<String>,
    #[command(flatten)]
    options: Options,
}

#[derive(Debug, Args)]
pub struct Options {
    /// The checkout [default: the one that you are in, else all]
    #[arg(long, value_name = "NAME")]
    repo: Option<String>,
    /// With --json, whether to give the compact form [default: for graphs and rankings]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    compact: Option<bool>,
    #[command(flatten)]
    page: Page,
}

impl Options {
    fn asking(self, action: Action, target: Option<String>) -> Code {
        let Self { repo, compact, page: Page { limit, cursor } } = self;
        Code { action, target, repo, compact, limit, cursor, ..Code::default() }
    }
}

pub fn run(session: &Session, command: CodeCommand) -> Result<()> {
    let of = |action: Action, it: Of| it.options.asking(action, Some(it.target));
    let within = |action: Action, it: Within| it.options.asking(action, it.target);
    let list = |name: Option<String>| session.show(&ListCheckouts { name, forget: None }, checkouts);
    let question = match command {
        CodeCommand::Add { dir, name } => {
            return list(Some(MachineSettings::record_checkout(session.vault(), &dir, name.as_deref())?));
        }
        CodeCommand::Remove { dir } => {
            let removed = MachineSettings::remove_checkout(session.vault(), &dir)?;
            session.run(&ListCheckouts { name: None, forget: Some(removed.path.to_string_lossy().into()) })?;
            return session.print(&removed, |out, it| {
                out.line(PLAIN, format_args!("Removed {}. Its files are untouched.", it.name));
            });
        }
        CodeCommand::List { dir } => {
            return list(dir.map(|it| {
                dunce::canonicalize(&it)
                    .ok()
                    .filter(|_| it.contains(['/', '.']))
                    .map_or(it, |it| it.to_string_lossy().into())
            }));
        }
        CodeCommand::Find(it) => of(Action::Find, it),
        CodeCommand::Search { description, options } => options.asking(Action::Search, Some(description.join(" "))),
        CodeCommand::Outline(it) => of(Action::Outline, it),
        CodeCommand::Source(it) => of(Action::Source, it),
        CodeCommand::Imports(it) => of(Action::Imports, it),
        CodeCommand::Importers(it) => of(Action::Importers, it),
        CodeCommand::Path { from, to } => Code { to: Some(to), ..of(Action::Path, from) },
        CodeCommand::Callers(it) => of(Action::Callers, it),
        CodeCommand::Callees(it) => of(Action::Callees, it),
        CodeCommand::Impact { of: it, depth } => Code { depth, ..of(Action::Impact, it) },
        CodeCommand::Cycles(it) => within(Action::Cycles, it),
        CodeCommand::Dead(it) => within(Action::Dead, it),
        CodeCommand::Complexity(it) => within(Action::Complexity, it),
        CodeCommand::Churn(it) => within(Action::Churn, it),
        CodeCommand::Hotspots(it) => within(Action::Hotspots, it),
        CodeCommand::Importance(it) => within(Action::Importance, it),
        CodeCommand::Coupling(it) => within(Action::Coupling, it),
    };
    session
        .show(&Code { compact: if session.speaks_json() { question.compact } else { Some(false) }, ..question }, answer)
}

fn checkouts(out: &mut Text, list: &CheckoutList) {
    for it in &list.checkouts {
        out.add(HEADING, &it.name).add(PLAIN, "  ").line(PATH, it.path.display());
        if let Some(trouble) = &it.trouble {
            out.line(NOTICE, format_args!("    {trouble}"));
            continue;
        }
        let [files, lines, symbols] = [it.files, it.lines, it.symbols].map(|it| HumanCount(it as u64));
        let languages: Vec<_> = it.languages.iter().map(|(name, count)| format!("{name} {count}")).collect();
        out.line(
            PLAIN,
            format_args!("    files: {files} ({}), lines: {lines}, symbols: {symbols}", languages.join(", ")),
        );
        if it.with_errors + it.left_out > 0 {
            out.line(FAINT, format_args!("    parsed in part: {}, left out: {}", it.with_errors, it.left_out));
        }
        for file in it.skipped.iter().take(5) {
            out.line(FAINT, format_args!("      {}: {}", file.path, file.reason));
        }
    }
    if list.checkouts.is_empty() {
        out.line(PLAIN, "No such checkout is known. Add one with `rootnote code add DIR`.");
    }
}

fn answer(out: &mut Text, answer: &Map<String, Value>) {
    let lists: Vec<_> =
        answer.iter().filter(|it| it.0 != "nearest").filter_map(|(key, it)| Some((key, it.as_array()?))).collect();
    for (key, rows) in &lists {
        if lists.len() > 1 {
            out.line(HEADING, format_args!("{key}:"));
        }
        table(out, &rows.iter().filter_map(Value::as_object).collect::<Vec<_>>());
    }
    if let Some(nearest) = answer.get("nearest") {
        out.line(NOTICE, format_args!("The nearest are: {}", cell(nearest)));
    }
    let cursor = answer.get("cursor").map(cell);
    terminal::remark_on_more(cursor.as_deref());
    if cursor.is_none() && answer.contains_key("truncated") {
        out.line(FAINT, "There is more, beyond the depth or the limit.");
    }
}

/// Each row starts with its `path:line`, which editors can follow.
fn table(out: &mut Text, rows: &[&Map<String, Value>]) {
    let Some(first) = rows.first() else {
        out.line(PLAIN, "None.");
        return;
    };
    let is_one_repo = rows.iter().all(|it| it.get("repo") == first.get("repo"));
    let mut columns = vec!["path"];
    for key in rows.iter().flat_map(|it| it.keys()).map(String::as_str) {
        let is_left_out = ["line", "end", "owner", "from", "text"].contains(&key) || (key == "repo" && is_one_repo);
        columns.extend((!is_left_out && !columns.contains(&key)).then_some(key));
    }
    let text = |row: &Map<String, Value>, key: &str| match (key, row.get(key).map(cell).unwrap_or_default()) {
        ("path", path) => row.get("line").map_or(path.clone(), |line| format!("{path}:{line}")),
        ("name", name) => row.get("owner").map_or(name.clone(), |owner| format!("{}.{name}", cell(owner))),
        (_, text) => text,
    };
    let width = |key: &&str| rows.iter().map(|row| text(row, key).chars().count()).fold(key.len(), usize::max);
    let mut widths: Vec<_> = columns.iter().map(width).collect();
    widths.pop();
    let line = |out: &mut Text, styles: [anstyle::Style; 2], cells: Vec<String>| {
        let padded = |at: usize| widths.get(at).map_or(cells[at].clone(), |&width| format!("{:width$}  ", cells[at]));
        out.add(styles[0], padded(0)).line(styles[1], (1..cells.len()).map(padded).collect::<String>().trim_end());
    };
    if !first.contains_key("text") {
        line(out, [FAINT; 2], columns.iter().map(|&it| it.into()).collect());
    }
    for row in rows {
        line(out, [PATH, PLAIN], columns.iter().map(|key| text(row, key)).collect());
        row.get("text").into_iter().for_each(|source| out.note(&(cell(source) + "\n")));
    }
}

fn cell(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}
