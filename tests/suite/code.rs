use serde_json::{Value, json};

use crate::harness::{Folder, contents};

/// Each row of the answer's first list, as these of its cells.
#[track_caller]
fn rows(folder: &Folder, arguments: &[&str], keys: &str) -> Vec<String> {
    let answer = folder.json(&[&["code"], arguments, &["--compact=false"]].concat());
    let cell = |it: &Value| it.as_str().map_or_else(|| it.to_string(), Into::into);
    let line = |row: &Value| keys.split(' ').filter_map(|key| row.get(key).map(cell)).collect::<Vec<_>>().join(" ");
    answer.as_object().unwrap().values().next().unwrap().as_array().unwrap().iter().map(line).collect()
}

#[test]
fn each_language_gives_its_symbols_however_the_file_was_saved() {
    let files = [
        ("a.js", "export function load() {}\nclass Cart {\n  add() {}\n}\nconst total = () => 0;\n"),
        ("b.ts", "interface Shape { area(): number }\ntype Id = string;\nenum Colour { Red }\n"),
        ("c.tsx", "export const Button = () => <b>hi</b>;\n"),
        ("d.go", "package d\ntype Store struct{}\nfunc (s *Store) Get() {}\n"),
        ("e.py", "class Job:\n    def run(self):\n        pass\n"),
        ("f.rs", "struct Pool;\nimpl Pool {\n    fn take(&self) {}\n}\ncfg_if! { fn hidden() {} }\n"),
        (
            "g.SQL",
            "create table if not exists public.\"Users\" (id int);\nCREATE OR REPLACE VIEW active AS SELECT * FROM users;\n",
        ),
        ("h.py", "def before():\n    pass\n\nx = = 1 )\n\ndef after():\n    pass\n"),
    ];
    let expected = "a.js 1 function load|a.js 2 class Cart|a.js 3 method Cart add|a.js 5 function total|b.ts 1 interface Shape|\
        b.ts 1 method Shape area|b.ts 2 type Id|b.ts 3 enum Colour|c.tsx 1 function Button|d.go 2 struct Store|\
        d.go 3 method Store Get|e.py 1 class Job|e.py 2 method Job run|f.rs 1 struct Pool|f.rs 3 method Pool take|\
        f.rs 5 function hidden|g.SQL 1 table Users|g.SQL 2 view active|h.py 1 function before|h.py 6 function after";
    let folder = Folder::with_code(&files);
    let outline = || {
        let all = rows(&folder, &["outline", "."], "path line kind owner name");
        all.into_iter().filter(|it| !it.contains("variable")).collect::<Vec<_>>().join("|")
    };
    assert_eq!(outline(), expected);
    for (path, text) in files {
        folder.write(&format!("../app/{path}"), format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n")));
    }
    assert_eq!(outline(), expected);
    assert_eq!(
        folder.call("code", json!({"action": "find", "target": "Pool::take"})),
        json!({"symbols": [{"name": "take", "kind": "method", "path": "f.rs", "line": 3, "end": 3, "owner": "Pool", "repo": "app"}]})
    );
    assert_eq!(rows(&folder, &["source", "Job.run"], "text"), ["    def run(self):\r\n        pass"]);
    assert_eq!(rows(&folder, &["callers", "USERS"], "name match"), ["active name"]);
    assert_eq!(rows(&folder, &["find", "*ool*"], "name"), ["Pool"]);
    assert_eq!(folder.json(&["code", "find", "Buton"]), json!({"symbols": [], "nearest": ["Button"]}));
    assert!(folder.refusal("code", json!({"action": "callers", "target": "lod"})).ends_with("nearest are: load"));
}

#[test]
fn imports_resolve_by_each_languages_rules() {
    let folder = Folder::with_code(&[
        ("web/tsconfig.json", "{ // paths\n\"compilerOptions\": {\"paths\": {\"@/*\": [\"./src/*\"]}}}"),
        ("web/src/main.ts", "import a from '@/lib';\nimport { b } from './b.js';\nimport 'react';\nimport '@/gone';\n"),
        ("web/src/lib/index.ts", "export default 1;\n"),
        ("web/src/b.ts", "export const b = require('./lib');\n"),
        ("go/go.mod", "module example.org/shop\n"),
        (
            "go/main.go",
            "package main\nimport (\n\t\"fmt\"\n\t\"example.org/shop/cart\"\n\t\"example.org/shop/none\"\n)\n",
        ),
        ("go/cart/a.go", "package cart\n"),
        ("go/cart/b.go", "package cart\n"),
        ("py/pkg/__init__.py", ""),
        ("py/pkg/util.py", "def help(): pass\n"),
        ("py/pkg/sub/__init__.py", ""),
        (
            "py/pkg/sub/job.py",
            "from .. import util\nfrom ..util import help\nimport os\nfrom .nothing import x\nimport twice\n",
        ),
        ("one/twice/__init__.py", ""),
        ("two/twice/__init__.py", ""),
        ("rs/Cargo.toml", "[package]\nname = 'my-lib'\n"),
        ("rs/src/lib.rs", "mod a;\npub mod b;\n"),
        ("rs/src/a.rs", "use crate::b::{c::Deep, Flat};\nuse std::fs;\nuse super::b::Absent;\n"),
        ("rs/src/b/mod.rs", "pub mod c;\npub struct Flat;\n"),
        ("rs/src/b/c.rs", "pub struct Deep;\n"),
        ("rs/tests/it.rs", "use my_lib::b::Flat;\n"),
    ]);
    for (file, expected) in [
        ("main.ts", "1 resolved web/src/lib/index.ts|2 resolved web/src/b.ts|3 external react|4 missing @/gone"),
        ("main.go", "3 external fmt|4 resolved go/cart|5 missing example.org/shop/none"),
        (
            "job.py",
            "1 resolved py/pkg/util.py|2 resolved py/pkg/util.py|3 external os|4 missing .nothing|5 ambiguous twice",
        ),
        (
            "rs/src/a.rs",
            "1 resolved rs/src/b/c.rs|1 resolved rs/src/b/mod.rs|2 external std|3 missing super::b::Absent",
        ),
        ("it.rs", "1 resolved rs/src/b/mod.rs"),
    ] {
        assert_eq!(rows(&folder, &["imports", file], "line match to module").join("|"), expected);
    }
    assert_eq!(rows(&folder, &["importers", "web/src/lib"], "path line"), ["web/src/b.ts 1", "web/src/main.ts 1"]);
    assert_eq!(
        rows(&folder, &["path", "it.rs", "c.rs"], "path line to"),
        ["rs/tests/it.rs 1 rs/src/b/mod.rs", "rs/src/b/mod.rs 1 rs/src/b/c.rs"]
    );
    assert!(rows(&folder, &["path", "c.rs", "it.rs"], "path").is_empty());
}

fn shop() -> Folder {
    Folder::with_code(&[
        (
            "tax.py",
            "import cart\ndef rate(x):\n    if x and x > 1:\n        return 2\n    return len(x)\ndef _unused():\n    pass\n",
        ),
        (
            "cart.py",
            "from tax import rate as vat\nclass Cart:\n    def total(self):\n        return vat(1)\n    def save(self):\n        self.total()\n",
        ),
        ("order.py", "class Order:\n    def save(self):\n        pass\ndef rate():\n    pass\nrate()\n"),
        ("main.py", "import cart\ndef run(it):\n    it.total()\n    it.save()\nrun(cart.Cart(), Order)\n"),
    ])
}

#[test]
fn calls_say_how_they_were_matched_and_walks_are_bounded() {
    let folder = shop();
    assert_eq!(rows(&folder, &["callers", "tax.py#rate"], "path line name match"), ["cart.py 4 Cart.total resolved"]);
    assert_eq!(rows(&folder, &["callers", "total"], "name match"), ["Cart.save resolved", "run name"]);
    assert_eq!(
        rows(&folder, &["callees", "run"], "line name match to candidates"),
        ["3 Cart.total name cart.py:3", "4 save ambiguous 2"]
    );
    assert_eq!(
        rows(&folder, &["impact", "tax.rate"], "depth path name"),
        ["1 cart.py Cart.total", "2 cart.py Cart.save", "2 main.py run", "3 main.py"]
    );
    assert_eq!(folder.json(&["code", "impact", "tax.rate", "--depth", "1"])["truncated"], true);
    assert_eq!(rows(&folder, &["impact", "tax.py"], "depth path"), ["1 cart.py", "2 main.py"]);
    assert_eq!(rows(&folder, &["cycles"], "path line to"), ["cart.py 1 tax.py", "tax.py 1 cart.py"]);
    assert_eq!(rows(&folder, &["dead"], "name"), ["_unused"]);
    assert_eq!(rows(&folder, &["complexity", "--limit", "1"], "path name complexity"), ["tax.py rate 3"]);
    assert_eq!(rows(&folder, &["importance", "--limit", "1"], "path importers"), ["cart.py 2"]);
    insta::assert_snapshot!(folder.run(&["code", "callers", "total"]), @r"
    path       name       match     to
    cart.py:6  Cart.save  resolved  cart.py:3
    main.py:3  run        name      cart.py:3
    ");
}

#[test]
fn history_follows_renames_and_a_folder_without_any_says_so() {
    let folder = shop();
    assert!(folder.refusal("code", json!({"action": "churn"})).contains("no Git repository"));
    let commit = || {
        [&["init", "-q"][..], &["add", "-A"], &["commit", "-qm", "Work"]]
            .map(|it| folder.git(&[&["-C", "../app"], it].concat()))
    };
    commit();
    for round in 0..2 {
        for path in ["../app/tax.py", "../app/main.py"] {
            folder.write(path, format!("{}# {round}\n", folder.read(path)));
        }
        commit();
    }
    folder.git(&["-C", "../app", "mv", "tax.py", "duty.py"]);
    commit();
    assert_eq!(rows(&folder, &["churn"], "path commits")[..3], ["duty.py 4", "main.py 3", "cart.py 1"]);
    assert_eq!(rows(&folder, &["hotspots", "--limit", "1"], "path score"), ["duty.py 16"]);
    assert_eq!(
        rows(&folder, &["coupling", "main.py"], "importers imports changes_with shared_commits"),
        ["0 1 duty.py 3"]
    );
}

#[test]
fn the_compact_form_is_half_the_size_and_pages_hold_every_row() {
    let folder = Folder::with_code(&[("src/core/base.py", "def shared(): pass\n")]);
    for number in 0..25 {
        let text = format!("from core.base import shared\ndef handler_{number}():\n    shared()\n");
        folder.write(&format!("../app/src/views/page_{number}.py"), text);
    }
    for (action, target) in [
        ("callers", "shared"),
        ("impact", "shared"),
        ("importers", "base.py"),
        ("dead", ""),
        ("importance", ""),
        ("outline", "src"),
    ] {
        let ask = |compact: Value| {
            folder.call("code", json!({"action": action, "target": target, "compact": compact})).to_string()
        };
        let (compact, plain) = (ask(true.into()), ask(false.into()));
        assert!(2 * compact.len() <= plain.len(), "{action}: {compact}");
        assert_eq!(ask(Value::Null), if action == "outline" { plain } else { compact });
    }
    let first = folder.json(&["code", "find", "handler_*", "--limit", "20"]);
    assert_eq!(
        (
            &first["total"],
            rows(&folder, &["find", "handler_*", "--cursor", first["cursor"].as_str().unwrap()], "name").len()
        ),
        (&json!(25), 5)
    );
}

#[test]
fn a_checkout_stays_current_untouched_and_out_of_recall() {
    let folder = Folder::with_code(&[
        ("a.py", "def kept(): pass\n"),
        (".gitignore", "build/\n"),
        (".ignore", "scratch.py\n"),
        ("build/b.py", "def left(): pass\n"),
        ("scratch.py", "def left(): pass\n"),
        ("node_modules/x/i.js", "function left() {}\n"),
        ("lib.min.js", "function left() {}\n"),
        ("api.go", "// Code generated by protoc. DO NOT EDIT.\npackage a\nfunc left() {}\n"),
        ("README.md", "kept"),
    ])
    .daemon();
    let (before, mut agent) = (contents(&folder.outside("app")), folder.mcp());
    let mut count =
        |name: &str| agent.call("code", json!({"action": "find", "target": name}))["symbols"].as_array().unwrap().len();
    assert_eq!((count("kept"), count("left"), folder.find("kept")), (1, 0, Vec::new()));
    assert_eq!(
        folder.json(&["code", "list"])["checkouts"][0]["skipped"],
        json!([{"path": "api.go", "reason": "generated"}, {"path": "lib.min.js", "reason": "minified"}])
    );
    assert_eq!(contents(&folder.outside("app")), before);
    for round in 0..10 {
        folder.write("../app/new/deep.py", format!("def v{round}(): pass\n"));
        assert_eq!((count(&format!("v{round}")), count(&format!("v{}", round + 1))), (1, 0));
    }
    folder.write("../app/.ignore", "");
    assert_eq!(count("left"), 1);

    folder.write("projects/tool/t.rs", "fn kept() {}");
    folder.git(&["init", "-q", "projects/tool"]);
    assert_eq!(rows(&folder, &["find", "kept"], "repo"), ["app", "tool"]);
    std::fs::rename(folder.outside("app"), folder.outside("away")).unwrap();
    assert!(folder.json(&["code", "find", "kept"])["degraded"].as_str().unwrap().contains("app is gone"));
    assert!(folder.refusal("code", json!({"action": "dead", "repo": "app"})).contains("is gone"));
    std::fs::rename(folder.outside("away"), folder.outside("app")).unwrap();
    assert_eq!(count("kept"), 2);
    folder.json(&["code", "remove", "./app"]);
    assert_eq!(count("kept"), 1);
}

#[test]
fn search_finds_a_symbol_by_a_description_in_other_words() {
    let folder = Folder::with_code(&[
        (
            "net.py",
            "def retry_with_backoff(request):\n    \"\"\"Send again after a growing pause.\"\"\"\n\ndef parseHeaders(raw):\n    pass\n",
        ),
        ("auth.go", "package auth\n// HashPassword salts a secret.\nfunc HashPassword(plain string) {}\n"),
    ]);
    assert!(folder.json(&["code", "search", "headers"])["degraded"].as_str().unwrap().contains("keyword only"));
    let folder = folder.model();
    for (words, name) in [
        ("encrypt login credentials", "HashPassword"),
        ("repeat a failed network call", "retry_with_backoff"),
        ("parse headers", "parseHeaders"),
    ] {
        assert_eq!(rows(&folder, &["search", words], "name").first().map(String::as_str), Some(name), "{words}");
    }
}
