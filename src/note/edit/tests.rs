use proptest::prelude::*;
use serde_json::{Value, json};

use super::relink::Move;
use super::*;
use crate::note::tests::{Paths, any_markdown};
use crate::note::{Note, sections};

fn edited(text: &str, section: &str, plan: impl Fn(&Note<'_>, usize) -> Vec<Splice>) -> String {
    let note = Note::parse("n.md", text);
    apply(text, plan(&note, sections::find(&note.sections, section, "n.md").unwrap())).unwrap()
}

#[track_caller]
fn check_append(text: &str, section: &str, added: &str, expected: &str) {
    assert_eq!(edited(text, section, |note, at| vec![append(note, at, added).unwrap()]), expected);
}

#[track_caller]
fn check_set(yaml: &str, key: &str, value: Option<Value>, expected: &str) {
    for line_end in ["\n", "\r\n"] {
        let note = |yaml: &str| with_line_ends(&format!("---\n{yaml}\n---\nHi\n"), line_end);
        assert_eq!(fields::set(&note(yaml), "n.md", key, value.as_ref()).unwrap(), note(expected));
    }
}

#[track_caller]
fn check_relink(files: &[&str], [from, to]: [&str; 2], source: &str, text: &str, expected: &str) {
    assert_eq!(
        Move { files: &Paths(files), from, to, format: Default::default() }.relink(source, text).unwrap().0,
        expected
    );
}

#[test]
fn append_takes_the_line_ends_and_stays_before_the_next_heading() {
    check_append("# Log\r\n- a\r\n\r\n# Todo\r\n", "Log", "- b", "# Log\r\n- a\r\n- b\r\n\r\n# Todo\r\n");
    check_append(
        "# Trip\n## Food\nrice\n## Gear",
        "Food",
        "beans\r\nlentils\n",
        "# Trip\n## Food\nrice\n\nbeans\nlentils\n## Gear",
    );
    check_append("# A\n# B", "A", "x", "# A\nx\n# B");
    check_append("# A", "A", "x", "# A\n\nx");
    check_append("", "_top", "x", "x\n");
    check_append("---\na: 1\n---", "_top", "x", "---\na: 1\n---\nx");
}

#[test]
fn append_continues_a_list_or_table_as_one() {
    check_append("* a\n  - deep\n", "_top", "b\nmore", "* a\n  - deep\n* b\n  more\n");
    check_append("9) a\n", "_top", "- b\n- c", "9) a\n10) b\n11) c\n");
    check_append("1. a\n1. b", "_top", "c", "1. a\n1. b\n1. c");
    check_append("- a\n\n- b\n", "_top", "- c", "- a\n\n- b\n\n- c\n");
    check_append("é\n\n - a\n", "_top", "b", "é\n\n - a\n - b\n");
    check_append("Hi\n\n  - a\n", "_top", "b", "Hi\n\n  - a\n  - b\n");
    check_append("- a\n", "_top", "```\nx\n```", "- a\n\n```\nx\n```\n");
    check_append("```\n- a\n```\n", "_top", "b", "```\n- a\n```\n\nb\n");
    check_append("# A\n- a\n\n---\n# B", "A", "c", "# A\n- a\n- c\n\n---\n# B");
    check_append("# C++\nx\n# C#\n- y", "C#", "z", "# C++\nx\n# C#\n- y\n- z");
    check_append("|a|\n|-|\n", "_top", "|b|", "|a|\n|-|\n|b|\n");
    assert_eq!(
        [with_source("a\n", "x\ny"), with_source("```\n```", "x")],
        ["a (source: x y)", "```\n```\n\n(source: x)"]
    );
}

#[test]
fn a_quote_matches_any_line_ends_exactly_once() {
    let replace = |text: &str, old, new| {
        replace_quote(&Note::parse("n.md", text), "n.md", old, new).and_then(|it| apply(text, vec![it.1]))
    };
    assert_eq!(replace("a\r\nb\nc\r\nd\r\n", "a\nb\nc\nd", "a\nb\nC\nnew\nd").unwrap(), "a\r\nb\nC\r\nnew\r\nd\r\n");
    assert_eq!(replace("aaa\n", "aa", "b").unwrap_err().message, "the quote occurs 2 times in n.md, on lines 1, 1");
    assert!(
        replace("one\nThe drill took 40 minutes\n", "drill took 45 minutes", "")
            .unwrap_err()
            .message
            .ends_with("line 2, is: The drill took 40 minutes")
    );
}

#[test]
fn sections_are_replaced_added_removed_and_moved() {
    let text = "top\n\n## A\n\na\n\n### A1\nx\n\n## B\nb";
    assert_eq!(
        edited(text, "a", |note, at| vec![replace_section(note, at, "## A\nnew\n")]),
        text.replace("\na\n", "\nnew\n")
    );
    assert_eq!(
        edited(text, "a", |note, at| vec![add_section(note, "C", "c", None, Some(at)).unwrap()]),
        text.replace("## B", "## C\n\nc\n\n## B")
    );
    assert_eq!(edited(text, "a", |note, at| vec![remove_section(note, at)]), "top\n\n## B\nb");
    let swapped = "top\n\n## B\nb\n\n## A\n\na\n\n### A1\nx";
    assert_eq!(edited(text, "a", |note, at| move_section(note, at, Some(3)).unwrap()), swapped);
    assert_eq!(edited(text, "b", |note, at| move_section(note, at, None).unwrap()), swapped);
}

#[test]
fn a_move_that_would_lose_the_moved_heading_is_refused() {
    for text in ["One\n===\na\n# Two\nb\n# Three\n", "# One\n# Two\n```\nopen\n"] {
        assert!(move_section(&Note::parse("n.md", text), 0, Some(1)).is_err(), "{text:?}");
    }
}

#[test]
fn setting_a_field_changes_only_its_value() {
    check_set("due: 2031-04-09", "done", Some(json!(true)), "due: 2031-04-09\ndone: true");
    check_set(
        "a: \"x\"\nb: 'y'\nc: 2031-04-09",
        "d",
        Some(json!("01234")),
        "a: \"x\"\nb: 'y'\nc: 2031-04-09\nd: \"01234\"",
    );
    check_set("z: [p, q]\na: 1", "m", Some(json!(2)), "z: [p, q]\na: 1\nm: 2");
    check_set(
        "Status:   'old'  # why\nzip: 01234",
        "status",
        Some(json!("it's")),
        "Status:   'it''s'  # why\nzip: 01234",
    );
    check_set("a: # why\nb: 1", "a", Some(json!("no")), "a: \"no\" # why\nb: 1");
    check_set("a: |\n  x\n  y\n# keep\nb: 1", "a", Some(json!("p\nq")), "a: \"p\\nq\"\n# keep\nb: 1");
    check_set(
        "a: # why\n  x: 1\n\n# keep\nb: 1",
        "a",
        Some(json!("[[Note]]")),
        "a: \"[[Note]]\" # why\n\n# keep\nb: 1",
    );
    check_set("a:\n  - x\n# keep\nb: 1", "a", None, "# keep\nb: 1");
    check_set("a: 1", "k: v", Some(json!(["x", {"y": null}])), "a: 1\n\"k: v\":\n  - x\n  - {y: null}");
    check_set(
        "m:\n  a: 1 # c\n  b: 2\n  x: 0",
        "m",
        Some(json!({"a": 1, "b": 3, "n": 4})),
        "m:\n  a: 1 # c\n  b: 3\n  n: 4",
    );
    check_set("{\"a\": 1}", "b", Some(json!(2)), "{\"a\": 1, \"b\": 2}");
    check_set("a: 1", "a", Some(Value::Null), "a:");
}

#[test]
fn a_list_keeps_its_style_and_comments() {
    check_set("# keep\ntags: [a] # why", "tags", Some(json!(["a", "b"])), "# keep\ntags: [a, b] # why");
    check_set("t: [ 'a','b','c' ]", "t", Some(json!(["b", "d"])), "t: [ 'b','d' ]");
    check_set("t:\n- a # one\n- b\n# next\nu: 1", "t", Some(json!(["a", "c"])), "t:\n- a # one\n- c\n# next\nu: 1");
    check_set("t:\n  - a\nu: 1", "t", Some(json!([])), "t: []\nu: 1");
    let retag = |text, add: &[&str], remove: &[&str]| {
        let owned = |tags: &[&str]| tags.iter().map(|&it| it.to_owned()).collect::<Vec<_>>();
        fields::retag(text, "n.md", &owned(add), &owned(remove))
    };
    assert_eq!(retag("---\nTags: a, B\n---\n#b", &["#c", "A"], &["b"]).unwrap(), "---\nTags: [a, c]\n---\n#b");
    assert_eq!(retag("---\ntags: a，b\u{3000}c\n---\n", &[], &["a"]).unwrap(), "---\ntags: [b, c]\n---\n");
    assert!(retag("", &["two words"], &[]).is_err());
}

#[test]
fn front_matter_comes_and_goes_without_a_trace_and_is_never_guessed_at() {
    for text in ["", "Hi", "\u{feff}# A\r\n", "---\n\nrule"] {
        let set = fields::set(text, "n.md", "archived", Some(&json!(true))).unwrap();
        assert!(Note::parse("n.md", &set).fields.archived());
        assert_eq!(fields::set(&set, "n.md", "archived", None).unwrap(), text);
    }
    for yaml in ["a: [", "a: 1\na: 2", "a: &x 1\nb: *x"] {
        assert!(fields::set(&format!("---\n{yaml}\n---\n"), "n.md", "a", Some(&json!(3))).is_err(), "{yaml}");
    }
}

#[test]
fn links_follow_a_move_in_their_own_style() {
    let files = ["in/Idea.md", "in/n.md", "kit.pdf"];
    let moved = ["in/Idea.md", "out/Idea.md"];
    check_relink(
        &files,
        moved,
        "in/n.md",
        "[[in/Idea#Why|x]] [[Idea]] `[[in/Idea]]` [a](Idea.md#b) [[/in/Idea.md]]",
        "[[out/Idea#Why|x]] [[Idea]] `[[in/Idea]]` [a](../out/Idea.md#b) [[/out/Idea.md]]",
    );
    let renamed = ["in/Idea.md", "in/Bob's idée (2).md"];
    check_relink(
        &files,
        renamed,
        "in/n.md",
        "---\na: '[[Idea]]'\n---\n![[idea#^b]] [a](<Idea.md>) [b][r] [c][r]\n\n[r]: ./Idea",
        "---\na: '[[Bob''s idée (2)]]'\n---\n![[Bob's idée (2)#^b]] [a](<Bob's idée (2).md>) [b][r] [c][r]\n\n[r]: ./Bob's%20idée%20%282%29",
    );
    check_relink(
        &files,
        ["in/Idea.md", "Idea.md"],
        "in/Idea.md",
        "[g](../kit.pdf) [[./n]] ![](../gone.png) [[#Own]] [[n]]",
        "[g](kit.pdf) [[./in/n]] ![](gone.png) [[#Own]] [[n]]",
    );
}

#[test]
fn links_in_templates_definitions_and_to_folders_follow_too() {
    let (files, moved) = (["in/I.md", "t.md"], ["in/I.md", "out/J.md"]);
    check_relink(
        &files,
        moved,
        "t.md",
        "---\np: \"[[I]]\"\nd: {{date}}\n---\n",
        "---\np: \"[[J]]\"\nd: {{date}}\n---\n",
    );
    check_relink(&files, moved, "t.md", "[[I]]\n\n[I]: in/I.md \"I\"\n", "[[J]]\n\n[I]: out/J.md \"I\"\n");
    check_relink(&files, moved, "in/I.md", "[d](sub/)", "[d](../in/sub/)");
}

#[test]
fn other_links_keep_their_targets() {
    check_relink(&["x/Plan.md", "a.md", "n.md"], ["a.md", "Plan.md"], "n.md", "[[Plan]] [[a]]", "[[x/Plan]] [[Plan]]");
    check_relink(&["x/Plan.md", "y/Plan.md", "x/n.md"], ["x/n.md", "y/n.md"], "x/n.md", "[[Plan]]", "[[x/Plan]]");
}

#[test]
fn a_canvas_keeps_its_layout() {
    let canvas = "{\"nodes\":[\n\t{\"type\":\"file\", \"file\" : \"a.md\"},{\"text\":\"see \\\"[[a]]\\\"\",\"label\":\"a.md\"}]}";
    check_relink(
        &["a.md", "m.canvas"],
        ["a.md", "x/b.md"],
        "m.canvas",
        canvas,
        &canvas.replacen("a.md", "x/b.md", 1).replace("[[a]]", "[[b]]"),
    );
}

#[test]
fn a_card_for_a_file_in_another_letter_case_stays_with_that_file() {
    let (canvas, moved) = (r#"[{"file":"TODO.md"},{"file":"todo.md"}]"#, ["todo.md", "done.md"]);
    check_relink(&["TODO.md", "todo.md"], moved, "m.canvas", canvas, &canvas.replace("todo", "done"));
    check_relink(&["todo.md"], moved, "m.canvas", canvas, r#"[{"file":"done.md"},{"file":"done.md"}]"#);
}

fn any_value() -> impl Strategy<Value = Value> {
    let text = prop_oneof!["[ -~]{0,8}", "\\PC{0,4}", "[0-9.:e_xo-]{1,6}", "[a\n\r\t\u{85}\u{2028}]{0,3}"];
    let scalar = prop_oneof![4 => text.prop_map(Value::from), 1 => any::<i32>().prop_map(Value::from), 1 => any::<bool>().prop_map(Value::from)];
    prop_oneof![scalar.clone(), prop::collection::vec(scalar, 0..3).prop_map(Value::from)]
}

proptest! {
    #![proptest_config(crate::testing::seeded(1000))]

    #[test]
    fn any_value_is_written_so_that_it_reads_back_and_no_other_byte_changes(
        old in prop::sample::select(&["k: x", "k: 'x'", "k: \"x\"", "k:", "k: [x, y]", "k:\n  - x\n  - y", "k: >\n  x", "k: {x: 1}"][..]),
        value in any_value(),
    ) {
        let (head, tail) = ("\u{feff}---\n# one\nzip: 01234\n", "\n\n# two\nz:   'y'\n---\nbody");
        let edited = fields::set(&format!("{head}{old}{tail}"), "n.md", "k", Some(&value)).unwrap();
        prop_assert!(edited.starts_with(head) && edited.ends_with(tail), "{:?}", edited);
        prop_assert_eq!(&Note::parse("n.md", &edited).fields.0["k"], &value);
    }

    #[test]
    fn section_edits_stay_inside_their_section(text in any_markdown(), new in any_markdown(), [first, second] in any::<[prop::sample::Index; 2]>()) {
        let note = Note::parse("n.md", &text);
        let at = first.index(note.sections.len());
        let (own, all) = (&note.sections[at], sections::with_subsections(&note.sections, at));
        if let Ok(splice) = append(&note, at, &new) {
            prop_assert!(splice.range.is_empty() && (own.range.start..=own.range.end).contains(&splice.range.start));
        }
        let replaced = replace_section(&note, at, &new).range;
        prop_assert!((replaced.is_empty() || replaced.start >= own.content_start) && replaced.end <= own.range.end);
        prop_assert!(add_section(&note, "New", &new, None, Some(at)).is_ok_and(|it| it.range.is_empty() && it.range.end <= all.end));
        if let Ok(splices) = move_section(&note, at, Some(second.index(note.sections.len()))) {
            let sorted = |text: &str| { let mut bytes = text.as_bytes().to_vec(); bytes.sort_unstable(); bytes };
            prop_assert_eq!(sorted(&apply(&text, splices).unwrap()), sorted(&text));
        }
    }
}
