use serde_json::{Value, json};

use crate::harness::{Folder, eventually};

fn summary(history: &Value) -> Vec<String> {
    let line = |it: &Value| {
        format!("{} {} {}", it["actor"].as_str().unwrap(), it["op"].as_str().unwrap(), it["notes"][0].as_str().unwrap())
    };
    history.as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_notes_history_follows_renames_by_any_tool() {
    let folder = Folder::committed(&[("a.md", "one\ntwo\nthree\n"), ("other.md", ""), (".env", "KEY=1")])
        .set("ROOTNOTE_ACTOR", "agent");
    let appended = folder.json(&["append", "a", "four", "-m", "Because"]);
    folder.json(&["rename", "a", "b"]);
    folder.git(&["mv", "b.md", "c.md"]);
    folder.write("c.md", folder.read("c.md") + "five\n");
    folder.commit_all();
    folder.json(&["new", "a"]);
    let history = |arguments: &[&str]| summary(&folder.json(&[&["history"], arguments].concat())["changes"]);
    assert_eq!(
        history(&["c"]),
        ["Owner commit c.md", "agent rename_note b.md", "agent append a.md", "Owner commit a.md"]
    );
    assert_eq!(history(&["a"]), ["agent create_note a.md"]);
    assert_eq!(
        [
            history(&["--actor", "OWNER"]).len(),
            history(&["--since", "1d"]).len(),
            history(&["--since", "2999-01-01"]).len()
        ],
        [2, 5, 0]
    );
    assert_eq!(summary(&folder.json(&["status"])["recent"]), history(&[]));

    let id = appended["change"].as_str().unwrap();
    let full = &folder.json(&["history", "--change", &id[..8]])["changes"][0];
    assert_eq!(
        (&full["reason"], &full["diff"]),
        (&json!("Because"), &json!("--- a/a.md\n+++ b/a.md\n@@ -2,2 +2,4 @@\n two\n three\n+\n+four\n"))
    );
    assert_eq!(folder.run(&["read", "c", "--at", id]), "one\ntwo\nthree\n\nfour\n");
    assert!(
        !folder
            .run(&["history", "--change", folder.git(&["rev-list", "--max-parents=0", "HEAD"]).trim()])
            .contains("KEY")
    );
    assert!(folder.refusal("history", json!({"since": "last week"})).contains("7d"));
}

#[test]
fn history_comes_back_without_the_cache_and_follows_a_rewritten_branch() {
    let folder = Folder::committed(&[("a.md", "")]);
    let [first, second] = ["x", "y"].map(|text| folder.json(&["append", "a", text])["change"].clone());
    let ids = || {
        folder.json(&["history", "--actor", "Owner", "-n", "2"])["changes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["id"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(ids(), [second.clone(), first.clone()]);
    std::fs::remove_dir_all(folder.outside("home")).unwrap();
    assert_eq!(ids(), [second, first.clone()]);
    folder.git(&["reset", "-q", "--hard", "HEAD~"]);
    assert_eq!(ids()[0], first);
}

#[test]
fn commit_takes_the_persons_notes_and_needs_consent_for_a_mass_deletion() {
    let folder = Folder::with(&[]);
    (0..50).for_each(|number| folder.write(&format!("{number}.md"), format!("note {number}")));
    folder.commit_all();
    for (path, text) in [("0.md", "edited"), ("pic.png", "p"), (".env", "KEY=1"), (".obsidian/app.json", "{}")] {
        folder.write(path, text);
    }
    assert_eq!(
        folder.json(&["commit", "--dry-run"]),
        json!({"repos": [{"repo": ".", "changed": ["0.md", "pic.png"], "deleted": []}]})
    );
    folder.json(&["commit", "-m", "Mine"]);
    assert_eq!(folder.status(), "?? .env\n?? .obsidian/\n");
    assert_eq!(folder.run(&["commit"]), "Nothing to commit.\n");

    std::fs::create_dir(folder.root.join("moved")).unwrap();
    (0..50).for_each(|number| {
        std::fs::rename(folder.root.join(format!("{number}.md")), folder.root.join(format!("moved/{number}.md")))
            .unwrap()
    });
    folder.json(&["commit"]);
    std::fs::remove_dir_all(folder.root.join("moved")).unwrap();
    assert!(folder.run(&["commit"]).contains("50 notes in $TOP/vault are deleted or empty"));
    folder.json(&["commit", "--allow-deletions"]);
    assert_eq!(folder.git(&["ls-files"]), "pic.png\n");
}

#[test]
fn an_uncommitted_note_that_is_deleted_comes_back_from_a_snapshot() {
    let folder = Folder::committed(&[("../home/config.toml", "[git]\nsnapshot_seconds = 1"), ("a.md", "")]).daemon();
    folder.listed();
    folder.write("draft.md", "an evening's work");
    let newest =
        || folder.json(&["history"])["changes"].as_array().unwrap().iter().find(|it| it["op"] == "snapshot").cloned();
    eventually(|| newest().is_some());
    assert_eq!(folder.git(&["rev-list", "--count", "HEAD"]) + &folder.status(), "1\n?? draft.md\n");
    std::fs::remove_file(folder.root.join("draft.md")).unwrap();
    folder.call("revert", json!({"note": "draft.md", "to": newest().unwrap()["id"]}));
    assert_eq!(folder.read("draft.md"), "an evening's work");
}

#[test]
fn automatic_commits_are_opt_in() {
    let folder = Folder::committed(&[("../home/config.toml", "[git]\nauto_commit_seconds = 1"), ("a.md", "")]).daemon();
    folder.listed();
    folder.write("a.md", "typed");
    eventually(|| folder.git(&["show", "HEAD:a.md"]) == "typed");
    assert_eq!(folder.git(&["log", "-1", "--format=%an"]), "Owner\n");
}

#[test]
fn a_write_to_a_note_that_the_person_has_moved_keeps_its_history_whole() {
    let folder = Folder::committed(&[("a.md", "text\n")]);
    std::fs::rename(folder.root.join("a.md"), folder.root.join("b.md")).unwrap();
    folder.json(&["append", "b", "more"]);
    assert_eq!(
        summary(&folder.json(&["history", "a"])["changes"]),
        ["Owner append b.md", "Owner checkpoint b.md", "Owner commit a.md"]
    );
    assert_eq!(folder.status(), "");
}
