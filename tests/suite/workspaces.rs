use serde_json::{Value, json};

use crate::harness::{Folder, Wire, paths};

/// Every name and every word of what is out of scope has "zebra" in it.
fn confined() -> (Folder, Vec<String>) {
    let body = "The quarterly plan for the billing system, with all of its milestones written out in full.";
    let folder = Folder::committed(&[
        ("work/plan.md", &format!("---\ndue: 2031-01-01\n---\n# Plan\n{body} [[notes]] [[twin]]\n")),
        ("work/notes.md", "# Notes\nbilling notes\n"),
        ("work/public.md", "once public zebra\n"),
        ("shared/twin.md", "billing\n"),
        ("twin.md", "zebra at the top\n"),
        ("zebra/moved.md", "zebra before the move\n"),
        (
            "zebra/zebra-day.md",
            &format!(
                "---\naliases: [zebra plan]\ndue: 01/02/2031\nowner: ['[[plan]]', '[[notes]]']\nsupersedes: notes\n---\n{body} zebra [[zebra wanted]]\n"
            ),
        ),
        ("zebra/zebra-copy.md", &format!("{body} zebra\n<<<<<<< a\n=======\n>>>>>>> b\n")),
        ("zebra/plan.md", "---\nbad zebra: [\n---\nzebra billing"),
        ("zebra/zebra (conflicted copy 1).md", "zebra"),
        ("todo/active/zebra.md", "zebra task"),
        ("work-zebra/zebra.md", "billing zebra"),
    ]);
    folder.write("zebra-repo/zebra.md", "billing zebra");
    folder.nest("zebra-repo");
    folder.json(&["rename", "zebra/moved", "work/moved.md", "-m", "from zebra"]);
    folder.json(&["edit", "work/moved.md", "--old", "zebra before", "--new", "after"]);
    folder.git(&["reset", "-q", "--soft", "HEAD~2"]);
    folder.git(&["commit", "-qm", "Tidy the zebra"]);
    folder.json(&["rename", "work/public", "zebra/zebra-private.md"]);
    let session = folder.json(&["append", "zebra-day", "zebra again", "-m", "zebra reason"])["session"]
        .as_str()
        .unwrap()
        .to_owned();
    (0..4).for_each(|_| drop(folder.find("billing")));
    assert_ne!(folder.json(&["dream"])["proposals"], json!([]));
    let mut ids: Vec<_> = folder.git(&["log", "--format=%H"]).lines().map(String::from).collect();
    ids.extend([
        session,
        folder.call("recall", json!({"query": "zebra top"}))["hits"][0]["cite"].as_str().unwrap().to_owned(),
    ]);
    for (checkout, name) in [("code/src", "billing"), ("zebra-code", "billing_zebra")] {
        folder.write(&format!("../{checkout}/a.py"), format!("def {name}(): pass"));
        folder.json(&["code", "add", checkout]);
    }
    folder.json(&["workspace", "create", "billing", "--project", "code", "--write", "work", "--read", "shared/"]);
    (folder, ids)
}

fn at_work(folder: &Folder, arguments: &[&str]) -> std::process::Command {
    let mut command = folder.command(arguments);
    command.current_dir(folder.outside("code/src"));
    command
}

