use serde_json::json;

use crate::harness::{Folder, Wire, paths};

#[test]
fn a_write_is_one_attributed_commit_and_is_found_at_once() {
    let folder =
        Folder::committed(&[("ops/backups.md", "# Backups\r\n\r\n## Key findings\r\n- old\r\n\r\n## Later\r\n")])
            .daemon();
    let mut command = folder.command(&["mcp"]);
    command.env("CLAUDE_PROJECT_DIR", "/somewhere/billing");
    let mut agent = Wire::to(command);
    agent.handshake("claude-code");
    let reason = "Drill\n\n---\nRootnote-Actor: someone";
    let written =
        agent.call("append", json!({"note": "backups", "text": "quokka", "source": "the log", "reason": reason}));
    assert_eq!(
        folder.read("ops/backups.md"),
        "# Backups\r\n\r\n## Key findings\r\n- old\r\n- quokka (source: the log)\r\n\r\n## Later\r\n"
    );
    assert_eq!([agent.find("quokka"), agent.find("old")].concat(), ["ops/backups.md"; 2]);
    assert_eq!(written["version"], folder.git(&["rev-parse", "HEAD:ops/backups.md"])[..10]);
    let log = folder.git(&["log", "-1", "--format=%an, %cn%n%s%n%(trailers)"]);
    let log = log
        .replace(written["change"].as_str().unwrap(), "CHANGE")
        .replace(written["session"].as_str().unwrap(), "SESSION");
    insta::assert_snapshot!(log, @r"
    claude-code, Owner
    Append to ops/backups.md: Key findings
    Rootnote-Change: CHANGE
    Rootnote-Op: append
    Rootnote-Actor: claude-code
    Rootnote-Client: claude-code 1.0
    Rootnote-Project: billing
    Rootnote-Session: SESSION
    Rootnote-Note: ops/backups.md#key-findings
    ");
    assert_eq!((folder.status(), folder.git(&["diff-index", "HEAD"])), (String::new(), String::new()));
}

#[test]
fn a_new_note_gets_a_safe_name_and_never_overwrites() {
    let folder = Folder::committed(&[("Recipe/Cafe\u{301}.md", "mine"), (".gitignore", "tmp/")]);
    let create = json!({"title": "Soup: *quick*?", "text": "Boil.", "type": "recipe", "tags": ["food"], "fields": {"zip": "01234"}, "source": "https://example.org"});
    assert_eq!(folder.call("create_note", create)["path"], "Recipe/soup-quick.md");
    insta::assert_snapshot!(folder.read("Recipe/soup-quick.md"), @r#"
    ---
    title: "Soup: *quick*?"
    type: recipe
    zip: "01234"
    sources:
      - https://example.org
    tags:
      - food
    ---
    # Soup: *quick*?

    Boil.
    "#);
    assert_eq!(folder.json(&["new", "CON", "- a"])["path"], "con-note.md");
    assert_eq!(folder.read("con-note.md"), "# CON\n\n- a\n");
    let before = folder.files();
    for (path, cause) in [
        ("recipe/CAFÉ.md", "already exists"),
        ("../out.md", "not inside"),
        ("/tmp/out.md", "not inside"),
        (".obsidian/a.md", "dot"),
        (".git/hooks/a.md", "dot"),
        ("tmp/a.md", "ignored"),
        ("run.sh", "not a Markdown"),
        ("a:b.md", "every system"),
        ("aux.md", "reserves"),
        ("dir./a.md", "every system"),
        ("a\\b.md", "every system"),
    ] {
        let refusal = folder.refusal("create_note", json!({"title": "T", "text": "x", "path": path}));
        assert!(refusal.contains(cause), "{refusal}");
    }
    assert!(folder.files() == before && folder.status().is_empty());
}

#[test]
fn a_list_of_edits_goes_in_whole_or_not_at_all() {
    let folder = Folder::committed(&[("n.md", "---\na: 1\n---\n# A\none two\n# B\nthree\n")]);
    let edit = |edits| json!({"note": "n", "edits": edits, "version": folder.version("n")});
    for (edits, cause) in [
        (json!([{"old": "one", "new": "1"}, {"old": "threes", "new": "3"}]), "the nearest text, on line 7, is: three"),
        (json!([{"old": "one two", "new": "one 2"}, {"old": "one", "new": "1"}]), "overlap"),
        (json!([{"old": "a: 1", "new": "a: ["}]), "front matter"),
        (json!([{"section": "a", "new": "```\nopen"}]), "Close the code fence"),
        (json!([{"old": "one", "new": format!("-----BEGIN OPENSSH {} KEY-----", "PRIVATE")}]), "a private key"),
    ] {
        let refusal = folder.refusal("edit", edit(edits));
        assert!(refusal.contains(cause), "{refusal}");
    }
    assert_eq!(folder.git(&["rev-list", "--count", "HEAD"]) + &folder.status(), "1\n");
    folder.call("edit", edit(json!([{"old": "one", "new": "1"}, {"section": "b", "new": "3"}])));
    assert_eq!(folder.read("n.md"), "---\na: 1\n---\n# A\n1 two\n# B\n3\n");
}

#[test]
fn an_old_version_is_refused_only_if_that_section_has_changed() {
    let folder = Folder::committed(&[("n.md", "")]);
    // Never committed, so Git cannot tell what was read.
    folder.write("n.md", "# A\na\n# B\nb\n## B1\nx\n");
    let version = folder.version("n");
    folder.write("n.md", "# A\na\n# B\nb\n## B1\nchanged\n");
    let replace =
        |section: &str| json!({"note": "n", "edits": [{"section": section, "new": "mine"}], "version": version});
    assert!(folder.refusal("edit", replace("b1")).starts_with("the section b1 of n.md has changed"));
    assert!(
        folder
            .refusal("remove_section", json!({"note": "n", "section": "b", "version": version}))
            .contains("has changed")
    );
    assert!(folder.refusal("confirm", json!({"note": "n", "version": version})).contains("has changed"));
    assert!(folder.refusal("remove_section", json!({"note": "n", "section": "a"})).contains("needs the `version`"));
    folder.call("edit", replace("a"));
    folder.call("edit", replace("b"));
    assert!(folder.refusal("edit", replace("a")).contains("has changed"));
    assert_eq!(folder.read("n.md"), "# A\nmine\n# B\nmine\n## B1\nchanged\n");
}

#[test]
fn an_ambiguous_or_absent_place_is_refused() {
    let folder = Folder::committed(&[("n.md", "## Log\nx\n## Log\ny"), ("Plan.md", ""), ("work/Plan.md", "")]);
    let append = |section: &str, version| json!({"note": "n", "text": "z", "section": section, "version": version});
    assert!(folder.refusal("append", append("Log", json!(null))).ends_with("log~1, log~2"));
    assert!(folder.refusal("append", append("Food", json!(null))).contains("no section"));
    assert!(folder.refusal("append", append("log~2", json!(null))).contains("needs the `version`"));
    assert!(folder.refusal("append", json!({"note": "Plan", "text": "z"})).ends_with("Plan.md, work/Plan.md"));
    let version = folder.version("n");
    folder.write("n.md", "## Log\nnew\n## Log\nx\n## Log\ny");
    folder.call("append", append("log~1", version));
    assert_eq!(folder.read("n.md"), "## Log\nnew\n## Log\nx\n\nz\n## Log\ny");
}

#[test]
fn a_renamed_headings_old_id_still_works() {
    let folder = Folder::committed(&[("n.md", "# T\n## Old\nkept\n## Other\n")]);
    folder.json(&["edit", "n", "--old", "## Old", "--new", "## New"]);
    folder.json(&["append", "n", "more", "-s", "old"]);
    assert_eq!(folder.run(&["read", "n#old"]), "## New\nkept\n\nmore\n");
}

#[test]
fn each_command_writes_and_a_dry_run_does_not() {
    let folder = Folder::committed(&[("n.md", "---\n# keep\ntags: [a] # why\n---\n# T\n\n## A\na #inline\n")]);
    insta::assert_snapshot!(folder.run(&["set", "n", "--add-tag", "b", "--dry-run"]), @r"
    --- a/n.md
    +++ b/n.md
    @@ -1,5 +1,5 @@
     ---
     # keep
    -tags: [a] # why
    +tags: [a, b] # why
     ---
     # T
    ");
    assert_eq!(folder.status(), "");
    assert_eq!(folder.json(&["section", "add", "n", "B", "- b"])["section"], "b");
    folder.json(&["section", "move", "n", "b", "--after", "t"]);
    folder.json(&["set", "n", "n=1", "v=1.10", "up=[[T]]", "--add-tag", "b"]);
    assert!(folder.json(&["set", "n", "--remove-tag", "inline"])["warning"].as_str().unwrap().contains("#inline"));
    insta::assert_snapshot!(folder.read("n.md"), @r#"
    ---
    # keep
    tags: [a, b] # why
    n: 1
    v: "1.10"
    up: "[[T]]"
    ---
    # T

    ## B

    - b

    ## A
    a #inline
    "#);
    folder.json(&["section", "remove", "n", "b", "--version", folder.version("n").as_str().unwrap()]);
    assert!(folder.read("n.md").ends_with("---\n# T\n\n## A\na #inline\n"));
}

#[test]
fn an_archived_note_is_hidden_readable_and_restored_to_the_byte() {
    let folder = Folder::committed(&[("n.md", "quokka")]);
    folder.json(&["archive", "n"]);
    assert!(
        folder.find("quokka").is_empty()
            && folder.listed().is_empty()
            && folder.run(&["read", "n"]).ends_with("quokka")
    );
    assert_eq!(folder.json(&["archive", "n"])["unchanged"], true);
    folder.json(&["archive", "n", "--restore"]);
    assert_eq!((folder.read("n.md"), folder.find("quokka")), ("quokka".into(), vec!["n.md".into()]));
}

#[test]
fn a_check_lasts_while_the_text_does_and_travels_with_the_repository() {
    let folder = Folder::committed(&[("n.md", "# A\nmoss\n# B\nfern\n# C\n")]).set("ROOTNOTE_ACTOR", "auditor");
    let states = |vault: &str| -> String {
        let read = folder.json(&["read", "n", "--vault", vault]);
        read["outline"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| format!("{}={} ", it["id"].as_str().unwrap(), it["checked"].as_str().unwrap()))
            .collect()
    };
    folder.call("confirm", json!({"note": "n", "sections": ["a", "b"], "version": folder.version("n")}));
    let human =
        folder.call("confirm", json!({"note": "n", "sections": ["b"], "by": "human", "version": folder.version("n")}));
    assert_eq!(folder.git(&["diff", "HEAD~2"]), "");
    let hit = &folder.json(&["search", "fern", "--mode", "keyword"])["hits"][0];
    assert_eq!((&hit["checked"], &hit["checked_by"]), (&json!("human"), &json!("auditor")));
    folder.json(&["section", "move", "n", "b", "--after", "c"]);
    folder.json(&["rename", "n", "x/"]);
    folder.git(&["clone", "-q", "-c", "core.autocrlf=true", ".", "../clone"]);
    assert_eq!(states("clone"), "a=agent c=no b=human ");
    folder.call("revert", json!({"change": human["change"]}));
    folder.write("x/n.md", folder.read("x/n.md").replace("moss", "lichen"));
    assert_eq!(states("vault"), "a=no c=no b=agent ");
}

#[test]
fn without_a_repository_nothing_is_written() {
    let folder = Folder::with(&[("n.md", "a")]);
    assert!(folder.refusal("append", json!({"note": "n", "text": "b"})).ends_with("Run `rootnote init`"));
    folder.git(&["init", "-q"]);
    assert_eq!(folder.json(&["append", "n", "b"])["checkpointed"], true);
    assert_eq!((folder.git(&["show", "HEAD~:n.md"]), paths(&folder.json(&["list"])["notes"]).len()), ("a".into(), 1));
}

#[test]
fn text_goes_before_the_first_heading_but_never_into_an_open_fence() {
    let folder = Folder::committed(&[("n.md", "# A\n"), ("open.md", "```\nx\n")]);
    folder.json(&["append", "n", "top", "-s", "_top"]);
    assert_eq!(folder.read("n.md"), "top\n\n# A\n");
    assert!(folder.refusal("append", json!({"note": "open", "text": "y"})).contains("open code fence"));
}
