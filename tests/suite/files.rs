//! Which files count, and that no odd one hides the others.

use serde_json::json;

use crate::harness::{Folder, contents, paths};

#[test]
fn reading_changes_no_byte_in_the_vault() {
    let folder = Folder::example().model();
    folder.commit_all();
    let before = contents(&folder.root);
    for command in [
        &["index"][..],
        &["search", "backup"],
        &["read", "Backups"],
        &["status"],
        &["graph"],
        &["doctor"],
        &["index", "--rebuild"],
    ] {
        folder.json(command);
    }
    assert!(contents(&folder.root) == before);
}

#[test]
#[cfg(target_os = "linux")]
fn alike_names_are_separate_notes_under_their_real_paths() {
    let names =
        ["Docs/TODO.md", "Docs/todo.md", "q3 plan.md", "q3-plan.md", "q3_plan.md", "x #1 100%.MD", "y.markdown"];
    let folder = Folder::with(&names.map(|name| (name, name)));
    assert_eq!(folder.listed(), names);
    for name in names {
        assert_eq!(folder.call("read_note", json!({"note": name}))["text"], name);
    }
}

#[test]
fn ignore_rules_hold_and_nested_repositories_follow_their_own() {
    let folder = Folder::with(&[
        (".gitignore", "\u{feff}*.tmp.md\r\n/team/\r\n/minds/\r\nbuild/\r\n"),
        (".rootnote/config.toml", "\u{feff}exclude = [\"private/\"]\r\n"),
        (".obsidian/app.json", r#"{"userIgnoreFilters": ["Templates/", "/draft$|draft\\.md/"]}"#),
        ("a.md", "[[daily]]"),
        ("a.tmp.md", ""),
        ("build/b.md", ""),
        (".trash/c.md", ""),
        ("private/d.md", ""),
        ("private/.git/HEAD", ""),
        ("templates/daily.md", ""),
        ("old draft.md", ""),
        ("sub/.gitignore", "!kept.tmp.md"),
        ("sub/kept.tmp.md", ""),
        ("team/.git/info/exclude", "mine.md"),
        ("team/e.tmp.md", ""),
        ("team/mine.md", ""),
        ("minds/loose.md", ""),
        ("minds/laptop/.git", ""),
        ("minds/laptop/f.md", ""),
    ]);
    assert_eq!(folder.listed(), ["a.md", "minds/laptop/f.md", "sub/kept.tmp.md", "team/e.tmp.md"]);
    let stats = folder.json(&["status"]);
    assert_eq!(
        (&stats["repos"], paths(&stats["skipped"])),
        (&json!(["minds/laptop", "team"]), vec!["old draft.md".into(), "templates/daily.md".into()])
    );
    assert_eq!(paths(&folder.json(&["links", "a"])["out"]), ["templates/daily.md"]);
    assert!(folder.refusal("read_note", json!({"note": "private/d.md"})).starts_with("there is no note"));
}

#[test]
fn a_misspelt_or_newer_setting_is_refused_before_anything_is_indexed() {
    let folder = Folder::with(&[(".rootnote/config.toml", "format = 1\nexcludes = [\"private\"]")]);
    let refusal = folder.refusal("stats", json!({}));
    assert!(refusal.contains("line 2") && refusal.contains("`exclude`"), "{refusal}");
    folder.write(".rootnote/config.toml", "format = 2\nanything = 1");
    assert!(folder.refusal("stats", json!({})).ends_with("Upgrade rootnote"));
}

#[test]
fn a_bad_file_is_named_and_hides_no_other() {
    let folder = Folder::with(&[
        ("good.md", "moss"),
        ("yaml.md", "---\na: 1\nb: [\n---\nmoss"),
        ("a.sync-conflict-20310409-081500-ABCDEFG.md", "moss"),
    ]);
    folder.write("latin.md", b"moss caf\xe9");
    folder.write("huge.md", "moss ".repeat(3_400_000));
    assert_eq!(folder.find("moss"), ["good.md", "yaml.md"]);
    let stats = folder.json(&["status"]);
    assert_eq!(paths(&stats["skipped"]), ["a.sync-conflict-20310409-081500-ABCDEFG.md", "huge.md", "latin.md"]);
    assert_eq!(paths(&stats["warnings"]), ["yaml.md"]);
    assert_eq!(
        folder.refusal("read_note", json!({"note": "latin"})),
        "latin.md is not UTF-8 text | Save it again with the UTF-8 encoding"
    );
    assert!(folder.refusal("read_note", json!({"note": "huge"})).contains("16 MB"));
    folder.write("latin.md", "moss café");
    assert_eq!(folder.find("cafe"), ["latin.md"]);
}

#[test]
fn payloads_are_skipped_and_the_words_around_them_are_found() {
    let scene = format!(
        "---\nexcalidraw-plugin: parsed\n---\n# Text Elements\nquokka ^a1\n\n%%\n# Drawing\n```json\n{}\n```\n%%",
        "{\"type\": \"ellipse\"},\n".repeat(1_000_000)
    );
    let picture = format!("moss ![](data:image/png;base64,{}) fern", "QUJD".repeat(7_500_000));
    let folder = Folder::with(&[("d.excalidraw.md", &scene), ("p.md", &picture)]);
    let mut agent = folder.mcp();
    assert_eq!(
        [agent.find("quokka"), agent.find("ellipse"), agent.find("moss"), agent.find("fern")].concat(),
        ["d.excalidraw.md", "p.md", "p.md"]
    );
    assert_eq!(agent.call("stats", json!({}))["passages"], 4);
    assert!(agent.call("read_note", json!({"note": "p"}))["text"].as_str().unwrap().ends_with("left out]) fern"));
}

#[test]
#[cfg(unix)]
fn an_unreadable_file_or_folder_is_named_with_the_remedy() {
    use std::os::unix::fs::PermissionsExt;
    let folder = Folder::with(&[("good.md", "moss"), ("closed.md", "moss"), ("shut/a.md", "moss")]);
    let set_mode = |mode| {
        ["closed.md", "shut"]
            .map(|path| std::fs::set_permissions(folder.root.join(path), PermissionsExt::from_mode(mode)).unwrap())
    };
    set_mode(0o000);
    let output = crate::daemon::without_privileges(&folder, &["status"]).output().unwrap();
    set_mode(0o700);
    let seen = folder.transcript(&output);
    assert!(
        seen.contains("Notes         1\n")
            && seen.contains("cannot read closed.md: Permission denied")
            && seen.contains("shut  it cannot be read"),
        "{seen}"
    );
    assert_eq!(folder.find("moss").len(), 3);
}

#[test]
fn the_vault_is_never_the_bare_working_directory() {
    let folder = Folder::with(&[("deep/a.md", "")]).set("ROOTNOTE_VAULT", "");
    let inside = |arguments: &[&str]| {
        folder.transcript(&folder.command(arguments).current_dir(folder.root.join("deep")).output().unwrap())
    };
    assert!(inside(&["list"]).contains("no vault was given"));
    folder.write(".obsidian/app.json", "{}");
    assert_eq!(inside(&["list"]), "deep/a.md  a\n");
    assert!(inside(&["mcp"]).contains("no vault was given"));
    inside(&["init", ".."]);
    assert_eq!(folder.run(&["list"]), "deep/a.md  a\n");
    assert!(!inside(&["mcp"]).contains("no vault"));
    insta::assert_snapshot!(folder.run(&["list", "--vault", "missing"]), @r"
    [stderr]
    error: the vault missing does not exist
    next: Give the folder that holds your notes with --vault DIR, or create one with `rootnote init DIR`
    [exit 1]
    ");
}
