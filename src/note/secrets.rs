//! Spots obvious credentials, which must not be committed because commits get pushed.

use std::sync::LazyLock;

use regex::bytes::Regex;

/// What each kind is called, and its pattern.
const KINDS: [(&str, &str); 8] = [
    ("a private key", r"BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----\s*[!-~]{0,64}"),
    ("an age key", r"AGE-SECRET-KEY-1[A-Z0-9]{50}"),
    ("an AWS access key", r"(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    ("a GitHub token", r"(?:gh[pousr]|github_pat)_\w{30}"),
    ("a GitLab token", r"glpat-[\w-]{20}"),
    ("a Slack token", r"xox[bpa]-\d{6}[\w-]{12}"),
    ("a Google API key", r"AIza[\w-]{35}(?:[^\w/+-]|$)"),
    ("an API key", r"sk(?:-(?:ant|proj|svcacct)-[\w-]{32}|(?:-|_live_)[A-Za-z0-9]{24})"),
];

/// The kind of the first credential that `after` has and `before` has not.
pub fn new_credential(before: &str, after: &str) -> Option<&'static str> {
    static ANY: LazyLock<Regex> = LazyLock::new(|| {
        let groups: Vec<_> = KINDS.iter().map(|kind| format!("({})", kind.1)).collect();
        Regex::new(&format!(r"(?-u)\b(?:{})", groups.join("|"))).expect("the patterns are valid")
    });
    let is_new = |found: &regex::bytes::Captures<'_>| memchr::memmem::find(before.as_bytes(), &found[0]).is_none();
    let found = ANY.captures_iter(after.as_bytes()).find(is_new)?;
    KINDS.iter().zip(1..).find(|(_, group)| found.get(*group).is_some()).map(|(kind, _)| kind.0)
}

/// Whole paragraphs go, since a pattern fits only the start of a key.
pub fn without_credentials(text: &str) -> String {
    let kept =
        |it: &str| new_credential("", it).map_or(it.to_owned(), |kind| format!("(Left out, since it has {kind}.)\n\n"));
    text.split_inclusive("\n\n").map(kept).collect()
}
