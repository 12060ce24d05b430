//! Which symbol a call means. Scopes and imports prove some; for the rest there is only the name.

use foldhash::HashSet;
use serde::Serialize;

use super::facts::{Call, Import, Kind, Language, Receiver, Symbol, name_hash};
use super::imports::Target;
use super::program::{FileAt, Program, SymbolAt};
use crate::note::names;

/// How many files a name is followed through, where each passes it on.
const MOST_REEXPORTS: usize = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Match {
    /// By scope or import.
    Resolved,
    /// One symbol has that name, and nothing more is known.
    Name,
    /// Several have.
    Ambiguous,
    /// None has: it is a dependency's, or is made at run time.
    Unknown,
}

pub struct CallSite {
    pub file: FileAt,
    pub line: u32,
    /// Its place in that file. `None` at the top of the file.
    pub caller: Option<usize>,
    pub callee: SymbolAt,
    pub found: Match,
}

enum Binding {
    Resolved(Vec<SymbolAt>),
    ByName,
    Unknown,
}

impl Program {
    /// The symbols that a call may mean.
    pub fn callees_of(&self, file: FileAt, call: &Call) -> (Match, Vec<SymbolAt>) {
        match self.bind(file, call) {
            Binding::Resolved(symbols) => (Match::Resolved, symbols),
            Binding::ByName => {
                let fitting: Vec<_> =
                    self.named(self.facts(file).word(call.name)).filter(|&it| self.fits(file, call, it)).collect();
                let found = match fitting.len() {
                    0 => Match::Unknown,
                    1 => Match::Name,
                    _ => Match::Ambiguous,
                };
                (found, fitting)
            }
            Binding::Unknown => (Match::Unknown, Vec::new()),
        }
    }

    /// The calls that may mean one of `symbols`, which are sorted.
    pub fn calls_of(&self, symbols: &[SymbolAt]) -> Vec<CallSite> {
        let mut namesakes = symbols.to_vec();
        let key = |at: SymbolAt| (&self.symbol(at).name, self.family(at.0).map(|it| it as u8));
        namesakes.sort_by_key(|&at| key(at));
        namesakes.chunk_by(|&a, &b| key(a) == key(b)).flat_map(|it| self.calls_of_namesakes(it)).collect()
    }

    fn calls_of_namesakes(&self, symbols: &[SymbolAt]) -> Vec<CallSite> {
        let (name, family) = (&*self.symbol(symbols[0]).name, self.family(symbols[0].0));
        let is_sql = family == Some(Language::Sql);
        let is_default = |it: &&SymbolAt| self.is_default_export(**it);
        let mut files: Vec<_> =
            symbols.iter().filter(is_default).flat_map(|it| self.importers(it.0)).map(|it| it.0).collect();
        let has_other_names = !files.is_empty();
        files.extend(self.mentioning(self.mention_hash(symbols[0])));
        files.sort_unstable();
        files.dedup();
        let (mut calls, mut by_name) = (Vec::new(), [None; 3]);
        for file in files.into_iter().filter(|&it| self.family(it) == family) {
            let facts = self.facts(file);
            let renames = |it: &&Import| match it.name.as_deref() {
                None | Some("default") if has_other_names => true,
                Some(taken) => taken == name,
                None => it.module.strip_suffix(name).is_some_and(|it| it.ends_with("::")),
            };
            let aliases: Vec<_> = facts.imports.iter().filter(renames).map(|it| &*it.alias).collect();
            let is_its_name =
                |word: &str| word == name || aliases.contains(&word) || (is_sql && word.eq_ignore_ascii_case(name));
            let words: Vec<_> = (0..).zip(&facts.words).filter(|it| is_its_name(it.1)).map(|it| it.0).collect();
            for call in facts.calls.iter().filter(|it| words.contains(&it.name)) {
                let meant = match self.bind(file, call) {
                    Binding::Resolved(bound) => {
                        bound.into_iter().find(|it| symbols.binary_search(it).is_ok()).map(|it| (it, Match::Resolved))
                    }
                    Binding::ByName if facts.word(call.name).eq_ignore_ascii_case(name) => {
                        let fitting = || {
                            symbols
                                .iter()
                                .find(|&&it| self.fits(file, call, it))
                                .map(|&it| (it, self.callees_of(file, call).0))
                        };
                        let kind = [Receiver::None, Receiver::Other].iter().position(|it| *it == call.receiver);
                        *by_name[kind.unwrap_or(2)].get_or_insert_with(fitting)
                    }
                    _ => None,
                };
                let caller = call.from.map(|it| it as usize);
                calls.extend(meant.map(|(callee, found)| CallSite { file, line: call.line, caller, callee, found }));
            }
        }
        calls
    }