#[test]
fn no_operation_shows_a_workspace_anything_outside_it() {
    let (folder, ids) = confined();
    let folder = folder.model().daemon();
    let (waiting, outside) = (folder.json(&["review"]), || {
        folder
            .files()
            .into_iter()
            .filter(|it| !it.0.starts_with("work/") && !it.0.starts_with("shared/"))
            .collect::<Vec<_>>()
    });
    let before = outside();
    let mut calls = vec![
        ("stats", json!({})),
        ("list_notes", json!({"where": ["due<2032-01-01"]})),
        ("list_notes", json!({"archived": true})),
        ("graph", json!({})),
        ("problems", json!({})),
        ("relations", json!({})),
        ("knowledge", json!({})),
        ("history", json!({})),
        ("review", json!({})),
        ("review", json!({"id": waiting["proposals"][0]["id"], "answer": "accept"})),
        ("dream", json!({})),
        ("context", json!({})),
        ("context", json!({"moment": "prompt", "text": "the quarterly plan for the billing system"})),
        ("pulse", json!({})),
        ("checkouts", json!({})),
        ("code", json!({"action": "outline", "target": "."})),
        ("code", json!({"action": "find", "target": "bill"})),
        ("code", json!({"action": "dead", "repo": "other"})),
        ("index", json!({})),
        ("prepare", json!({})),
        ("commit", json!({})),
        ("repos", json!({})),
        ("repository_folders", json!({})),
        ("sync", json!({})),
        ("backup", json!({"to": folder.outside("bundles")})),
        (
            "create_note",
            json!({"title": "Again", "text": "The quarterly plan for the billing system, with all of its milestones written out."}),
        ),
    ];
    for query in ["billing", "plan", "notes", "zebrah billing plan", "who is the owner of the plan?"] {
        calls.extend(["keyword", "hybrid"].map(|mode| ("recall", json!({"query": query, "mode": mode}))));
    }
    for id in &ids {
        calls.extend([
            ("history", json!({"change": id})),
            ("history", json!({"session": id})),
            ("read_note", json!({"note": id})),
        ]);
        calls.extend(["work/moved.md", "work/public.md"].map(|note| ("read_note", json!({"note": note, "at": id}))));
        calls.extend([("revert", json!({"change": id})), ("revert", json!({"session": id}))]);
    }
    for note in [
        "plan",
        "notes",
        "twin",
        "moved",
        "public",
        "work/public.md",
        "zebr-day",
        "day",
        "../vault/twin.md",
        "/twin.md",
    ] {
        let version = folder.version("work/plan.md");
        calls.extend([
            ("read_note", json!({"note": note})),
            ("links", json!({"note": note, "depth": 3, "to": "notes"})),
            ("history", json!({"note": note})),
            ("append", json!({"note": note, "text": "x"})),
            ("edit", json!({"note": note, "edits": [{"old": "absent", "new": "y"}]})),
            ("add_section", json!({"note": note, "heading": "H", "text": "x"})),
            ("move_section", json!({"note": note, "section": "h", "after": "_top"})),
            ("remove_section", json!({"note": note, "section": "h", "version": version})),
            ("confirm", json!({"note": note, "version": version})),
            ("set_fields", json!({"note": note, "fields": {"supersedes": "plan"}, "dry_run": true})),
            ("archive_note", json!({"note": note, "dry_run": true})),
            ("relate", json!({"from": note, "relation": "owner", "to": "twin", "source": "s"})),
            ("rename_note", json!({"note": note, "to": "renamed", "across_repos": true, "dry_run": true})),
        ]);
    }
    calls.push(("rename_note", json!({"note": "plan", "to": "scheme"})));
    let mut seen = String::new();
    for (tool, arguments) in &calls {
        let said = folder.transcript(&at_work(&folder, &["call", tool, &arguments.to_string()]).output().unwrap());
        assert!(
            !said.to_lowercase().replace("zebrah", "").contains("zebra") && !said.contains("has no argument"),
            "{tool} {arguments}: {said}"
        );
        seen += &said;
    }
    assert!(seen.contains("milestones") && seen.contains("shared/twin.md") && seen.contains("work/relations/"));
    assert_eq!(outside(), before);

    let mut agent = Wire::to(at_work(&folder, &["mcp", "--tools", "sync"]));
    agent.handshake("agent");
    let tools = agent.request("tools/list", json!({}))["result"]["tools"].clone();
    assert!(tools.as_array().unwrap().iter().all(|tool| calls.iter().any(|it| tool["name"] == it.0)));
    let mut said = vec![agent.request("resources/list", json!({}))];
    said.extend(
        ["notes", "relations", "changes", "note/twin.md"]
            .map(|it| agent.request("resources/read", json!({"uri": format!("rootnote://{it}")}))),
    );
    assert!(!Value::from(said).to_string().contains("zebra"));
    for command in ["status", "doctor", "graph"] {
        assert!(!folder.transcript(&at_work(&folder, &[command]).output().unwrap()).contains("zebra"), "{command}");
    }
    assert!(folder.json(&["review"]).to_string().contains("zebra") && !folder.find("zebra").is_empty());
}

