use proptest::prelude::*;

use super::*;
use crate::note::tests::any_markdown;

#[track_caller]
fn check(base: &str, ours: &str, theirs: &str, expected: &str) {
    assert_eq!(cleanly(base, ours, theirs).as_deref(), Some(expected));
}

#[track_caller]
fn check_conflict([base, ours, theirs]: [&str; 3], place: &str, settled: [&str; 3]) {
    for (favour, expected) in [Favour::Ours, Favour::Theirs, Favour::Both].into_iter().zip(settled) {
        let merged = merge(base, ours, theirs, favour);
        assert_eq!((merged.text.as_str(), merged.conflicts), (expected, vec![place.to_owned()]), "{favour:?}");
    }
}

#[test]
fn changes_that_only_touch_both_go_in() {
    check("a\nb\n", "A\nb\n", "a\nB\n", "A\nB\n");
    check("- a\n- b", "- a\n- b\n- c", "- a", "- a\n- c");
    check("x\n\nA\n\n# N\n", "x\n\nA\n\nB\n\n# N\n", "x\n\n# N\n", "x\n\nB\n\n# N\n");
    check("x\n\nA\n", "x\n\nA\n\nB\n", "x\n", "x\n\nB\n");
}

#[test]
fn additions_at_the_same_place_both_go_in_and_none_twice() {
    check("# L\n- a\n", "# L\n- a\n- b\n", "# L\n- a\n- c\n", "# L\n- a\n- b\n- c\n");
    check("- a\n", "- a\n- b\n- c\n", "- a\n- b\n", "- a\n- b\n- c\n");
    check("# A\n", "# A\n\n## B\nb\n", "# A\n\n## C\nc\n", "# A\n\n## B\nb\n## C\nc\n");
    check("# A\n", "# A\n## B\nb\n", "# A\n## B\nc\n", "# A\n## B\nb\nc\n");
    check("", "# D\n- [ ] run\n- a\n", "# D\n- [ ] run\n- b\n", "# D\n- [ ] run\n- a\n- b\n");
    check("", "# A\na\n", "# B\nb\n", "# A\na\n# B\nb\n");
}

#[test]
fn an_edit_follows_its_section_through_a_move_or_a_new_heading() {
    check("# A\na\n# B\nb\n", "# B\nb\n# A\na\n", "# A\na!\n# B\nb\n", "# B\nb\n# A\na!\n");
    check("# A\na\nb\n", "# Z\na\nb\n", "# A\na\nb\nc\n", "# Z\na\nb\nc\n");
    check("# L\nx\n# L\ny\n", "# L\nw\n# L\nx\n# L\ny\n", "# L\nx\n# L\ny!\n", "# L\nw\n# L\nx\n# L\ny!\n");
}

#[test]
fn different_keys_and_tags_merge() {
    check(
        "---\ntags: [a]\n---\n",
        "---\ntags: [a, b]\nn: 1\n---\n",
        "---\ntags: [c]\nm: 2\n---\n",
        "---\ntags: [b, c]\nn: 1\nm: 2\n---\n",
    );
    check("x", "---\na: 1\n---\nx", "---\nb: 2\n---\nx", "---\na: 1\nb: 2\n---\nx");
    check("---\na: 1\n---\nx", "---\na: 1\nb: 2\n---\nx", "x", "---\nb: 2\n---\nx");
    check(
        "---\na: 1\nb: 1\n---\n",
        "---\na: 2\nb: 1\n---\n",
        "---\na: 1\nb: 1 # why\n---\n",
        "---\na: 2\nb: 1 # why\n---\n",
    );
}

#[test]
fn our_line_ends_stay() {
    check("a\nb\n", "a\r\nb\r\n", "a\nb\nc\n", "a\r\nb\r\nc\r\n");
}

#[test]
fn a_new_bom_leaves_the_other_sides_front_matter_on_the_first_line() {
    let (marked, with_fields, both) = ("\u{feff}x\n", "---\na: 1\n---\nx\n", "\u{feff}---\na: 1\n---\nx\n");
    check("x\n", marked, with_fields, both);
    check("x\n", with_fields, marked, both);
}

