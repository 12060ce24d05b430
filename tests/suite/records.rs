//! Schemas and records, on `examples/lab`.

use serde_json::json;

use crate::harness::{Folder, Wire, paths};

const RYE: &str = "samples/rye-day-3.md";

#[test]
fn the_worked_example_runs() {
    let lab = Folder::lab();
    let created = lab.json(&[
        "record",
        "create",
        "sample",
        "Oat, day 1",
        "code=003",
        "Volume=1",
        "collected=Sep 20, 2026",
        "experiment=Starter cultures",
    ]);
    insta::assert_snapshot!(lab.read(created["path"].as_str().unwrap()), @r#"
    ---
    type: sample
    code: "003"
    volume: 1
    collected: 2026-09-20
    experiment: "[[starter-cultures]]"
    status: stored
    ---
    # Oat, day 1
    "#);
    lab.json(&["view", "approve", "running-low"]);
    insta::assert_snapshot!(lab.run(&["view", "run", "running-low"]), @"
    path                    code   volume  experiment
    samples/oat-day-1.md    003    1       Starter cultures
    samples/spelt-day-5.md  S-002  1.5     Starter cultures
    2 rows
    ");
    lab.json(&["extension", "approve", "stock"]);
    assert!(
        lab.run(&["record", "update", "Oat, day 1", "volume=5"])
            .contains("the extension stock refuses this: a sample cannot grow from 1 to 5 ml")
    );
    lab.json(&["record", "update", "Oat, day 1", "volume=0"]);
    let trail = lab.json(&["record", "history", "Oat, day 1"])["changes"].clone();
    assert_eq!(
        (&trail[0]["actor"], &trail[0]["fields"]),
        (&json!("stock"), &json!([{"field": "status", "old": "stored", "new": "used"}]))
    );
    assert_eq!(
        (&trail[1]["actor"], &trail[1]["fields"]),
        (&json!("Owner"), &json!([{"field": "volume", "old": 1, "new": 0}]))
    );
    assert_eq!((trail[2]["fields"].as_array().unwrap().len(), lab.status()), (6, String::new()));
}

#[test]
fn every_tool_is_held_to_the_schema() {
    let lab = Folder::lab();
    let (head, version) = (lab.git(&["rev-parse", "HEAD"]), lab.version(RYE));
    let set = |fields| ("set_fields", json!({"note": RYE, "fields": fields}));
    for ((tool, arguments), cause) in [
        (
            set(json!({"volume": "much"})),
            "volume is \"much\", which is not a number, against the rule `type = \"number\"` of the type sample",
        ),
        (set(json!({"volume": -1})), "volume is -1, which is too low, against the rule `min = 0`"),
        (set(json!({"volume": [1, 2]})), "volume has 2 values"),
        (set(json!({"status": "lost"})), "`choices = [\"stored\",\"used\",\"discarded\"]`"),
        (set(json!({"collected": "04/09/2031"})), "two ways"),
        (set(json!({"code": "s-002"})), "as it is in samples/spelt-day-5.md, against the rule `unique = true`"),
        (set(json!({"experiment": "[[spelt-day-5]]"})), "is of another type, against the rule `to = \"experiment\"`"),
        (
            ("set_fields", json!({"note": RYE, "remove": ["code"]})),
            "code is missing, against the rule `required = true`",
        ),
        (("set_fields", json!({"note": "starter-cultures", "fields": {"type": "Sample"}})), "code is missing"),
        (("edit", json!({"note": RYE, "edits": [{"old": "volume: 12", "new": "volume: twelve"}]})), "volume is"),
        (("edit", json!({"note": RYE, "edits": [{"old": "volume: 12", "new": "volume: [12"}]})), "front matter"),
        (
            ("save_note", json!({"path": RYE, "version": version, "text": "---\ntype: sample\n---\n"})),
            "code is missing",
        ),
        (("create_note", json!({"title": "X", "text": "---\ntype: SAMPLE\ncode: X\n---\nx"})), "volume is missing"),
        (("relate", json!({"from": RYE, "relation": "experiment", "to": "Other"})), "experiment has 2 values"),
        (("update_record", json!({"note": RYE, "fields": {"experiment": "Nothing"}})), "leads to no note"),
        (("update_record", json!({"note": RYE, "fields": {"volme": 1}})), "has no field \"volme\""),
        (("create_record", json!({"type": "smaple", "title": "X"})), "Use one of: sample, experiment"),
    ] {
        let said = lab.refusal(tool, arguments);
        assert!(said.contains(cause), "{said}");
    }
    assert_eq!((lab.git(&["rev-parse", "HEAD"]), lab.status()), (head, String::new()));
    let made = lab
        .call("create_note", json!({"title": "X", "type": "sample", "text": "", "fields": {"code": "X", "volume": 0}}));
    assert!(lab.read(made["path"].as_str().unwrap()).contains("status: stored\ncollected: 20"));
}

#[test]
fn a_record_takes_every_field_with_a_meaning_in_any_letter_case() {
    let lab = Folder::lab();
    lab.json(&["record", "update", RYE, "Description=Sour", "workspace=bakery", "symbols=feed"]);
    assert!(lab.read(RYE).contains("Description: Sour\nworkspace: bakery\nsymbols: feed\n"));
}

#[test]
fn a_broken_record_stays_readable_and_editable_and_doctor_lists_it() {
    let lab = Folder::lab();
    let broken = format!(
        "\u{feff}{}",
        lab.read(RYE).replace("volume: 12", "Volume: plenty").replace("S-001", "S-002").replace('\n', "\r\n")
    );
    lab.write(RYE, &broken);
    lab.commit_all();
    let problems = lab.json(&["doctor"])["problems"].clone();
    let places: Vec<_> =
        problems.as_array().unwrap().iter().map(|it| format!("{} {}:{}", it["kind"], it["path"], it["line"])).collect();
    assert_eq!(places, [r#""record" "samples/rye-day-3.md":4"#, r#""record" "samples/spelt-day-5.md":3"#]);
    assert_eq!(lab.json(&["record", "show", RYE])["problems"].as_array().unwrap().len(), 2);
    assert_eq!(lab.json(&["record", "list", "sample"])["records"][0]["fields"]["volume"], "plenty");
    assert_eq!(lab.rows("SELECT code, volume FROM sample WHERE volume > 1"), ["S-002 1.5"]);

    assert!(
        lab.json(&["record", "update", RYE, "status=USED"])["warning"].as_str().unwrap().starts_with("As before, ")
    );
    assert_eq!(lab.read(RYE), broken.replace("stored", "used"));
    assert!(lab.run(&["record", "update", RYE, "volume=more"]).contains("not a number"));
    let mended = lab.json(&["record", "update", RYE, "volume=3"]);
    assert!(lab.run(&["revert", mended["change"].as_str().unwrap()]).contains("volume is \"plenty\""));
    assert!(lab.read(RYE).contains("Volume: plenty"));
}

#[test]
fn a_broken_schema_has_its_line_and_blocks_nothing_else() {
    let lab = Folder::lab();
    for (text, wanted) in [
        ("[fields.a]\ntype = 'text'\n\n[fields.b]\ntype = 'numbr'", "book.toml:5: unknown variant `numbr`"),
        ("[fields.a]\ntype = 'text'\nrequierd = true", "book.toml:3: unknown field `requierd`"),
        ("\r\n[fields.a\r\n", "book.toml:2: "),
        (
            "\n[fields.a]\ntype = 'number'\nmin = 2\ndefault = 1",
            "book.toml:2: a has a default that is 1, which is too low",
        ),
        ("[fields.a]\ntype = 'choice'", "book.toml:1: a needs `choices`"),
        ("format = 2\nnew = 1", "book.toml:1: it has format 2"),
    ] {
        lab.write(".rootnote/schemas/book.toml", text);
        for command in [&["schema", "show", "book"][..], &["schema", "list"], &["record", "create", "book", "X"]] {
            assert!(lab.run(command).contains(wanted), "{}", lab.run(command));
        }
    }
    assert!(lab.run(&["doctor"]).contains("book.toml:1  it has format 2"));
    assert!(lab.create("Dune", "x", json!({"type": "book"}))["warning"].as_str().unwrap().contains("book.toml:1"));
    assert_eq!(lab.rows("SELECT title FROM book"), ["Dune"]);
    assert!(lab.run(&["record", "update", RYE, "volume=-1"]).contains("too low"));
}

#[test]
fn schemas_are_added_and_records_sorted_filtered_and_archived() {
    let folder = Folder::committed(&[("a.md", "a")]);
    let fields = [
        "pages:number,required,min=1",
        "isbn:number,unique",
        "read:date,min=2020-01-01",
        "shelf:choice,choices=1/2,default=1",
        "topics:list",
    ];
    insta::assert_snapshot!(folder.run(&[&["schema", "add", "book"][..], &fields].concat()), @"
    book  0 records  .rootnote/schemas/book.toml
      pages   number, required, from 1
      isbn    number, unique
      read    date, from 2020-01-01
      shelf   choice, 1 / 2, by default 1
      topics  list
    ");
    assert!(folder.status().is_empty() && folder.run(&["schema", "add", "Book", "x"]).contains("has a schema already"));
    assert!(
        folder.run(&["schema", "add", "../x", "x"]).contains("plainer")
            && folder.run(&["schema", "add", "y", "x:num"]).contains("nothing was written")
    );
    for (title, pages) in [("A", "pages=100"), ("B", "pages=9"), ("C", "pages=30")] {
        folder.json(&["record", "create", "book", title, pages, "topics=[\"x\", \"y\"]"]);
    }
    folder.json(&["record", "update", "B", "isbn=7", "topics="]);
    assert!(folder.run(&["record", "update", "C", "isbn=7.0"]).contains("unique"));
    let listed = |more: &[&str]| {
        paths(&folder.json(&[&["record", "list", "BOOK"], more].concat())["records"])
            .concat()
            .replace("book/", "")
            .replace(".md", "")
    };
    assert_eq!([listed(&["--sort", "pages"]), listed(&["--sort", "-pages", "--where", "pages<50"])], ["bca", "cb"]);
    folder.json(&["record", "archive", "B"]);
    assert_eq!([listed(&[]), listed(&["--archived"]), listed(&["--limit", "1", "--cursor", "1"])], ["ac", "b", "c"]);
    for more in [&[][..], &["--where", "pages>1"]] {
        let page = folder.json(&[&["record", "list", "book", "--limit", "1", "--sort", "pages"], more].concat());
        assert_eq!(json!([page["records"][0]["title"], page["total"], page["cursor"]]), json!(["C", 2, "1"]));
    }
    folder.json(&["record", "unarchive", "B"]);
    assert_eq!(listed(&["--where", "has:topics"]) + &listed(&[]), "acabc");
}

#[test]
fn the_tools_come_as_a_group() {
    let lab = Folder::lab();
    let tools = |flags: &[&str]| {
        let mut agent = Wire::to(lab.command(&[&["mcp"], flags].concat()));
        agent.handshake("agent");
        let listed = agent.request("tools/list", json!({}))["result"]["tools"].to_string();
        ["\"sql\"", "\"update_record\"", "\"approve\""].map(|it| listed.contains(it))
    };
    assert_eq!(tools(&[]), [false; 3]);
    assert_eq!(
        [tools(&["--tools", "records"]), tools(&["--tools", "records", "--read-only"])],
        [[true, true, false], [true, false, false]]
    );
}
