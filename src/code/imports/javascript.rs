//! JavaScript and TypeScript: relative paths, the nearest tsconfig's `paths` and `baseUrl`, and the checkout's own packages.

use foldhash::HashMap;
use serde_json::Value;

use super::{Target, joined, manifests};
use crate::code::facts::{Import, Language};
use crate::code::program::{FileAt, Program};
use crate::note::names;

const TYPED: [&str; 3] = [".ts", ".tsx", ".d.ts"];
const PLAIN: [&str; 5] = [".js", ".jsx", ".mjs", ".cjs", ".json"];
const MOST_EXTENDED: usize = 8;

#[derive(Default)]
struct Config {
    base: Option<String>,
    /// With the folder of the file that gives them.
    paths: Option<(String, Value)>,
}

pub struct Projects {
    /// By folder.
    configs: HashMap<String, Config>,
    packages: HashMap<String, Value>,
    /// The folders of the packages of each name.
    named: HashMap<String, Vec<String>>,
}

impl Projects {
    pub fn of(program: &Program) -> Self {
        let configs = ["jsconfig.json", "tsconfig.json"].into_iter().flat_map(|name| {
            manifests(program, name)
                .map(move |(folder, _)| (folder.to_owned(), config(program, &names::join(folder, name), 0)))
        });
        let packages: HashMap<_, _> =
            manifests(program, "package.json").map(|(folder, text)| (folder.to_owned(), json(&text))).collect();
        let mut named: HashMap<String, Vec<String>> = HashMap::default();
        for (folder, name) in packages.iter().filter_map(|(folder, it)| Some((folder, it["name"].as_str()?))) {
            named.entry(name.into()).or_default().push(folder.clone());
        }
        Self { configs: configs.collect(), packages, named }
    }

    pub fn resolve(&self, program: &Program, file: FileAt, import: &Import) -> Target {
        let (path, module) = (program.path(file), import.module.split('?').next().unwrap_or_default());
        let is_typed = program.facts(file).language != Some(Language::JavaScript);
        let find = |folder: &str, relative: &str| {
            let is_folder = relative.ends_with(['/', '.']);
            self.find(program, &joined(folder, relative)?, is_typed, is_folder)
        };
        let found = |files: Vec<FileAt>| Target::one_of(files, import.name.as_deref());
        if module.starts_with('.') {
            return found(find(names::folder(path), module).into_iter().collect());
        }
        let folders = || names::ancestors(path).chain([""]);
        let config = folders().find_map(|it| self.configs.get(it));
        let by_config = config.and_then(|it| {
            it.paths.as_ref().map(|(folder, paths)| (it.base.as_ref().unwrap_or(folder).as_str(), paths))
        });
        let by_package = folders().find_map(|it| Some((it, &self.packages.get(it)?["imports"])));
        let aliased: Vec<_> = by_config
            .into_iter()
            .chain(by_package)
            .filter_map(|(folder, map)| Some((folder, mapped(map, module)?)))
            .collect();
        let by_alias = aliased.iter().find_map(|(folder, (places, _))| places.iter().find_map(|it| find(folder, it)));
        if let Some(file) = by_alias.or_else(|| find(config?.base.as_ref()?, module)) {
            return found(vec![file]);
        }
        let name_end =
            module.match_indices('/').nth(usize::from(module.starts_with('@'))).map_or(module.len(), |it| it.0);
        let (name, rest) = module.split_at(name_end);
        let in_package = |folder: &String| {
            let exported =
                mapped(&self.packages[folder]["exports"], &format!(".{rest}")).map(|it| it.0).unwrap_or_default();
            let places = exported.into_iter().chain([format!(".{rest}"), format!("./src{rest}")]);
            places.into_iter().find_map(|it| find(folder, &it))
        };
        match self.named.get(name) {
            Some(folders) => found(folders.iter().filter_map(in_package).collect()),
            None if aliased.iter().any(|it| it.1.1) => Target::Missing,
            None => Target::External,
        }
    }

