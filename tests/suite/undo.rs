use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::harness::{Folder, Wire, paths};

#[test]
fn one_change_is_reverted_under_later_ones_and_the_revert_too() {
    let folder = Folder::committed(&[("n.md", "---\ntags: [a]\n---\n# A\n- a\n\n# B\n")]);
    let [first, tagged] = [&["append", "n", "one", "-s", "a"][..], &["set", "n", "--add-tag", "b"]]
        .map(|it| folder.json(it)["change"].clone());
    for later in [
        &["append", "n", "two", "-s", "a"][..],
        &["set", "n", "--add-tag", "c"],
        &["section", "move", "n", "a", "--after", "b"],
        &["rename", "n", "m"],
    ] {
        folder.json(later);
    }
    folder.write("m.md", folder.read("m.md").replace("# B\n", "# B\ntyping\n"));
    folder.call("revert", json!({"change": tagged}));
    let reverted = folder.call("revert", json!({"change": first}))["change"].clone();
    assert_eq!(folder.read("m.md"), "---\ntags: [a, c]\n---\n# B\ntyping\n\n# A\n- a\n- two\n");
    assert!(!folder.git(&["show", "HEAD:m.md"]).contains("typing"));
    assert!(folder.refusal("revert", json!({"change": first})).contains("already been reverted"));
    folder.call("revert", json!({"change": reverted}));
    assert!(folder.read("m.md").ends_with("- a\n- one\n- two\n"));
}

#[test]
fn a_revert_that_collides_names_the_change_in_its_way() {
    let folder = Folder::committed(&[("n.md", "# A\n")]);
    let commands = [
        &["append", "n", "40 minutes"][..],
        &["section", "add", "n", "B"],
        &["edit", "n", "--old", "40", "--new", "45"],
        &["append", "n", "more"],
    ];
    let [first, added, obstacle, last] = commands.map(|it| folder.json(it)["change"].as_str().unwrap().to_owned());
    let before = folder.files();
    assert!(
        folder
            .refusal("revert", json!({"change": first}))
            .contains(&format!("the later change {obstacle} by Owner altered section a of n.md"))
    );
    assert!(folder.refusal("revert", json!({"change": added})).contains(&last));
    assert!(folder.files() == before);
    let created = folder.json(&["new", "Fresh"]);
    folder.write("fresh.md", "mine now");
    assert!(folder.refusal("revert", json!({"change": created["change"]})).contains("uncommitted edits"));
}

#[test]
fn a_session_is_reverted_around_other_peoples_work() {
    let folder = Folder::committed(&[("n.md", "# A\n- a\n"), ("l.md", "[[n]]")]).daemon();
    let mut agent = folder.mcp();
    agent.call("append", json!({"note": "n", "text": "bad"}));
    folder.json(&["append", "n", "good"]);
    agent.call("create_note", json!({"title": "Junk", "text": "x"}));
    let mistake = agent.call("append", json!({"note": "junk", "text": "y"}));
    agent.call("revert", json!({"change": mistake["change"]}));
    let session = agent.call("rename_note", json!({"note": "n", "to": "m"}))["session"].clone();
    folder.json(&["append", "l", "[[m]]"]);
    let reverted = folder.call("revert", json!({"session": session}));
    assert_eq!(
        [folder.listed().join(" "), folder.read("n.md"), folder.read("l.md"), folder.status()],
        ["l.md n.md", "# A\n- a\n- good\n", "[[n]]\n\n[[m]]", ""]
    );
    assert_eq!(reverted["left"], json!(["l.md"]));
    assert!(folder.refusal("revert", json!({"session": session})).contains("reverted already"));
    folder.call("revert", json!({"change": reverted["change"]}));
    assert_eq!(folder.listed(), ["junk.md", "l.md", "m.md"]);
}

#[test]
fn a_note_that_links_to_several_names_that_a_revert_takes_away_is_listed_once() {
    let folder = Folder::committed(&[("a.md", "anvil"), ("b.md", "bellows")]);
    let mut agent = folder.mcp();
    agent.call("rename_note", json!({"note": "a", "to": "c"}));
    let session = agent.call("rename_note", json!({"note": "b", "to": "d"}))["session"].clone();
    folder.write("l.md", "[[c]] [[d]]");
    assert_eq!(agent.call("revert", json!({"session": session}))["left"], json!(["l.md"]));
}

