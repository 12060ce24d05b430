use proptest::prelude::*;

use super::resolve::{Files, KeyKind, keys, resolve};
use super::*;

fn parse(text: &str) -> Note<'_> {
    Note::parse("dir/File name.md", text)
}

#[track_caller]
fn check_links(text: &str, expected: &[(&str, &str)]) {
    let note = parse(text);
    let found: Vec<_> =
        note.links.iter().map(|it| (it.target.as_str(), &text[it.path_range.clone().unwrap()])).collect();
    assert_eq!(found, expected);
}

#[track_caller]
fn check_tags(text: &str, expected: &[&str]) {
    let note = parse(text);
    assert_eq!(note.tag_names(), expected);
    for tag in &note.tags {
        assert_eq!(text[tag.range.clone()].trim_start_matches('#'), tag.name);
    }
}

#[track_caller]
fn check_ids(text: &str, expected: &[&str]) {
    let note = parse(text);
    assert_eq!(note.sections.iter().map(|it| it.id.as_str()).collect::<Vec<_>>(), expected);
    for (at, id) in expected.iter().enumerate() {
        assert_eq!(sections::find(&note.sections, id, "n.md"), Ok(at));
    }
}

pub struct Paths<'a>(pub &'a [&'a str]);

impl<'a> Files for Paths<'a> {
    type File = &'a str;

    fn app(&self) -> App {
        App::Obsidian
    }

    fn with(&self, kind: KeyKind, key: &str) -> Vec<&'a str> {
        self.0.iter().copied().filter(|it| keys(self.app(), it, &[]).contains(&(kind, key.to_owned()))).collect()
    }
}

#[track_caller]
fn check_resolve(files: &[&str], target: &str, source: &str, expected: &[&str]) {
    let resolved = resolve(&Paths(files), target, LinkStyle::Wiki, source);
    assert_eq!(resolved.map_or(Vec::new(), |it| [vec![it.file], it.rivals].concat()), expected);
}

#[test]
fn title_is_the_field_then_the_heading_then_the_file_name() {
    assert_eq!(parse("---\nTitle: Field\n---\n# Heading").title, "Field");
    assert_eq!(parse("---\ntitle:\n---\ntext\n## The *first* `one`\n# Next").title, "The first one");
    assert_eq!(parse("text").title, "File name");
}

#[test]
fn line_ends_and_a_bom_change_nothing() {
    let clean = "---\ntags:\n  - red\nzip: 01234\n---\n# A\nsee [[B]] #blue\n\nC\n---\n[d](D.md)\n";
    let summary = |text: &str| {
        let note = parse(text);
        let links: Vec<_> =
            note.links.iter().map(|it| (it.target.clone(), note.lines.number(it.range.start))).collect();
        let lines: Vec<_> = note.passages().iter().map(|it| note.lines.span(&it.range)).collect();
        (note.tag_names(), note.fields.clone(), links, lines, note.readings(&note.passages()))
    };
    assert_eq!(summary(clean).0, ["red", "blue"]);
    assert_eq!(summary(clean).1.text("zip").unwrap(), "01234");
    for variant in
        [clean.replace('\n', "\r\n"), clean.replace('\n', "\r"), format!("\u{feff}{clean}"), clean.trim().into()]
    {
        assert_eq!(summary(&variant), summary(clean), "{variant:?}");
    }
}

#[test]
fn bad_yaml_is_a_warning_and_the_body_stays() {
    let note = parse("---\nok: 1\nbad: [a\n---\n# Body\n[[Link]]");
    assert_eq!((note.title.as_str(), note.links.len(), note.warnings.len()), ("Body", 1, 1));
    let note = parse("---\na: 1\na: 2\n---\n");
    assert_eq!((note.fields.text("a").unwrap().as_str(), note.warnings[0].line), ("2", 3));
    assert_eq!(parse("---\nunclosed: 1\ntext").body_start, 0);
    assert_eq!(parse("---\n---\ntext").warnings, []);
    assert_eq!(parse("---\n# only a comment\n---\ntext").warnings, []);
}

#[test]
fn links_of_every_style_are_found_with_their_bytes() {
    check_links(
        "[[in/Idea#Why|x]] ![[ pic.png |300]] [[#Here]]",
        &[("in/Idea", "in/Idea"), ("pic.png", "pic.png"), ("", "")],
    );
    check_links(
        "[a](Trip%20plan.md#Day%201) [b](<x y.md> \"t\") ![](p(1).png)",
        &[("Trip plan.md", "Trip%20plan.md"), ("x y.md", "x y.md"), ("p(1).png", "p(1).png")],
    );
    check_links("|a|b|\n|-|-|\n|[[Plan\\|the plan]] \\| é|[x](y.md)|", &[("Plan", "Plan"), ("y.md", "y.md")]);
    check_links("[[outer [[inner]] ]] [[two\nlines]] %% [[Hidden]] %%", &[("inner", "inner"), ("Hidden", "Hidden")]);
    check_links("[a][r]\n\n[r]: ref.md#x", &[("ref.md", "ref.md")]);
    check_links("[[foam]]\n\n[foam]: foam.md \"Foam\"", &[("foam", "foam")]);
    check_links("- a\n\t- `x` [b](b.md)\n> q\n> [c](c.md)", &[("b.md", "b.md"), ("c.md", "c.md")]);
    check_links("[a](https://example.org) [b](a b.md) [[1]](https://example.org) <me@example.org>", &[]);
}

