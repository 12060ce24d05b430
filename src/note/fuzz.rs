//! Random input for each parser and edit plan of notes. `PROPTEST_CASES` makes a long run of it.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use super::dates::Order;
use super::edit::relink::Move;
use super::edit::{self, fields};
use super::resolve::{self, Files, KeyKind};
use super::{App, Content, LinkFormat, Note, dates, merge, sections};

/// The syntax of every app, in pieces, with `¦` between them.
const PIECES: &str = "\n¦\n¦\n\n¦\r\n¦\r¦\t¦ ¦  ¦# ¦## ¦---\n¦===\n¦- ¦\t- ¦1. ¦> ¦```¦```json\n¦~~~\n¦`¦$¦$$¦[[¦]]¦![[¦[¦]¦](¦(¦)¦\
    |¦\\¦#¦#[[¦<!--¦-->¦<b>¦<¦>¦<%¦%>¦{{¦}}¦%%¦ ^id¦a: ¦tags: ¦title: ¦alias:: ¦k:: ¦[k:: ¦id:: ¦\"¦'¦,¦&x ¦*x¦?v=1¦%20¦%¦/¦../¦./¦\
    a¦b¦d/a¦a.md¦[[a]]¦[[d/b]]¦[x](a.md)¦[[x|a]]¦word¦é¦e\u{301}¦图书¦İ¦😀¦\u{feff}¦\0¦\u{1b}¦\u{e000}0\u{e001}¦|-|\n¦[r]: a\n¦[r]¦[^1]¦\
    <<<<<<< a\n¦>>>>>>> b\n¦#+BEGIN_SRC\n¦#+END_SRC¦dendron://¦# Drawing\n¦excalidraw-plugin: x\n¦04/09/2031¦Apr 9th, 2031¦\
    ((01234567-0123-0123-0123-0123456789ab))";

pub fn any_text() -> impl Strategy<Value = String> {
    let payload = format!(";base64,{}", "A".repeat(130));
    let pieces = select(PIECES.split('¦').collect::<Vec<_>>()).prop_map(String::from);
    let piece = prop_oneof![100 => pieces, 3 => any::<char>().prop_map(String::from), 1 => Just(payload)];
    prop::collection::vec(piece, 0..40).prop_map(|pieces| pieces.concat())
}

fn any_note() -> impl Strategy<Value = String> {
    let lines = prop::collection::vec((select(&["a", "tags", "title", "Tags"][..]), any_text()), 0..3);
    let head = lines.prop_map(|it| {
        it.iter()
            .map(|(key, value)| format!("{key}: {}\n", &value[..value.floor_char_boundary(16)]))
            .collect::<String>()
    });
    let fenced =
        (prop_oneof![head, any_text()], any_text()).prop_map(|(head, body)| format!("---\n{head}\n---\n{body}"));
    prop_oneof![any_text(), fenced]
}

fn any_app() -> impl Strategy<Value = App> {
    select(vec![App::Plain, App::Obsidian, App::Logseq(Order::MonthFirst), App::Dendron])
}

struct Vault(App, Vec<&'static str>);

impl Files for Vault {
    type File = &'static str;

    fn app(&self) -> App {
        self.0
    }

    fn with(&self, kind: KeyKind, key: &str) -> Vec<&'static str> {
        self.1.iter().copied().filter(|it| resolve::keys(self.0, it, &[]).contains(&(kind, key.to_owned()))).collect()
    }
}

fn check_parts(note: &Note<'_>) -> Result<(), TestCaseError> {
    let text = note.text;
    let joined: String = note.sections.iter().map(|it| &text[it.range.clone()]).collect();
    prop_assert_eq!(joined, &text[note.body_start..]);
    for (at, section) in note.sections.iter().enumerate() {
        prop_assert_eq!(sections::find(&note.sections, &section.id, "n.md"), Ok(at));
        prop_assert!(text.get(section.content_start..section.range.end).is_some());
    }
    let links = note.links.iter().flat_map(|it| it.path_range.iter().chain([&it.range]));
    for range in links.chain(note.tags.iter().map(|it| &it.range)).chain(note.block_ids.iter().map(|it| &it.block)) {
        prop_assert!(text.get(range.clone()).is_some());
    }
    let passages = note.passages();
    prop_assert_eq!(note.readings(&passages).iter().map(|it| it.passages).sum::<usize>(), passages.len());
    prop_assert!(passages.iter().all(|it| !note.keywords(it, true)[0].is_empty()));
    prop_assert!(
        note.inline_values().all(|it| !it.0.is_empty()) && note.readable(0..text.len()).is_empty() == text.is_empty()
    );
    Ok(())
}