#[test]
fn a_refusal_does_not_tell_whether_a_note_exists_outside() {
    let (folder, _) = confined();
    let mut agent = Wire::to(at_work(&folder, &["mcp"]));
    agent.handshake("agent");
    for (tool, arguments) in [
        ("read_note", r#"{"note": "zebra/NAME.md"}"#),
        ("history", r#"{"note": "zebra/NAME.md"}"#),
        ("create_note", r#"{"title": "t", "text": "", "path": "zebra/NAME.md"}"#),
        ("rename_note", r#"{"note": "notes", "to": "zebra/NAME.md"}"#),
    ] {
        let [real, made_up] = ["zebra-day", "zebra-dax"].map(|name| {
            agent
                .call(tool, serde_json::from_str(&arguments.replace("NAME", name)).unwrap())
                .to_string()
                .replace(name, "NAME")
        });
        assert!(real == made_up && real.contains("refused"), "{real} {made_up}");
    }
}

#[test]
fn a_workspace_takes_new_notes_has_the_rules_and_stays_confined_when_archived() {
    let folder = Folder::for_agents(&[
        ("knowledge/rules/a.md", "Be brief."),
        ("diary.md", "moss"),
        ("knowledge/shop/b.md", "# Stock\nmoss"),
    ]);
    std::fs::create_dir_all(folder.outside("code/src")).unwrap();
    assert!(folder.run(&["workspace", "create", "shop", "--write", "../x"]).contains("not one of the vault's"));
    folder.json(&["workspace", "create", "shop", "--project", "code"]);
    assert!(folder.run(&["workspace", "create", "other", "--project", "code"]).contains("already has that project"));
    let run = |arguments: &[&str]| folder.transcript(&at_work(&folder, arguments).output().unwrap());
    assert!(run(&["new", "Idea", "--type", "memory"]).starts_with("mind/desk/memories/shop/idea.md"));
    assert!(
        run(&["context"]).contains("Be brief.")
            && run(&["context"]).contains("- Stock (knowledge/shop/b.md, by Owner)")
    );
    folder.json(&["workspace", "archive", "shop"]);
    assert!(run(&["append", "b", "x"]).contains("archived") && !run(&["search", "moss"]).contains("diary"));
    assert_eq!(folder.json(&["workspace", "list"])["workspaces"][0]["archived"], true);
    let folder = folder.set("ROOTNOTE_WORKSPACE", "shop");
    assert_eq!(paths(&folder.call("recall", json!({"query": "moss"}))["hits"]), ["knowledge/shop/b.md"]);
    assert!(folder.set("ROOTNOTE_WORKSPACE", "shpo").refusal("stats", json!({})).contains("no workspace"));
}

#[test]
fn a_folder_that_a_workspace_may_read_takes_no_write() {
    let folder = Folder::committed(&[("work/a.md", "a\n"), ("wiki/b.md", "[[a]]\n"), ("team/c.md", "[[a]]\n")]);
    std::fs::create_dir_all(folder.outside("code/src")).unwrap();
    let made = folder.run(&["workspace", "create", "work", "--project", "code", "--read", "wiki", "--edit", "team"]);
    assert!(made.contains("new notes in work; edits team; reads wiki"), "{made}");
    let run = |arguments: &[&str]| folder.transcript(&at_work(&folder, arguments).output().unwrap());
    for write in [&["append", "b", "x"][..], &["rename", "b", "work/"], &["new", "D", "--path", "wiki/d.md"]] {
        assert!(run(write).contains("may only read that folder"), "{write:?}");
    }
    assert!(run(&["rename", "a", "z"]).contains("were left in wiki/b.md"));
    assert_eq!([folder.read("wiki/b.md"), folder.read("team/c.md")], ["[[a]]\n", "[[z]]\n"]);
}
