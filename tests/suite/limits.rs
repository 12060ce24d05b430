//! Past each limit the answer names it. `scripts/limits.py` measures what that costs.

use serde_json::json;

use crate::harness::Folder;

#[test]
fn a_note_past_a_limit_is_named_with_it_and_keeps_its_words_where_it_can() {
    let folder = Folder::with(&[
        ("deep-yaml.md", &format!("---\na: {}{}\n---\nmoss", "[".repeat(201), "]".repeat(201))),
        ("elements.md", &("*a* ".repeat(400_000) + "moss")),
        ("fields.md", &format!("---\na: {}\n---\nmoss", "x ".repeat(600_000))),
        ("quotes.md", &(">".repeat(201) + " moss")),
        ("within.md", &(">".repeat(200) + " moss")),
    ]);
    std::fs::File::create(folder.root.join("file.md")).unwrap().set_len((128 << 20) + 1).unwrap();
    assert_eq!(folder.find("moss").len(), 5);
    let problems = folder.json(&["doctor"])["problems"].as_array().unwrap().clone();
    let limits = [
        ("elements.md", "million"),
        ("file.md", "128 MB"),
        ("quotes.md", "200 levels"),
        ("deep-yaml.md", "200 levels"),
        ("fields.md", "1 MB"),
    ];
    assert_eq!(problems.len(), limits.len());
    for (problem, (path, limit)) in problems.iter().zip(limits) {
        assert!(problem["path"] == path && problem["message"].as_str().unwrap().contains(limit), "{problem}");
    }
}

#[test]
fn a_request_past_a_limit_is_refused_and_the_server_goes_on() {
    let folder = Folder::committed(&[("n.md", "moss")]);
    let mut agent = folder.mcp();
    for (tool, arguments, limit) in [
        ("recall", json!({"query": "a".repeat(8_001)}), "8,000 characters"),
        ("append", json!({"note": "n", "text": "a".repeat(9 << 20)}), "8 MB"),
        ("append", json!({"note": "n", "text": "a".repeat(17 << 20)}), "8 MB"),
        ("set_fields", json!({"note": "n", "add_tags": vec!["a"; 1_001]}), "1,000"),
    ] {
        assert!(agent.request("tools/call", json!({"name": tool, "arguments": arguments})).to_string().contains(limit));
    }
    assert_eq!((agent.find("moss"), folder.status()), (vec!["n.md".into()], String::new()));
}

#[test]
fn fields_that_overflow_a_result_come_by_cursor() {
    let fields: String = (0..3_000).map(|number| format!("key{number}: value\n")).collect();
    let folder = Folder::with(&[("n.md", &format!("---\n{fields}---\nbody"))]);
    let page = |cursor: &serde_json::Value| folder.call("read_note", json!({"note": "n", "cursor": cursor}));
    let pages = std::iter::successors(Some(page(&json!(null))), |it| it.get("cursor").map(page));
    assert_eq!(pages.map(|it| it["text"].as_str().unwrap().to_owned()).collect::<String>(), folder.read("n.md"));
}