proptest! {
    #![proptest_config(crate::testing::seeded(1500))]

    #[test]
    fn any_note_has_sound_parts(app in any_app(), text in any_note()) {
        check_parts(&Note::parse_for(app, "n.md", &text))?;
    }

    #[test]
    fn any_canvas_has_sound_parts(card in any_text(), noise in any_text(), cut in any::<Index>()) {
        let json = format!("{:#}", json!({"nodes": [{"text": card}, {"file": noise}], "edges": [{"label": card}]}));
        let at = json.floor_char_boundary(cut.index(json.len()));
        for file in [json.clone(), [&json[..at], &noise, &json[at..]].concat()] {
            let (lines, content) = (super::Lines::of(&file).number(file.len()), Content::of("c.canvas", file));
            let note = content.parse(App::Obsidian, "c.canvas");
            check_parts(&note)?;
            prop_assert!(note.lines.number(note.text.len()) <= lines);
        }
    }

    #[test]
    fn a_bom_and_line_ends_change_nothing(app in any_app(), text in any_note()) {
        let clean = text.replace(['\r', '\u{feff}', ';'], "");
        let summary = |text: &str| {
            let note = Note::parse_for(app, "n.md", text);
            let links: Vec<_> = note.links.iter().map(|it| (it.target.clone(), note.lines.number(it.range.start))).collect();
            let ids: Vec<_> = note.sections.iter().map(|it| it.id.clone()).collect();
            (note.tag_names(), note.fields.clone(), links, ids, note.warnings.iter().map(|it| it.line).collect::<Vec<_>>())
        };
        prop_assert_eq!(summary(&format!("\u{feff}{}", clean.replace('\n', "\r\n"))), summary(&clean));
    }

    #[test]
    fn any_edit_is_refused_or_changes_only_its_place(app in any_app(), text in any_note(), new in any_text(), places in any::<[Index; 2]>()) {
        let note = Note::parse_for(app, "n.md", &text);
        let [at, other] = places.map(|it| it.index(note.sections.len()));
        let own = note.sections[at].range.clone();
        for splice in edit::append(&note, at, &new).into_iter().chain([edit::replace_section(&note, at, &new)]) {
            let edited = edit::apply(&text, vec![splice]).unwrap();
            prop_assert!(edited.starts_with(&text[..own.start]) && edited.ends_with(&text[own.end..]));
        }
        if let Ok(splices) = edit::move_section(&note, at, Some(other)) {
            prop_assert_eq!(edit::apply(&text, splices).unwrap().len(), text.len());
        }
        let mut quoted = places.map(|it| text.floor_char_boundary(it.index(text.len() + 1)));
        quoted.sort_unstable();
        if let Ok((place, splice)) = edit::replace_quote(&note, "n.md", &text[quoted[0]..quoted[1]], &new) {
            let edited = edit::apply(&text, vec![splice]).unwrap();
            prop_assert!(edited.starts_with(&text[..place.start]) && edited.ends_with(&text[place.end..]));
        }
    }

    #[test]
    fn any_field_is_refused_or_reads_back(app in any_app(), text in any_note(), key in select(&["a", "k", "title"][..]), value in any_text()) {
        let (note, value) = (Note::parse_for(app, "n.md", &text), Value::from(format!("v{value}v").replace("base64", "")));
        if let Ok(edited) = edit::change_fields(&note, "n.md", |text| fields::set(text, "n.md", key, Some(&value))) {
            let mut wanted = note.fields.0.clone();
            wanted.insert(key.to_owned(), value);
            prop_assert_eq!(Note::parse_for(app, "n.md", &edited).fields.0, wanted, "{:?}", edited);
        }
    }

    #[test]
    fn each_link_is_filed_where_its_target_looks_and_survives_a_move(
        app in any_app(),
        format in select(vec![LinkFormat::Shortest, LinkFormat::Relative, LinkFormat::Absolute]),
        text in any_note(),
        from in select(&["a.md", "d/b.md", "d/n.md", "d/index.md"][..]),
        to in select(&["b.md", "d/é 2.md", "e/a.md", "e/x___y.md", "index.md"][..]),
    ) {
        let files = Vault(app, vec!["a.md", "d/a.md", "d/b.md", "d/index.md", "d/n.md"]);
        let moved = |path: &str| if path == from { to.to_owned() } else { path.to_owned() };
        let before = Note::parse_for(app, "d/n.md", &text).links;
        let after = Move { files: &files, from, to, format };
        let relinked = after.relink("d/n.md", &text).map(|it| Note::parse_for(app, "d/n.md", &it.0).links);
        for (at, link) in before.iter().enumerate().filter(|it| !it.1.target.is_empty()) {
            let Some(reached) = resolve::resolve(&files, &link.target, link.style, "d/n.md") else { continue };
            prop_assert!(resolve::mention_keys(app, reached.file, &[]).contains(&resolve::mention_key(app, &link.target, link.style)));
            if let Ok(links) = &relinked {
                let now = resolve::resolve(&after, &links[at].target, link.style, &moved("d/n.md"));
                prop_assert_eq!(now.map(|it| it.file), Some(moved(reached.file)), "{} became {}", link.target, links[at].target);
            }
        }
    }

    #[test]
    fn a_merge_that_keeps_both_drops_no_added_word(base in any_note(), added in any::<[Index; 2]>()) {
        let sides = [0, 1].map(|side| {
            let at = base.floor_char_boundary(added[side].index(base.len() + 1));
            format!("{}mark{side}{}", &base[..at], &base[at..])
        });
        let merged = merge::merge(&base, &sides[0], &sides[1], merge::Favour::Both);
        prop_assert!(!merged.conflicts.is_empty() || (merged.text.contains("mark0") && merged.text.contains("mark1")));
    }

    #[test]
    fn no_text_is_both_a_date_and_ambiguous(text in "([0-9]{1,4}|[-/.,:T ]|apr|th|pm|Sat|年|é){0,9}") {
        prop_assert!(dates::parse(&text).is_none() || !dates::is_ambiguous(&text));
        prop_assert!(dates::time(&text).is_none_or(|it| it.contains(':')));
    }
}
