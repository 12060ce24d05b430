//! Provenance, corrections, duplicates, heat and tiers.

use serde_json::{Value, json};

use crate::harness::{Folder, paths};

const FACT: &str = "The nightly backup of the billing database goes to the cold storage bucket and is kept for 30 days \
    before the oldest copy is removed by the cleanup job.";

fn hits(folder: &Folder, query: &str, as_of: Option<&str>) -> Value {
    folder.call("recall", json!({"query": query, "mode": "keyword", "by": "note", "as_of": as_of}))["hits"].clone()
}

fn standing(folder: &Folder, note: &str) -> Value {
    folder.json(&["knowledge", "show", note])
}

#[test]
fn a_hit_says_where_it_came_from_and_who_wrote_that_section() {
    let folder = Folder::committed(&[("own.md", "# Own\n\nkiln\n\n## Log\n\nglaze\n")]);
    let mut agent = folder.mcp();
    let fields = json!({"confidence": 0.8, "valid_from": "2020-01-05", "valid_to": "2999-01-01"});
    agent.call("create_note", json!({"title": "Clay", "text": "stoneware", "source": "a, b", "fields": fields}));
    agent.call("append", json!({"note": "own", "text": "celadon"}));
    agent.call("rename_note", json!({"note": "clay", "to": "body"}));
    let hit = &hits(&folder, "stoneware", None)[0];
    let shown = ["sources", "confidence", "valid_from", "valid_to", "actor", "expired"].map(|key| hit[key].clone());
    assert_eq!(json!(shown), json!([["a, b"], 0.8, "2020-01-05", "2999-01-01", "test-agent", null]));
    assert_eq!(
        json!([hits(&folder, "celadon", None)[0]["actor"], hits(&folder, "kiln", None)[0]["actor"]]),
        json!(["test-agent", null])
    );
    assert!(folder.run(&["search", "stoneware"]).contains("by test-agent · valid from 2020-01-05"));
}

#[test]
fn an_expired_fact_ranks_lower_and_as_of_gives_what_held_then() {
    let folder = Folder::with(&[
        ("a.md", "---\nValid_From: 1 March 2019\nvalid_to: 2020-06-30\n---\noffice office"),
        ("b.md", "---\nvalid_from: 2020-07-01\n---\noffice and more words"),
        ("c.md", "---\nvalid_from: 2999-01-01\n---\noffice office"),
    ]);
    let now = hits(&folder, "office", None);
    assert_eq!((paths(&now)[0].as_str(), paths(&now).len()), ("b.md", 3));
    let flag =
        |path: &str, key: &str| now.as_array().unwrap().iter().find(|it| it["path"] == path).unwrap()[key] == true;
    assert!(flag("a.md", "expired") && flag("c.md", "upcoming") && !flag("b.md", "expired"));
    for (day, expected) in [("2019-02-28", vec![]), ("2020-06-30", vec!["a.md"]), ("1 July 2020", vec!["b.md"])] {
        assert_eq!(paths(&hits(&folder, "office", Some(day))), expected, "{day}");
    }
    assert!(folder.refusal("recall", json!({"query": "office", "as_of": "04/09/2020"})).contains("two ways"));
}

#[test]
fn a_bad_value_is_refused_from_a_tool_and_a_warning_from_an_editor() {
    let typed = "---\nconfidence: high\nvalid_from: 2030-01-02\nvalid_to: 2030-01-01\n---\nquartz\n";
    let folder = Folder::committed(&[("typed.md", typed), ("a.md", "---\nvalid_from: 2030-01-02\n---\na\n")]);
    for (fields, cause) in [
        (json!({"confidence": 1.5}), "from 0 to 1"),
        (json!({"confidence": -0.1}), "from 0 to 1"),
        (json!({"valid_to": "2030-02-30"}), "not a date"),
        (json!({"valid_to": {"a": 1}}), "not a date"),
        (json!({"valid_from": "2030-01-02", "valid_to": "2030-01-01"}), "before valid_from"),
    ] {
        assert!(folder.refusal("create_note", json!({"title": "n", "text": "x", "fields": fields})).contains(cause));
        assert!(folder.refusal("set_fields", json!({"note": "a", "fields": fields})).contains(cause));
    }
    assert!(
        folder
            .refusal("edit", json!({"note": "a", "edits": [{"old": "01-02", "new": "13-32"}]}))
            .contains("not a date")
    );
    assert!(
        folder.refusal("create_note", json!({"title": "n", "text": "---\nconfidence: 7\n---\nx"})).contains("0 to 1")
    );
    assert!(
        folder
            .refusal("relate", json!({"from": "a", "relation": "r", "to": "typed", "confidence": 2}))
            .contains("0 to 1")
    );
    assert_eq!(folder.status(), "");

    let report = folder.run(&["doctor"]);
    assert!(report.contains("typed.md:2") && report.contains("typed.md:4"), "{report}");
    assert_eq!(paths(&hits(&folder, "quartz", Some("2001-01-01"))), ["typed.md"]);
    folder.call("set_fields", json!({"note": "typed", "fields": {"status": "open"}}));
}