#[test]
fn link_syntax_in_code_math_and_comments_is_not_a_link() {
    check_links(
        "`[[Ghost]]`\n\n~~~\n[[Ghost]]\n~~~\n\n    [[Ghost]]\n\n$[[Ghost]]$ <!-- [[Ghost]] -->\n\n$$\n[[Ghost]]\n$$",
        &[],
    );
}

#[test]
fn links_in_fields_count() {
    let text = "---\nparent: \"[[Garden]]\"\nsee:\n  - '[[Bob''s]]'\n  - \"[t](a%20b.md)\"\nbare: [[No]]\n---\n";
    check_links(text, &[("Garden", "Garden"), ("Bob's", "Bob''s"), ("a b.md", "a%20b.md")]);
    assert_eq!(parse(text).links[0].field.as_deref(), Some("parent"));
}

#[test]
fn tags_are_found_where_obsidian_sees_them() {
    check_tags("(#one) $x #two y$ <!-- #three --> #four", &["four"]);
    check_tags(
        "#2031 #fy2031, page#a `#code` [[a #b]]\n#trip/japan\u{3000}#日本 #Trip/Japan",
        &["fy2031", "trip/japan", "日本"],
    );
    check_tags("---\nTags: a, b c\ntag: [\"#d\"]\n---\n# Head #e", &["a", "b", "c", "d", "e"]);
}

#[test]
fn block_ids_name_their_block() {
    let text = "one\n\ntwo ^p1\n\n> quote\n\n^q1\n";
    let blocks: Vec<_> = parse(text).block_ids.into_iter().map(|it| (it.name, &text[it.block])).collect();
    assert_eq!(blocks, [("p1".to_owned(), "two ^p1"), ("q1".to_owned(), "> quote\n\n^q1")]);
}

#[test]
fn section_ids_are_slugs_made_unique() {
    check_ids("top\n# Key findings!\n## 还书\n```\n# no\n```", &["_top", "key-findings", "还书"]);
    check_ids("# Trip\n## Food\n# Home\n## Food", &["trip", "trip/food", "home", "home/food"]);
    check_ids("## Log\nx\n## Log\ny", &["log~1", "log~2"]);
}

#[test]
fn a_heading_that_fits_two_sections_is_refused_with_both() {
    let note = parse("## Log\nx\n## Log\ny");
    assert_eq!(sections::find(&note.sections, "Log", "n.md").unwrap_err().next, "Use one of: log~1, log~2");
    let note = parse("# Trip\n## Food\n## I/O");
    assert_eq!(sections::find(&note.sections, "Trip#Food", "n.md"), Ok(1));
    assert_eq!(sections::find(&note.sections, "I/O", "n.md"), Ok(2));
    assert_eq!(sections::find(&note.sections, "Fod", "n.md").unwrap_err().next, "Use one of: food");
}

#[test]
fn a_heading_that_ends_like_a_numbered_id_is_found() {
    assert_eq!(sections::find(&parse("# Budget\n# Budget ~1").sections, "Budget ~1", "n.md"), Ok(1));
}

#[test]
fn paths_resolve_as_in_obsidian() {
    check_resolve(&["Plan.md", "work/Plan.md"], "plan", "work/todo.md", &["Plan.md"]);
    check_resolve(&["x/Plan.md", "work/Plan.md"], "Plan", "work/todo.md", &["work/Plan.md"]);
    check_resolve(&["x/Plan.md", "work/Plan.md"], "Plan", "work/q3/todo.md", &["x/Plan.md", "work/Plan.md"]);
    check_resolve(&["work/q3/Plan.md"], "q3/Plan", "a.md", &["work/q3/Plan.md"]);
    check_resolve(&["work/Plan.md"], "/Plan", "a.md", &[]);
    check_resolve(&["a/Plan.md", "Plan.md"], "../a/Plan.md", "b/n.md", &["a/Plan.md"]);
    check_resolve(&["Plan.md"], "../../Plan", "b/n.md", &[]);
    check_resolve(&["x/v1.2.md"], "v1.2", "a.md", &["x/v1.2.md"]);
    check_resolve(&["x/kit.pdf", "x/kit.pdf.md"], "kit.pdf", "a.md", &["x/kit.pdf"]);
    check_resolve(&["kit.pdf", "LICENSE"], "kit", "a.md", &[]);
    check_resolve(&["Docs/TODO.md", "Docs/todo.md"], "Docs/todo", "a.md", &["Docs/todo.md"]);
    check_resolve(&["x/Cafe\u{301}.md"], "café", "a.md", &["x/Cafe\u{301}.md"]);
}

