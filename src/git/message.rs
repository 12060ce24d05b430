//! Commit messages and their trailers. This is a stored format: every later release reads it.
//!
//! Anyone who can push can write any trailer, so what is read here is a claim, and grants nothing.

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use crate::note::names;

const PREFIX: &str = "Rootnote-";
/// That of a commit without a `Format` trailer, so it is not written.
const FORMAT: &str = "1";
/// The one client that is no agent: the person, in the web app.
pub const WEB_CLIENT: &str = "rootnote web";

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    pub subject: String,
    pub reason: Option<String>,
    /// `None` in a commit that another tool made.
    pub change: Option<String>,
    pub op: Option<String>,
    pub actor: Option<String>,
    pub client: Option<String>,
    pub project: Option<String>,
    pub session: Option<String>,
    /// Each note, with the section that was written to. Paths are the repository's own.
    pub notes: Vec<(String, Option<String>)>,
    pub renames: Vec<(String, String)>,
    pub reverts: Vec<String>,
    pub confirms: Vec<Confirmation>,
    #[serde(default)]
    pub ties: Vec<Tie>,
}

/// The state that a symbol had when a note named it. The checkout is another repository, so its names are only hashed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tie {
    pub note: String,
    /// As the note has it.
    pub symbol: String,
    pub checkout: u32,
    pub file: u32,
    pub state: u64,
}

impl Tie {
    /// The state of a symbol that was gone when the note was confirmed.
    pub const ENDED: u64 = 0;

    fn to_text(&self) -> String {
        format!(
            "{}#{} {:08x} {:08x} {:012x}",
            encode(&self.note),
            encode(&self.symbol),
            self.checkout,
            self.file,
            self.state
        )
    }

    fn parse(value: &str) -> Option<Self> {
        let (note, rest) = value.split_once('#')?;
        let [state, file, checkout, symbol] = rest.rsplitn(4, ' ').collect::<Vec<_>>()[..] else { return None };
        let [checkout, file] = [checkout, file].map(|it| u32::from_str_radix(it, 16).ok());
        Some(Self {
            note: decode(note),
            symbol: decode(symbol),
            checkout: checkout?,
            file: file?,
            state: u64::from_str_radix(state, 16).ok()?,
        })
    }
}

/// That a section, as it read, was verified.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Confirmation {
    pub path: String,
    pub section: String,
    pub hash: String,
    pub by_human: bool,
}

impl Message {
    /// No text in it can add, alter or hide a trailer: each piece is one line, and the trailers are the last paragraph.
    pub fn to_text(&self) -> String {
        let mut text = one_line(&self.subject) + "\n\n";
        if let Some(reason) = self.reason.as_deref().map(one_line).filter(|it| !it.is_empty()) {
            // To Git, a line that starts with `---` or `#` can end the message, and to grep one can pass for a trailer.
            let is_plain =
                reason.starts_with(char::is_alphanumeric) && !reason.to_ascii_lowercase().starts_with("rootnote-");
            text += &format!("{}{reason}\n\n", if is_plain { "" } else { " " });
        }
        let singles = [
            ("Change", &self.change),
            ("Op", &self.op),
            ("Actor", &self.actor),
            ("Client", &self.client),
            ("Project", &self.project),
            ("Session", &self.session),
        ];
        let note = |(path, section): &(String, Option<String>)| {
            encode(path) + &section.as_ref().map(|it| format!("#{it}")).unwrap_or_default()
        };
        let confirmation = |it: &Confirmation| {
            format!("{}#{} {} {}", encode(&it.path), it.section, it.hash, if it.by_human { "human" } else { "agent" })
        };
        let trailers = singles
            .into_iter()
            .filter_map(|(key, value)| Some((key, names::shorten(value.as_ref()?, 200))))
            .chain(self.notes.iter().map(|it| ("Note", note(it))))
            .chain(self.renames.iter().map(|(from, to)| ("Renames", format!("{} -> {}", encode(from), encode(to)))))
            .chain(self.reverts.iter().map(|it| ("Reverts", it.clone())))
            .chain(self.confirms.iter().map(|it| ("Confirms", confirmation(it))))
            .chain(self.ties.iter().map(|it| ("Symbol", it.to_text())));
        trailers.fold(text, |text, (key, value)| text + &format!("{PREFIX}{key}: {}\n", one_line(&value)))
    }