#[test]
fn a_policy_refuses_by_the_name_of_its_rule() {
    let rules = "[memory]\nrequire_source = true\nmin_confidence = 0.7\n";
    let folder = Folder::committed(&[(".rootnote/config.toml", rules), ("a.md", "a\n"), ("b.md", "b\n")]);
    for (tool, mut arguments) in [
        ("create_note", json!({"title": "n", "text": "x"})),
        ("append", json!({"note": "a", "text": "x"})),
        ("add_section", json!({"note": "a", "heading": "h", "text": "x"})),
        ("relate", json!({"from": "a", "relation": "uses", "to": "b"})),
    ] {
        assert!(folder.refusal(tool, arguments.clone()).contains("`require_source`"), "{tool}");
        arguments["source"] = "the log".into();
        folder.call(tool, arguments);
    }
    assert!(folder.refusal("set_fields", json!({"note": "n", "remove": ["sources"]})).contains("`require_source`"));
    assert!(
        folder
            .refusal("set_fields", json!({"note": "n", "fields": {"confidence": 0.69}}))
            .contains("min_confidence = 0.7")
    );
    folder.call("set_fields", json!({"note": "n", "fields": {"confidence": 0.7}}));
}

#[test]
fn a_correction_comes_first_without_a_shared_word_and_after_archiving() {
    let folder =
        Folder::committed(&[("old.md", "# Parking rules\n\nPark behind the bakery.\n"), ("other.md", "bakery hours")]);
    folder.create("Mid", "Use level two.", json!({"supersedes": "Parking rules"}));
    let found = hits(&folder, "park behind bakery", None);
    assert_eq!(paths(&found), ["mid.md", "old.md", "other.md"]);
    assert_eq!((&found[0]["replaces"], &found[1]["superseded_by"]), (&json!(["old.md"]), &json!("mid.md")));
    assert_eq!(folder.call("read_note", json!({"note": "old"}))["superseded_by"], "mid.md");

    folder.create("New", "Come by bicycle.", json!({"supersedes": ["mid.md"]}));
    ["old", "mid"].iter().for_each(|note| drop(folder.call("archive_note", json!({"note": note}))));
    folder.call("rename_note", json!({"note": "mid", "to": "past/middle.md"}));
    assert_eq!(folder.find("park behind bakery"), ["new.md", "other.md"]);
    folder.call("archive_note", json!({"note": "new"}));
    assert_eq!(folder.find("park behind bakery"), ["other.md"]);
}

#[test]
fn a_correction_counts_from_its_own_first_day() {
    let folder = Folder::with(&[
        ("a.md", "---\narchived: true\nvalid_to: 2020-12-31\n---\nrent"),
        ("b.md", "---\nsupersedes: a\narchived: true\n---\nrent"),
        ("c.md", "---\nsupersedes: b\nvalid_from: 2024-01-01\n---\nrent"),
        ("d.md", "---\nsupersedes: c\nvalid_from: 2999-01-01\n---\nrent"),
    ]);
    for (day, note) in [("2020-05-05", "a.md"), ("2022-05-05", "b.md"), ("2025-05-05", "c.md"), ("2999-05-05", "d.md")]
    {
        assert_eq!(paths(&hits(&folder, "rent", Some(day))), [note], "{day}");
    }
    assert_eq!(folder.find("rent"), ["c.md", "d.md"]);
}

