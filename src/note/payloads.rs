//! Finds the bulk data in a note that is not text: inline base64 and Excalidraw scenes.

use std::ops::Range;

use super::front_matter::{self, Fields, line_ranges};

const SHORTEST_BASE64: usize = 120;

/// The payloads after `start`, in order.
pub fn find(text: &str, start: usize, fields: &Fields) -> Vec<Range<usize>> {
    let scene = fields.get("excalidraw-plugin").and_then(|_| scene(text, start));
    let bytes = &text.as_bytes()[..scene.as_ref().map_or(text.len(), |scene| scene.start)];
    let is_base64 = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
    let marker = b";base64,";
    memchr::memmem::find_iter(&bytes[start..], marker)
        .map(|at| start + at + marker.len())
        .map(|data| data..data + bytes[data..].iter().take_while(is_base64).count())
        .filter(|data| data.len() >= SHORTEST_BASE64)
        .chain(scene)
        .collect()
}

/// How many bytes of a note are not payload, which is what the limit on a note's text counts.
pub fn text_size(text: &str) -> usize {
    let block = front_matter::locate(text);
    let fields = Fields::read(text, &block, &super::Lines::of(&text[..block.body_start]), &mut Vec::new());
    text.len() - find(text, block.body_start, &fields).iter().map(Range::len).sum::<usize>()
}

/// From the scene's code fence to the end of the file, where the plugin keeps it.
fn scene(text: &str, start: usize) -> Option<Range<usize>> {
    let is_fence = |line: &Range<usize>| matches!(text[line.clone()].trim(), "```json" | "```compressed-json");
    let is_heading = |line: &Range<usize>| matches!(text[line.clone()].trim(), "# Drawing" | "## Drawing");
    let after = line_ranges(text, start).find(is_heading).map_or(start, |heading| heading.end);
    line_ranges(text, after).find(is_fence).map(|fence| fence.start..text.len())
}
