//! The source against the map in `docs/architecture.md`.

use std::path::Path;

use regex::Regex;

use crate::harness::contents;

#[test]
fn a_module_imports_only_from_the_rows_below_its_own() {
    let map = include_str!("../../docs/architecture.md").split("## Map").nth(1).unwrap().split("\n## ").next().unwrap();
    let rows: Vec<_> =
        map.lines().filter_map(|it| it.strip_prefix("| `")?.split_once(" |")).map(|it| it.0.replace('`', "")).collect();
    let row_of = |module: &str| rows.iter().position(|row| row.split(", ").any(|it| it == module));
    let paths = Regex::new(r"\b(?:crate|super::super)::(?:\{([^;]*)\};|(\w+))").unwrap();
    let mut imports = 0;
    for (file, bytes) in contents(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src")) {
        let module = file.split(['/', '.']).next().unwrap();
        if ["lib", "main", "testing"].contains(&module) || file.ends_with("tests.rs") || !file.ends_with(".rs") {
            continue;
        }
        let own = row_of(module).unwrap_or_else(|| panic!("{module} is not on the map"));
        let text = String::from_utf8(bytes).unwrap();
        let code: String = text
            .split("\nmod tests {")
            .next()
            .unwrap()
            .split_inclusive('\n')
            .filter(|it| !it.trim().starts_with("//"))
            .collect();
        for found in
            paths.captures_iter(&code).filter(|it| it[0].starts_with("crate") || file.matches('/').count() == 1)
        {
            for name in found
                .get(1)
                .or(found.get(2))
                .unwrap()
                .as_str()
                .split(',')
                .map(|it| it.trim().split("::").next().unwrap())
            {
                // The library's own exports would hide where a name is from.
                let is_below = row_of(name).is_some_and(|it| it > own);
                assert!(is_below || [module, "testing", ""].contains(&name), "src/{file} imports crate::{name}");
                imports += 1;
            }
        }
    }
    assert!(imports > 500);
}

#[test]
fn each_file_of_tests_is_run() {
    for file in contents(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/suite")).into_keys() {
        let module = file.strip_suffix(".rs").filter(|it| *it != "main");
        assert!(module.is_none_or(|it| include_str!("main.rs").contains(&format!("mod {it};"))), "{file}");
    }
}
