//! A three-way merge that knows notes: field by field, section by section, and within a section line by line.
//!
//! It is finer than Git's. Changes that merely touch, and additions at the same place, both go in.

mod lists;
#[cfg(test)]
mod tests;

use serde_json::{Map, Value};

use self::lists::{merge_lines, merge_list};
use super::edit::{fields, line_end_near};
use super::{Note, diff, front_matter};

/// Which side wins where both changed the same thing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Favour {
    Ours,
    Theirs,
    Both,
}

pub struct Merged {
    /// With each conflict settled as the favour says. It never has conflict markers.
    pub text: String,
    /// Where both sides changed the same thing, in words: `section log`, `field status`.
    pub conflicts: Vec<String>,
}

/// Both sides' changes to `base`, if none collide.
pub fn cleanly(base: &str, ours: &str, theirs: &str) -> Option<String> {
    Some(merge(base, ours, theirs, Favour::Ours)).filter(|it| it.conflicts.is_empty()).map(|it| it.text)
}

/// What neither side changed keeps its bytes in `ours`.
pub fn merge(base: &str, ours: &str, theirs: &str, favour: Favour) -> Merged {
    if let Some(text) = trivially(&base, &ours, &theirs) {
        return Merged { text: text.to_string(), conflicts: Vec::new() };
    }
    // Git may store LF where the folder has CRLF.
    let is_converted = !base.contains('\r') && !theirs.contains('\r') && line_end_near(ours, 0) == "\r\n";
    let converted = is_converted.then(|| [base, theirs].map(|it| it.replace('\n', "\r\n")));
    let [base, theirs] = converted.as_ref().map_or([base, theirs], |it| [&it[0], &it[1]]);

    let notes = [base, ours, theirs].map(|text| Note::parse("", text));
    let mut conflicts = Vec::new();
    let head = merge_heads(notes.each_ref().map(|note| &note.text[..note.body_start]), favour, &mut conflicts);
    let mut pieces = vec![head];
    pieces.extend(merge_sections(&notes, favour, &mut conflicts));
    Merged { text: join(pieces, line_end_near(ours, 0)), conflicts }
}

/// The side that changed, unless both did, each in its own way.
pub fn trivially<'a, T: PartialEq>(base: &T, ours: &'a T, theirs: &'a T) -> Option<&'a T> {
    if ours == base { Some(theirs) } else { (theirs == base || theirs == ours).then_some(ours) }
}

/// Gives each piece but the last a line end, should it lack one.
fn join(pieces: Vec<String>, line_end: &str) -> String {
    let mut text = String::new();
    for piece in pieces.iter().filter(|it| !it.is_empty()) {
        if !matches!(text.as_str(), "" | "\u{feff}") && !text.ends_with(['\n', '\r']) {
            text.push_str(line_end);
        }
        text.push_str(piece);
    }
    text
}

/// The BOM and the front matter. As a line of its own, a BOM would push the fence off the first line.
fn merge_heads(heads: [&str; 3], favour: Favour, conflicts: &mut Vec<String>) -> String {
    let parts = heads.map(|head| head.strip_prefix('\u{feff}').map_or(("", head), |rest| ("\u{feff}", rest)));
    let [base, ours, theirs] = parts.map(|it| it.0);
    let bom = if ours == base { theirs } else { ours };
    bom.to_owned() + &merge_front_matter(parts.map(|it| it.1), favour, conflicts)
}

fn merge_front_matter([base, ours, theirs]: [&str; 3], favour: Favour, conflicts: &mut Vec<String>) -> String {
    if let Some(head) = trivially(&base, &ours, &theirs) {
        return head.to_string();
    }
    let (by_lines, is_clean) =
        merge_lines(base, ours, theirs, if favour == Favour::Both { Favour::Ours } else { favour });
    // A block with prose in it ends before its fence, and its fields are not all that it says.
    let read = |head: &str| fields::read(head, "").ok().filter(|_| front_matter::locate(head).body_start == head.len());
    let [Some(old), Some(own), Some(other)] = [base, ours, theirs].map(read) else {
        conflicts.extend((!is_clean).then(|| "the front matter".to_owned()));
        return by_lines;
    };
    let mut wanted = Map::new();
    let mut by_fields = Ok(ours.to_owned());
    for key in own.keys().chain(other.keys().filter(|key| !own.contains_key(*key))) {
        let value = merge_value(old.get(key), own.get(key), other.get(key)).unwrap_or_else(|| {
            conflicts.push(format!("field {key}"));
            settle_value(own.get(key), other.get(key), favour)
        });
        by_fields = by_fields.and_then(|head| fields::set(&head, "", key, value.as_ref()));
        wanted.extend(value.map(|value| (key.clone(), value)));
    }
    // The lines keep both sides' comments and spelling, so they are preferred wherever they say the same.
    let is_one_block = front_matter::locate(&by_lines).body_start == by_lines.len();
    if is_clean && is_one_block && fields::read(&by_lines, "").is_ok_and(|it| it == wanted) {
        return by_lines;
    }
    // Fields carry no comments, and one that either side has written must not be dropped unasked.
    let keeps_comments = |head: &str| {
        let words = |text| str::split(text, |it: char| !it.is_alphanumeric()).collect::<foldhash::HashSet<_>>();
        let (old, kept) = (words(base), words(head));
        [ours, theirs].into_iter().flat_map(words).all(|word| old.contains(word) || kept.contains(word))
    };
    conflicts.extend(
        by_fields
            .as_ref()
            .is_ok_and(|it| conflicts.is_empty() && !keeps_comments(it))
            .then(|| "a comment in the front matter".into()),
    );
    by_fields.unwrap_or_else(|_| {
        conflicts.push("the front matter".into());
        if favour == Favour::Theirs { theirs } else { ours }.to_owned()
    })
}

