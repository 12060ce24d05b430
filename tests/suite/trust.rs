use serde_json::{Value, json};

use crate::harness::Folder;

const RATE: &str = "def rate(x):\n    return scale(x, 'vat') * 2\n";

fn described() -> Folder {
    let folder =
        Folder::with_code(&[("secret/tax.py", RATE), ("a.py", "def twice(): pass\n"), ("b.py", "def twice(): pass\n")]);
    folder.create("Tax", "The moss doubles in `rate()`, see `twice` and `absent`.", json!({}));
    folder
}

fn hit(folder: &Folder) -> Value {
    folder.call("recall", json!({"query": "moss", "mode": "keyword"}))["hits"][0].clone()
}

fn confirm(folder: &Folder, note: &str) -> Value {
    folder.call("confirm", json!({"note": note, "version": folder.version(note)}))
}

#[test]
fn a_changed_body_lowers_trust_and_layout_or_place_does_not() {
    let folder = described();
    let log = folder.git(&["log", "-1"]);
    assert!(
        log.matches("Rootnote-Symbol: tax.md#rate ").count() == 1 && !log.contains("secret") && !log.contains("twice"),
        "{log}"
    );
    folder.write(
        "../app/secret/tax.py",
        "\r\n# Why\r\ndef rate(\r\n  x,\r\n):\r\n  \"\"\"Doc.\"\"\"\r\n  return (scale(x, \"vat\")*2)\r\n",
    );
    assert_eq!(hit(&folder)["trust"], 1.0);
    folder.write("../app/secret/tax.py", "");
    folder.write("../app/duty.py", RATE);
    assert_eq!(hit(&folder)["trust"], 1.0);

    let score = hit(&folder)["score"].as_f64().unwrap();
    folder.write("../app/duty.py", format!("\n{}", RATE.replace('2', "3")));
    ["cache", "state"].iter().for_each(|it| std::fs::remove_dir_all(folder.outside("home").join(it)).unwrap());
    let (found, drift) =
        (hit(&folder), json!([{"symbol": "rate", "change": "changed", "repo": "app", "path": "duty.py", "line": 2}]));
    assert_eq!((&found["trust"], &found["drift"]), (&json!(0.7), &drift));
    assert!(found["score"].as_f64().unwrap() < score);
    assert!(folder.run(&["search", "moss", "--mode", "keyword"]).contains("rate was changed in app/duty.py:2"));
    assert_eq!(folder.json(&["dream"])["drifted"][0]["drift"], drift);
    folder.write("../app/duty.py", RATE);
    assert_eq!((hit(&folder)["trust"].clone(), folder.json(&["dream"]).get("drifted").is_none()), (json!(1.0), true));
}

#[test]
fn trust_recovers_slowly_with_use_and_fully_on_confirm() {
    let folder = described();
    let trust = || hit(&folder)["trust"].as_f64().unwrap();
    folder.write("../app/secret/tax.py", RATE.replace('2', "3"));
    assert_eq!(trust(), 0.7);
    folder.call("append", json!({"note": "tax", "text": "More on `rate`."}));
    folder.json(&["rename", "tax", "levy"]);
    (0..5).for_each(|_| drop(folder.version("levy")));
    assert_eq!(trust(), 0.752);
    (0..20).for_each(|_| drop(folder.version("levy")));
    assert_eq!(trust(), 0.9);
    folder.write("../app/secret/tax.py", RATE.replace('2', "4"));
    folder.git(&["mv", "levy.md", "duty.md"]);
    folder.commit_all();
    assert_eq!(trust(), 0.7);
    let confirmed = confirm(&folder, "duty");
    assert_eq!(trust(), 1.0);
    folder.call("revert", json!({"change": confirmed["change"]}));
    assert!(trust() < 0.8);
}

#[test]
fn a_removed_symbol_counts_and_a_lost_checkout_or_a_broken_file_does_not() {
    let folder = described();
    std::fs::rename(folder.outside("app"), folder.outside("away")).unwrap();
    let answer = folder.call("recall", json!({"query": "moss", "mode": "keyword"}));
    assert!(answer["degraded"].as_str().unwrap().contains("app is gone") && answer["hits"][0].get("trust").is_none());
    std::fs::rename(folder.outside("away"), folder.outside("app")).unwrap();
    folder.write("../app/secret/tax.py", "def ((( rate");
    assert_eq!(hit(&folder)["trust"], 1.0);
    folder.write("../app/secret/tax.py", "");
    assert_eq!(
        hit(&folder)["drift"],
        json!([{"symbol": "rate", "change": "removed", "repo": "app", "path": "secret/tax.py"}])
    );
    confirm(&folder, "tax");
    assert_eq!(hit(&folder).get("drift"), None);
}

#[test]
fn a_workspaces_search_keeps_no_note_outside_it_from_being_tied() {
    let folder = Folder::with_code(&[("a.py", RATE)]).daemon();
    folder.json(&["workspace", "create", "job", "--project", "app", "--write", "work"]);
    folder.write("own.md", "---\nsymbols: rate\n---\nmoss");
    let at_work = folder.command(&["search", "moss", "--mode", "keyword"]).env("ROOTNOTE_WORKSPACE", "job").output();
    assert!(at_work.unwrap().status.success());
    assert_eq!(hit(&folder)["trust"], 1.0);
}

#[test]
fn the_field_ties_a_note_whoever_wrote_it() {
    let folder = Folder::with_code(&[("a.py", "def twice(): pass\n"), ("b.py", "def twice(): pass\n")]);
    assert!(folder.create("Vague", "x", json!({"symbols": "twice"}))["warning"].as_str().unwrap().contains("several"));
    folder.create("Exact", "x", json!({"symbols": ["a.py#twice"]}));
    folder.write("own.md", "---\r\nSymbols:\r\n  - b.twice\r\n---\r\nmoss");
    assert_eq!(hit(&folder)["trust"], 1.0);
    let drifted = || crate::harness::paths(&folder.json(&["dream"])["drifted"]);
    folder.write("../app/b.py", "def twice(): return 2\n");
    assert_eq!(drifted(), ["own.md"]);
    folder.write("../app/a.py", "def twice(): return 2\n");
    folder.write("own.md", "moss");
    assert_eq!(drifted(), ["exact.md"]);
}

#[test]
fn other_line_ends_in_an_sql_string_change_no_symbol() {
    let sql = "CREATE VIEW greeting AS SELECT 'one\ntwo';\n";
    let folder = Folder::with_code(&[("a.sql", sql)]);
    folder.create("Views", "The moss is in `greeting`.", json!({}));
    folder.write("../app/a.sql", sql.replace('\n', "\r\n"));
    assert_eq!(hit(&folder)["trust"], 1.0);
    folder.write("../app/a.sql", sql.replace('\n', " "));
    assert_eq!(hit(&folder)["trust"], 0.7);
}