    /// Whether a call that is only known by its name could mean `symbol`.
    fn fits(&self, file: FileAt, call: &Call, symbol: SymbolAt) -> bool {
        let (family, is_method) = (self.family(file), self.symbol(symbol).kind == Kind::Method);
        family == self.family(symbol.0)
            && match call.receiver {
                Receiver::None => !is_method,
                Receiver::Other if family == Some(Language::Rust) => {
                    is_method && self.symbol(symbol).signature.contains("self")
                }
                _ => is_method || family == Some(Language::JavaScript),
            }
    }

    fn bind(&self, file: FileAt, call: &Call) -> Binding {
        let (facts, family) = (self.facts(file), self.family(file));
        let name = facts.word(call.name);
        let or_by_name =
            |symbols: Vec<SymbolAt>| if symbols.is_empty() { Binding::ByName } else { Binding::Resolved(symbols) };
        match call.receiver {
            _ if family == Some(Language::Sql) => Binding::ByName,
            Receiver::Other => Binding::ByName,
            Receiver::Own => {
                let mut outward = facts.outward(call.from);
                let owner = outward.find_map(|at| facts.symbols[at as usize].owner.as_deref());
                or_by_name(owner.map(|owner| self.members(file, owner, name)).unwrap_or_default())
            }
            Receiver::None => match self.in_scope(file, call.from, name) {
                Some(symbols) if !symbols.is_empty() => Binding::Resolved(symbols),
                None => Binding::Unknown,
                // Scripts share their globals, and in Rust a macro or a chain of globs can bring a name in.
                Some(_) if matches!(family, Some(Language::JavaScript | Language::Rust)) => Binding::ByName,
                Some(_) => Binding::Unknown,
            },
            Receiver::Named(receiver) => {
                self.through(file, call, facts.word(receiver), name).map_or(Binding::Unknown, or_by_name)
            }
        }
    }

    /// What a bare name means inside the symbol `from`. `None` if it comes from outside the checkout.
    fn in_scope(&self, file: FileAt, from: Option<u32>, name: &str) -> Option<Vec<SymbolAt>> {
        let facts = self.facts(file);
        for scope in facts.outward(from) {
            let local = self.defined(file, name, |it| it.parent == Some(scope) && it.owner.is_none());
            if !local.is_empty() {
                return Some(local);
            }
        }
        let mut imports = facts.imports.iter().zip(self.targets(file));
        let is_external = imports.any(|(import, target)| *import.alias == *name && *target == Target::External);
        let found = self.exported(&self.package_of(file), name, &mut HashSet::default(), 0);
        (!found.is_empty() || !is_external).then_some(found)
    }

