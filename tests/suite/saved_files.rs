//! Notes and settings as editors and other systems save them.

use serde_json::{Value, json};

use crate::harness::{Folder, paths};

const CLEAN: &str =
    "---\ntags:\n  - red\n  - blue\ndue: 2031-04-19\n---\n# Plan\n\nSee [[Other]] for moss.\n\n## Steps\n\n- dig\n";

fn listed(folder: &Folder, filter: Value) -> Vec<String> {
    paths(&folder.call("list_notes", filter)["notes"])
}

#[test]
fn each_way_to_save_a_note_gives_the_clean_ones_results() {
    let tags = "tags:\n  - red\n  - blue";
    let variants = [
        ("bom.md", format!("\u{feff}{CLEAN}")),
        ("case.MD", CLEAN.replace("tags:", "Tags:").replace("due:", "DUE:")),
        ("cr.md", CLEAN.replace('\n', "\r")),
        ("crlf.markdown", CLEAN.replace('\n', "\r\n")),
        ("day first.md", CLEAN.replace("2031-04-19", "19.04.2031")),
        ("empty lines.md", format!("\n\n{}\n\n", CLEAN.replace("due", "\ndue"))),
        ("e\u{301} 😀 #1 100%.md", CLEAN.replace("2031-04-19", "April 19th, 2031")),
        ("mixed.md", CLEAN.replacen('\n', "\r\n", 3)),
        ("no newline.md", CLEAN.trim_end().to_owned()),
        ("one string.md", CLEAN.replace(tags, "tag: red, blue")),
        ("tabs.md", CLEAN.replace("  - ", "\t- ").replace("# P", "#\tP")),
        ("template.md", CLEAN.replace("due", "made: {{date}}\nby: <% tp.user.name({a: 1}) %>\ndue")),
    ];
    let folder = Folder::with(&[("Other.md", "")]);
    variants.iter().for_each(|(path, text)| folder.write(path, text));
    folder.commit_all();
    let all = variants.each_ref().map(|it| it.0);
    assert_eq!(listed(&folder, json!({"tags": ["red", "blue"], "where": ["due=2031-04-19", "due<20 Apr 2031"]})), all);
    assert_eq!(paths(&folder.json(&["links", "Other"])["in"]), all);
    assert_eq!(paths(&folder.json(&["doctor"])["problems"]), ["empty lines.md"]);
    let mut agent = folder.mcp();
    for (path, text) in &variants {
        let name = path.replace("e\u{301}", "é");
        let read = agent.call("read_note", json!({"note": name}));
        assert_eq!((&read["title"], &read["outline"][1]["id"]), (&json!("Plan"), &json!("steps")), "{path}");
        let written =
            agent.call("set_fields", json!({"note": name, "fields": {"due": "2032-01-02"}, "add_tags": ["green"]}));
        let read = agent.call("read_note", json!({"note": name}));
        assert_eq!(read["tags"].as_array().unwrap().len(), 3, "{path}: {written}");
        assert!(folder.read(path).ends_with(&text[text.rfind("---").unwrap()..]));
        agent.call("revert", json!({"change": written["change"]}));
        assert_eq!(&folder.read(path), text);
    }
}

