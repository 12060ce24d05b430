use serde_json::{Value, json};

use crate::harness::Folder;

#[test]
fn a_note_is_found_by_path_name_link_title_or_alias() {
    let folder = Folder::with(&[(
        "work/q3.md",
        "---\naliases: [Roadmap]\n---\n# Big plan\n## Goals\nship ^g1\n### Later\nrest\n## Risks\n",
    )]);
    for note in [
        "work/q3.md",
        "Work/Q3",
        "q3",
        "[[q3|it]]",
        "big plan",
        "Roadmap",
        folder.root.join("work/q3.md").to_str().unwrap(),
    ] {
        assert_eq!(folder.call("read_note", json!({"note": note}))["path"], "work/q3.md", "{note}");
    }
    assert_eq!(folder.run(&["read", "q3#Goals"]), "## Goals\nship ^g1\n### Later\nrest\n");
    assert_eq!(folder.run(&["read", "q3#^g1"]), "ship ^g1");
    assert_eq!(folder.run(&["read", "q3", "-s", "risks", "-s", "later"]), "### Later\nrest\n## Risks\n");
    assert_eq!(
        folder.refusal("read_note", json!({"note": "Raodmap"})),
        "there is no note \"Raodmap\" | Did you mean work/q3.md?"
    );
    assert_eq!(
        folder.refusal("read_note", json!({"note": "q3#Gaols"})),
        "work/q3.md has no section \"Gaols\" | Use one of: goals"
    );
}

#[test]
fn a_name_that_fits_two_notes_says_so() {
    let folder = Folder::with(&[("a/Plan.md", "# Same"), ("b/Plan.md", "# Same")]);
    assert_eq!(
        folder.call("read_note", json!({"note": "Plan"}))["warnings"],
        json!(["the name is ambiguous: it also fits b/Plan.md"])
    );
    assert!(folder.refusal("read_note", json!({"note": "Same"})).ends_with("a/Plan.md, b/Plan.md"));
}

#[test]
fn a_long_note_gives_its_outline_first_and_all_of_itself_by_cursor() {
    let text: String = (0..600).map(|part| format!("## Part {part}\n{}\n", "图书 \"quoted\" ".repeat(12))).collect();
    let folder = Folder::with(&[("long.md", &text)]);
    let mut agent = folder.mcp();
    let mut pages = vec![agent.call("read_note", json!({"note": "long"}))];
    assert!(pages[0]["truncated"] == true && pages[0]["text"].as_str().unwrap().len() < 3_000);
    while let Some(cursor) = pages.last().unwrap().get("cursor").cloned() {
        pages.push(agent.call("read_note", json!({"note": "long", "cursor": cursor})));
    }
    assert!(pages.iter().all(|page| page.to_string().len() < 26_000));
    assert!(pages.iter().map(|page| page["text"].as_str().unwrap()).collect::<String>() == text);
    assert_eq!(pages.iter().map(|page| page["outline"].as_array().unwrap().len()).sum::<usize>(), 600);
    assert!(
        agent.call("read_note", json!({"note": "long", "sections": ["part-599"]}))["text"]
            .as_str()
            .unwrap()
            .starts_with("## Part 599\n")
    );
    assert!(folder.run(&["read", "long"]) == text);

    folder.write("long.md", "short");
    assert_eq!(
        agent.call("read_note", json!({"note": "long", "cursor": pages[0]["cursor"]}))["next"],
        "Read it again without the cursor"
    );
}

#[test]
fn a_citation_is_read_from_git_after_an_edit_and_says_whether_it_stands() {
    let folder = Folder::with(&[("a.md", "# A\nquokka lives here\n"), ("private/b.md", "secret"), (".env", "KEY=1")]);
    folder.commit_all();
    let cite = folder.json(&["search", "quokka", "--mode", "keyword"])["hits"][0]["cite"].clone();
    let read = || {
        let read = folder.call("read_note", json!({"note": cite}));
        ["path", "text", "stands"].map(|field| read[field].clone())
    };
    let expected = |stands: bool| ["a.md".into(), "# A\nquokka lives here".into(), Value::Bool(stands)];
    folder.write("a.md", "new first line\n# A\nquokka lives here\n");
    assert_eq!(read(), expected(true));
    folder.write("a.md", "# A\nit moved away\n");
    assert_eq!(read(), expected(false));

    folder.write(".rootnote/config.toml", "exclude = ['private']");
    for hidden in ["HEAD:private/b.md", "HEAD:.env"] {
        let cite = format!("r3-{}:1-1", &folder.git(&["rev-parse", hidden])[..10]);
        assert!(folder.refusal("read_note", json!({"note": cite})).starts_with("no note has version"));
    }
}

#[test]
fn a_listing_comes_in_pages() {
    let folder = Folder::with(&[("a.md", "---\ndescription: First\n---"), ("b.md", ""), ("c.md", "")]);
    let first = folder.call("list_notes", json!({"limit": 2}));
    assert_eq!(
        (&first["notes"][0], &first["total"]),
        (&json!({"path": "a.md", "title": "a", "description": "First"}), &json!(3))
    );
    assert_eq!(
        folder.call("list_notes", json!({"cursor": first["cursor"]})),
        json!({"notes": [{"path": "c.md", "title": "c"}], "total": 3})
    );
}