    /// What `receiver.name` means, where the receiver is a module or a type. `None` if that is outside the checkout.
    fn through(&self, file: FileAt, call: &Call, receiver: &str, name: &str) -> Option<Vec<SymbolAt>> {
        let (facts, is_rust) = (self.facts(file), self.family(file) == Some(Language::Rust));
        let members = |types: Vec<SymbolAt>| {
            types.into_iter().flat_map(|it| self.members(it.0, &self.symbol(it).name, name)).collect::<Vec<_>>()
        };
        let is_called = |import: &Import, target: &Target| match (&*import.alias, target.files().first()) {
            ("", Some(&first)) => self.facts(first).package.as_deref() == Some(receiver),
            ("", None) => facts.package.is_some() && names::file_name(&import.module) == receiver,
            (alias, _) => alias == receiver,
        };
        let imported = facts
            .imports
            .iter()
            .zip(self.targets(file))
            .find(|it| !is_rust && is_called(it.0, it.1))
            .map(|it| it.1.clone());
        let inline = || {
            let outward = facts.outward(call.from).map(|at| &facts.symbols[at as usize]);
            outward
                .filter(|it| it.kind == Kind::Module)
                .fold(String::new(), |inner, it| format!("{}::{inner}", it.name))
        };
        match imported.or_else(|| is_rust.then(|| self.modules().rust.walk(self, file, &inline(), receiver, 0))) {
            Some(Target::Found(files, None)) => Some(self.exported(&files, name, &mut HashSet::default(), 0)),
            Some(Target::Found(files, Some(item))) => {
                Some(members(self.exported(&files, &item, &mut HashSet::default(), 0)))
            }
            Some(Target::External) if !is_rust => None,
            _ => {
                let types = self.in_scope(file, call.from, receiver)?;
                (!is_rust || !types.is_empty() || self.named(receiver).next().is_some() || receiver.len() == 1)
                    .then(|| members(types))
            }
        }
    }

    /// The methods of a type that is defined or used in `file`: those there, or else in its package or crate.
    fn members(&self, file: FileAt, owner: &str, name: &str) -> Vec<SymbolAt> {
        let here = self.defined(file, name, |it| it.owner.as_deref() == Some(owner));
        let is_near = |other: FileAt| match self.family(file) {
            Some(Language::Go) => names::folder(self.path(other)) == names::folder(self.path(file)),
            family => family == Some(Language::Rust) && self.modules().rust.share_a_crate(file, other),
        };
        if here.is_empty() {
            self.named(name).filter(|&it| self.symbol(it).owner.as_deref() == Some(owner) && is_near(it.0)).collect()
        } else {
            here
        }
    }

    /// What these files have under `name`, as their own or passed on from others.
    fn exported(&self, files: &[FileAt], name: &str, seen: &mut HashSet<(FileAt, u32)>, depth: usize) -> Vec<SymbolAt> {
        let is_top = |file: FileAt, it: &Symbol| {
            it.owner.is_none() && it.parent.is_none_or(|at| self.symbol((file, at as usize)).kind == Kind::Module)
        };
        let own: Vec<_> = self
            .alike(name)
            .iter()
            .copied()
            .filter(|&it| {
                files.binary_search(&it.0).is_ok() && *self.symbol(it).name == *name && is_top(it.0, self.symbol(it))
            })
            .collect();
        if !own.is_empty() || depth > MOST_REEXPORTS {
            return own;
        }
        for &file in files
            .iter()
            .filter(|&&it| files.len() == 1 || depth == 0 && self.facts(it).imports.iter().any(|it| it.name.is_some()))
        {
            if !seen.insert((file, name_hash(name))) {
                continue;
            }
            for (import, target) in self.facts(file).imports.iter().zip(self.targets(file)) {
                let found = match target {
                    Target::Found(from, item) if *import.alias == *name => {
                        self.exported(from, item.as_deref().unwrap_or("default"), seen, depth + 1)
                    }
                    Target::Found(from, Some(all)) if &**all == "*" => self.exported(from, name, seen, depth + 1),
                    _ => continue,
                };
                if !found.is_empty() {
                    return found;
                }
            }
        }
        Vec::new()
    }

    fn defined(&self, file: FileAt, name: &str, accepts: impl Fn(&Symbol) -> bool) -> Vec<SymbolAt> {
        let all = self.alike(name);
        let here = all[all.partition_point(|it| it.0 < file)..].iter().take_while(|it| it.0 == file);
        here.copied().filter(|&it| *self.symbol(it).name == *name && accepts(self.symbol(it))).collect()
    }

    /// In Go the files that share their names with `file`, and elsewhere only that.
    fn package_of(&self, file: FileAt) -> Vec<FileAt> {
        let (Some(package), folder) = (&self.facts(file).package, names::folder(self.path(file))) else {
            return vec![file];
        };
        self.under(folder)
            .filter(|&it| self.facts(it).package.as_ref() == Some(package) && names::folder(self.path(it)) == folder)
            .collect()
    }
}
