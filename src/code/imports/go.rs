//! Go: an import names a folder, by the path of the module that it lies in.

use super::{Target, manifests};
use crate::code::facts::Import;
use crate::code::program::Program;
use crate::note::names;

/// Each module's path and folder, the longest path first.
pub struct Modules(Vec<(String, String)>);

impl Modules {
    pub fn of(program: &Program) -> Self {
        let module = |(folder, text): (&str, String)| {
            let path = text
                .lines()
                .find_map(|it| it.trim().strip_prefix("module")?.split_whitespace().next())?
                .trim_matches('"');
            // The standard library's packages go by their folders alone.
            Some((if path == "std" { String::new() } else { path.to_owned() }, folder.to_owned()))
        };
        let mut modules: Vec<_> = manifests(program, "go.mod").filter_map(module).collect();
        modules.sort_by_key(|it| std::cmp::Reverse(it.0.len()));
        Self(modules)
    }

    pub fn resolve(&self, program: &Program, import: &Import) -> Target {
        let within = |(path, folder): &(String, String)| {
            let rest = import
                .module
                .strip_prefix(path.as_str())
                .filter(|it| it.is_empty() || path.is_empty() || it.starts_with('/'))?;
            Some((names::join(folder, rest.trim_start_matches('/')).trim_end_matches('/').to_owned(), path.is_empty()))
        };
        let Some((folder, is_standard)) = self.0.iter().find_map(within) else { return Target::External };
        let is_member =
            |path: &str| names::folder(path) == folder && path.ends_with(".go") && !path.ends_with("_test.go");
        let files: Vec<_> = program.under(&folder).filter(|&at| is_member(program.path(at))).collect();
        match () {
            () if !files.is_empty() => Target::Found(files, import.name.clone()),
            () if is_standard => Target::External,
            () => Target::Missing,
        }
    }
}
