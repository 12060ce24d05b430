//! Writes the reference pages from the grammar and the table of operations, and fails when they are stale.

use std::fmt::Write;

use clap::CommandFactory;

use super::arguments::Arguments;
use crate::ops::TABLE;
use crate::web::routes::{Needs, ROUTES};

const NOTICE: &str = "<!-- Generated. Run `UPDATE_DOCS=1 cargo test reference` after changing the source. -->";

fn check_page(name: &str, content: &str) {
    let file = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(name);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&file, content).unwrap();
    }
    let stored = std::fs::read_to_string(file).unwrap().replace("\r\n", "\n");
    assert!(stored == content, "docs/{name} is stale: run `UPDATE_DOCS=1 cargo test reference`");
}

fn cell(text: impl ToString) -> String {
    text.to_string().replace('|', "\\|").replace('<', "\\<")
}

fn describe(page: &mut String, command: &clap::Command, name: &str) {
    writeln!(page, "\n## `{name}`\n\n{}.", command.get_about().unwrap()).unwrap();
    let is_shown =
        |it: &&clap::Arg| !it.is_hide_set() && (name == "rootnote" || !it.is_global_set()) && it.get_id() != "help";
    for (at, argument) in command.get_arguments().filter(is_shown).enumerate() {
        let choices: Vec<_> = argument.get_possible_values().iter().map(|it| format!("`{}`", it.get_name())).collect();
        let choices = if choices.is_empty() { String::new() } else { format!(". One of {}", choices.join(", ")) };
        let header = if at == 0 { "\n| Argument | Meaning |\n|---|---|\n" } else { "" };
        writeln!(page, "{header}| `{argument}` | {}{choices} |", cell(argument.get_help().unwrap())).unwrap();
    }
    for below in command.get_subcommands().filter(|it| it.get_name() != "help") {
        describe(page, below, &format!("{name} {}", below.get_name()));
    }
}

#[test]
fn the_commands_page_is_current() {
    Arguments::command().debug_assert();
    let mut command = Arguments::command();
    command.build();
    let mut page = format!(
        "# Commands\n\n{NOTICE}\n\nThe exit code is 0 for success, which includes no hits, 1 for a refusal or failure, \
         and 2 for wrong usage.\nResults go to stdout; progress and remarks go to stderr.\n"
    );
    describe(&mut page, &command, "rootnote");
    check_page("commands.md", &page);
}

#[test]
fn the_routes_page_is_current() {
    let mut page = format!(
        "# Routes\n\n{NOTICE}\n\nWhat each route of [`serve`](serve.md) takes. Every form also needs its page's CSRF token.\n\n\
         | Method | Path | Needs |\n|---|---|---|\n| POST | `/mcp` | a bearer token |\n"
    );
    for route in ROUTES {
        let needs = match route.needs {
            Needs::Nothing | Needs::Browser => "nothing",
            Needs::Passphrase => "a sign-in, even before it has a second factor",
            Needs::SignIn => "a sign-in",
            Needs::Right(right) => right.name(),
        };
        writeln!(page, "| {} | `{}` | {needs} |", route.method, route.path).unwrap();
    }
    check_page("routes.md", &page);
}

#[test]
fn the_tools_page_is_current() {
    let mut page =
        format!("# Tools\n\n{NOTICE}\n\nThe arguments of each tool. [Agents](agents.md) describes the results.\n");
    for entry in TABLE.iter().filter(|entry| entry.is_tool()) {
        writeln!(page, "\n## `{}`\n\n{}", entry.name, entry.description).unwrap();
        for (at, (name, property)) in entry.schema["properties"].as_object().unwrap().iter().enumerate() {
            let header = if at == 0 { "\n| Argument | Type | Meaning |\n|---|---|---|\n" } else { "" };
            let choices = property["enum"]
                .as_array()
                .map(|all| all.iter().map(|it| format!("`{}`", it.as_str().unwrap())).collect::<Vec<_>>().join(", "));
            let kind = choices.unwrap_or_else(|| property["type"].as_str().unwrap().to_owned());
            let required = if entry.requires(name) { ", required" } else { "" };
            writeln!(
                page,
                "{header}| `{name}` | {kind}{required} | {} |",
                cell(property["description"].as_str().unwrap_or_default())
            )
            .unwrap();
        }
    }
    check_page("tools.md", &page);
}
