//! `sql`, and views.

use rand::prelude::*;
use serde_json::json;

use crate::harness::{Folder, Wire, cells};

fn agent(folder: &Folder) -> Wire {
    let mut agent = Wire::to(folder.command(&["mcp", "--tools", "records"]));
    agent.handshake("agent");
    agent
}

#[test]
fn each_table_has_the_notes_as_they_are() {
    let folder = Folder::committed(&[
        (
            "Dune.md",
            "---\ncategories: ['[[Books]]']\nauthor: ['[[people/Herbert|Frank]]']\nrating: 7\nlast: 19 Sep 2023\nisbn: '007'\nvia: ''\n---\n## Plot\nSand #sf [[Lost]]\n",
        ),
        ("Emma.md", "\u{feff}---\r\nCategories: '[[books]]'\r\nRating: 10\r\n---\r\npages:: 474\r\n"),
        ("Old.md", "---\ntype: Books\narchived: true\n---\n"),
        ("people/Herbert.md", "---\ntype: Notes\n---\n"),
    ]);
    for (query, rows) in [
        (
            "SELECT path, type, folder FROM notes",
            &["Dune.md Books ", "Emma.md books ", "people/Herbert.md Notes people"][..],
        ),
        (
            "SELECT title, rating, pages, last, isbn, via FROM Books ORDER BY rating DESC",
            &["Emma 10 474 null null null", "Dune 7 null 2023-09-19 007 null"],
        ),
        ("SELECT title FROM books WHERE has(author, 'herbert') AND has(rating, 7)", &["Dune"]),
        ("SELECT value FROM books, json_each(books.author)", &["Herbert"]),
        ("SELECT path, value FROM fields WHERE key = 'RATING' AND value > 8", &["Emma.md 10"]),
        ("SELECT id, level, line FROM sections WHERE text LIKE '%sand%'", &["plot 2 9"]),
        ("SELECT * FROM tags", &["Dune.md sf"]),
        (
            "SELECT target, written FROM links WHERE source = 'Dune.md'",
            &["null Books", "people/Herbert.md people/Herbert", "null Lost"],
        ),
        ("SELECT source, target FROM relations WHERE relation = 'author'", &["Dune.md people/Herbert.md"]),
        ("SELECT actor, op, count(*) FROM changes", &["Owner commit 4"]),
        ("SELECT name, records FROM tables WHERE type NOT NULL", &["books 2", "records_notes 1"]),
        ("SELECT a.path, b.path FROM records_notes a, books b LIMIT 1", &["people/Herbert.md Dune.md"]),
    ] {
        assert_eq!(folder.rows(query), rows, "{query}");
    }
    assert_eq!(
        cells(&folder.json(&["sql", "SELECT count(*) FROM books WHERE title != :t", "t=' OR 1 --", "--archived"])),
        ["3"]
    );
    assert_eq!(folder.run(&["sql", "SELECT '=1' AS a, -1 AS b", "--format", "csv"]), "\"a\",\"b\"\r\n\"'=1\",-1\r\n");
    assert!(folder.run(&["sql", "SELECT * FROM book"]).contains("tables, books, records_notes"));
    assert!(folder.run(&["sql", "SELECT * FROM tags WHERE tag = \"sf\""]).contains("the columns of tags(path, tag)"));
}

#[test]
fn sqlite_itself_refuses_all_but_reading_and_ends_what_is_too_much() {
    let folder = Folder::lab();
    let (mut agent, file) = (agent(&folder), folder.outside("made.db").display().to_string());
    let mut run = |query: &str| agent.call("sql", json!({ "query": query }));
    for query in [
        "DELETE FROM notes",
        "INSERT INTO notes (path) VALUES ('x') RETURNING path",
        "WITH a AS (SELECT 1) UPDATE sample SET volume = 0",
        "DROP TABLE sample",
        "CREATE TEMP TABLE t (a)",
        &format!("ATTACH '{file}' AS other"),
        &format!("VACUUM INTO '{file}'"),
        "PRAGMA writable_schema = ON",
        "BEGIN",
        "SELECT 1; DELETE FROM notes",
    ] {
        assert!(run(query)["refused"].as_str().unwrap().contains("read-only"), "{query}");
    }
    assert!(run("SELECT load_extension('x')")["refused"].is_string() && !folder.outside("made.db").exists());
    let numbers = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";
    assert!(run(&format!("{numbers} SELECT max(i) FROM n"))["refused"].as_str().unwrap().contains("5 seconds"));
    assert!(run("SELECT zeroblob(1000000000)")["refused"].as_str().unwrap().contains("4 MB"));
    for endless in [format!("{numbers} SELECT i FROM n"), format!("{numbers} SELECT hex(zeroblob(500000)) FROM n")] {
        let page = run(&endless);
        assert!(page["truncated"] == true && page["cursor"].is_string() && page.to_string().len() < 26_000);
    }
    assert_eq!(cells(&run("SELECT count(*), sum(volume) FROM sample")), ["2 13.5"]);
    assert_eq!(folder.json(&["sql", &format!("{numbers} SELECT i FROM n")])["cursor"], "100000");
}

