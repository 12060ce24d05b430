//! Three-way merge of lists, and of lines as such a list.

use std::hash::Hash;
use std::ops::Range;

use super::{Favour, trivially};
use crate::note::diff::{self, Hunk};
use crate::note::edit::line_end_near;
use crate::note::front_matter::line_ranges;

const OURS: usize = 1;
const THEIRS: usize = 2;

/// An item of the result, by its side (base, ours, theirs) and its place there.
#[derive(Debug, Clone, Copy)]
pub struct Pick {
    pub side: usize,
    pub at: usize,
}

/// The merged lines, and whether nothing collided. Lines are compared without their ends.
pub fn merge_lines(base: &str, ours: &str, theirs: &str, favour: Favour) -> (String, bool) {
    if let Some(text) = trivially(&base, &ours, &theirs) {
        return (text.to_string(), true);
    }
    // The blank lines at the end only set the text apart from what follows, so they are merged on their own.
    let parts = [base, ours, theirs].map(|it| it.split_at(it.trim_end_matches(['\n', '\r']).len()));
    let (texts, endings) = (parts.map(|it| it.0), parts.map(|it| it.1));
    let lines = texts.map(|text| line_ranges(text, 0).map(|line| &text[line]).collect::<Vec<_>>());
    let bare =
        lines.each_ref().map(|lines| lines.iter().map(|line| line.trim_end_matches(['\n', '\r'])).collect::<Vec<_>>());
    let (picks, is_clean) = merge_list([&bare[0], &bare[OURS], &bare[THEIRS]], favour, is_bullet);
    let mut text = String::with_capacity(ours.len());
    for (number, &Pick { side, at }) in picks.iter().enumerate() {
        text.push_str(bare[side][at]);
        if number + 1 < picks.len() {
            text.push_str(
                Some(&lines[side][at][bare[side][at].len()..])
                    .filter(|it| !it.is_empty())
                    .unwrap_or(line_end_near(ours, 0)),
            );
        }
    }
    text.push_str(trivially(&endings[0], &endings[OURS], &endings[THEIRS]).unwrap_or(&endings[OURS]));
    (text, is_clean)
}

fn is_bullet(line: &&str) -> bool {
    ["- ", "* ", "+ "].iter().any(|bullet| line.starts_with(bullet))
}

/// The merged items, and whether nothing collided. One that `stands_alone` needs no particular neighbours.
pub fn merge_list<T: Eq + Hash>(
    [base, ours, theirs]: [&[T]; 3],
    favour: Favour,
    stands_alone: impl Fn(&T) -> bool,
) -> (Vec<Pick>, bool) {
    let sided = |side: usize, items: &[T]| {
        diff::hunks(base, items).into_iter().flat_map(line_by_line).map(move |hunk| (side, hunk))
    };
    let mut hunks: Vec<_> = sided(OURS, ours).chain(sided(THEIRS, theirs)).collect();
    hunks.sort_by_key(|(side, hunk)| (hunk.old.start, !hunk.old.is_empty(), *side));
    let of = |side: usize, range: Range<usize>| range.map(move |at| Pick { side, at });

    let (mut picks, mut is_clean) = (Vec::new(), true);
    // How far the base has been merged, and the same place in each side.
    let mut reached = [0; 3];
    let mut rest = &hunks[..];
    while let Some((_, first)) = rest.first() {
        let mut span = first.old.clone();
        let collides = |(_, hunk): &&(usize, Hunk)| {
            let collides = hunk.old.start < span.end || hunk.old == span;
            span.end = if collides { span.end.max(hunk.old.end) } else { span.end };
            collides
        };
        let group;
        (group, rest) = rest.split_at(rest.iter().take_while(collides).count());
        let same = span.start - reached[0];
        picks.extend(of(OURS, reached[OURS]..reached[OURS] + same));
        let [own, other] = [OURS, THEIRS].map(|side| {
            let mine = group.iter().filter(|it| it.0 == side);
            let length = mine.fold(span.len(), |length, (_, hunk)| length + hunk.new.len() - hunk.old.len());
            reached[side] + same..reached[side] + same + length
        });
        reached = [span.end, own.end, other.end];
        let (own_items, other_items) = (&ours[own.clone()], &theirs[other.clone()]);
        let added_by = |side: usize| {
            let hunks = group.iter().filter(move |it| it.0 == side).map(|it| &it.1);
            let mut around = base[span.clone()].iter().chain(own_items).chain(other_items);
            (!span.is_empty() && hunks.clone().all(|it| it.old.is_empty()) && around.all(&stands_alone))
                .then(|| hunks.flat_map(move |it| of(side, it.new.clone())))
        };
        match trivially(&&base[span.clone()], &own_items, &other_items) {
            Some(&items) if items == own_items => picks.extend(of(OURS, own)),
            Some(_) => picks.extend(of(THEIRS, other)),
            None if let Some(added) = added_by(THEIRS) => picks.extend(of(OURS, own).chain(added)),
            None if let Some(added) = added_by(OURS) => picks.extend(of(THEIRS, other).chain(added)),
            None => {
                is_clean &= span.is_empty();
                match if span.is_empty() { Favour::Both } else { favour } {
                    Favour::Ours => picks.extend(of(OURS, own)),
                    Favour::Theirs => picks.extend(of(THEIRS, other)),
                    // Where one addition begins with the whole of the other, it is that addition and more.
                    Favour::Both if own_items.starts_with(other_items) => picks.extend(of(OURS, own)),
                    Favour::Both if other_items.starts_with(own_items) => picks.extend(of(THEIRS, other)),
                    Favour::Both => picks.extend(of(OURS, own).chain(of(THEIRS, other))),
                }
            }
        }
    }
    picks.extend(of(OURS, reached[OURS]..ours.len()));
    (picks, is_clean)
}

/// Edits to neighbouring lines come as one hunk, which would collide with more than it has to.
fn line_by_line(hunk: Hunk) -> Vec<Hunk> {
    if hunk.old.len() != hunk.new.len() {
        return vec![hunk];
    }
    hunk.old.zip(hunk.new).map(|(old, new)| Hunk { old: old..old + 1, new: new..new + 1 }).collect()
}