/// Lists merge as sets. The outer `None` is a conflict, and the inner one a field that is absent.
fn merge_value(base: Option<&Value>, ours: Option<&Value>, theirs: Option<&Value>) -> Option<Option<Value>> {
    if let Some(value) = trivially(&base, &ours, &theirs) {
        return Some(value.cloned());
    }
    let items =
        |value: Option<&Value>| value.filter(|it| !it.is_null()).map_or(Some(Vec::new()), |it| it.as_array().cloned());
    let scalar_base = || Some(base.cloned().into_iter().collect());
    let (old, mut own, other) = (items(base).or_else(scalar_base)?, items(ours)?, items(theirs)?);
    own.retain(|item| other.contains(item) || !old.contains(item));
    let added: Vec<_> = other.into_iter().filter(|item| !old.contains(item) && !own.contains(item)).collect();
    own.extend(added);
    Some((!own.is_empty() || (ours.is_some() && theirs.is_some())).then_some(Value::Array(own)))
}

fn settle_value(ours: Option<&Value>, theirs: Option<&Value>, favour: Favour) -> Option<Value> {
    match (favour, ours, theirs) {
        (Favour::Both, Some(ours), Some(theirs)) => {
            let items =
                [ours, theirs].into_iter().flat_map(|it| it.as_array().cloned().unwrap_or_else(|| vec![it.clone()]));
            Some(items.collect())
        }
        (Favour::Both, ..) => ours.or(theirs).cloned(),
        (Favour::Ours, ..) => ours.cloned(),
        (Favour::Theirs, ..) => theirs.cloned(),
    }
}

/// A section across the three notes: its number in the base, or else the id that a side gave it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Key {
    Old(usize),
    New(String),
}

fn merge_sections(notes: &[Note<'_>; 3], favour: Favour, conflicts: &mut Vec<String>) -> Vec<String> {
    let keys: [Vec<Key>; 3] = notes.each_ref().map(|note| {
        let mut keys: Vec<_> = note.sections.iter().map(|it| Key::New(it.id.clone())).collect();
        let counterparts = diff::counterparts(&notes[0], note).into_iter().enumerate();
        counterparts.filter_map(|(old, at)| Some((old, at?))).for_each(|(old, at)| keys[at] = Key::Old(old));
        keys
    });
    let places: [foldhash::HashMap<&Key, usize>; 3] = keys.each_ref().map(|keys| keys.iter().zip(0..).collect());
    let (order, is_order_clean) = merge_list([&keys[0], &keys[1], &keys[2]], Favour::Both, |_| false);
    let mut seen = foldhash::HashSet::default();
    let mut order: Vec<&Key> = order.into_iter().map(|pick| &keys[pick.side][pick.at]).collect();
    let listed = order.len();
    order.retain(|key| seen.insert(*key));
    let is_moved_twice = order.len() < listed && !is_order_clean;
    conflicts.extend(is_moved_twice.then(|| "the order of the sections".to_owned()));
    // What one side removed, the other may have edited, and then it needs a place after all.
    for side in &keys[1..] {
        let mut missing: foldhash::HashMap<Option<&Key>, Vec<&Key>> = foldhash::HashMap::default();
        let mut after = None;
        for key in side {
            if seen.insert(key) { missing.entry(after).or_default().push(key) } else { after = Some(key) }
        }
        let with_followers = |key| Option::into_iter(key).chain(missing.remove(&key).unwrap_or_default());
        order = [None].into_iter().chain(order.into_iter().map(Some)).flat_map(with_followers).collect();
    }
    let is_top =
        |key: &&Key| (0..3).any(|side| places[side].get(key).is_some_and(|&at| notes[side].sections[at].level == 0));
    order.sort_by_key(|key| !is_top(key));

    let section = |key: &Key| {
        let sections = [0, 1, 2].map(|side| places[side].get(key).map(|&at| &notes[side].sections[at]));
        let [base, ours, theirs] = [0, 1, 2].map(|side| sections[side].map(|it| &notes[side].text[it.range.clone()]));
        let (text, is_clean) = match (base, ours, theirs) {
            (Some(base), Some(ours), Some(theirs)) => merge_lines(base, ours, theirs, favour),
            (None, Some(ours), Some(theirs)) => {
                // What both begin with, such as a template's lines, is not doubled.
                let pairs = ours.split_inclusive('\n').zip(theirs.split_inclusive('\n'));
                let shared: usize = pairs
                    .take_while(|(a, b)| a.trim_end() == b.trim_end() && !a.starts_with("```"))
                    .map(|it| it.0.len())
                    .sum();
                merge_lines(&ours[..shared], ours, theirs, favour)
            }
            (Some(base), None, Some(kept)) | (Some(base), Some(kept), None) if kept.trim_end() != base.trim_end() => {
                let removal_wins = favour == if ours.is_none() { Favour::Ours } else { Favour::Theirs };
                if is_top(&key) && base.trim().is_empty() {
                    (kept.to_owned(), true)
                } else {
                    (if removal_wins { "" } else { kept }.to_owned(), false)
                }
            }
            (Some(_), ..) => (String::new(), true),
            (None, ours, theirs) => (ours.or(theirs).unwrap_or_default().to_owned(), true),
        };
        conflicts.extend(
            sections.iter().rev().flatten().next().filter(|_| !is_clean).map(|it| format!("section {}", it.id)),
        );
        text
    };
    order.into_iter().map(section).collect()
}
