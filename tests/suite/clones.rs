//! Clones that lack something: sparse, shallow and partial ones, and files that a filter has not fetched.

use serde_json::json;

use crate::harness::Folder;

/// A vault cloned with `options` from a repository of two commits, which `../other` is a whole clone of.
fn cloned(options: &[&str]) -> Folder {
    let folder = Folder::with(&[("../other/in/a.md", "first\nsecond\n"), ("../other/out/x.md", "x\n")]);
    other(&folder, &[&["init", "-q"], &["add", "-A"], &["commit", "-qm", "One"]]);
    folder.write("../other/in/a.md", "first\nsecond\nthird\n");
    other(&folder, &[&["commit", "-qam", "Two"], &["clone", "-q", "--bare", ".", "../remote"]]);
    folder.git(&["-C", "../remote", "config", "uploadpack.allowFilter", "true"]);
    folder
        .git(&[&["clone", "-q"], options, &[&format!("file://{}", folder.outside("remote").display()), "."]].concat());
    folder
}

fn other(folder: &Folder, commands: &[&[&str]]) {
    commands.iter().for_each(|command| drop(folder.git(&[&["-C", "../other"], *command].concat())));
}

fn push(folder: &Folder, path: &str, text: &str) {
    folder.write(&format!("../other/{path}"), text);
    other(folder, &[&["add", "-A"], &["commit", "-qm", "More"], &["push", "-q", "../remote", "main"]]);
}

#[test]
fn a_note_outside_a_sparse_checkout_is_synced_and_never_overwritten() {
    for index in ["--sparse-index", "--no-sparse-index"] {
        let folder = cloned(&[]);
        folder.git(&["sparse-checkout", "set", index, "in"]);
        assert!(
            folder.refusal("create_note", json!({"title": "x", "text": "", "path": "out/x.md"})).contains("sparse")
        );
        assert!(folder.refusal("rename_note", json!({"note": "a", "to": "out/x.md"})).contains("sparse"));
        push(&folder, "out/x.md", "theirs\n");
        assert_eq!(folder.json(&["init"]).get("not_committed"), None);
        assert_eq!(folder.json(&["sync", "--commit"])["repos"][0]["state"], "synced");
        assert_eq!(folder.git(&["show", "HEAD:out/x.md"]) + &folder.status(), "theirs\n", "{index}");
        assert!(!folder.root.join("out").exists());
    }
}

#[test]
fn a_partial_clone_fetches_what_a_merge_or_the_past_needs() {
    let folder = cloned(&["--filter=blob:none"]);
    assert!(folder.run(&["backup", "bundles"]).contains("partial clone"));
    assert_eq!(folder.run(&["read", "a", "--at", folder.git(&["rev-parse", "HEAD~"]).trim()]), "first\nsecond\n");
    push(&folder, "in/a.md", "first\nsecond\ntheirs\n");
    push(&folder, "out/x.md", "only theirs\n");
    folder.json(&["edit", "a", "--old", "first", "--new", "ours"]);
    folder.json(&["sync"]);
    assert_eq!(folder.read("out/x.md"), "only theirs\n");
    assert_eq!(folder.read("in/a.md"), "ours\nsecond\ntheirs\n");
}

#[test]
fn a_shallow_clone_says_what_it_lacks_until_it_is_deepened() {
    let folder = cloned(&["--depth=1"]).daemon();
    let oldest = json!({"change": folder.git(&["rev-parse", "HEAD"]).trim()});
    assert!(folder.refusal("revert", oldest.clone()).contains("--unshallow"));
    assert!(folder.run(&["backup", "bundles"]).contains("--unshallow"));
    folder.git(&["fetch", "-q", "--unshallow"]);
    folder.call("revert", oldest);
    assert_eq!([folder.read("in/a.md"), folder.read("out/x.md")], ["first\nsecond\n", "x\n"]);
}

#[test]
fn a_file_that_its_filter_has_not_fetched_is_neither_written_to_nor_lost() {
    let folder = cloned(&[]);
    folder.write("in/a.md", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n");
    assert!(folder.refusal("append", json!({"note": "a", "text": "x"})).contains("git lfs pull"));
    folder.git(&["restore", "."]);
    folder.write(".git/info/attributes", "*.png filter=far");
    for (key, value) in [("clean", "cat"), ("smudge", "false"), ("required", "true")] {
        folder.git(&["config", &format!("filter.far.{key}"), value]);
    }
    push(&folder, "p.png", "pixels");
    assert!(folder.run(&["sync"]).contains("failed"));
    assert_eq!(folder.git(&["rev-list", "--count", "HEAD"]) + &folder.status(), "2\n");
}

#[test]
fn settings_that_are_included_by_the_remote_count() {
    let folder = cloned(&[]);
    folder.write("../work.config", "[user]\nemail = work@example.org");
    folder.git(&["config", "--global", "includeIf.hasconfig:remote.*.url:file://**.path", "~/work.config"]);
    folder.json(&["append", "a", "x"]);
    assert_eq!(folder.git(&["log", "-1", "--format=%ce"]), "work@example.org\n");
}
