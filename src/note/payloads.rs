//! Finds the bulk data in a note that is not text: inline base64 and Excalidraw scenes.

use std::borrow::Cow;
use std::ops::Range;

use super::front_matter::{self, Block, line_ranges};
use super::names;

const SHORTEST_BASE64: usize = 120;
/// Mail and `base64` wrap their lines at 64 or 76.
const SHORTEST_WRAPPED_LINE: usize = 60;

/// The payloads in the body, in order.
pub fn find(path: &str, text: &str, block: &Block) -> Vec<Range<usize>> {
    let Some(scene) = is_drawing(path, text, block).then(|| scene(text, block.body_start)).flatten() else {
        return base64(text, block.body_start);
    };
    [base64(&text[..scene.start], block.body_start), vec![scene.clone()], base64(text, scene.end)].concat()
}

pub fn is_drawing(path: &str, text: &str, block: &Block) -> bool {
    names::fold(names::stem(path)).ends_with(".excalidraw") || text[block.yaml.clone()].contains("excalidraw-plugin:")
}

/// The line in which the plugin asks the reader to switch views.
pub fn drawing_banner(text: &str, start: usize) -> Option<Range<usize>> {
    line_ranges(text, start).take(5).find(|line| text[line.clone()].contains("Switch to EXCALIDRAW VIEW"))
}

/// How many bytes of a note are not payload, which is what the limit on a note's text counts.
pub fn text_size(path: &str, text: &str) -> usize {
    let block = front_matter::locate(text);
    let payloads = base64(&text[..block.body_start], 0).into_iter().chain(find(path, text, &block));
    text.len() - payloads.map(|it| it.len()).sum::<usize>()
}

/// The text of `range`, with a short notice in place of each of `payloads`.
pub fn left_out(text: &str, range: Range<usize>, payloads: &[Range<usize>]) -> String {
    let (mut readable, mut at) = (String::new(), range.start);
    let first = payloads.partition_point(|it| it.end <= range.start);
    for payload in payloads[first..].iter().take_while(|it| it.start < range.end) {
        readable.push_str(&text[at..payload.start.max(at)]);
        readable.push_str(&format!("[{} bytes of data left out]", payload.len()));
        at = payload.end.min(range.end);
    }
    readable + &text[at..range.end]
}

/// For front matter, where a cover picture may be written out.
pub fn without_base64(text: &str) -> Cow<'_, str> {
    let payloads = base64(text, 0);
    if payloads.is_empty() { text.into() } else { left_out(text, 0..text.len(), &payloads).into() }
}

fn base64(text: &str, start: usize) -> Vec<Range<usize>> {
    let (bytes, marker) = (text.as_bytes(), b";base64,");
    let is_base64 = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/=-_%".contains(byte);
    let run = |at: usize| at..at + bytes[at..].iter().take_while(is_base64).count();
    let next_line = |line: &Range<usize>| {
        let line_end = ["\r\n", "\n"].into_iter().find(|it| text[line.end..].starts_with(it))?;
        let next = run(line.end + line_end.len());
        let is_data =
            next.len() >= SHORTEST_WRAPPED_LINE || (!next.is_empty() && text[next.end..].starts_with([')', '"']));
        is_data.then_some(next)
    };
    memchr::memmem::find_iter(&bytes[start..], marker)
        .map(|at| run(start + at + marker.len()))
        .filter_map(|first| Some(first.start..std::iter::successors(Some(first), next_line).last()?.end))
        .filter(|data| data.len() >= SHORTEST_BASE64)
        .collect()
}

/// The scene's code block, with its fences and the end of the comment around it.
fn scene(text: &str, start: usize) -> Option<Range<usize>> {
    let is_fence = |line: &Range<usize>| matches!(text[line.clone()].trim(), "```json" | "```compressed-json");
    let is_heading = |line: &Range<usize>| matches!(text[line.clone()].trim(), "# Drawing" | "## Drawing");
    let after = line_ranges(text, start).find(is_heading).map_or(start, |heading| heading.end);
    let opening = line_ranges(text, after).find(is_fence)?;
    let closing = line_ranges(text, opening.end).find(|line| text[line.clone()].trim_end() == "```");
    let end = closing.map_or(text.len(), |line| line.start + 3);
    Some(opening.start..text[end..].trim_start().strip_prefix("%%").map_or(end, |rest| text.len() - rest.len()))
}
