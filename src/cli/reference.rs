//! Writes the reference pages from the grammar, the tables of operations and routes, and the settings' types, and fails when they are stale.

use std::fmt::Write;

use clap::CommandFactory;

use super::arguments::Arguments;
use crate::ops::TABLE;
use crate::vault::settings::{MachineSettings, VaultSettings};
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
    if let Some(example) = name.strip_prefix("rootnote ").and_then(super::help::example) {
        writeln!(page, "\n```sh\n{example}\n```").unwrap();
    }
    let is_shown =
        |it: &&clap::Arg| !it.is_hide_set() && (name == "rootnote" || !it.is_global_set()) && it.get_id() != "help";
    for (at, argument) in command.get_arguments().filter(is_shown).enumerate() {
        let choices: Vec<_> = argument.get_possible_values().iter().map(|it| format!("`{}`", it.get_name())).collect();
        let choices = if choices.is_empty() { String::new() } else { format!(". One of {}", choices.join(", ")) };
        let header = if at == 0 { "\n| Argument | Meaning |\n|---|---|\n" } else { "" };
        let short = argument.get_short().map(|it| format!("`-{it}`, ")).unwrap_or_default();
        writeln!(page, "{header}| {short}`{argument}` | {}{choices} |", cell(argument.get_help().unwrap())).unwrap();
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

/// A row for each key, with those of a table below it.
fn keys(page: &mut String, prefix: &str, schema: &serde_json::Value) {
    for (name, property) in schema["properties"].as_object().unwrap() {
        if property["default"].as_object().is_some_and(|it| !it.is_empty()) {
            keys(page, &format!("{name}."), property);
            continue;
        }
        let default = match &property["default"] {
            _ if name == "format" => String::new(),
            serde_json::Value::Null => String::new(),
            // Weights are 32 bits wide.
            number if number.is_f64() => format!("`{}`", number.as_f64().unwrap() as f32),
            other => format!("`{}`", other.to_string().replace(',', ", ")),
        };
        let meaning = property["description"].as_str().unwrap_or_else(|| panic!("{name} has no doc comment"));
        writeln!(page, "| `{prefix}{name}` | {default} | {} |", meaning.replace('\n', " ")).unwrap();
    }
}

#[test]
fn the_settings_page_is_current() {
    let generator =
        || schemars::generate::SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true).into_generator();
    let mut page =
        format!("# Setting keys\n\n{NOTICE}\n\n[Settings](settings.md) says how the two files are found and read.\n");
    for (title, file, schema) in [
        ("The vault's", ".rootnote/config.toml", generator().into_root_schema_for::<VaultSettings>()),
        ("The machine's", "~/.config/rootnote/config.toml", generator().into_root_schema_for::<MachineSettings>()),
    ] {
        write!(page, "\n## {title}\n\n`{file}`\n\n| Key | Default | Meaning |\n|---|---|---|\n").unwrap();
        keys(&mut page, "", schema.as_value());
    }
    check_page("keys.md", &page);
}
