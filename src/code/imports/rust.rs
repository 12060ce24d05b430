//! Rust: each crate's tree of modules follows from its root file's `mod` lines, and a path is walked down that tree.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::{Target, joined, manifests};
use crate::code::facts::{Facts, Import, Kind, Language, name_hash};
use crate::code::program::{FileAt, Program};
use crate::note::names;

/// How many names a path is followed through, where it starts with one that another `use` brought in.
const MOST_ALIASES: usize = 4;

/// A crate's root file, and the module's path from there.
type Module = (FileAt, Vec<Box<str>>);

#[derive(Default)]
pub struct Crates {
    /// More than one where `cfg` chooses.
    files: HashMap<Module, Vec<FileAt>>,
    module_of: HashMap<FileAt, Module>,
    /// The root of each library, by its name in code.
    libraries: HashMap<String, Vec<FileAt>>,
}

impl Crates {
    pub fn of(program: &Program) -> Self {
        let (mut crates, mut roots) = (Self::default(), Vec::new());
        for (folder, text) in manifests(program, "Cargo.toml") {
            let Ok(manifest) = text.parse::<toml_edit::DocumentMut>() else { continue };
            let text = |table: &str, key: &str| manifest.get(table)?.get(key)?.as_str();
            let file = |path: &str| program.at(&joined(folder, path)?);
            if let Some((name, root)) =
                text("lib", "name").or(text("package", "name")).zip(file(text("lib", "path").unwrap_or("src/lib.rs")))
            {
                crates.libraries.entry(name.replace('-', "_")).or_default().push(root);
                roots.push(root);
            }
            let targets =
                ["bin", "test", "bench", "example"].into_iter().filter_map(|it| manifest.get(it)?.as_array_of_tables());
            roots.extend(targets.flatten().filter_map(|it| file(it.get("path")?.as_str()?)));
        }
        // What no crate so far declares is a root of its own, as a test or an example is. Shallow files come first.
        let mut others: Vec<_> = program.sources().filter(|&at| program.family(at) == Some(Language::Rust)).collect();
        let is_named_root = |at: FileAt| matches!(names::file_name(program.path(at)), "lib.rs" | "main.rs");
        others.sort_by_key(|&at| (!is_named_root(at), program.path(at).matches('/').count()));
        roots.into_iter().chain(others).for_each(|root| crates.plant(program, root));
        crates
    }

    fn plant(&mut self, program: &Program, root: FileAt) {
        let mut pending = VecDeque::from_iter((!self.module_of.contains_key(&root)).then_some((root, Vec::new())));
        let mut seen = foldhash::HashSet::default();
        while let Some((file, path)) = pending.pop_front() {
            self.files.entry((root, path.clone())).or_default().push(file);
            self.module_of.entry(file).or_insert((root, path.clone()));
            if !seen.insert(file) {
                continue;
            }
            let facts = program.facts(file);
            for (at, _) in facts.symbols.iter().enumerate().filter(|it| it.1.kind == Kind::Module) {
                let mut inline: Vec<_> = facts
                    .outward(Some(at as u32))
                    .map(|at| &facts.symbols[at as usize])
                    .filter(|it| it.kind == Kind::Module)
                    .map(|it| it.name.clone())
                    .collect();
                inline.reverse();
                self.files.entry((root, [path.clone(), inline].concat())).or_default().push(file);
            }
            for import in facts.imports.iter().filter(|it| it.declares) {
                let inner = path
                    .iter()
                    .cloned()
                    .chain(segments(&import.within).chain([&*import.alias]).map(Into::into))
                    .collect::<Vec<_>>();
                pending.extend(declared(program, file, file == root, import).map(|it| (it, inner)));
            }
        }
    }

    pub fn share_a_crate(&self, a: FileAt, b: FileAt) -> bool {
        self.module_of.get(&a).zip(self.module_of.get(&b)).is_some_and(|(a, b)| a.0 == b.0)
    }

