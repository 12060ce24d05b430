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
    // Word by word, since Git may store other line ends than the folder has.
    let is_new = |found: &regex::bytes::Captures<'_>| {
        found[0].split(u8::is_ascii_whitespace).any(|word| memchr::memmem::find(before.as_bytes(), word).is_none())
    };
    let found = ANY.captures_iter(after.as_bytes()).find(is_new)?;
    KINDS.iter().zip(1..).find(|(_, group)| found.get(*group).is_some()).map(|(kind, _)| kind.0)
}

/// Whole paragraphs go, since a pattern fits only the start of a key.
pub fn without_credentials(text: &str) -> String {
    static BASE64_LINE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)[A-Za-z0-9+/]{60}").expect("the pattern is valid"));
    let (mut kept, mut follows_key) = (String::new(), false);
    for paragraph in text.split_inclusive("\n\n") {
        // In a PGP key or an encrypted one, a blank line stands between the headers and the key itself.
        if follows_key && BASE64_LINE.is_match(paragraph.as_bytes()) {
            continue;
        }
        let kind = new_credential("", paragraph);
        kept += &kind.map_or_else(|| paragraph.to_owned(), |kind| format!("(Left out, since it has {kind}.)\n\n"));
        follows_key = kind.is_some();
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(kind: &str, headers: &str) -> String {
        format!("-----BEGIN {kind}-----\n{headers}{}\n-----END {kind}-----\n", "QUJD".repeat(16))
    }

    #[test]
    fn a_key_with_a_blank_line_in_it_is_left_out_whole() {
        for key in [key("PGP PRIVATE KEY BLOCK", "\n"), key("RSA PRIVATE KEY", "Proc-Type: 4,ENCRYPTED\n\n")] {
            let kept = without_credentials(&format!("Before\n\n{key}\nAfter"));
            assert_eq!(kept, "Before\n\n(Left out, since it has a private key.)\n\nAfter");
        }
    }

    #[test]
    fn other_line_ends_make_no_key_new() {
        let key = key("PRIVATE KEY", "");
        assert_eq!(new_credential(&key, &key.replace('\n', "\r\n")), None);
        assert_eq!(new_credential(&key, &key.replace("QUJD", "QUJE")), Some("a private key"));
    }
}
