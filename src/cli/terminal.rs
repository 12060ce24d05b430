//! Writing to the user's terminal: colour only where there is one, and never a note's own control characters.

use std::fmt::{Display, Write as _};
use std::io::{self, IsTerminal, Write};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};

use crate::error::{Error, Result};
use crate::note::front_matter::line_ranges;

pub const PLAIN: Style = Style::new();
pub const PATH: Style = AnsiColor::Magenta.on_default();
pub const HEADING: Style = Style::new().bold();
pub const MATCH: Style = AnsiColor::Red.on_default().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const NOTICE: Style = AnsiColor::Yellow.on_default();

/// Output being put together.
pub struct Text {
    text: String,
    has_colour: bool,
}

impl Default for Text {
    fn default() -> Self {
        Self { text: String::new(), has_colour: AutoStream::choice(&io::stdout()) != ColorChoice::Never }
    }
}

impl Text {
    /// Adds to the current line. Line breaks in `content` are shown, not obeyed, as a file's name may have them.
    pub fn add(&mut self, style: Style, content: impl Display) -> &mut Self {
        let style = if self.has_colour { style } else { PLAIN };
        let content: String = content.to_string().chars().map(harmless).collect();
        let _ = write!(self.text, "{style}{content}{style:#}");
        self
    }

    pub fn end_line(&mut self) -> &mut Self {
        self.text.push('\n');
        self
    }

    pub fn line(&mut self, style: Style, content: impl Display) -> &mut Self {
        self.add(style, content).end_line()
    }

    /// Text whose line breaks are meant.
    pub fn flowing(&mut self, style: Style, content: &str) -> &mut Self {
        for (at, line) in content.split('\n').enumerate() {
            self.text.extend((at > 0).then_some('\n'));
            self.add(style, line.trim_end_matches('\r'));
        }
        self
    }

    /// Text for another program, which only a terminal is kept from obeying.
    pub fn data(&mut self, content: &str) {
        if io::stdout().is_terminal() { self.note(content) } else { self.text.push_str(content) }
    }

    /// A note's own text. A pipe may end in a terminal too, so it differs only in keeping CRLF and a missing last line end.
    pub fn note(&mut self, content: &str) {
        let is_terminal = io::stdout().is_terminal();
        for line in line_ranges(content, 0).map(|it| &content[it]) {
            let bare = line.trim_end_matches(['\n', '\r']);
            self.add(PLAIN, bare).text.push_str(match &line[bare.len()..] {
                ending @ ("" | "\r\n") if !is_terminal => ending,
                _ => "\n",
            });
        }
    }

    pub fn print(&self) -> Result<()> {
        print(self.text.as_bytes())
    }
}

/// In the machine's time zone.
pub fn minute(time: jiff::Timestamp) -> String {
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %R").to_string()
}

fn harmless(character: char) -> char {
    match character {
        '\t' => character,
        '\0'..='\u{1f}' => char::from_u32(0x2400 + u32::from(character)).unwrap_or(char::REPLACEMENT_CHARACTER),
        _ if is_obeyed(character) => char::REPLACEMENT_CHARACTER,
        _ => character,
    }
}

/// The two overrides of direction make a name read as another.
fn is_obeyed(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202d}' | '\u{202e}')
}

/// A reader that has closed the pipe has all that it wants, so that is no failure.
pub fn print(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(Error::io("write the output", &cause)),
        _ => Ok(()),
    }
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    let json = serde_json::to_string(value)
        .map_err(|cause| Error::failed(format!("cannot write JSON: {cause}"), "Leave out --json"))?;
    // JSON escapes only the first 32 control characters, and terminals obey the later ones too.
    let escape = |it: char| if is_obeyed(it) { format!("\\u{:04x}", u32::from(it)) } else { it.to_string() };
    let json = if json.contains(is_obeyed) { json.chars().map(escape).collect() } else { json };
    print((json + "\n").as_bytes())
}

/// Says how to go on, if a result has left anything out.
pub fn remark_on_more(cursor: Option<&str>) {
    if let Some(cursor) = cursor {
        remark(NOTICE, "note", &format!("There is more; continue with --cursor {cursor}"));
    }
}

pub fn report(error: &Error) {
    remark(MATCH, "error", &error.message);
    remark(HEADING, "next", &error.next);
}

/// One labelled line on stderr.
pub fn remark(style: Style, label: &str, message: &str) {
    let message: String = message.chars().map(|it| if it == '\n' { ' ' } else { harmless(it) }).collect();
    let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {message}");
}
