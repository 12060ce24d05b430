//! What users have stored. `tests/formats/1` is as a release wrote it, and must never be edited: add a folder instead.

use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{Folder, contents};

/// The vault, with its history, and the machine's settings and state.
fn stored_by_format_1() -> Folder {
    let (folder, stored) = (Folder::with(&[]), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/1"));
    folder.git(&["init", "-q"]);
    let history = std::fs::File::open(stored.join("history.fast-export")).unwrap();
    assert!(
        folder
            .program("git", &["fast-import", "--quiet"])
            .current_dir(&folder.root)
            .stdin(history)
            .status()
            .unwrap()
            .success()
    );
    folder.git(&["checkout", "-q", "main"]);
    folder.json(&["list"]);
    let (top, state) = (folder.root.parent().unwrap().to_str().unwrap(), folder.own_folder("state"));
    for (path, bytes) in contents(&stored.join("home")) {
        let file = path.strip_prefix("state/").map_or(folder.outside("home").join(&path), |it| state.join(it));
        folder.write(file.to_str().unwrap(), String::from_utf8(bytes).unwrap().replace("/TOP", top));
    }
    folder
}

#[test]
fn all_of_format_1_opens() {
    let folder = stored_by_format_1();
    for (command, wanted) in [
        (&["history", "Tea"][..], "agent"),
        (&["read", "Tea", "--json"], r#""checked":"human""#),
        (&["knowledge", "show", "Tea"], "3 recalls"),
        (&["review"], "In chat, parrot asks to run append"),
        (&["context"], "Answer briefly."),
        (&["workspace", "list"], "billing"),
        (&["user", "list"], "owner  read,write,chat,admin"),
        (&["chat", "--list"], "How hot for tea?"),
        (&["knowledge", "calls"], "9 tokens in"),
        (&["view", "run", "running-low"], "S-002"),
        (&["extension", "list"], "stock  approved"),
        (&["extension", "list"], "1 pending"),
        (&["model", "list"], "remote-embedder"),
        (&["status", "--json"], r#""backup":{"last_good""#),
    ] {
        let said = folder.run(command);
        assert!(said.contains(wanted) && !said.contains("[exit"), "{command:?}: {said}");
    }
    let waiting = folder.json(&["review"])["proposals"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["kind"] == "chat")
        .unwrap()
        .clone();
    folder.json(&["review", waiting["id"].as_str().unwrap(), "accept"]);
    assert!(folder.read("Tea.md").contains("Two minutes."));
}

#[test]
fn a_newer_format_is_refused_and_left_as_it_is() {
    let folder = stored_by_format_1();
    let state = folder.own_folder("state");
    let within = |path: &str| state.join(path).join(contents(&state.join(path)).into_keys().next().unwrap());
    let (json, toml) = ("{\"format\":2,\"shape\":\"unknown\"}\n".to_owned(), "format = 2\nshape = 'unknown'\n");
    for (file, text, command) in [
        (folder.outside("home/config.toml"), toml, &["init"][..]),
        (folder.root.join(".rootnote/config.toml"), toml, &["append", "Tea", "x"]),
        (folder.root.join(".rootnote/views/running-low.toml"), toml, &["view", "approve", "running-low"]),
        (state.join("proposals.json"), &json, &["dream"]),
        (state.join("rules.json"), &json, &["review"]),
        (state.join("accounts.json"), &json, &["user", "token", "owner"]),
        (state.join("approved.json"), &json, &["view", "revoke", "running-low"]),
        (within("conversations"), &json, &["chat", "--continue", "More"]),
        (within("calls"), &json.repeat(3), &["knowledge", "calls"]),
        (within("reactions"), &json, &["extension", "run-pending"]),
    ] {
        let before = std::fs::read(&file).unwrap();
        std::fs::write(&file, text).unwrap();
        let said = folder.run(command);
        assert!(said.contains("has format 2") && said.contains("[exit 1]"), "{file:?}: {said}");
        assert_eq!(std::fs::read_to_string(&file).unwrap(), text);
        std::fs::write(&file, before).unwrap();
    }

    folder.write("Tea.md", "Rewritten\n");
    folder.git(&[
        "commit",
        "-qam",
        "Edit\n\nRootnote-Format: 2\nRootnote-Change: 0123456789ab\nRootnote-Actor: someone\nRootnote-Op: edit",
    ]);
    let change: Value = folder.json(&["history", "Tea"])["changes"][0].clone();
    assert_eq!([&change["actor"], &change["op"]], [&json!("Owner"), &json!("commit")]);
    assert!(change["reason"].as_str().unwrap().contains("format 2"));
}
