//! Extensions: their sandbox, their queue and their approval.

use serde_json::{Value, json};

use crate::harness::{Folder, eventually};

const REACTS: &str = "events = ['after_write']\ncapabilities = ['read', 'write']";
const GUARDS: &str = "events = ['before_write']\ncapabilities = ['read', 'write']";
const LOGS: &str =
    "function after_write(event)\n  rootnote.call('append', {note = 'log', text = `{event.op} {event.path}`})\nend";

fn vault() -> Folder {
    Folder::committed(&[("a.md", "a\n"), ("log.md", "# Log\n")])
}

fn install(folder: &Folder, name: &str, manifest: &str, script: &str) {
    folder.write(&format!(".rootnote/extensions/{name}/extension.toml"), manifest);
    folder.write(&format!(".rootnote/extensions/{name}/main.luau"), script);
    folder.json(&["extension", "approve", name]);
}

fn write(folder: &Folder) -> Value {
    folder.call("append", json!({"note": "a", "text": format!("line {}", folder.read("a.md").len())}))
}

#[test]
fn each_limit_of_the_sandbox_holds_and_costs_no_write() {
    let folder = vault();
    for (body, cause) in [
        ("io.open('a.md')", ":2: attempt to index nil"),
        ("os.execute('true')", ":2: attempt to call a nil value"),
        ("os.getenv('HOME')", ":2: attempt to call a nil value"),
        ("require('./main')", ":2: attempt to call a nil value"),
        ("loadstring('return 1')()", ":2: attempt to call a nil value"),
        ("debug.info(1, 's')", ":2: attempt to index nil"),
        ("string.rep = nil", ":2: attempt to modify a readonly table"),
        ("while true do end", ":2: it ran over the limit of 1 s"),
        ("while true do pcall(function() while true do end end) end", "over the limit of 1 s"),
        ("string.rep('a', 9000):find(string.rep('a*', 30) .. 'b')", "over the limit of 1 s"),
        ("local t = {} for i = 1, 1e9 do t[i] = string.rep('x', 1e6 + i) end", "over the limit of 64 MB"),
        ("local function f() return 1 + f() end f()", "stack overflow"),
        ("local t = {} t.t = t rootnote.call('stats', t)", "20 levels"),
        ("local t = {1} for i = 1, 9 do t = table.create(50, t) end rootnote.call('stats', t)", "8 MB"),
        (
            "for i = 1, 101 do pcall(rootnote.call, 'none') end rootnote.call('stats')",
            ":2: it is over the limit of 100 calls",
        ),
        ("rootnote.call('append', {note = 'log', text = 'x'})", ":2: append writes, which before_write cannot"),
        ("rootnote.call('read_note', {note = '.rootnote/extensions/x/main.luau'})", ":2: "),
        ("rootnote.call('export', {dir = '/x'})", "there is no tool \"export\""),
        ("rootnote.call('sync')", "there is no tool \"sync\""),
        ("print('noise') error('mine')", ":2: mine"),
    ] {
        install(&folder, "x", GUARDS, &format!("function before_write(event)\n{body}\nend"));
        let written = write(&folder);
        let warning = written["warning"].as_str().unwrap_or_default();
        assert!(
            written["change"].is_string() && warning.contains("extensions/x/main.luau:") && warning.contains(cause),
            "{body}: {written}"
        );
    }
    install(&folder, "x", "events = ['before_write']", "function before_write() rootnote.call('stats') end");
    assert!(write(&folder)["warning"].as_str().unwrap().contains("stats needs the capability read"));
    assert_eq!(folder.read("log.md"), "# Log\n");
}