#[test]
fn a_long_chain_of_archived_versions_crowds_out_no_other_hit() {
    let folder = Folder::with(&[("v70.md", "---\nsupersedes: v69\n---\nnow"), ("far.md", "rate of something else")]);
    (1..70).for_each(|at| {
        folder.write(&format!("v{at}.md"), format!("---\nsupersedes: v{}\narchived: true\n---\nrate rate", at - 1))
    });
    assert_eq!(folder.find("rate"), ["v70.md", "far.md"]);
}

#[test]
fn a_cycle_is_refused_and_one_typed_by_hand_hides_nothing() {
    let folder = Folder::committed(&[
        ("a.md", "---\nsupersedes: '[[later]]'\n---\nmoss"),
        ("b.md", "---\nsupersedes: a\n---\nmoss"),
    ]);
    for (tool, arguments) in [
        ("set_fields", json!({"note": "a", "fields": {"supersedes": "b"}})),
        ("set_fields", json!({"note": "a", "fields": {"supersedes": "[[a]]"}})),
        ("relate", json!({"from": "a", "relation": "supersedes", "to": "b"})),
        ("create_note", json!({"title": "later", "text": "x", "fields": {"supersedes": "b"}})),
    ] {
        assert!(folder.refusal(tool, arguments).contains("cycle"), "{tool}");
    }
    assert!(
        folder.create("c", "x", json!({"supersedes": "nothing"}))["warning"].as_str().unwrap().contains("no such note")
    );
    folder.write("a.md", "---\nsupersedes: b\n---\nmoss");
    assert_eq!(folder.find("moss").len(), 2);
    assert!(folder.run(&["doctor"]).contains("leads back to this note"));
}

#[test]
fn a_repeat_is_merged_with_all_its_text_and_can_be_undone() {
    let folder = Folder::committed(&[]).model();
    let mut agent = folder.mcp();
    agent.call("recall", json!({"query": "backup"}));
    agent.call("create_note", json!({"title": "Backup retention", "text": FACT, "source": "runbook"}));
    let before = folder.files();
    let again = FACT.replace("goes to", "always goes to");
    let merged = agent
        .call("create_note", json!({"title": "Billing backups", "text": again, "source": "chat", "tags": ["ops"]}));
    assert_eq!((&merged["merged"], &merged["path"]), (&json!(true), &json!("backup-retention.md")));
    let read = agent.call("read_note", json!({"note": "Billing backups"}));
    assert!([FACT, &again].iter().all(|text| read["text"].as_str().unwrap().contains(text)));
    assert_eq!(
        read["fields"],
        json!({"sources": ["runbook", "chat"], "tags": ["ops"], "aliases": ["Billing backups"]})
    );

    let same = agent.call("create_note", json!({"title": "Backup retention", "text": FACT}));
    assert_eq!((&same["merged"], &same["unchanged"]), (&json!(true), &json!(true)));
    agent.call("revert", json!({"change": merged["change"]}));
    assert_eq!(folder.files(), before);
    assert_eq!(
        agent.call("create_note", json!({"title": "Backup copy", "text": FACT, "separate": true}))["path"],
        "backup-copy.md"
    );
}

#[test]
fn a_merge_keeps_a_paragraph_that_the_original_has_only_inside_longer_words() {
    let (folder, text) = (Folder::committed(&[]), format!("{FACT} If it fails, ask Annabel."));
    folder.create("Backup", &text, json!({}));
    assert_eq!(folder.create("Backup", &format!("{text}\n\nask Anna"), json!({}))["merged"], true);
    assert!(folder.read("backup.md").ends_with("Annabel.\n\nask Anna\n"));
}

#[test]
fn a_source_joins_the_given_ones_in_any_letter_case_and_leaves_no_blank() {
    let folder = Folder::committed(&[]);
    for (title, text, fields, wanted) in [
        ("a", "x", json!({"Sources": ["book"]}), json!({"Sources": ["book", "chat"]})),
        ("b", "---\nsources:\n---\ny", json!({}), json!({"sources": ["chat"]})),
    ] {
        folder.call("create_note", json!({"title": title, "text": text, "fields": fields, "source": "chat"}));
        assert_eq!(folder.call("read_note", json!({"note": title}))["fields"], wanted);
    }
}

