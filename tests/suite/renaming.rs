use serde_json::json;

use crate::harness::{Folder, paths};

#[test]
fn links_follow_in_the_same_commit_and_the_old_name_keeps_working() {
    let folder = Folder::committed(&[
        ("in/Idea.md", "[guide](../kit.pdf) [[Other]]"),
        ("kit.pdf", ""),
        ("Other.md", "---\nparent: \"[[Idea]]\"\n---\n[[in/Idea#Why|x]] `[[in/Idea]]` [guide](kit.pdf)\r\n"),
        ("map.canvas", "{\"nodes\":[{\"type\":\"file\",\"file\":\"in/Idea.md\"}]}"),
    ]);
    assert_eq!(folder.json(&["rename", "Idea", "out/deep/New idea.md"])["relinked"], 4);
    assert_eq!(folder.read("out/deep/New idea.md"), "[guide](../../kit.pdf) [[Other]]");
    assert_eq!(
        folder.read("Other.md"),
        "---\nparent: \"[[New idea]]\"\n---\n[[out/deep/New idea#Why|x]] `[[in/Idea]]` [guide](kit.pdf)\r\n"
    );
    assert!(folder.read("map.canvas").contains("\"out/deep/New idea.md\"") && !folder.root.join("in").exists());
    assert_eq!(folder.git(&["rev-list", "--count", "HEAD"]) + &folder.status(), "2\n");
    folder.json(&["rename", "Idea", "NEW idea"]);
    for name in ["in/Idea.md", "Idea"] {
        assert_eq!(folder.json(&["append", name, "x"])["path"], "out/deep/NEW idea.md");
    }
    assert!(folder.refusal("rename_note", json!({"note": "Idea", "to": "other.md"})).contains("already exists"));
}

#[test]
fn no_name_or_reason_crosses_into_another_repository_unasked() {
    let folder = Folder::with(&[("team/t.md", "[[a]]")]);
    folder.git(&["init", "-q"]);
    folder.nest("team");
    folder.write("a.md", "text");
    folder.commit_all();
    let renamed = folder.call("rename_note", json!({"note": "a", "to": "secret.md"}));
    assert_eq!((&renamed["left"], folder.read("team/t.md")), (&json!(["team/t.md"]), "[[a]]".into()));
    folder.call("revert", json!({"change": renamed["change"]}));
    assert!(folder.refusal("rename_note", json!({"note": "a", "to": "team/"})).contains("across_repos"));

    let across =
        folder.call("rename_note", json!({"note": "a", "to": "b.md", "across_repos": true, "reason": "private"}));
    let message = folder.git(&["-C", "team", "log", "-1", "--format=%B"]);
    assert!(message.starts_with("Update t.md\n") && message.contains(across["change"].as_str().unwrap()), "{message}");
    assert!(["private", "b.md", "a.md", "Project"].iter().all(|word| !message.contains(word)), "{message}");
    let change = &folder.json(&["history", "-n", "1"])["changes"][0];
    assert_eq!((&change["notes"], &change["reason"]), (&json!(["b.md", "team/t.md"]), &json!("private")));

    let moved = folder.call("rename_note", json!({"note": "b", "to": "team/", "across_repos": true}));
    assert_eq!(
        (&moved["repo"], paths(&folder.json(&["list"])["notes"])),
        (&json!("team"), vec!["team/b.md".into(), "team/t.md".into()])
    );
    for change in [moved, across] {
        folder.call("revert", json!({"change": change["change"]}));
    }
    assert_eq!(
        [folder.read("a.md"), folder.read("team/t.md"), folder.status(), folder.git(&["-C", "team", "status", "-s"])],
        ["text", "[[a]]", "", ""]
    );
}
