//! How paths, titles and tags are taken apart and compared.

use unicode_normalization::UnicodeNormalization;

/// Titles, headings and field values are compared and shown up to this many bytes.
pub const LONGEST_NAME: usize = 300;

const NOTE_EXTENSIONS: [&str; 2] = [".md", ".markdown"];

/// The form in which names are compared: NFC and lower case.
pub fn fold(name: &str) -> String {
    if name.is_ascii() { name.to_ascii_lowercase() } else { name.to_lowercase().nfc().collect() }
}

/// Tells whether a file of this name is a note.
pub fn is_note(path: &str) -> bool {
    without_note_extension(path).len() < path.len()
}

pub fn is_canvas(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("canvas"))
}

/// Tells whether a link's target ends as the name of a picture or other attachment does.
pub fn is_attachment(target: &str) -> bool {
    const ATTACHMENTS: [&str; 22] = [
        "png", "jpg", "jpeg", "gif", "svg", "webp", "avif", "bmp", "pdf", "mp3", "wav", "m4a", "ogg", "flac", "mp4",
        "mov", "mkv", "webm", "canvas", "base", "zip", "yml",
    ];
    target
        .rsplit_once('.')
        .is_some_and(|(_, extension)| ATTACHMENTS.iter().any(|it| extension.eq_ignore_ascii_case(it)))
}

/// Tells whether `path` ends in what looks like an extension, and not a note's.
pub fn has_other_extension(path: &str) -> bool {
    let extension = file_name(path).rsplit_once('.').map_or("", |it| it.1);
    (1..=6).contains(&extension.len())
        && extension.starts_with(|it: char| it.is_ascii_alphabetic())
        && extension.bytes().all(|it| it.is_ascii_alphanumeric())
        && !is_note(path)
}

/// A note or a canvas.
pub fn has_text(path: &str) -> bool {
    is_note(path) || is_canvas(path)
}

/// The name that a canvas or a drawing is shown by.
pub fn without_kind(stem: &str) -> &str {
    let is_kind = |it: &(&str, &str)| ["canvas", "excalidraw"].iter().any(|kind| it.1.eq_ignore_ascii_case(kind));
    stem.rsplit_once('.').filter(is_kind).map_or(stem, |it| it.0)
}

pub fn without_note_extension(path: &str) -> &str {
    let strip = |extension: &&str| {
        let (rest, end) = path.split_at_checked(path.len().checked_sub(extension.len())?)?;
        end.eq_ignore_ascii_case(extension).then_some(rest)
    };
    NOTE_EXTENSIONS.iter().find_map(strip).unwrap_or(path)
}

pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// The folder of a vault path, which is empty at the root.
pub fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The folders above a path, nearest first, without the root.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(at, _)| &path[..at])
}

/// The file name without the extension of a note. Other files keep theirs, as they do in links.
pub fn stem(path: &str) -> &str {
    without_note_extension(file_name(path))
}

pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

/// Cuts `text` to about `bytes`, and marks the cut.
pub fn shorten(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(bytes)])
}

/// The few `candidates` that look most like `wanted`, best first. Each is a name and what to return for it.
pub fn nearest<T: Ord>(wanted: &str, candidates: impl Iterator<Item = (String, T)>) -> Vec<T> {
    let wanted = fold(&shorten(wanted, LONGEST_NAME));
    let likeness = |name: String| {
        let name = fold(&name);
        let contained = if name.contains(&wanted) { 0.8 } else { 0.0 };
        strsim::jaro_winkler(&wanted, &name).max(contained)
    };
    let mut alike: Vec<_> = candidates.map(|(name, it)| (likeness(name), it)).filter(|it| it.0 >= 0.75).collect();
    alike.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    let mut nearest = Vec::new();
    for (_, it) in alike {
        if nearest.len() < 3 && !nearest.contains(&it) {
            nearest.push(it);
        }
    }
    nearest
}

/// Such as "1 note" and "2 notes".
pub fn counted(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