    /// The file that a path without its extension, or a folder, stands for.
    fn find(&self, program: &Program, base: &str, is_typed: bool, is_folder: bool) -> Option<FileAt> {
        let as_file = |base: &str| {
            // TypeScript names its files by what they compile to.
            let compiled = [
                (".js", &TYPED[..]),
                (".jsx", &[".tsx"]),
                (".mjs", &[".mts", ".d.mts"]),
                (".cjs", &[".cts", ".d.cts"]),
            ];
            let sources = || {
                compiled.iter().find_map(|(end, sources)| {
                    sources.iter().find_map(|it| program.at(&[base.strip_suffix(end)?, it].concat()))
                })
            };
            let with = |endings: &[&str]| endings.iter().find_map(|it| program.at(&[base, it].concat()));
            if is_typed {
                sources().or_else(|| with(&TYPED)).or_else(|| with(&[""])).or_else(|| with(&PLAIN))
            } else {
                with(&[""]).or_else(|| with(&PLAIN)).or_else(sources).or_else(|| with(&TYPED))
            }
        };
        let as_entry = |path: &str| as_file(path).or_else(|| as_file(&names::join(path, "index")));
        let main = || as_entry(&joined(base, self.packages.get(base)?["main"].as_str()?)?);
        (!is_folder).then(|| as_file(base)).flatten().or_else(main).or_else(|| as_file(&names::join(base, "index")))
    }
}

/// The places that the most specific pattern of a map gives for `module`, and whether that is more than a catch-all.
fn mapped(map: &Value, module: &str) -> Option<(Vec<String>, bool)> {
    let fit = |(pattern, places): (&String, &'_ Value)| match pattern.split_once('*') {
        Some((start, end)) => {
            Some((start.len(), module.strip_prefix(start)?.strip_suffix(end)?.to_owned(), places.clone()))
        }
        None => (pattern == module).then(|| (usize::MAX, String::new(), places.clone())),
    };
    let (length, star, places) = map.as_object()?.iter().filter_map(fit).max_by_key(|it| it.0)?;
    let (mut pending, mut found) = (vec![&places], Vec::new());
    while let Some(place) = pending.pop() {
        match place {
            Value::String(text) => found.push(text.replace('*', &star)),
            Value::Array(items) => pending.extend(items.iter().rev()),
            Value::Object(conditions) => pending.extend(conditions.values().rev()),
            _ => {}
        }
    }
    Some((found, length > 0))
}

fn json(text: &str) -> Value {
    let root = jsonc_parser::cst::CstRootNode::parse(
        text.trim_start_matches('\u{feff}'),
        &jsonc_parser::ParseOptions::default(),
    );
    root.ok().and_then(|it| it.to_serde_value()).unwrap_or_default()
}

/// With what it extends, and failing that what the projects that it refers to say.
fn config(program: &Program, path: &str, depth: usize) -> Config {
    let file = ["", ".json", "/tsconfig.json"]
        .into_iter()
        .find_map(|it| program.at(&[path, it].concat()))
        .filter(|_| depth < MOST_EXTENDED);
    let Some((file, text)) = file.and_then(|it| Some((it, program.read(it).ok()?))) else { return Config::default() };
    let (own, folder) = (json(&text), names::folder(program.path(file)));
    let options = &own["compilerOptions"];
    let mut merged = Config {
        base: options["baseUrl"].as_str().and_then(|it| joined(folder, it)),
        paths: options.get("paths").map(|it| (folder.to_owned(), it.clone())),
    };
    let extended = own["extends"].as_array().map_or(std::slice::from_ref(&own["extends"]), Vec::as_slice).iter().rev();
    let referred = own["references"].as_array().into_iter().flatten().map(|it| &it["path"]);
    let beside = referred.filter(|it| depth == 0 && it.as_str().is_some_and(|it| it.ends_with(".json")));
    for other in extended.take(2).chain(beside).filter_map(|it| joined(folder, it.as_str()?)) {
        let Config { base, paths } = config(program, &other, depth + 1);
        merged = Config { base: merged.base.or(base), paths: merged.paths.or(paths) };
    }
    merged
}