#[test]
fn a_field_is_not_set_and_removed_under_two_spellings() {
    let folder = Folder::committed(&[("a.md", "---\nstatus: open\n---\n")]);
    let both = json!({"note": "a", "fields": {"Status": "done"}, "remove": ["status"]});
    assert!(folder.refusal("set_fields", both).contains("both set and removed"));
}

#[test]
fn compacting_the_usage_log_keeps_a_note_that_the_index_lacks_for_now() {
    let folder = Folder::committed(&[("a.md", "anvil")]);
    folder.find("anvil");
    let (log, read) = (folder.own_folder("state").join("usage.jsonl"), "\n{\"read\":{\"at\":1,\"note\":\"b.md\"}}");
    std::fs::write(&log, std::fs::read_to_string(&log).unwrap() + &read.repeat(9_000)).unwrap();
    folder.write("b.md", "bellows");
    folder.write(".gitignore", "b.md");
    assert!(folder.json(&["knowledge", "stats"])["total"] == 1 && log.metadata().unwrap().len() < 1_000);
    folder.write(".gitignore", "");
    assert_eq!(standing(&folder, "b")["reads"], 9_000);
}

#[test]
fn another_fact_or_anothers_note_is_named_and_never_merged() {
    let kept_apart = |prepare: &dyn Fn(&Folder), arguments: Value| {
        let folder = Folder::committed(&[("private/a.md", "a")]);
        folder.git(&["rm", "-rq", "--cached", "private"]);
        folder.nest("private");
        folder.create("Backup", FACT, json!({}));
        prepare(&folder);
        let mut all = json!({"title": "Backup again", "text": FACT});
        all.as_object_mut().unwrap().extend(arguments.as_object().unwrap().clone());
        let written = folder.call("create_note", all);
        assert_eq!((written.get("merged"), paths(&written["similar"])), (None, vec!["backup.md".to_owned()]));
        written["similar"][0]["kept_apart"].as_str().unwrap_or("below the threshold").to_owned()
    };
    let as_is: &dyn Fn(&Folder) = &|_| {};
    let by_hand: &dyn Fn(&Folder) = &|it| it.write("backup.md", it.read("backup.md") + "\n");
    for (prepare, arguments, why) in [
        (as_is, json!({"text": FACT.replace("30", "60")}), "a number"),
        (as_is, json!({"text": FACT.replace("is kept", "is not kept")}), "a negation"),
        (as_is, json!({"text": FACT.replace("bucket", "bucket_b")}), "an identifier"),
        (as_is, json!({"text": &FACT[..112]}), "below"),
        (as_is, json!({"fields": {"valid_to": "2999-01-01"}}), "valid_to"),
        (as_is, json!({"path": "private/"}), "another repository"),
        (&|it| it.write("backup.md", it.read("backup.md").replace("# Backup", "# Backup ")), json!({}), "person's"),
        (&|it| (by_hand(it), it.commit_all()).1, json!({}), "person's"),
        (&|it| drop(it.json(&["set", "backup", "k=v"])), json!({}), "person's"),
        (
            &|it| it.write(".rootnote/config.toml", "[memory]\nmerge_from = 1\n"),
            json!({"text": FACT.replace("goes", "go")}),
            "below",
        ),
    ] {
        let said = kept_apart(prepare, arguments);
        assert!(said.contains(why), "{said}, not {why}");
    }
}

