//! Upkeep by a scripted model.

use serde_json::json;

use crate::harness::{Folder, eventually};
use crate::scripted::{Scripted, says};

const CARD: &str = "```json\n{\"title\": \"Cool water\", \"text\": \"Green tea wants 80 degrees.\"}\n```";

/// Three pairs of notes that are recalled together. The first two are the person's, and the last an agent's.
fn with_pairs() -> Folder {
    let folder = Folder::committed(&[
        ("a1.md", "apples one"),
        ("a2.md", "apples two"),
        ("b1.md", "beans one"),
        ("b2.md", "beans two"),
    ]);
    folder.create("c1", "cherries in the first orchard", json!({}));
    folder.create("c2", "a second crate, of sour cherries", json!({}));
    for (query, times) in [("apples", 5), ("beans", 4), ("cherries", 3)] {
        (0..times).for_each(|_| drop(folder.find(query)));
    }
    folder
}

#[test]
fn a_card_is_a_new_raw_note_in_its_sources_repository() {
    let folder = Folder::committed(&[("a.md", "a")]);
    folder.write("private/Tea.md", "# Tea\n\nGreen tea turns bitter above 80 degrees.\n");
    folder.nest("private");
    let (model, head) = (Scripted::serving(&folder, ""), folder.git(&["rev-parse", "HEAD"]));
    model.will([says("Sure!"), says(r#"{"title": "T", "text": "supersedes:: [[a]]"}"#), says(CARD)]);
    assert!(folder.run(&["knowledge", "distill", "Tea"]).contains("did not answer with the JSON"));
    assert!(folder.run(&["knowledge", "distill", "Tea"]).contains("sets fields"));
    let card = folder.json(&["knowledge", "distill", "Tea"]);
    assert!(model.last_heard().contains("turns bitter"));
    assert_eq!((&card["path"], folder.git(&["rev-parse", "HEAD"])), (&json!("private/cards/cool-water.md"), head));
    assert!(folder.read("private/cards/cool-water.md").contains("distilled_from: \"[[Tea]]\""));
    let standing = folder.json(&["knowledge", "show", "cool-water"]);
    assert_eq!((&standing["tier"], &standing["created_by"]), (&json!("raw"), &json!("rootnote upkeep")));
}

#[test]
fn links_are_judged_within_the_budget_and_the_persons_notes_wait() {
    let folder = with_pairs();
    let model = Scripted::serving(&folder, "daily_calls = 2");
    model.will([true, false, true].map(|it| says(&json!({"related": it}).to_string())));
    insta::assert_snapshot!(folder.run(&["knowledge", "upkeep"]), @"
    link  a1.md, a2.md: related, and waits for you in `review`
    link  b1.md, b2.md: rejected
    2 proposals asked about; 0 calls left today.
    ");
    assert_eq!(folder.json(&["knowledge", "upkeep"])["answers"], json!([]));
    model.configure(&folder, "127.0.0.1", "");
    assert_eq!(folder.json(&["knowledge", "upkeep"])["answers"][0]["outcome"], "linked");
    assert!(
        folder.read("c1.md").contains("[[c2]]") && folder.read("a1.md") == "apples one" && model.requests().len() == 3
    );

    let waiting = folder.json(&["review"])["proposals"][0]["id"].clone();
    assert!(folder.refusal("review", json!({"id": waiting, "answer": "accept"})).contains("waits for the person"));
    folder.json(&["review", waiting.as_str().unwrap(), "accept"]);
    assert!(folder.read("a1.md").contains("[[a2]]"));
}

#[test]
fn use_sets_upkeep_off_and_no_search_waits_for_it() {
    let folder = with_pairs().daemon();
    let model = Scripted::serving(&folder, "upkeep = true");
    model.will([String::new()]);
    folder.find("apples");
    eventually(|| model.requests().len() == 1);
    assert_eq!(folder.find("beans").len(), 2);
    let call = &folder.json(&["knowledge", "calls"])["calls"][0];
    assert_eq!((&call["purpose"], call.get("reply")), (&json!("upkeep"), None));
}

#[test]
fn a_card_takes_no_link_from_its_source_and_no_call_goes_to_a_lapsed_proposal() {
    let folder = Folder::committed(&[("notes/Tea.md", "Green tea."), ("x.md", "quince one"), ("y.md", "quince two")]);
    let model = Scripted::serving(&folder, "");
    model.will([says(r#"{"title": "Tea", "text": "A quince of a tea, with a long enough text to come last."}"#)]);
    let card = folder.json(&["knowledge", "distill", "Tea"])["path"].clone();
    assert_eq!(folder.call("links", json!({ "note": card }))["out"][0]["path"], "notes/Tea.md");

    (0..3).for_each(|_| drop(folder.find("quince")));
    assert_eq!(folder.json(&["review"])["total"], 3);
    model.will([0; 3].map(|_| says(r#"{"related": true}"#)));
    let answers = folder.json(&["knowledge", "upkeep"])["answers"].clone();
    assert_eq!((answers.as_array().unwrap().len(), model.requests().len()), (2, 3), "{answers}");
}