#[test]
fn taking_a_note_back_keeps_the_uncommitted_text_that_it_replaces() {
    let folder = Folder::committed(&[("n.md", "first")]);
    let first = folder.git(&["rev-parse", "HEAD"]);
    folder.write("n.md", "never committed");
    assert!(folder.refusal("revert", json!({"note": "n", "to": first.trim()})).contains("needs the `version`"));
    let back = folder.call("revert", json!({"note": "n", "to": first.trim(), "version": folder.version("n")}));
    assert_eq!((folder.read("n.md").as_str(), &back["checkpointed"]), ("first", &json!(true)));
    folder.call("revert", json!({"change": back["change"]}));
    assert_eq!(folder.read("n.md"), "never committed");
}

/// A write of the kind `kind`, aimed by `aim`. It may be refused.
fn any_write(agent: &mut Wire, kind: u8, aim: usize) -> Value {
    let notes = paths(&agent.call("list_notes", json!({}))["notes"]);
    let Some(note) = notes.get(aim % notes.len().max(1)) else { return json!({}) };
    let read = agent.call("read_note", json!({"note": note}));
    let outline = read["outline"].as_array().unwrap();
    let [section, other] = [aim / 7, aim / 91].map(|it| &outline[it % outline.len()]["id"]);
    let text = ["word", "- item\n- [[a]]", "two\r\nlines", "## Sub\ntext", "```\ncode\n```"][aim / 3 % 5];
    let quote = read["text"].as_str().unwrap().lines().nth(aim / 5 % 4).unwrap_or("x");
    let (tool, mut arguments) = match kind % 11 {
        0 => return agent.call("create_note", json!({"title": format!("New {}", aim % 3), "text": text})),
        1 => ("append", json!({"section": section, "text": text})),
        2 => ("edit", json!({"edits": [{"old": quote, "new": text}]})),
        3 => ("edit", json!({"edits": [{"section": section, "new": text}]})),
        4 => ("add_section", json!({"heading": "Log", "text": text, "after": section})),
        5 => ("remove_section", json!({"section": section})),
        6 => ("move_section", json!({"section": section, "after": other})),
        7 => ("set_fields", json!({"fields": {"k": text}, "add_tags": ["t"], "remove": ["zip"]})),
        8 => ("rename_note", json!({"to": (["a.md", "x/a.md", "y/z/b c.md", "x/"][aim / 11 % 4])})),
        9 => ("archive_note", json!({})),
        _ => ("confirm", json!({})),
    };
    (arguments["note"], arguments["version"]) = (json!(note), read["version"].clone());
    agent.call(tool, arguments)
}

proptest! {
    #![proptest_config(Config { cases: std::env::var("PROPTEST_CASES").map_or(24, |it| it.parse().unwrap()), rng_seed: RngSeed::Fixed(2027), failure_persistence: None, max_shrink_iters: 40, ..Config::default() })]

    #[test]
    fn any_writes_reverted_restore_every_byte(writes in prop::collection::vec(any::<(u8, u16)>(), 1..16), is_dirty: bool, is_by_session: bool) {
        let folder = Folder::committed(&[
            ("a.md", "\u{feff}---\r\nzip: 01234 # c\r\ntags: [x]\r\n---\r\n# A\r\n- [[b]]\r\n\r\n## Log\r\nmixed\n## Log\r\n[b](x/b.md)"),
            ("x/b.md", "top\n\nSetext\n===\n[[a#A|l]] [a](../a.md)\n\n\n### Deep\n1. n\n"),
            ("empty.md", ""),
        ]);
        if is_dirty {
            folder.write("x/b.md", folder.read("x/b.md").replace("top", "typed") + "2. unsaved\n");
            folder.write("untracked.md", "# U\n[[b]]");
        }
        let before = folder.files();
        let mut agent = folder.mcp();
        let mut written: Vec<_> = writes.iter().map(|&(kind, aim)| any_write(&mut agent, kind, aim.into())).collect();
        written.retain(|it| it.get("change").is_some());
        let undoings: Vec<_> = match written.last().filter(|_| is_by_session) {
            Some(last) => vec![json!({"session": last["session"]})],
            None => written.iter().rev().map(|it| json!({"change": it["change"]})).collect(),
        };
        for undoing in undoings {
            let reverted = agent.call("revert", undoing);
            prop_assert!(reverted.get("refused").is_none(), "{}", reverted);
        }
        let shown = |files: std::collections::BTreeMap<String, Vec<u8>>| files.into_iter().map(|it| (it.0, String::from_utf8(it.1).unwrap())).collect::<Vec<_>>();
        prop_assert_eq!(shown(folder.files()), shown(before));
        prop_assert!(is_dirty || folder.status().is_empty());
    }
}