#[test]
fn tables_and_graphs_that_have_followed_any_edits_equal_new_ones() {
    let folder = Folder::committed(&[]);
    let (mut agent, mut chance) = (agent(&folder), StdRng::seed_from_u64(13));
    let tables = ["notes", "fields", "tags", "links", "relations", "sections", "thing"];
    for step in 0..40 {
        let [path, other] =
            [(); 2].map(|()| format!("{}{}", ["", "a/", "b/"].choose(&mut chance).unwrap(), chance.random_range(0..4)));
        let extra = ["", "archived: true\n", "size: big\n", "size: 3\n", "tags: [x]\n"].choose(&mut chance).unwrap();
        match chance.random_range(0..8) {
            0 | 1 => drop(std::fs::remove_file(folder.root.join(format!("{path}.md")))),
            2 if step > 0 => folder.write(
                ".rootnote/schemas/thing.toml",
                format!(
                    "fields.next = {{type = 'reference', to = 'thing'}}\nfields.size.type = '{}'",
                    ["text", "number"][step % 2]
                ),
            ),
            kind => folder.write(
                &format!("{path}.md"),
                format!(
                    "---\ntype: {}\nnext: '[[{}]]'\n{extra}---\n[[{other}]] {step}",
                    if kind == 3 { "other" } else { "thing" },
                    step % 4
                ),
            ),
        }
        let followed = tables.map(|it| agent.call("sql", json!({"query": format!("SELECT * FROM {it}")})));
        let fresh = Folder::with(&[]);
        folder.files().iter().for_each(|(path, bytes)| fresh.write(path, bytes));
        let mut fresh = self::agent(&fresh);
        let graphs = [&mut agent, &mut fresh].map(|it| {
            let (stats, links) =
                (it.call("stats", json!({})), it.call("links", json!({"note": "/a/1.md", "depth": 3, "to": "/2.md"})));
            json!([stats["links"], stats["wanted"], links])
        });
        assert_eq!(graphs[0], graphs[1], "after step {step}");
        for (table, followed) in tables.iter().zip(followed) {
            let made = fresh.call("sql", json!({"query": format!("SELECT * FROM {table}")}));
            let [followed, made] = [followed, made].map(|it| {
                let filled = |row: &serde_json::Value| {
                    row.as_object().unwrap().iter().filter(|it| !it.1.is_null()).map(|it| format!("{it:?}")).collect()
                };
                let mut rows: Vec<std::collections::BTreeSet<_>> =
                    it["rows"].as_array().into_iter().flatten().map(filled).collect();
                rows.sort();
                rows
            });
            assert_eq!(followed, made, "{table} after step {step}");
        }
    }
    folder.commit_all();
    let mut count = || cells(&agent.call("sql", json!({"query": "SELECT count(DISTINCT id) FROM changes"})));
    let before = count();
    folder.create("Last", "x", json!({}));
    assert_eq!([before, count()], [["1"], ["2"]]);
}

#[test]
fn a_query_sees_only_its_callers_scope() {
    let folder = Folder::committed(&[
        ("work/a.md", "---\ntype: task\nsee: '[[secret]]'\n---\n"),
        ("diary/secret.md", "---\ntype: [task, marmalade]\nmarmalade: 1\n---\n#marmalade [[a]]"),
    ])
    .daemon();
    std::fs::create_dir(folder.outside("project")).unwrap();
    folder.json(&[
        "workspace",
        "create",
        "job",
        "--project",
        folder.outside("project").to_str().unwrap(),
        "--write",
        "work",
    ]);
    let queries = [
        "notes",
        "sections",
        "fields",
        "tags",
        "links",
        "relations",
        "changes",
        "tables",
        "task",
        "sqlite_schema",
        "nothing",
    ]
    .map(|it| format!("SELECT * FROM {it}"));
    assert!(queries.iter().map(|it| folder.run(&["sql", it])).collect::<String>().contains("marmalade"));
    let folder = folder.set("ROOTNOTE_WORKSPACE", "job");
    let seen = queries.iter().map(|it| folder.run(&["sql", it])).collect::<String>() + &folder.run(&["schema", "list"]);
    assert!(seen.contains("work/a.md") && !seen.contains("marmalade") && !seen.contains("diary"), "{seen}");
}

#[test]
fn a_view_runs_only_as_the_person_approved_it() {
    let (lab, file) = (Folder::lab(), ".rootnote/views/running-low.toml");
    let run = |more: &[&str]| lab.run(&[&["view", "run", "running-low"], more].concat());
    assert!(run(&[]).contains("is not approved on this machine"));
    assert!(lab.refusal("approve", json!({"kind": "view", "name": "running-low"})).contains("only the person"));
    assert!(lab.run(&["view", "approve", "running-low", "--hash", "xyz"]).contains("has changed since it was shown"));
    lab.json(&["view", "approve", "running-low"]);
    assert!(
        run(&["below=20"]).ends_with("2 rows\n")
            && run(&["below=1 OR 1"]).contains("below is \"1 OR 1\", which is not a number")
    );
    assert!(run(&["above=1"]).contains("Use below"));

    let text = lab.read(file);
    lab.write(file, format!("\u{feff}{}", text.replace('\n', "\r\n")));
    assert!(run(&[]).ends_with("1 row\n"));
    lab.write(file, text.replace("< :below", "> :below"));
    assert!(run(&[]).contains("has changed since it was approved"));
    for (broken, cause) in
        [("< :blow", "running-low.toml:5: the parameter :blow"), ("< < 1", "running-low.toml:5: near \"<\"")]
    {
        lab.write(file, text.replace("< :below", broken));
        assert!(
            lab.run(&["view", "approve", "running-low"]).contains(cause) && lab.run(&["view", "list"]).contains(cause)
        );
    }
    lab.write(file, text);
    lab.json(&["view", "revoke", "running-low"]);
    assert!(run(&[]).contains("is not approved"));
}
