//! `dream` and `review`.

use serde_json::{Value, json};

use crate::harness::Folder;

const FACT: &str =
    "Pears keep best in a cool cellar, wrapped in paper and laid out so that they do not touch each other.";

fn kinds(result: &Value) -> Vec<String> {
    let row = |it: &Value| format!("{} {}", it["kind"].as_str().unwrap(), it["notes"][0].as_str().unwrap());
    result["proposals"].as_array().unwrap().iter().map(row).collect()
}

fn only_id(result: &Value) -> String {
    assert_eq!(kinds(result).len(), 1, "{result}");
    result["proposals"][0]["id"].as_str().unwrap().to_owned()
}

#[test]
fn dream_archives_only_agents_superseded_notes_in_one_change_that_can_be_undone() {
    let folder = Folder::committed(&[("own.md", "mine\n")]);
    ["one", "two", "edited"].iter().for_each(|title| drop(folder.create(title, title, json!({}))));
    folder.write("edited.md", "# edited\n\nby the person\n");
    folder.create("new", "x", json!({"supersedes": ["one", "two", "edited", "own"]}));
    let before = folder.files();
    let dry = folder.json(&["dream", "--dry-run"]);
    assert_eq!((folder.files(), kinds(&folder.json(&["review"])).len()), (before.clone(), 0));

    let dreamt = folder.json(&["dream"]);
    assert_eq!((&dreamt["archived"], &dreamt["proposals"]), (&json!(["one.md", "two.md"]), &dry["proposals"]));
    assert_eq!(kinds(&dreamt), ["superseded edited.md", "superseded own.md"]);
    assert_eq!(folder.listed(), ["edited.md", "new.md", "own.md"]);
    folder.call("revert", json!({"change": dreamt["change"]}));
    let again = folder.json(&["dream"]);
    assert_eq!((folder.files(), &again["archived"], kinds(&again).len()), (before, &json!([]), 4));
}

#[test]
fn each_finding_has_evidence_and_a_diff_and_accepting_it_loses_no_text() {
    let guide = format!("# Guide\n\n## Water\n{0}\n\n## Soil\n{0}\n", "Seedlings want little of it. ".repeat(20));
    let folder = Folder::committed(&[("guide.md", &guide), ("pears.md", FACT), ("Hedges.md", "Cut them in spring.\n")]);
    folder.create("Pear storage", &format!("{FACT} Really."), json!({}));
    folder.create("Soil mix", "Use peat-free soil.", json!({"supersedes": "guide"}));
    folder.create("Correction: Hedges", "Birds nest then, so wait for autumn.", json!({}));
    folder.create("Pump timeout", "The pump timeout is 30 seconds.", json!({}));
    folder.create("New pump timeout", "The pump timeout is now 45 seconds.", json!({}));
    folder.create("Bed 1", "Bed 1 is 4 metres long.", json!({}));
    folder.create("Bed 2", "Bed 2 is 6 metres long.", json!({}));
    let dreamt = folder.json(&["dream"]);
    let expected = [
        "correction soil-mix.md",
        "correction correction-hedges.md",
        "setting new-pump-timeout.md",
        "duplicate pear-storage.md",
    ];
    assert_eq!((kinds(&dreamt), &dreamt["archived"]), (expected.map(String::from).to_vec(), &json!([])));
    for proposal in dreamt["proposals"].as_array().unwrap() {
        assert!(
            proposal["diff"].as_str().unwrap().contains("\n+")
                && proposal["evidence"].as_str().unwrap().contains(".md")
        );
        assert!(
            folder
                .refusal("review", json!({"id": proposal["id"], "answer": "accept"}))
                .contains("waits for the person")
        );
        assert!(folder.json(&["review", proposal["id"].as_str().unwrap(), "accept"])["change"].is_string());
    }
    assert_eq!(
        [folder.find("peat"), folder.find("birds"), folder.find("pears really")],
        [["guide.md"], ["Hedges.md"], ["pears.md"]]
    );
    assert_eq!(folder.find("timeout 30")[0], "new-pump-timeout.md");
    let again = folder.json(&["dream"]);
    assert_eq!((&again["archived"], kinds(&again).len()), (&json!(["pump-timeout.md"]), 0));
}

#[test]
fn a_rejected_proposal_stays_away_and_one_whose_notes_changed_lapses() {
    let folder = Folder::committed(&[("a.md", FACT), ("b.md", FACT)]);
    let first = only_id(&folder.json(&["dream"]));
    folder.write("b.md", format!("{FACT} Truly."));
    assert_eq!(folder.json(&["review"])["total"], 0);
    assert!(folder.run(&["review", &first, "accept"]).contains("lapsed"));
    let second = only_id(&folder.json(&["dream"]));
    assert!(folder.run(&["review", &second, "maybe"]).contains("Answer accept or reject"));
    folder.json(&["review", &second, "reject"]);
    folder.call("rename_note", json!({"note": "b", "to": "c"}));
    folder.write("a.md", format!("{FACT} Indeed."));
    std::fs::remove_dir_all(folder.outside("home/cache")).unwrap();
    assert_eq!(folder.json(&["dream"])["proposals"], json!([]));
}

