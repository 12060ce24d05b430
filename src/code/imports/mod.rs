//! Where an import leads, by each language's own rules.

mod go;
mod javascript;
mod python;
mod rust;

use super::facts::{Import, Language};
use super::program::{FileAt, Program};
use crate::note::{names, resolve};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Target {
    /// A file, or in Go a package's files; and the item that is taken from there, unless that is the module itself.
    Found(Vec<FileAt>, Option<Box<str>>),
    /// It could be any of these.
    Ambiguous(Vec<FileAt>),
    /// It points into the checkout, at nothing.
    Missing,
    /// A dependency, or the standard library.
    External,
}

impl Target {
    /// Those that it surely leads to.
    pub fn files(&self) -> &[FileAt] {
        if let Self::Found(files, _) = self { files } else { &[] }
    }

    fn one_of(mut files: Vec<FileAt>, item: Option<&str>) -> Self {
        files.sort_unstable();
        files.dedup();
        match files.len() {
            0 => Self::Missing,
            1 => Self::Found(files, item.map(Into::into)),
            _ => Self::Ambiguous(files),
        }
    }
}

/// What the manifests and the layout say.
pub struct Modules {
    go: go::Modules,
    javascript: javascript::Projects,
    python: python::Roots,
    pub(super) rust: rust::Crates,
}

impl Modules {
    pub fn of(program: &Program) -> Self {
        Self {
            go: go::Modules::of(program),
            javascript: javascript::Projects::of(program),
            python: python::Roots::of(program),
            rust: rust::Crates::of(program),
        }
    }

    pub fn resolve(&self, program: &Program, file: FileAt, import: &Import) -> Target {
        match program.family(file) {
            Some(Language::Rust) => self.rust.resolve(program, file, import),
            _ if import.module.is_empty() => Target::Found(vec![file], import.name.clone()),
            Some(Language::Go) => self.go.resolve(program, import),
            Some(Language::Python) => self.python.resolve(program, file, import),
            Some(Language::JavaScript) => self.javascript.resolve(program, file, import),
            _ => {
                let mut places = [names::folder(program.path(file)), ""].into_iter();
                Target::one_of(
                    places.find_map(|folder| program.at(&joined(folder, &import.module)?)).into_iter().collect(),
                    None,
                )
            }
        }
    }
}

/// `None` if it would leave the checkout.
fn joined(folder: &str, relative: &str) -> Option<String> {
    resolve::normalise(&names::join(folder, relative))
}

/// Each file of this name, as its folder and its text.
fn manifests<'a>(program: &'a Program, name: &'a str) -> impl Iterator<Item = (&'a str, String)> {
    let named = (0..program.files.len()).filter(move |&at| names::file_name(program.path(at)) == name);
    named.filter_map(|at| {
        Some((names::folder(program.path(at)), program.read(at).ok()?.trim_start_matches('\u{feff}').into()))
    })
}
