use crate::harness::Folder;

#[test]
fn hits_show_the_matching_line_and_the_heading_trail() {
    let folder = Folder::example();
    insta::assert_snapshot!(folder.run(&["search", "office", "safe", "-n", "1", "--mode", "keyword"]), @r"
    ops/Backups.md:16  Backups › Restore  1.10  r3-d45ad6a37a:13-23
        1. Stop the lending service, so that nobody borrows against old data.
        2. Fetch the newest dump from cold storage and decrypt it with the key from the office safe.
        3. Load it into an empty database:

    Linked notes
      journal/2026-10-09.md  via ops/Backups.md
      incidents/OPS-0712 Disk full on the database host.md  via ops/Backups.md
      ops/Postgres.md  via ops/Backups.md
    ");
    assert_eq!(folder.run(&["search", "quokka", "--mode", "keyword"]), "Nothing known.\n");
}

#[test]
fn colour_is_only_for_a_terminal_and_notes_cannot_drive_it() {
    let folder = Folder::with(&[("a.md", "# T\u{1b}]0;x\u{7}\nmoss \u{1b}[2J \u{9b}2J")]);
    let search = ["search", "moss", "--mode", "keyword"];
    assert!(!folder.run(&search).contains(['\u{1b}', '\u{7}', '\u{9b}']));
    assert!(!folder.run(&[&search[..], &["--json"]].concat()).contains(['\u{1b}', '\u{9b}']));
    let coloured = folder.set("CLICOLOR_FORCE", "1").run(&search);
    assert!(coloured.contains("\u{1b}[31mmoss\u{1b}[0m") && !coloured.contains("\u{1b}[2J"));
}

#[test]
fn exit_codes_tell_refusals_from_wrong_usage() {
    let folder = Folder::with(&[]);
    assert_eq!(
        folder.run(&["read", "a"]),
        "[stderr]\nerror: there is no note \"a\"\nnext: Search for it, or list the notes\n[exit 1]\n"
    );
    assert_eq!(
        folder.run(&["--json", "read", "a"]),
        "{\"refused\":\"there is no note \\\"a\\\"\",\"next\":\"Search for it, or list the notes\"}\n[exit 1]\n"
    );
    assert!(folder.run(&["search"]).ends_with("[exit 2]\n"));
    assert!(folder.run(&["call", "recall", "{oops"]).contains("not valid JSON"));
    assert!(folder.run(&["completions", "bash"]).contains("graph-path"));
}

#[test]
fn doctor_names_what_to_mend() {
    let folder = Folder::with(&[("a.md", "")]).daemon().model();
    folder.json(&["init"]);
    folder.json(&["index"]);
    let states = |report: &serde_json::Value| -> String {
        report["checks"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| format!("{}={} ", it["name"].as_str().unwrap(), it["state"].as_str().unwrap()))
            .collect()
    };
    let watcher = if cfg!(target_os = "linux") { "ok" } else { "warning" };
    assert_eq!(
        states(&folder.json(&["doctor"])),
        format!("vault=ok settings=ok git=ok model=ok runtime=ok watcher={watcher} index=ok notes=ok ")
    );
    folder.write(".rootnote/config.toml", "exclude = 3");
    folder.git(&["checkout", "-q", "--detach"]);
    let seen = folder.run(&["doctor"]);
    assert!(
        seen.contains("failed   settings") && seen.contains("git switch") && seen.ends_with("[exit 1]\n"),
        "{seen}"
    );
}

#[test]
#[cfg(unix)]
fn no_command_prints_a_control_character_from_a_note_a_name_or_a_commit() {
    let nasty = "\u{1b}]0;x\u{7}\u{9b}2J\u{8}\u{202e}";
    let text = format!("---\nk: \"\\e[2J\"\n---\n# T{nasty}\nmoss {nasty}\rover [[b]] [[ghost{nasty}]] #t{nasty}\n");
    let name = format!("a{nasty}\r.md");
    let folder = Folder::committed(&[(&name, &text), ("b.md", &format!("---\n{nasty}: [\n---\n"))]);
    folder.write(&name, format!("{text}more{nasty}"));
    folder.git(&["commit", "-qam", nasty, "--author", &format!("x{nasty} <x@example.org>")]);
    folder.write(&format!("c{nasty}.md"), b"\xff");
    let head = folder.git(&["rev-parse", "HEAD"]);
    let commands = [
        &["search", "moss", "--mode", "keyword"][..],
        &["read", &name],
        &["read", &name, "--outline"],
        &["read", "b"],
        &["read", "a"],
        &["list"],
        &["links", &name],
        &["links", "b"],
        &["graph"],
        &["graph", "--format", "dot"],
        &["graph", "--format", "mermaid"],
        &["status"],
        &["doctor"],
        &["history"],
        &["history", "--change", head.trim()],
        &["append", &name, "x", "--dry-run"],
        &["edit", &name, "--old", "moss x", "--new", ""],
        &["commit", "--dry-run"],
    ];
    for command in commands {
        for seen in [folder.run(command), folder.run(&[command, &["--json"]].concat())] {
            assert!(
                !seen.contains("[exit 2]")
                    && !seen.contains(|it: char| (it.is_control() && it != '\n') || it == '\u{202e}'),
                "{command:?}: {seen:?}"
            );
        }
    }
}

#[test]
fn stdin_gives_one_text_and_its_limit_is_named() {
    let folder = Folder::committed(&[("a.md", "one two")]);
    let twice = folder.run_with_stdin(&["edit", "a", "--old", "one", "--new", "-", "--old", "two", "--new", "-"], "1");
    assert!(twice.contains("only one text can come from stdin") && folder.read("a.md") == "one two", "{twice}");
    // The limit falls within a character.
    assert!(folder.run_with_stdin(&["append", "a", "-"], &"ö".repeat(5 << 20)).contains("limit of 8 MB"));
}

#[test]
fn a_list_that_is_cut_says_how_to_go_on() {
    let folder = Folder::committed(&[("a.md", "[[b]] [[c]]"), ("b.md", ""), ("c.md", "")]);
    folder.json(&["set", "a", "n=1"]);
    folder.json(&["set", "a", "n=2"]);
    for command in [&["links", "a"][..], &["history"], &["knowledge", "list"], &["record", "history", "a"], &["list"]] {
        assert!(folder.run(&[command, &["-n", "1"]].concat()).contains("continue with --cursor 1"), "{command:?}");
    }
}