#[test]
fn a_note_is_unused_by_the_count_of_searches_and_never_by_its_age() {
    let folder = Folder::committed(&[("own.md", "[[linked]]")]);
    let mut agent = folder.mcp();
    ["idle", "linked", "busy"]
        .iter()
        .for_each(|title| drop(agent.call("create_note", json!({"title": title, "text": ""}))));
    assert_eq!(folder.json(&["dream"])["proposals"], json!([]));
    (0..50).for_each(|_| drop(agent.find("busy")));
    agent.call("create_note", json!({"title": "recent", "text": ""}));
    assert_eq!(kinds(&folder.json(&["dream"])), ["unused idle.md"]);
    agent.find("idle");
    assert_eq!(folder.json(&["review"])["total"], 0);
}

#[test]
fn notes_recalled_together_get_a_link_only_once_judged_related() {
    let folder = Folder::committed(&[
        ("a.md", "moss\n"),
        ("b.md", "moss\n"),
        ("c.md", "fern ivy"),
        ("d.md", "fern"),
        ("p/e.md", "moss"),
    ]);
    folder.git(&["rm", "-rq", "--cached", "p"]);
    folder.nest("p");
    let mut agent = folder.mcp();
    ["moss", "moss", "fern", "fern", "fern"].iter().chain(&["ivy"; 10]).for_each(|query| drop(agent.find(query)));
    assert_eq!(agent.call("review", json!({}))["total"], 0);
    agent.find("moss");
    let id = only_id(&agent.call("review", json!({})));
    assert_eq!(folder.read("a.md"), "moss\n");
    agent.call("review", json!({"id": id, "answer": "accept"}));
    assert_eq!(
        (folder.read("a.md").as_str(), &agent.call("review", json!({}))["total"]),
        ("---\nrelated: \"[[b]]\"\n---\nmoss\n", &json!(0))
    );
}

#[test]
fn a_reference_that_gets_used_is_distilled_into_a_card_that_points_back() {
    let folder = Folder::committed(&[("kiln.md", &format!("## A\n{0}\n## B\n{0}\n## C\n{0}\n", "firing ".repeat(70)))]);
    let mut agent = folder.mcp();
    agent.call("append", json!({"note": "kiln", "text": "slowly"}));
    assert_eq!(agent.call("review", json!({}))["total"], 0);
    (0..3).for_each(|_| drop(agent.find("firing")));
    let id = only_id(&agent.call("review", json!({})));
    assert_eq!(folder.json(&["knowledge", "promote", "kiln"])["proposal"], id);
    assert!(
        agent.call("review", json!({"id": id, "answer": "accept"}))["next"]
            .as_str()
            .unwrap()
            .contains("`title` and `text`")
    );
    let card = agent
        .call("review", json!({"id": id, "answer": "accept", "title": "Fire slowly", "text": "Haste cracks clay."}));
    assert_eq!(card["path"], "cards/fire-slowly.md");
    assert_eq!(agent.call("links", json!({"note": "kiln"}))["relations"][0]["relation"], "distilled_from");
    assert_eq!(agent.call("review", json!({}))["total"], 0);
}

#[test]
fn the_index_gives_back_the_space_of_notes_that_are_gone() {
    let folder = Folder::with(&[("kept.md", "quartz")]);
    let links: String = (0..200).map(|at| format!("[[target number {at}]] ")).collect();
    (0..400).for_each(|at| folder.write(&format!("many/{at}.md"), &links));
    let size = || {
        assert_eq!(folder.find("quartz"), ["kept.md"]);
        crate::harness::contents(&folder.outside("home/cache")).values().map(Vec::len).sum::<usize>()
    };
    let full = size();
    std::fs::remove_dir_all(folder.root.join("many")).unwrap();
    assert!(size() < full / 10 && size() < full / 10);
}

#[test]
fn a_correction_with_a_last_day_leaves_the_old_note_to_hold_again() {
    let folder = Folder::committed(&[]);
    folder.create("Office", "The office is at Elm Street.", json!({}));
    folder.create("Works", "The office is at Oak Street.", json!({"supersedes": "Office", "valid_to": "2020-02-01"}));
    folder.create("Depot", "The depot is at Ash Lane.", json!({}));
    folder.create("Flood", "Use the yard.", json!({"supersedes": "Depot", "valid_to": "2999-01-01"}));
    folder.create("Quota", "The API allows 100 requests per minute.", json!({}));
    folder.create("New quota", "The API allows 200 requests per minute.", json!({}));
    let dreamt = folder.json(&["dream"]);
    assert_eq!((kinds(&dreamt), &dreamt["archived"]), (vec!["setting new-quota.md".into()], &json!([])));
    assert_eq!(
        [folder.find("office street"), folder.find("ash lane")],
        [["office.md", "works.md"], ["flood.md", "depot.md"]]
    );
    let several = json!({"title": "a", "text": "", "fields": {"confidence": [0.5, 3]}});
    assert!(folder.refusal("create_note", several).contains("not a number"));
}