#[test]
fn a_flaw_in_front_matter_is_named_and_costs_no_other_field_or_word() {
    let folder = Folder::committed(&[
        ("blank.md", ""),
        ("colon.md", "---\ntitle: Plan: moss\ntags: [red]\n---\n"),
        ("date.md", "---\ntags: [red]\ndue: 04/09/2031\n---\n"),
        ("empty.md", "---\n---\nmoss"),
        ("hash.md", "---\na: 1\ntags: #red\n---\n"),
        ("links.md", "---\nsee: [[blank]], [[date]]\ntags: red\n---\n"),
        ("rule.md", "---\ntags: [red]\n\n# Plan\nIt is about moss.\n\n---\nMore."),
        ("twice.md", "---\ntags: [blue]\ntags: [red]\n---\n"),
        ("unclosed.md", "---\ntags: [red]\nmoss"),
    ]);
    assert_eq!(listed(&folder, json!({"tags": ["red"]})), ["colon.md", "date.md", "links.md", "rule.md", "twice.md"]);
    let mut found = folder.find("moss");
    found.sort();
    assert_eq!(found, ["colon.md", "empty.md", "rule.md", "unclosed.md"]);
    assert_eq!(paths(&folder.json(&["links", "links"])["out"]), ["blank.md", "date.md"]);
    let compared = folder.call("list_notes", json!({"where": ["due<2032-01-01"]}));
    assert!(compared["total"] == 0 && compared["degraded"].as_str().unwrap().contains("two ways"));
    let seen = folder.run(&["doctor"]);
    insta::assert_snapshot!(seen[seen.find("Bad front").unwrap()..seen.find("\nThe daemon").unwrap()], @r#"
    Bad front matter (6)
      colon.md:2  the front matter is not valid YAML (mapping values are not allowed in this context), so that part is read as text
      hash.md:3  #red is a comment to YAML, so it is no tag; leave out the #
      links.md:2  the front matter is not valid YAML (while parsing a block mapping, did not find expected key), so that part is read as text
      rule.md:5  the front matter is not valid YAML (simple key expected ':'), so that part is read as text
      twice.md:3  the front matter is not valid YAML (duplicate mapping key: tags), so the last value counts
      unclosed.md:1  the front matter has no closing `---` line, so it is read as text

    Ambiguous dates (1)
      date.md:3  due is "04/09/2031", whose day and month can be read in two ways; write it as 2031-04-09
    "#);
    for (note, cause) in [("twice", "duplicate"), ("unclosed", "no closing")] {
        assert!(folder.refusal("set_fields", json!({"note": note, "fields": {"a": 1}})).contains(cause));
    }
}

#[test]
fn what_is_excluded_stays_so_however_it_is_spelt() {
    let folder = Folder::with(&[
        (".rootnote/config.toml", "\u{feff}exclude = [\r\n\t'PRIVÉ/',\r\n\t'work\\secret\\',\r\n]"),
        (".obsidian/app.json", r#"{"userIgnoreFilters": ["Entwürfe/", "/^old\\/(?!keep)/"]}"#),
        ("prive\u{301}/a.md", ""),
        ("work/secret/b.md", ""),
        ("Entwu\u{308}rfe/c.md", ""),
        ("old/gone.md", ""),
        ("old/keep.md", ""),
        ("n (Jürgen's conflicted copy 2031-04-09).md", ""),
        ("n (Conflicted copy phone 203104090815).canvas", ""),
        ("n_conflict-20310409-081500.md", ""),
        ("On conflict (a copy).md", ""),
    ]);
    assert_eq!(folder.listed(), ["On conflict (a copy).md", "old/keep.md"]);
    assert_eq!(folder.json(&["status"])["skipped"].as_array().unwrap().len(), 5);
}

#[test]
fn doctor_gives_the_place_of_each_problem_in_the_notes() {
    let folder = Folder::with(&[
        (".gitignore", "media/"),
        ("media/ignored.png", ""),
        ("a/Plan.md", ""),
        ("b/Plan.md", "```\n<<<<<<< example\n=======\n>>>>>>> example\n```"),
        (
            "n.md",
            "[[Ghost]] [[Plan]]\n![[ignored.png]] ![[gone.png]] [here](a/) [site](/blog/post) [[a/Plan#absent]] `[[Code]]`\n[[ghost]] [[Ghost]]",
        ),
        ("merged.md", "a\n<<<<<<< HEAD\nb\n=======\nc\n>>>>>>> theirs\n"),
        ("cut.canvas", "{\"nodes\": [\n{\"text\": \"moss\""),
    ]);
    folder.write("latin.md", b"caf\xe9");
    let seen = folder.run(&["doctor"]);
    insta::assert_snapshot!(seen[seen.find("warning  notes").unwrap()..seen.find("\nThe daemon").unwrap()], @r#"
    warning  notes     conflict markers: 1, skipped: 2, ambiguous links: 1, broken links: 3, missing attachments: 1
                       Mend them in the editor; each is listed with its place

    Conflict markers (1)
      merged.md:2  a merge has left conflict markers here; settle it in the editor

    Skipped (2)
      cut.canvas:2  the canvas is not valid JSON (EOF while parsing an object at line 2 column 15), so cards may be missing
      latin.md:1  latin.md is not UTF-8 text. Save it again with the UTF-8 encoding

    Ambiguous links (1)
      n.md:1  "Plan" leads to a/Plan.md, and also fits b/Plan.md

    Broken links (3)
      n.md:1  "Ghost" leads to no note
      n.md:3  "Ghost" leads to no note
      n.md:3  "ghost" leads to no note

    Missing attachments (1)
      n.md:2  "gone.png" is missing
    "#);
    assert_eq!(folder.json(&["doctor"])["problems"][0]["kind"], "conflict-markers");
}