    pub fn parse(text: &str) -> Self {
        let text = text.replace("\r\n", "\n");
        let (subject, body) = text.trim().split_once('\n').unwrap_or((text.trim(), ""));
        let (reason, trailers) = body.rsplit_once("\n\n").unwrap_or(("", body));
        let mut message = Self {
            subject: subject.to_owned(),
            reason: Some(one_line(reason)).filter(|it| !it.is_empty()),
            ..Self::default()
        };
        let trailers = || trailers.lines().filter_map(|line| line.strip_prefix(PREFIX)?.split_once(':'));
        // Anyone can push such a commit, so it must not stop the history. It counts as another tool's.
        if let Some((_, newer)) = trailers().find(|it| it.0 == "Format" && it.1.trim() != FORMAT) {
            message.subject +=
                &format!(" (its trailers have format{}, which takes a newer rootnote)", names::shorten(newer, 20));
            return message;
        }
        for (key, value) in trailers() {
            let value = value.trim();
            let single = Some(value.to_owned()).filter(|it| !it.is_empty());
            match key {
                "Change" => message.change = single.filter(|it| is_id(it)),
                "Op" => message.op = single,
                "Actor" => message.actor = single,
                "Client" => message.client = single,
                "Project" => message.project = single,
                "Session" => message.session = single,
                "Note" => message
                    .notes
                    .push(value.split_once('#').map_or((decode(value), None), |it| (decode(it.0), Some(it.1.into())))),
                "Renames" => message.renames.extend(value.split_once(" -> ").map(|it| (decode(it.0), decode(it.1)))),
                "Reverts" => message.reverts.extend(single),
                "Confirms" => message.confirms.extend(parse_confirmation(value)),
                "Symbol" => message.ties.extend(Tie::parse(value)),
                _ => {}
            }
        }
        message
    }
}

pub fn is_id(text: &str) -> bool {
    (6..=64).contains(&text.len()) && text.bytes().all(|it| it.is_ascii_hexdigit())
}

pub fn one_line(text: &str) -> String {
    let is_break = |it: char| it.is_control() || matches!(it, '\u{2028}' | '\u{2029}');
    text.split(is_break).filter(|it| !it.is_empty()).collect::<Vec<_>>().join(" ").trim().to_owned()
}

fn parse_confirmation(value: &str) -> Option<Confirmation> {
    let (path, rest) = value.split_once('#')?;
    let [section, hash, by] = rest.split(' ').collect::<Vec<_>>()[..] else { return None };
    Some(Confirmation { path: decode(path), section: section.into(), hash: hash.into(), by_human: by == "human" })
}

/// Escapes what would be taken for a trailer's own syntax, or be trimmed from it.
fn encode(path: &str) -> String {
    let escape = |(at, it): (usize, char)| match it {
        _ if it.is_control() || "%#>\u{2028}\u{2029}".contains(it) || (at == 0 && it.is_whitespace()) => {
            it.to_string().bytes().map(|byte| format!("%{byte:02X}")).collect()
        }
        _ => it.to_string(),
    };
    path.char_indices().map(escape).collect()
}

fn decode(path: &str) -> String {
    percent_decode_str(path).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Format 1, as it is in users' repositories.
    const STORED: &str = "Confirm a%231.md: Log\n\nChecked the bill\n\nRootnote-Change: 5f0c2a9e41b7\nRootnote-Op: confirm\n\
        Rootnote-Actor: agent\nRootnote-Client: agent 2.1\nRootnote-Project: billing\nRootnote-Session: 0123456789ab\n\
        Rootnote-Note: a%231.md#log~2\nRootnote-Renames: x y.md -> a%231.md\nRootnote-Reverts: ba9876543210\n\
        Rootnote-Confirms: a%231.md#log~2 ce01362503 human\n\
        Rootnote-Symbol: a%231.md#src/a b.rs%23parse 0badc0de 00c0ffee 9f2c41d07a01\n";

    #[test]
    fn the_stored_format_reads_and_writes_as_it_did() {
        let message = Message::parse(STORED);
        assert_eq!(
            message.confirms,
            [Confirmation {
                path: "a#1.md".into(),
                section: "log~2".into(),
                hash: "ce01362503".into(),
                by_human: true
            }]
        );
        assert_eq!(
            (message.reason.as_deref(), &message.renames[..]),
            (Some("Checked the bill"), &[("x y.md".into(), "a#1.md".into())][..])
        );
        assert_eq!(message.to_text(), STORED);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(500))]

        #[test]
        fn any_message_is_read_as_one_that_can_be_written_again(
            text in "(\n|\r\n|\n\n|Rootnote-(Change|Note|Renames|Reverts|Confirms|Actor|Symbol): |abcdef|#| -> | human|%[0-9a-f]{0,2}| |\\PC){0,16}",
        ) {
            let read = Message { subject: "Edit".into(), op: Some("edit".into()), ..Message::parse(&text) };
            let again = Message::parse(&read.to_text());
            prop_assert_eq!((again.change, again.notes.len(), again.reverts.len()), (read.change, read.notes.len(), read.reverts.len()));
        }

        #[test]
        fn no_text_adds_alters_or_hides_a_trailer(pieces in prop::collection::vec(prop::sample::select(
            &["\n", "\r", "\n\n", "\0", "---", "# ", " -> ", "%41", " ", "Rootnote-Reverts: abcdef", "x", "\u{2028}"][..]), 0..8),
        ) {
            let text = pieces.concat();
            let path = format!("{text}.md");
            let message = Message {
                subject: format!("Edit {text}"),
                reason: Some(text.clone()),
                change: Some("abcdef012345".into()),
                actor: Some(format!("a{text}")),
                renames: vec![(path.clone(), path)],
                ..Message::default()
            };
            let parsed = Message::parse(&message.to_text());
            prop_assert_eq!((parsed.change, parsed.renames, parsed.reverts), (message.change.clone(), message.renames.clone(), Vec::new()));
            prop_assert_eq!(git2::message_trailers_strs(&message.to_text()).unwrap().len(), 3);
        }
    }
}