#[test]
fn a_script_runs_only_as_approved_and_never_stops_an_undo() {
    let folder = vault();
    let earlier = write(&folder);
    install(
        &folder,
        "no",
        GUARDS,
        "function before_write(event) return `{#rootnote.call('list_notes').notes} notes are enough` end",
    );
    assert!(
        folder
            .refusal("append", json!({"note": "a", "text": "x"}))
            .starts_with("the extension no refuses this: 2 notes are enough")
    );
    folder.call("revert", json!({"change": earlier["change"]}));

    folder.write(".rootnote/extensions/no/extension.toml", format!("{GUARDS}\nfolders = ['']"));
    assert!(write(&folder)["warning"].as_str().unwrap().contains("until it is approved again"));
    folder.write(".rootnote/extensions/no/main.luau", "local a = 1\nlocal = 2");
    assert!(folder.run(&["extension", "approve", "no"]).contains("no/main.luau:2: "));
    folder.write(".rootnote/extensions/no/extension.toml", "events = []\ncapabilities = ['network']");
    assert!(folder.run(&["extension", "list"]).contains("no/extension.toml:2: unknown variant `network`"));
    folder.json(&["extension", "revoke", "no"]);
    assert!(write(&folder)["warning"].is_null());
}

#[test]
fn a_reaction_outlasts_a_crash_and_writes_once() {
    for point in ["crash:journalled", "crash:applied", "crash:reacted"] {
        let folder = vault();
        install(&folder, "log", REACTS, LOGS);
        let crashed = folder.command(&["append", "a", "More"]).env("ROOTNOTE_TEST_FAULTS", point).output().unwrap();
        assert_eq!(crashed.status.code(), Some(137));
        folder.json(&["extension", "run-pending"]);
        let landed = usize::from(folder.read("a.md").contains("More"));
        assert_eq!(
            (folder.read("log.md").matches("append a.md").count(), landed == 1),
            (landed, point != "crash:journalled"),
            "{point}"
        );
        assert_eq!(folder.json(&["extension", "list"])["extensions"][0]["pending"], 0);
    }
    let folder = vault().daemon();
    install(&folder, "log", REACTS, LOGS);
    write(&folder);
    eventually(|| folder.json(&["history"])["changes"][0]["actor"] == "log");
    assert!(folder.git(&["log", "-1"]).contains("Rootnote-Client: rootnote extension\n"));
}

#[test]
fn a_failed_reaction_is_kept_and_chains_and_floods_end() {
    let folder = vault();
    install(&folder, "log", REACTS, &LOGS.replace("'log'", "'lgo'"));
    write(&folder);
    assert!(
        folder.run(&["extension", "list"]).contains("1 pending")
            && folder.run(&["doctor"]).contains("log/main.luau:2: ")
    );
    folder.write(".rootnote/extensions/log/main.luau", LOGS);
    assert_eq!(folder.json(&["extension", "run-pending"])["waiting"], 1);
    folder.json(&["extension", "approve", "log"]);
    assert_eq!(folder.json(&["extension", "run-pending"])["ran"], 1);

    let ping = "function after_write(event) rootnote.call('append', {note = 'a', text = event.change}) end";
    let count = |actor: &str| folder.json(&["history", "--actor", actor])["changes"].as_array().unwrap().len();
    folder.json(&["extension", "revoke", "log"]);
    ["ping", "pong"].iter().for_each(|it| install(&folder, it, REACTS, ping));
    write(&folder);
    assert!(
        [count("ping"), count("pong")] == [3, 3]
            && folder.run(&["extension", "list"]).contains("chain of reactions is over the limit of 3")
    );

    ["ping", "pong"].iter().for_each(|it| drop(folder.json(&["extension", "revoke", it])));
    install(
        &folder,
        "flood",
        REACTS,
        "function after_write() for i = 1, 99 do rootnote.call('append', {note = 'log', text = `n{i}`}) end end",
    );
    write(&folder);
    assert!(count("flood") == 10 && folder.run(&["extension", "list"]).contains("limit of 10 writes"));
}

#[test]
fn an_extension_knows_nothing_of_a_nested_repository() {
    let folder = vault();
    folder.write("private/secret.md", "marmalade");
    folder.nest("private");
    let script = "function after_write(event)\n  local seen = event.path\n  for _, row in rootnote.call('sql', {query = 'SELECT path FROM notes'}).rows do seen ..= ` {row.path}` end\n  rootnote.call('append', {note = 'log', text = seen})\nend";
    install(&folder, "log", REACTS, script);
    folder.call("append", json!({"note": "secret", "text": "more"}));
    write(&folder);
    assert_eq!(folder.read("log.md"), "# Log\n\na.md a.md log.md\n");
}