#[test]
fn heat_is_shared_out_from_a_fixed_total_and_commits_nothing() {
    let folder = Folder::committed(&[
        ("a.md", "anvil [[near]]"),
        ("hub.md", "hammer [[x]] [[y]]"),
        ("near.md", "n"),
        ("x.md", "x"),
        ("y.md", "y"),
        ("cold.md", "c"),
        ("opened.md", "o"),
        ("seen.md", "saw"),
    ]);
    let head = folder.git(&["rev-parse", "HEAD"]);
    for (query, read) in [("anvil", "a"), ("hammer", "hub"), ("saw", "opened")] {
        folder.find(query);
        folder.version(read);
    }
    let listed = folder.json(&["knowledge", "list"])["notes"].clone();
    let heat = |name: &str| {
        listed.as_array().unwrap().iter().find(|it| it["path"] == format!("{name}.md")).unwrap()["heat"]
            .as_f64()
            .unwrap()
    };
    assert!((listed.as_array().unwrap().iter().map(|it| it["heat"].as_f64().unwrap()).sum::<f64>() - 8.0).abs() < 1e-4);
    assert!(heat("a") > heat("seen") && heat("seen") > heat("cold") && heat("cold") > 0.0 && heat("cold") < 1.0);
    assert!((heat("near") - heat("cold") - 2.0 * (heat("x") - heat("cold"))).abs() < 1e-4 && heat("x") > heat("cold"));
    assert_eq!(heat("opened"), heat("cold"));
    assert_eq!((folder.git(&["rev-parse", "HEAD"]), folder.status()), (head, String::new()));

    folder.call("rename_note", json!({"note": "a", "to": "moved"}));
    std::fs::remove_dir_all(folder.outside("home/cache")).unwrap();
    assert_eq!(standing(&folder, "moved")["heat"], heat("a"));
}

#[test]
fn priors_break_a_tie_and_stay_within_their_bound() {
    let folder = Folder::with(&[
        ("a.md", "fern one"),
        ("b.md", "fern two"),
        ("c.md", "---\nconfidence: 0\n---\nlichen"),
        ("d.md", "---\nconfidence: 1\n---\nlichen"),
    ]);
    assert_eq!([folder.find("fern"), folder.find("lichen")], [["a.md", "b.md"], ["d.md", "c.md"]]);
    for _ in 0..3 {
        folder.find("two");
        folder.version("b");
    }
    let found = hits(&folder, "fern", None);
    assert!(
        paths(&found) == ["b.md", "a.md"]
            && found[0]["score"].as_f64().unwrap() < 1.1 * found[1]["score"].as_f64().unwrap()
    );
    folder.write(".rootnote/config.toml", "[search]\nheat_weight = 0\n");
    assert_eq!(folder.find("fern"), ["a.md", "b.md"]);
    let long_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(86_400 * 900);
    std::fs::File::open(folder.root.join("a.md")).unwrap().set_modified(long_ago).unwrap();
    assert_eq!(folder.find("fern"), ["b.md", "a.md"]);
    folder.write(".rootnote/config.toml", "[search]\nheat_weight = 0.09\n");
    assert!(folder.refusal("recall", json!({"query": "fern"})).contains("more than 0.1"));
}

#[test]
fn a_tier_is_earned_by_editing_and_follows_the_text() {
    let long = format!("## One\n{0}\n## Two\n{0}\n## Three\n{0}\n", "word ".repeat(100));
    let folder = Folder::committed(&[("long.md", &long), ("short.md", "word")]);
    let tier = |note: &str| standing(&folder, note)["tier"].as_str().unwrap().to_owned();
    folder.call("set_fields", json!({"note": "long", "add_tags": ["x"]}));
    folder.call("rename_note", json!({"note": "short", "to": "brief"}));
    assert!(folder.run(&["knowledge", "promote", "long"]).contains("earned by editing"));
    assert_eq!([tier("long"), tier("brief")], ["raw", "raw"]);
    let change = folder.call("append", json!({"note": "brief", "text": "more"}))["change"].clone();
    folder.call("append", json!({"note": "long", "text": "more"}));
    assert_eq!([tier("long"), tier("brief")], ["reference", "atomic"]);
    assert_eq!(paths(&folder.call("recall", json!({"query": "word", "tier": "atomic"}))["hits"]), ["brief.md"]);
    assert_eq!(paths(&folder.json(&["list", "--tier", "reference"])["notes"]), ["long.md"]);
    folder.call("revert", json!({"change": change}));
    folder.write("long.md", long.replace("## T", "T"));
    assert_eq!(
        folder.json(&["knowledge", "stats"])["tiers"],
        json!({"raw": 1, "draft": 1, "reference": 0, "atomic": 0})
    );
}