#[test]
fn the_model_reads_prose_and_keywords_see_code_and_addresses() {
    let note = parse(
        "# T\n## Sub\n**Bold** [site](https://example.org/x) [[a/B|label]] [in](deep/path.md)\n```rust\nlet z;\n```",
    );
    let passage = &note.passages()[0];
    assert_eq!(note.readings(&note.passages())[0].prose, "T. Sub. Bold site label in ");
    let [context, text] = note.keywords(passage, true);
    assert_eq!(context, "T\nSub\nFile name");
    assert!(text.contains("example.org") && text.contains("let z") && !text.contains("deep"));
}

#[test]
fn the_parts_of_a_form_share_a_reading_and_subjects_do_not() {
    let prose =
        |text: &str| parse(text).readings(&parse(text).passages()).into_iter().map(|it| it.prose).collect::<Vec<_>>();
    let form: String = ["open", "read", "close"]
        .map(|name| format!("## {name}\nDoes it.\n### Takes\nA file.\n### Gives\nA code.\n"))
        .concat();
    assert_eq!(prose(&format!("# API\n{form}"))[1], "API. read. Does it. A file. A code. ");
    assert_eq!(prose("## Food\nrice\n## Gear\ntent"), ["File name. Food. rice ", "File name. Gear. tent "]);
    assert_eq!(prose("# L\n## Entry\na\n## Entry\nb\n## Entry\nc").len(), 3);
}

#[test]
fn payloads_are_in_no_passage() {
    let text = format!("moss ![](data:image/png;base64,{}) fern [[After]]", "QUJD".repeat(50_000));
    let note = parse(&text);
    assert!(note.passages().iter().all(|it| it.range.len() < 40));
    assert_eq!(&text[note.links[0].range.clone()], "[[After]]");
    assert_eq!(
        note.readable(0..text.len()),
        "moss ![](data:image/png;base64,[200000 bytes of data left out]) fern [[After]]"
    );
    assert_eq!(text_size("n.md", &text), text.len() - 200_000);
}

#[test]
fn an_append_leaves_earlier_passages_alone() {
    let log = |entries: usize| {
        (0..entries).map(|n| format!("- Entry {n} says that the drill went well.\n")).collect::<String>()
    };
    let (before, after) = (parse(&log(300)).passages(), parse(&log(301)).passages());
    assert!(before.len() > 10);
    assert_eq!(before[..before.len() - 2], after[..before.len() - 2]);
}

#[test]
fn versions_are_git_blob_ids() {
    let citation = Citation::new(3, Version::of(b"hello\n"), [12, 18]);
    assert_eq!(citation.to_string(), "r3-ce01362503:12-18");
    assert_eq!(Citation::parse("r3-ce01362503:12-18"), Some(citation));
    assert_eq!(Citation::parse("r3-notes:1"), None);
}

pub fn any_markdown() -> impl Strategy<Value = String> {
    let pieces = [
        "\n",
        "\n\n",
        "\r\n",
        "\r",
        "\t",
        " ",
        "# ",
        "## ",
        "---\n",
        "===\n",
        "- ",
        "> ",
        "```",
        "`",
        "$",
        "[[",
        "]]",
        "[",
        "](",
        ")",
        "|",
        "\\",
        "#",
        "<!--",
        "-->",
        "<b>",
        " ^id",
        "a: ",
        "\"",
        "word",
        "é",
        "图书",
        "\u{feff}",
        "\0",
        "|-|\n",
        "[r]: x\n",
        "A sentence that is long enough to fill a passage when it is repeated a few times. ",
    ];
    let payload = format!(";base64,{}", "A".repeat(130));
    let piece = prop_oneof![40 => prop::sample::select(pieces.to_vec()).prop_map(String::from), 1 => Just(payload)];
    prop::collection::vec(piece, 0..120).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(crate::testing::seeded(2000))]

    #[test]
    fn sections_cover_the_body_and_every_range_is_sound(text in any_markdown()) {
        let note = parse(&text);
        let joined: String = note.sections.iter().map(|it| &text[it.range.clone()]).collect();
        prop_assert_eq!(joined, &text[note.body_start..]);
        let ids: std::collections::HashSet<_> = note.sections.iter().map(|it| &it.id).collect();
        prop_assert_eq!(ids.len(), note.sections.len());
        for link in &note.links {
            prop_assert!(text.get(link.range.clone()).is_some());
            prop_assert!(link.path_range.clone().is_none_or(|it| text.get(it).is_some()));
        }
        prop_assert_eq!(note.readings(&note.passages()).iter().map(|it| it.passages).sum::<usize>(), note.passages().len());
        let mut end = 0;
        for passage in note.passages() {
            prop_assert!(passage.range.start >= end && passage.range.len() < 4000);
            prop_assert!(!note.keywords(&passage, true)[0].is_empty());
            end = passage.range.end;
        }
    }
}
