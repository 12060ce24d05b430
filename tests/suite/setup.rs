use std::collections::BTreeMap;
use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::harness::{Folder, Wire, contents};

const HOOKS: &str = "{\r\n\t// mine\r\n\t\"hooks\": {\r\n\t\t\"SessionStart\": [\r\n\t\t\t{ \"hooks\": [{ \"type\": \"command\", \"command\": \"echo rootnote hook\" }] }\r\n\t\t]\r\n\t}\r\n}\r\n";
const SERVERS: &str = "\u{feff}{\n  /* kept */\n  \"mcpServers\": {\n    \"other\": {\"command\": \"x\", \"env\": {\"KEY\": \"hunter2\"}} // why\n  },\n  \"big\": 1.10e400\n}\n";

/// Each client, with its files as a user has them. The first holds the server.
const CLIENTS: [(&str, &[(&str, &str)]); 7] = [
    ("claude-code", &[(".claude.json", SERVERS), (".claude/settings.json", HOOKS)]),
    ("claude-desktop", &[(".config/Claude/claude_desktop_config.json", SERVERS)]),
    (
        "codex",
        &[
            (
                ".codex/config.toml",
                "# mine\r\nmodel = 'm' # why\r\n\r\n[mcp_servers.other]\r\ncommand = \"hunter2\"\r\n",
            ),
            (".codex/hooks.json", HOOKS),
        ],
    ),
    (
        "cursor",
        &[
            (".cursor/mcp.json", SERVERS),
            (
                ".cursor/hooks.json",
                "{\n  \"version\": 1,\n  \"hooks\": {\n    \"stop\": [{\"command\": \"x\"}]\n  }\n}\n",
            ),
        ],
    ),
    ("gemini", &[(".gemini/settings.json", SERVERS)]),
    ("vscode", &[(".config/Code/User/mcp.json", "{\n  // mine\n  \"inputs\": [],\n}\n")]),
    ("pi", &[(".pi/agent/mcp.json", SERVERS)]),
];

fn settings(folder: &Folder) -> BTreeMap<String, String> {
    let all = contents(&folder.outside("")).into_iter().filter(|it| it.0.starts_with('.'));
    all.map(|(path, bytes)| (path, String::from_utf8(bytes).unwrap())).collect()
}

#[test]
fn setting_up_keeps_everything_else_is_repeatable_and_can_be_taken_out() {
    for (client, files) in CLIENTS {
        let folder = Folder::with(&[]).set("PATH", "/none");
        files.iter().for_each(|(path, text)| folder.write(&format!("../{path}"), text));
        let before = settings(&folder);
        assert_eq!(folder.json(&["setup"])["clients"], json!([{"client": client, "registered": false}]));
        let shown = folder.run(&["setup", client, "--dry-run"]);
        assert!(shown.contains(files[0].0) && shown.contains("\"mcp\"]") && !shown.contains("hunter2"), "{shown}");
        assert_eq!(settings(&folder), before);

        folder.json(&["setup", client]);
        let after = settings(&folder);
        assert_eq!((folder.json(&["setup", client])["files"].clone(), settings(&folder)), (json!([]), after.clone()));
        assert!(files.iter().all(
            |(path, text)| after[*path].contains("rootnote") && text.contains('\r') == after[*path].contains('\r')
        ));
        assert_eq!(folder.json(&["setup"])["clients"][0]["registered"], true);
        folder.json(&["setup", client, "--remove"]);
        assert_eq!(settings(&folder), before, "{client}");
    }
}

#[test]
fn a_file_that_cannot_be_parsed_is_left_alone_and_so_are_the_others() {
    for (client, path, text) in [
        ("claude-code", ".claude/settings.json", "{\"hooks\": "),
        ("claude-code", ".claude/settings.json", "{\"hooks\": {\"Stop\": 1}}"),
        ("cursor", ".cursor/mcp.json", "[]"),
        ("gemini", ".gemini/settings.json", "{\"mcpServers\": []}"),
        ("codex", ".codex/config.toml", "key = hunter2"),
    ] {
        let folder = Folder::with(&[(&format!("../{path}"), text)]);
        let before = settings(&folder);
        let said = folder.run(&["setup", client]);
        assert!(
            said.contains(&format!("{path} was left alone"))
                && said.ends_with("[exit 1]\n")
                && !said.contains("hunter2"),
            "{said}"
        );
        assert_eq!(settings(&folder), before);
    }
}

#[test]
fn what_is_registered_runs_without_the_environment_whatever_the_vault_is_called() {
    let known = r#"{"mcpServers": {"rootnote": {"command": "old", "args": ["mcp", "--vault", "old", "--read-only"], "timeout": 9}}}"#;
    let folder =
        Folder::with(&[("../my 'notes'; x/knowledge/rules/a.md", "Be brief."), ("../dotfiles/claude.json", known)]);
    std::os::unix::fs::symlink("dotfiles/claude.json", folder.outside(".claude.json")).unwrap();
    folder.json(&["setup", "claude-code"]);
    folder.json(&["--vault", "my 'notes'; x", "setup", "claude-code"]);
    let read = |path: &str| serde_json::from_str::<Value>(&folder.read(path)).unwrap();
    let (server, hooks) = (
        read("../dotfiles/claude.json")["mcpServers"]["rootnote"].clone(),
        read("../.claude/settings.json")["hooks"].clone(),
    );
    assert_eq!((&server["timeout"], hooks["SessionStart"].as_array().unwrap().len()), (&json!(9), 1));
    let bare = |program: &str, arguments: &[&str]| {
        let mut command = folder.program(program, arguments);
        command.env_remove("ROOTNOTE_HOME").env_remove("ROOTNOTE_VAULT").env("ROOTNOTE_TEST_FAULTS", "patient-hook");
        command
    };

    let mut hook = bare("sh", &["-c", hooks["SessionStart"][0]["hooks"][0]["command"].as_str().unwrap()]);
    let mut hook = hook.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    hook.stdin.take().unwrap().write_all(br#"{"hook_event_name": "SessionStart"}"#).unwrap();
    assert!(String::from_utf8(hook.wait_with_output().unwrap().stdout).unwrap().contains("Be brief."));
    assert!(folder.outside("home/state").exists());

    let arguments: Vec<_> = server["args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect();
    let mut agent = Wire::to(bare(server["command"].as_str().unwrap(), &arguments));
    agent.handshake("agent");
    assert_eq!(agent.find("brief"), ["knowledge/rules/a.md"]);
    assert!(agent.call("append", json!({"note": "a", "text": "x"}))["refused"].as_str().unwrap().contains("no tool"));
}

#[test]
fn a_file_of_rootnotes_name_that_it_did_not_write_is_left_alone() {
    let folder = Folder::with(&[("../.pi/agent/extensions/rootnote.ts", "// mine")]);
    assert!(folder.run(&["setup", "pi"]).contains("did not write it"));
    folder.json(&["setup", "pi", "--remove"]);
    assert_eq!(folder.read("../.pi/agent/extensions/rootnote.ts"), "// mine");
}

#[test]
fn a_copy_in_uvs_cache_is_not_registered() {
    let folder = Folder::with(&[("../cache/archive-v0/x/README", "")]);
    let copy = folder.outside("cache/archive-v0/x/rootnote");
    // Copied here, the file could still be open for writing in another test's child when it is run.
    assert!(folder.program("cp", &[crate::harness::BINARY, copy.to_str().unwrap()]).status().unwrap().success());
    let said = folder.transcript(&folder.program(copy, &["setup", "codex"]).output().unwrap());
    assert!(said.contains("uv tool install") && !folder.outside(".codex").exists(), "{said}");
}
