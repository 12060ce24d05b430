//! Puts back what a browser's text field loses: the BOM, each line's own end, and NUL.

use super::{line_end_near, with_line_ends};
use crate::note::diff;
use crate::note::front_matter::line_ranges;

/// `typed`, in which every line that `stored` has too is as it was there.
pub fn retype(stored: &str, typed: &str) -> String {
    let body = stored.strip_prefix('\u{feff}').unwrap_or(stored);
    let split = |line| {
        let content = str::trim_end_matches(line, ['\n', '\r']);
        (content, &line[content.len()..])
    };
    let mut old: Vec<(&str, &str)> = line_ranges(body, 0).map(|it| split(&body[it])).collect();
    old.extend(old.last().is_none_or(|it| !it.1.is_empty()).then_some(("", "")));
    let shown: Vec<_> = old.iter().map(|it| it.0.replace('\0', "\u{fffd}")).collect();
    let typed = with_line_ends(typed.strip_prefix('\u{feff}').unwrap_or(typed), "\n");
    let new: Vec<_> = typed.split('\n').collect();

    let (mut lines, mut at) = (Vec::new(), 0);
    for hunk in diff::hunks(&shown.iter().map(String::as_str).collect::<Vec<_>>(), &new) {
        lines.extend(&old[at..hunk.old.start]);
        let ends = old[hunk.old.clone()].iter().map(|it| it.1).chain(std::iter::repeat(""));
        lines.extend(new[hunk.new].iter().copied().zip(ends));
        at = hunk.old.end;
    }
    lines.extend(&old[at..]);

    let (mut text, mut usual) = (stored[..stored.len() - body.len()].to_owned(), line_end_near(body, 0));
    for (at, (content, end)) in lines.iter().enumerate() {
        usual = if end.is_empty() { usual } else { end };
        text.push_str(content);
        if at + 1 < lines.len() {
            // After a lone CR, an LF would be the same line's end.
            text.push_str(if usual == "\n" && text.ends_with('\r') { "\r" } else { usual });
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn as_submitted(text: &str) -> String {
        with_line_ends(text.trim_start_matches('\u{feff}'), "\r\n").replace('\0', "\u{fffd}")
    }

    fn any_text() -> impl Strategy<Value = String> {
        let pieces = prop::sample::select(&["moss", "fern ", "é", "\t", "\0", "\n", "\n", "\r\n", "\r"][..]);
        (any::<bool>(), prop::collection::vec(pieces, 0..20))
            .prop_map(|(has_bom, pieces)| if has_bom { "\u{feff}" } else { "" }.to_owned() + &pieces.concat())
    }

    #[test]
    fn new_lines_end_as_their_neighbours_do() {
        assert_eq!(retype("\u{feff}a\r\nb\nc", "a\r\nx\r\nB\r\nc\r\nd"), "\u{feff}a\r\nx\nB\nc\nd");
        assert_eq!(retype("a\r\nb\r\n", "new\na\nb\nlast\n"), "new\r\na\r\nb\r\nlast\r\n");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2_000))]

        #[test]
        fn what_was_not_touched_stays_and_what_was_typed_is_there(stored in any_text(), typed in any_text()) {
            prop_assert_eq!(&retype(&stored, &as_submitted(&stored)), &stored);
            prop_assert_eq!(as_submitted(&retype(&stored, &as_submitted(&typed))), as_submitted(&typed));
        }
    }
}
