//! The placeholders in a template, which become text only when it is used: `{{date}}` and Templater's `<% … %>`.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

pub static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{[^{}\r\n]*\}\}|<%(?s:.*?)%>").expect("the pattern is valid"));

pub fn has_placeholder(text: &str) -> bool {
    text.contains("<%") || (text.contains("{{") && text.contains("}}"))
}

/// Templater's commands after `start`. They are JavaScript, so nothing in one is a link or a tag.
pub fn commands(text: &str, start: usize, code: &[Range<usize>]) -> Vec<Range<usize>> {
    let mut commands: Vec<Range<usize>> = Vec::new();
    for open in memchr::memmem::find_iter(&text.as_bytes()[start..], "<%").map(|at| start + at) {
        if commands.last().is_none_or(|last| last.end <= open) && !super::covers(code, open) {
            let Some(length) = text[open..].find("%>") else { break };
            commands.push(open..open + length + 2);
        }
    }
    commands
}