#[test]
fn a_removed_section_that_the_other_side_edited_keeps_its_place() {
    let sections = |range: std::ops::Range<usize>| range.map(|at| format!("# S{at}\n")).collect::<String>();
    let theirs = sections(0..3_000).replace("# S0\n", "# S0\nnew\n").replace("# S2000\n", "# S2000\nnew\n");
    let merged = merge(&sections(0..3_000), &(sections(1..2) + &sections(2_999..3_000)), &theirs, Favour::Both);
    assert_eq!(merged.text, "# S0\nnew\n# S1\n# S2000\nnew\n# S2999\n");
}

#[test]
fn a_true_conflict_names_its_place_and_is_settled_there_only() {
    let texts = ["# A\na\n# B\nb\n", "# A\nours\n# B\nb\n", "# A\ntheirs\n# B\nb!\n"];
    check_conflict(
        texts,
        "section a",
        ["# A\nours\n# B\nb!\n", "# A\ntheirs\n# B\nb!\n", "# A\nours\ntheirs\n# B\nb!\n"],
    );
    let texts = ["# A\n# B\nb\n", "# A\n", "# A\n# B\nb\nmore\n"];
    check_conflict(texts, "section b", [texts[1], texts[2], texts[2]]);
    let texts = ["---\ns: a\n---\n", "---\ns: b\n---\n", "---\ns: c\n---\n"];
    check_conflict(texts, "field s", [texts[1], texts[2], "---\ns: [b, c]\n---\n"]);
}

/// Inserts lines that occur nowhere else.
fn with_additions(base: &str, places: &[prop::sample::Index], side: &str) -> String {
    let mut lines: Vec<String> = base.split_inclusive('\n').map(Into::into).collect();
    for (number, place) in places.iter().enumerate() {
        let line = [format!("{side}{number}.\n"), format!("# {side}{number}.\n")][number % 3 / 2].clone();
        lines.insert(place.index(lines.len() + 1), line);
    }
    lines.concat()
}

proptest! {
    #![proptest_config(crate::testing::seeded(1000))]

    #[test]
    fn keeping_both_loses_no_added_line_and_doubles_none(
        base in prop::collection::vec(prop::sample::select(&["# A\n", "## B\n", "# C\n", "text\n", "- item\n", "\n"][..]), 0..15),
        places in any::<[[prop::sample::Index; 4]; 2]>(),
    ) {
        let base = base.concat();
        let merged = merge(&base, &with_additions(&base, &places[0], "ours"), &with_additions(&base, &places[1], "theirs"), Favour::Both).text;
        for line in (0..4).flat_map(|number| [format!("ours{number}."), format!("theirs{number}.")]) {
            prop_assert_eq!(merged.matches(&line).count(), 1, "{} in {:?}", line, merged);
        }
    }

    #[test]
    fn any_three_texts_merge_without_markers(base in any_markdown(), ours in any_markdown(), theirs in any_markdown()) {
        prop_assert!(!merge(&base, &ours, &theirs, Favour::Both).text.contains("<<<<<<<"));
    }
}

#[test]
fn a_comment_in_front_matter_is_not_dropped_without_a_conflict() {
    let [base, ours, theirs] = ["a: 1 # old\nb: 1", "b: 1", "a: 1 # new\nb: 1"].map(|it| format!("---\n{it}\n---\n"));
    assert_eq!(merge(&base, &ours, &theirs, Favour::Ours).conflicts, ["a comment in the front matter"]);
}

#[test]
fn a_new_item_survives_changes_to_the_items_around_it_but_a_line_of_prose_conflicts() {
    check("- a\n- b\n- z\n", "- B\n- z\n", "- a\n- new\n- b\n- z\n", "- B\n- new\n- z\n");
    check("- a\n- b\n- z\n", "- a\n- new\n- b\n- z\n", "- z\n", "- new\n- z\n");
    assert_eq!(merge("a\nb\nz\n", "B\nz\n", "a\nnew\nb\nz\n", Favour::Ours).conflicts, ["section _top"]);
}
