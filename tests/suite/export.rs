//! `export`.

use serde_json::{Value, json};

use crate::harness::{Folder, contents};

#[test]
fn tables_become_json_lines_and_records_csv() {
    let lab = Folder::lab();
    lab.write("samples/odd.md", "---\r\ntype: sample\r\ncode: '=1+1'\r\nvolume: a lot\r\narchived: true\r\n---\r\n");
    lab.json(&["export", "out"]);
    let files = contents(&lab.outside("out"));
    let lines = |name: &str| -> Vec<Value> {
        files[name].split_inclusive(|&it| it == b'\n').map(|it| serde_json::from_slice(it).unwrap()).collect()
    };
    let odd = lines("notes.jsonl").remove(1);
    assert_eq!((&odd["text"], &odd["archived"]), (&json!(lab.read("samples/odd.md")), &json!(true)));
    assert_eq!(["fields.jsonl", "links.jsonl", "changes.jsonl"].map(|it| lines(it).len()), [18, 2, 3]);
    insta::assert_snapshot!(String::from_utf8_lossy(&files["records/sample.csv"]), @r#"
    "path","title","code","volume","status","collected","experiment","type","archived"
    "samples/odd.md","odd","'=1+1","a lot",,,,"sample",true
    "samples/rye-day-3.md","Rye, day 3","S-001",12,"stored","2026-09-03","experiments/starter-cultures.md","sample",false
    "samples/spelt-day-5.md","Spelt, day 5","S-002",1.5,"stored","2026-09-05","experiments/starter-cultures.md","sample",false
    "#);
    for (dir, cause) in
        [("out", "is not empty"), ("vault/out", "inside the vault"), ("new/../vault/out", "not a plain")]
    {
        assert!(lab.run(&["export", dir]).contains(cause), "{dir}");
    }
}

#[test]
fn the_notes_are_copied_byte_for_byte_as_of_a_change() {
    let folder = Folder::committed(&[("a.md", "\u{feff}one\r\n"), ("b/c.md", "two")]);
    let change = folder.call("append", json!({"note": "a", "text": "more"}))["change"].clone();
    let then = folder.files();
    folder.call("rename_note", json!({"note": "c", "to": "d.md"}));
    folder.create("Later", "x", json!({}));
    folder.json(&["export", "then", "--at", change.as_str().unwrap()]);
    folder.json(&["export", "now", "--format", "markdown"]);
    assert_eq!([contents(&folder.outside("then")), contents(&folder.outside("now"))], [then, folder.files()]);
    assert!(
        folder.run(&["export", "never", "--at", "abcdef"]).contains("there is no change")
            && !folder.outside("never").exists()
    );
}