    pub fn resolve(&self, program: &Program, file: FileAt, import: &Import) -> Target {
        if import.declares {
            let is_root = self.module_of.get(&file).is_some_and(|it| it.0 == file);
            return Target::one_of(declared(program, file, is_root, import).into_iter().collect(), None);
        }
        match self.walk(program, file, &import.within, &import.module, 0) {
            Target::Found(files, item) => Target::Found(files, item.or(import.name.clone())),
            other => other,
        }
    }

    /// Follows `path` as far as it names modules. It is written in the inline modules `within`.
    pub fn walk(&self, program: &Program, file: FileAt, within: &str, path: &str, aliases: usize) -> Target {
        let Some((root, own)) = self.module_of.get(&file) else { return Target::External };
        let mut module: Module = (*root, own.iter().cloned().chain(segments(within).map(Into::into)).collect());
        let child = |module: &Module, name: &str| {
            let inner = (module.0, [&module.1[..], &[name.into()]].concat());
            self.files.contains_key(&inner).then_some(inner)
        };
        let (first, rest) = path.split_once("::").unwrap_or((path, ""));
        let facts = program.facts(file);
        let is_alias =
            |it: &&Import| *it.alias == *first && !it.declares && *it.module != *path && aliases < MOST_ALIASES;
        module = match first {
            "crate" => (*root, Vec::new()),
            "self" => module,
            "super" if module.1.pop().is_some() => module,
            "super" => return Target::Missing,
            _ if let Some(inner) = child(&module, first) => inner,
            _ if facts.symbols.iter().any(|it| *it.name == *first && it.owner.is_none() && !it.kind.is_callable()) => {
                return Target::Found(vec![file], Some(first.into()));
            }
            _ if let Some(known) = facts.imports.iter().find(is_alias).filter(|it| *it.module != *first) => {
                return self.walk(program, file, &known.within, &format!("{}::{rest}", known.module), aliases + 1);
            }
            _ => match self.libraries.get(first).map(Vec::as_slice) {
                Some(&[library]) => (library, Vec::new()),
                Some(several) => return Target::Ambiguous(several.to_vec()),
                None => return Target::External,
            },
        };
        let mut item = None;
        for name in segments(rest) {
            match child(&module, name) {
                _ if name == "super" && module.1.pop().is_some() => {}
                Some(inner) => module = inner,
                None => {
                    item = Some(name);
                    break;
                }
            }
        }
        let files = self.files.get(&module).cloned().unwrap_or_default();
        let is_absent = |name: &str| {
            let lacks = |facts: &Facts| {
                facts.language.is_some()
                    && (facts.imports.iter().any(|it| it.declares && *it.alias == *name)
                        || (!facts.mentions(name_hash(name)) && facts.imports.iter().all(|it| it.name.is_none())))
            };
            // An exported macro is at the root wherever it is defined.
            files.iter().all(|&it| lacks(program.facts(it)))
                && program.named(name).all(|it| program.symbol(it).kind != Kind::Macro)
        };
        if item.is_some_and(is_absent) { Target::Missing } else { Target::one_of(files, item) }
    }
}

fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split("::").filter(|it| !it.is_empty())
}

/// The file of a `mod name;` in `file`.
fn declared(program: &Program, file: FileAt, is_root: bool, import: &Import) -> Option<FileAt> {
    let path = program.path(file);
    let (beside, below) = (names::folder(path), path.trim_end_matches(".rs"));
    let own = if is_root || names::file_name(path) == "mod.rs" { beside } else { below };
    let inside =
        |folder: &str, name: &str| program.at(&joined(&names::join(folder, &import.within.replace("::", "/")), name)?);
    let by_name = |folder: &str| {
        inside(folder, &format!("{}.rs", import.alias)).or_else(|| inside(folder, &format!("{}/mod.rs", import.alias)))
    };
    match &*import.module {
        // A file that `#[path]` named has its modules beside it.
        "" => by_name(own).or_else(|| by_name(beside)).filter(|&it| it != file),
        given => inside(if import.within.is_empty() { beside } else { own }, given),
    }
}
