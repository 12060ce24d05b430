//! Symbolic links, which are followed only where the machine allows it.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::harness::{Folder, paths};

fn allow(folder: &Folder, target: &str) {
    folder.write("../home/config.toml", format!("follow_symlinks_to = [{:?}]", folder.outside(target)));
}

#[test]
fn symbolic_links_out_of_the_vault_are_named_and_never_followed() {
    let folder = Folder::with(&[("../work/plan.md", "secret"), ("../outside.txt", "secret")]);
    symlink("../work", folder.root.join("work")).unwrap();
    symlink("../outside.txt", folder.root.join("peek.md")).unwrap();
    assert!(folder.program("mkfifo", &["vault/pipe.md"]).status().unwrap().success());
    assert_eq!(folder.find("secret"), [""; 0]);
    assert_eq!(paths(&folder.json(&["status"])["skipped"]), ["peek.md", "work"]);
    for note in ["peek.md", "work/plan.md"] {
        assert!(folder.refusal("read_note", json!({"note": note})).contains("symbolic link that leaves the vault"));
    }
    folder.git(&["init", "-q"]);
    assert!(folder.refusal("append", json!({"note": "peek.md", "text": "x"})).contains("symbolic link"));
    assert!(
        folder
            .refusal("create_note", json!({"title": "x", "text": "", "path": "work/new.md"}))
            .contains("symbolic link")
    );
    for note in ["../work/plan.md", folder.outside("work/plan.md").to_str().unwrap()] {
        assert!(folder.refusal("read_note", json!({"note": note})).starts_with("there is no note"));
    }
}

#[test]
fn an_allowed_folder_is_followed_stays_current_and_commits_in_its_own_repository() {
    let folder = Folder::committed(&[("n.md", "[[plan]]")]).daemon();
    for (path, text) in
        [("../code/.gitignore", "/docs/out"), ("../code/docs/plan.md", "moss\n"), ("../code/docs/out/x.md", "moss")]
    {
        folder.write(path, text);
    }
    folder.nest("../code");
    symlink("../code/docs", folder.root.join("work")).unwrap();
    assert_eq!(folder.find("moss"), [""; 0]);
    allow(&folder, "code");
    assert_eq!([folder.find("moss"), paths(&folder.json(&["links", "n"])["out"])], [["work/plan.md"]; 2]);
    folder.write("../code/docs/deep/new.md", "fern");
    assert_eq!(folder.find("fern"), ["work/deep/new.md"]);

    let written = folder.json(&["append", "plan", "more"]);
    assert_eq!(folder.git(&["-C", "../code", "log", "-1", "--format=%s"]), "Append to docs/plan.md\n");
    assert_eq!(folder.git(&["rev-list", "--count", "HEAD"]), "1\n");
    folder.call("revert", json!({"change": written["change"]}));
    assert_eq!(folder.read("../code/docs/plan.md"), "moss\n");
    assert_eq!(paths(&folder.json(&["repos"])["repos"]), [".", "work"]);
    assert!(!folder.run(&["sync"]).contains("work"));
    allow(&folder, "elsewhere");
    assert_eq!(folder.listed(), ["n.md"]);
}

#[test]
fn no_link_makes_a_loop_doubles_a_note_or_leads_on_past_what_is_allowed() {
    let folder = Folder::committed(&[("../notes/a.md", ""), ("../notes/sub/b.md", ""), ("../secret/c.md", "")]);
    let links = [
        ("../notes", "one"),
        ("../notes/sub", "two"),
        ("..", "up"),
        ("gone", "void"),
        (".", "../notes/again"),
        ("../secret", "../notes/on"),
    ];
    links.iter().for_each(|(target, link)| symlink(target, folder.root.join(link)).unwrap());
    allow(&folder, "notes");
    assert_eq!(folder.listed(), ["one/a.md", "one/sub/b.md"]);
    assert_eq!(paths(&folder.json(&["status"])["skipped"]), ["one/again", "one/on", "two", "up", "void"]);
    assert!(folder.refusal("append", json!({"note": "a", "text": "x"})).contains("in no Git repository"));
    allow(&folder, "");
    assert_eq!(folder.listed(), ["one/a.md", "one/on/c.md", "one/sub/b.md"]);
}

#[test]
fn settings_behind_a_link_are_not_written_there_and_a_pipe_is_not_read() {
    let folder = Folder::with(&[("a.md", "a"), ("../elsewhere/kept", "")]);
    symlink("../elsewhere", folder.root.join(".rootnote")).unwrap();
    assert!(folder.run(&["init"]).contains("behind a symbolic link"));
    assert!(!folder.outside("elsewhere/config.toml").exists());
    assert!(folder.program("mkfifo", &["elsewhere/config.toml"]).status().unwrap().success());
    assert!(folder.run(&["list"]).contains("it is not a plain file"));
}
