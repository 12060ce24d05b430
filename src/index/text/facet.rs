//! The exact terms that notes are filtered and looked up by.

use crate::note::names::{self, LONGEST_NAME};
use crate::note::{Note, Version, links, sections};

#[derive(Debug, Clone, Copy)]
pub enum Facet<'a> {
    /// A tag, or a tag above it: `trip/japan` is also under `trip`.
    Tag(&'a str),
    /// Any folder above the note.
    Folder(&'a str),
    /// The title, an alias or the file name, whatever its punctuation.
    Name(&'a str),
    Version(&'a str),
    /// A key and one of its values. With an empty value, the start of all that key's terms.
    Field(&'a str, &'a str),
}

impl Facet<'_> {
    pub fn term(self) -> String {
        match self {
            Self::Tag(tag) => format!("#{}", comparable(tag.trim_start_matches('#').trim_end_matches('/'))),
            Self::Folder(folder) => format!("/{}", names::fold(folder)),
            Self::Name(name) => format!("n{}", sections::words_of(&names::shorten(name, LONGEST_NAME))),
            Self::Version(version) => format!("v{version}"),
            Self::Field(key, value) => format!("f{}\0{}", comparable(key), field_value(value)),
        }
    }
}

/// A field's value as it is compared. A link stands for the name of the note that it leads to.
pub fn field_value(value: &str) -> String {
    comparable(linked_name(value).unwrap_or(value))
}

/// The name of the note, if the whole value is a link.
pub fn linked_name(value: &str) -> Option<&str> {
    let link = value.strip_prefix("[[")?.strip_suffix("]]").filter(|it| !it.contains("[["))?;
    Some(names::stem(links::split_subpath(link.split('|').next().unwrap_or(link)).0))
}

pub(super) fn terms_of(path: &str, version: Version, note: &Note<'_>) -> Vec<String> {
    let (version, aliases, fields) = (version.to_string(), note.fields.aliases(), note.fields.flattened());
    let tags = note.tags.iter().flat_map(|tag| names::ancestors(&tag.name).chain([tag.name.as_str()]));
    let facets = [Facet::Version(&version), Facet::Name(&note.title), Facet::Name(&note.stem)]
        .into_iter()
        .chain(aliases.iter().map(|alias| Facet::Name(alias)))
        .chain(names::ancestors(path).map(Facet::Folder))
        .chain(tags.map(Facet::Tag))
        .chain(fields.iter().map(|(key, value)| Facet::Field(key, value)))
        .chain(note.extra_fields().map(|(key, value)| Facet::Field(key, value)));
    facets.map(Facet::term).collect()
}

fn comparable(text: &str) -> String {
    names::fold(&text.trim()[..text.trim().floor_char_boundary(LONGEST_NAME)])
}
