//! The help: commands grouped by task, each with an example.

use std::fmt::Write;

use clap::{Command, CommandFactory};

use super::arguments::Arguments;
use super::terminal::HEADING;

/// Each task with its commands, and for each of those what follows its name in an example.
pub const TASKS: [(&str, &[(&str, &str)]); 8] = [
    (
        "Start",
        &[
            ("init", "~/Notes"),
            ("setup", "claude-code"),
            ("serve", "--listen 127.0.0.1:8000"),
            ("status", ""),
            ("doctor", "--all"),
        ],
    ),
    (
        "Find and read",
        &[
            ("search", "\"how long does a restore take?\" --folder ops"),
            ("read", "Backups --section key-findings"),
            ("list", "--type decision --where status=accepted"),
            ("links", "Backups --depth 2"),
            ("graph", "Backups --format mermaid"),
            ("graph-path", "Home Postgres"),
            ("chat", "\"what did we decide about reminders?\""),
        ],
    ),
    (
        "Write",
        &[
            ("new", "Parking \"Come by bicycle.\" --type howto"),
            ("append", "Backups \"The drill took 40 minutes\" --source \"desk log\""),
            ("edit", "Parking --old bicycle --new tram"),
            ("section", "add Parking Visitors \"Ring at the gate.\""),
            ("set", "Parking status=open"),
            ("rename", "Parking ops/"),
            ("archive", "Parking"),
            ("relate", "Backups depends_on Postgres"),
        ],
    ),
    (
        "Check and undo",
        &[
            ("history", "--actor claude-code --since 7d"),
            ("revert", "5f0c2a9e41b7"),
            ("confirm", "Backups --version 9f2c41d07a"),
            ("review", "1a2b3c4d accept"),
            ("dream", "--dry-run"),
            ("knowledge", "show Backups"),
            ("memories", "list"),
        ],
    ),
    (
        "Records",
        &[
            ("schema", "add book pages:number,min=1 shelf:choice,choices=home/office"),
            ("record", "create book Dune pages=412"),
            ("sql", "\"SELECT title FROM book WHERE pages > :least\" least=300"),
            ("view", "run running-low below=5"),
            ("extension", "approve stock"),
            ("export", "~/out --format csv"),
        ],
    ),
    ("Keep copies", &[("commit", "--dry-run"), ("sync", "--commit"), ("repos", ""), ("backup", "~/Backups")]),
    (
        "Agents",
        &[
            ("mcp", "--read-only --tools records"),
            ("call", "recall '{\"query\": \"backups\"}'"),
            ("context", "how do we deploy"),
            ("workspace", "create billing --write work/billing"),
            ("code", "add ~/code/billing"),
            ("user", "token Owner report"),
            ("hook", "--client claude-code"),
        ],
    ),
    (
        "The machine",
        &[
            ("index", "--no-embed"),
            ("embed", "--retry-failed"),
            ("model", "list"),
            ("eval", "questions.jsonl"),
            ("daemon", "status"),
            ("completions", "bash"),
        ],
    ),
];

const FIRST_STEPS: [&str; 4] = ["init", "search", "setup", "history"];

pub fn example(name: &str) -> Option<String> {
    let found = TASKS.iter().flat_map(|it| it.1).find(|it| it.0 == name);
    found.map(|(name, rest)| format!("rootnote {name} {rest}").trim_end().to_owned())
}

/// The grammar with all this in it, which only a request for help needs.
pub fn command() -> Command {
    let (plain, mut listing) = (Arguments::command(), String::new());
    for (task, commands) in TASKS {
        let _ = writeln!(listing, "{HEADING}{task}:{HEADING:#}");
        for command in commands.iter().filter_map(|it| plain.find_subcommand(it.0)) {
            let _ = writeln!(listing, "  {:<12} {}", command.get_name(), command.get_about().unwrap_or_default());
        }
        listing.push('\n');
    }
    let examples: String = FIRST_STEPS.into_iter().filter_map(example).map(|it| format!("  {it}\n")).collect();
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{listing}{HEADING}Options:{HEADING:#}\n{{options}}\n\n\
         {HEADING}Examples:{HEADING:#}\n{examples}\n`rootnote COMMAND --help` has each command's arguments.\n"
    );
    plain.help_template(template).mut_subcommands(|command| match example(command.get_name()) {
        Some(example) => command.after_help(format!("{HEADING}Example:{HEADING:#}\n  {example}")),
        None => command,
    })
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[test]
    fn each_command_is_under_one_task() {
        let mut listed: Vec<_> = TASKS.iter().flat_map(|it| it.1).map(|it| it.0.to_owned()).collect();
        let mut all: Vec<_> = Arguments::command().get_subcommands().map(|it| it.get_name().to_owned()).collect();
        [&mut listed, &mut all].into_iter().for_each(|it| it.sort());
        assert_eq!(listed, all);
    }

    #[test]
    fn each_command_in_the_help_and_the_docs_is_valid() {
        let project = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
        let pages = std::fs::read_dir(project.join("docs"))
            .unwrap()
            .map(|it| it.unwrap().path())
            .chain([project.join("README.md")]);
        let pages: String = pages.filter_map(|it| std::fs::read_to_string(it).ok()).collect();
        let in_blocks: String =
            pages.split("```").skip(1).step_by(2).map(|it| it.replace("\\\n", " ").replace(['[', ']'], "")).collect();
        let in_docs =
            in_blocks.lines().map(|it| it.trim_start_matches("$ ").to_owned()).filter(|it| it.starts_with("rootnote "));
        let lines: Vec<_> = in_docs.chain(TASKS.iter().flat_map(|it| it.1).filter_map(|it| example(it.0))).collect();
        assert!(lines.len() > 90);
        let invalid = |line: &String| {
            Arguments::try_parse_from(shlex::split(line).unwrap()).err().map(|it| format!("{line}\n{it}"))
        };
        assert_eq!(lines.iter().filter_map(invalid).collect::<String>(), "");
    }
}
