//! Writing in repositories as people have them: with edits under way, locks, filters, signing and hooks.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::harness::{Folder, eventually};

#[test]
fn the_persons_staged_and_unstaged_edits_stay_so() {
    let folder = Folder::committed(&[("n.md", "# A\na\n# B\nb\n# C\nc\n"), ("other.md", "")]);
    fs::set_permissions(folder.root.join("n.md"), PermissionsExt::from_mode(0o640)).unwrap();
    folder.write("n.md", "# A\nstaged\n# B\nb\n# C\nc\n");
    folder.write("other.md", "staged");
    folder.git(&["add", "-A"]);
    folder.write("n.md", "# A\nstaged\n# B\ntyped\n# C\nc\n");
    assert_eq!(folder.json(&["edit", "n", "--old", "c\n", "--new", "ours\n"]).get("checkpointed"), None);
    assert_eq!(
        folder.git(&["show", "HEAD:n.md", ":n.md"]),
        "# A\na\n# B\nb\n# C\nours\n# A\nstaged\n# B\nb\n# C\nours\n"
    );
    assert_eq!(
        (folder.read("n.md").as_str(), folder.status().as_str()),
        ("# A\nstaged\n# B\ntyped\n# C\nours\n", "MM n.md\nM  other.md\n")
    );
    assert_eq!(fs::metadata(folder.root.join("n.md")).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn edits_that_cannot_be_told_apart_are_committed_first_under_the_persons_name() {
    let folder = Folder::committed(&[("n.md", "a\n")]).set("ROOTNOTE_ACTOR", "agent");
    folder.write("n.md", "a\ntheirs\n");
    assert_eq!(folder.json(&["edit", "n", "--old", "theirs\n", "--new", ""])["checkpointed"], true);
    assert_eq!(
        folder.git(&["log", "-2", "--format=%an"]) + &folder.git(&["show", "HEAD~:n.md"]) + &folder.status(),
        "agent\nOwner\na\ntheirs\n"
    );
    folder.write("new.md", format!("key AKIA{}", "Q".repeat(16)));
    assert!(folder.refusal("append", json!({"note": "new", "text": "x"})).contains("an AWS access key"));
}

#[test]
fn a_brief_lock_is_waited_for() {
    let folder = Folder::committed(&[("n.md", "")]);
    folder.write(".git/index.lock", "");
    std::thread::scope(|scope| {
        scope.spawn(|| {
            eventually(|| folder.read("n.md") == "x\n");
            fs::remove_file(folder.root.join(".git/index.lock")).unwrap();
        });
        assert_eq!(folder.json(&["append", "n", "x"]).get("committed"), None);
    });
    assert_eq!(folder.git(&["rev-list", "--count", "HEAD"]) + &folder.status(), "2\n");
}

#[test]
fn a_stale_lock_stays_is_named_and_only_delays_the_commits() {
    let folder = Folder::committed(&[("n.md", "- a\n")]).daemon();
    folder.write(".git/index.lock", "");
    for text in ["b", "c"] {
        let written = folder.json(&["append", "n", text]);
        assert!(written["committed"] == false && written["why"].as_str().unwrap().contains("index.lock"));
    }
    assert!(folder.run(&["status"]).contains("not committed: 2") && folder.read("n.md") == "- a\n- b\n- c\n");
    fs::remove_file(folder.root.join(".git/index.lock")).unwrap();
    eventually(|| folder.json(&["status"]).get("troubles").is_none());
    assert_eq!(folder.git(&["show", "HEAD~:n.md", "HEAD:n.md"]) + &folder.status(), "- a\n- b\n- a\n- b\n- c\n");
}

#[test]
fn a_delayed_commit_does_not_undo_or_repeat_what_another_tool_has_committed_since() {
    let folder = Folder::committed(&[("n.md", "- a\n")]);
    folder.write(".git/index.lock", "");
    let written = folder.json(&["append", "n", "b"]);
    fs::remove_file(folder.root.join(".git/index.lock")).unwrap();
    folder.write("n.md", "- a\n- B\n- later\n");
    folder.commit_all();
    folder.listed();
    assert_eq!(folder.git(&["show", "HEAD:n.md"]) + &folder.status(), "- a\n- B\n- later\n");
    let sweeper = folder.git(&["rev-parse", "HEAD~"]);
    assert!(
        folder.refusal("revert", json!({"change": written["change"]})).contains(&format!("Revert {}", sweeper.trim()))
    );
}

#[test]
fn a_repository_that_is_busy_or_detached_takes_no_write() {
    let folder = Folder::committed(&[("n.md", "a")]);
    for (marker, cause) in [(".git/MERGE_HEAD", "merge"), (".git/rebase-merge/x", "rebase"), (".git/HEAD", "detached")]
    {
        folder.write(marker, folder.git(&["rev-parse", "HEAD"]));
        assert!(folder.refusal("append", json!({"note": "n", "text": "b"})).contains(cause));
        let _ = (
            fs::remove_file(folder.root.join(".git/MERGE_HEAD")),
            fs::remove_dir_all(folder.root.join(".git/rebase-merge")),
        );
    }
    assert_eq!(folder.read("n.md"), "a");
}

#[test]
fn without_a_git_identity_a_fallback_stands_in() {
    let folder = Folder::committed(&[("n.md", "")]);
    fs::write(folder.outside(".gitconfig"), "[user]\nuseConfigOnly = true\n").unwrap();
    folder.json(&["append", "n", "x"]);
    assert_eq!(folder.git(&["log", "-1", "--format=%an <%ae>"]), "rootnote <rootnote@localhost>\n");
}

#[test]
fn a_filtered_note_is_never_committed_as_plain_text() {
    let folder =
        Folder::with(&[(".gitattributes", "secret/** filter=git-crypt"), ("secret/n.md", "# Diagnosis\nalpha\n")]);
    folder.git(&["init", "-q"]);
    for side in ["clean", "smudge"] {
        folder.git(&["config", &format!("filter.git-crypt.{side}"), "tr a-zA-Z n-za-mN-ZA-M"]);
    }
    folder.commit_all();
    folder.write("secret/n.md", "typed\n# Diagnosis\nalpha\n");
    let written = folder.json(&["append", "n", "bravo"]);
    let stored =
        folder.git(&["cat-file", "-p", "HEAD:secret/n.md"]) + &folder.git(&["log", "--format=%B"]).to_lowercase();
    assert!(stored.starts_with("# Qvntabfvf\nnycun\n\noenib\n") && !stored.contains("diagnosis"), "{stored}");
    folder.call("revert", json!({"change": written["change"]}));
    assert_eq!(folder.read("secret/n.md"), "typed\n# Diagnosis\nalpha\n");

    folder.git(&["config", "filter.git-crypt.clean", "false"]);
    assert_eq!(folder.json(&["append", "n", "delta"])["committed"], false);

    folder.git(&["config", "--remove-section", "filter.git-crypt"]);
    assert!(
        folder
            .refusal("create_note", json!({"title": "x", "text": "charlie", "path": "secret/x.md"}))
            .contains("git-crypt")
    );
    assert!(folder.run(&["commit"]).contains("not set up"));
}

#[test]
fn converted_line_ends_split_indexes_sha256_and_enclosing_repositories_stay_clean() {
    for setup in [
        &["config", "core.autocrlf", "true"][..],
        &["update-index", "--split-index"],
        &["init", "--object-format=sha256"],
        &["init", ".."],
    ] {
        let folder = Folder::with(&[("n.md", "# A\r\na\r\n")]);
        if setup[0] != "init" {
            folder.git(&["init", "-q"]);
        }
        folder.git(setup);
        folder.git(&["add", "."]);
        folder.git(&["commit", "-qm", "Save"]);
        let version = folder.version("n");
        let added = folder.call("add_section", json!({"note": "n", "heading": "B", "text": "b"}));
        folder.call("edit", json!({"note": "n", "edits": [{"section": "a", "new": "x"}], "version": version}));
        folder.json(&["rename", "n", "m"]);
        folder.call("revert", json!({"change": added["change"]}));
        assert_eq!(
            [folder.read("m.md"), folder.git(&["status", "--porcelain", "."])],
            ["# A\r\nx\r\n", ""],
            "{setup:?}"
        );
        let cited = folder.json(&["read", &format!("r3-{}:2-2", version.as_str().unwrap())]);
        assert_eq!((&cited["path"], &cited["text"]), (&json!("m.md"), &json!("a")), "{setup:?}");
        assert_eq!(folder.json(&["history", "m"])["changes"].as_array().unwrap().len(), 5, "{setup:?}");
    }
}

#[test]
fn signing_is_honoured_and_hooks_run_only_if_the_machine_allows() {
    let script = |folder: &Folder, path: &str, text: &str| {
        folder.write(path, format!("#!/bin/sh\n{text}\n"));
        fs::set_permissions(folder.root.join(path), PermissionsExt::from_mode(0o755)).unwrap();
    };
    let folder = Folder::committed(&[("n.md", "")]);
    script(&folder, "../sign", "cat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo signed-here");
    script(
        &folder,
        ".git/hooks/pre-commit",
        "git diff --cached | grep -q forbidden && { echo not that >&2; exit 1; }; exit 0",
    );
    folder.git(&["config", "gpg.program", folder.outside("sign").to_str().unwrap()]);
    folder.git(&["config", "commit.gpgsign", "true"]);
    assert_eq!(folder.json(&["append", "n", "forbidden"]).get("committed"), None);
    assert!(folder.git(&["cat-file", "commit", "HEAD"]).contains("gpgsig signed-here"));
    folder.write("../home/config.toml", "[git]\nrun_hooks = true");
    assert!(folder.json(&["append", "n", "forbidden"])["why"].as_str().unwrap().contains("not that"));
}

#[test]
fn a_rename_keeps_text_that_was_only_staged_at_its_new_path() {
    let folder = Folder::committed(&[("a.md", "a")]);
    folder.write("b.md", "staged");
    folder.git(&["add", "b.md"]);
    fs::remove_file(folder.root.join("b.md")).unwrap();
    assert_eq!(folder.json(&["rename", "a", "b"])["checkpointed"], true);
    assert_eq!(folder.git(&["show", "HEAD~2:b.md", "HEAD:b.md"]) + &folder.status(), "stageda");
}

#[test]
fn a_repository_without_commits_takes_a_write_and_its_revert() {
    let folder = Folder::with(&[("n.md", "a\n")]);
    folder.git(&["init", "-q"]);
    assert_eq!(folder.json(&["history"])["changes"], json!([]));
    let written = folder.json(&["append", "n", "b"]);
    folder.call("revert", json!({"change": written["change"]}));
    assert_eq!(folder.read("n.md") + &folder.status(), "a\n");
}
