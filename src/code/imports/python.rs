//! Python: a relative import starts at its file's package, and any other at a folder that would be on `sys.path`.

use super::{Target, joined};
use crate::code::facts::Import;
use crate::code::program::{FileAt, Program};
use crate::note::names;

const PACKAGE: &str = "__init__.py";

/// The folders that hold a top-level package.
pub struct Roots(Vec<String>);

impl Roots {
    pub fn of(program: &Program) -> Self {
        let packages = program.files.iter().filter(|it| names::file_name(&it.path) == PACKAGE);
        let mut roots: Vec<_> = packages.map(|it| root_of(program, &it.path).to_owned()).collect();
        roots.sort_unstable();
        roots.dedup();
        Self(roots)
    }

    pub fn resolve(&self, program: &Program, file: FileAt, import: &Import) -> Target {
        let (path, bare) = (program.path(file), import.module.trim_start_matches('.'));
        let (module, dots) = (bare.replace('.', "/"), import.module.len() - bare.len());
        if dots > 0 {
            let base = joined(names::folder(path), &("../".repeat(dots - 1) + &module));
            return base.and_then(|it| take(program, &it, import)).unwrap_or(Target::Missing);
        }
        let (top, rest) = module.split_once('/').unwrap_or((&module, ""));
        // The checkout may itself be the package.
        let is_package = program.at(PACKAGE).is_some();
        if is_package {
            let is_own = program.root().file_name().is_some_and(|it| it == top);
            return if is_own { take(program, rest, import).unwrap_or(Target::Missing) } else { Target::External };
        }
        let has_top = |root: &&str| module_at(program, &names::join(root, top)).is_some();
        let nearest = [root_of(program, path), "", "src"];
        if let Some(found) = nearest.iter().find_map(|root| take(program, &names::join(root, &module), import)) {
            return found;
        }
        let elsewhere =
            self.0.iter().filter(|root| program.at(&names::join(root, &format!("{top}/{PACKAGE}"))).is_some());
        match &elsewhere.filter_map(|root| take(program, &names::join(root, &module), import)).collect::<Vec<_>>()[..] {
            _ if nearest.iter().any(has_top) => Target::Missing,
            [] => Target::External,
            [only] => only.clone(),
            several => Target::Ambiguous(several.iter().flat_map(Target::files).copied().collect()),
        }
    }
}

/// The first folder above the file that is no package.
fn root_of<'a>(program: &Program, path: &'a str) -> &'a str {
    names::ancestors(path).find(|folder| program.at(&names::join(folder, PACKAGE)).is_none()).unwrap_or_default()
}

fn module_at(program: &Program, base: &str) -> Option<FileAt> {
    program.at(&names::join(base, PACKAGE)).or_else(|| program.at(&format!("{base}.py")))
}

/// What is taken from a package may be a module of its own.
fn take(program: &Program, base: &str, import: &Import) -> Option<Target> {
    let submodule = import.name.as_ref().and_then(|name| module_at(program, &names::join(base, name)));
    let whole = submodule.map(|file| Target::Found(vec![file], None));
    whole.or_else(|| Some(Target::Found(vec![module_at(program, base)?], import.name.clone())))
}
