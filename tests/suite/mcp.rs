use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::TokioChildProcess;
use serde_json::{Value, json};

use crate::harness::{Folder, Wire, eventually, fill, paths};

#[tokio::test]
async fn a_real_client_is_served_in_both_eras() {
    let folder = Folder::example().model().daemon();
    let modern = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
    for era in [ClientLifecycleMode::Initialize, modern] {
        let server = TokioChildProcess::new(tokio::process::Command::from(folder.command(&["mcp"]))).unwrap();
        let client = ().serve_with_lifecycle(server, era).await.unwrap();
        assert!(client.peer_info().unwrap().instructions.as_ref().unwrap().contains("before you research"));
        assert_eq!(client.list_all_tools().await.unwrap()[0].name, "recall");
        let arguments = json!({"query": "why is my bread heavy?"}).as_object().cloned().unwrap();
        let result = client.call_tool(CallToolRequestParams::new("recall").with_arguments(arguments)).await.unwrap();
        let recalled: Value = serde_json::from_str(&result.content[0].as_text().unwrap().text).unwrap();
        assert_eq!(recalled, folder.json(&["search", "why is my bread heavy?"]));
        assert_eq!(recalled["hits"][0]["path"], "home/Sourdough.md");
        client.cancel().await.unwrap();
    }
}

fn check_flat(schema: &Value) {
    assert!(schema["type"].is_string(), "{schema}");
    assert!(
        ["$ref", "$defs", "anyOf", "oneOf", "allOf", "format"].iter().all(|key| schema.get(key).is_none()),
        "{schema}"
    );
    if schema["type"] == "array" {
        check_flat(&schema["items"]);
    }
    schema["properties"].as_object().into_iter().flat_map(|it| it.values()).for_each(check_flat);
}

#[test]
fn schemas_are_flat_small_and_enough_to_build_a_call() {
    let folder = Folder::committed(&[("a.md", "# a\nx\n# b\n")]);
    folder.json(&["code", "add", "vault"]);
    let (version, change) = (folder.version("a"), folder.git(&["rev-parse", "HEAD"]));
    let mut agent = folder.mcp();
    let list = agent.request("tools/list", json!({}))["result"].clone();
    assert!(list.to_string().len() <= 700 * list["tools"].as_array().unwrap().len());
    for tool in list["tools"].as_array().unwrap() {
        let (name, schema) = (tool["name"].as_str().unwrap(), &tool["inputSchema"]);
        check_flat(schema);
        let value = |name: &str| match name {
            "edits" => json!([{"old": "x", "new": "y"}]),
            "action" => json!("dead"),
            "after" | "title" | "to" => json!("b"),
            _ => json!("a"),
        };
        let required = schema["required"].as_array().into_iter().flatten().map(|it| it.as_str().unwrap());
        let mut arguments: Value = required.map(|name| (name, value(name))).collect();
        // What a description asks for is in the schema too.
        let optional = [
            ("version", version.clone()),
            ("dry_run", json!(true)),
            ("fields", json!({"k": 1})),
            ("change", json!(change.trim())),
        ];
        for (name, value) in optional.into_iter().filter(|it| schema["properties"].get(it.0).is_some()) {
            arguments[name] = value;
        }
        assert_eq!(agent.call(name, arguments).get("refused"), None, "{tool}");
        assert_eq!(tool["annotations"]["readOnlyHint"], schema["properties"].get("dry_run").is_none(), "{name}");
    }
}

#[test]
fn a_read_only_server_neither_lists_nor_runs_a_write() {
    let folder = Folder::committed(&[("a.md", "a")]);
    let mut agent = Wire::to(folder.command(&["mcp", "--read-only"]));
    agent.handshake("reader");
    let tools = agent.request("tools/list", json!({}))["result"]["tools"].clone();
    let names: Vec<_> = tools.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()).collect();
    assert_eq!(names, ["recall", "read_note", "list_notes", "links", "stats", "history", "code"]);
    assert!(
        agent.call("append", json!({"note": "a", "text": "x"})).get("refused").is_some() && folder.read("a.md") == "a"
    );
}

#[test]
fn arguments_are_taken_as_clients_really_send_them() {
    let folder = Folder::with(&[("a.md", "#red [1] 5"), ("b.md", "#blue 5")]);
    let mut agent = folder.mcp();
    for tags in [json!("[\"red\"]"), json!("red"), json!(["red"])] {
        let arguments =
            json!({"query": "5", "tags": tags, "limit": "5", "expand": "false", "folder": null, "mode": "keyword"});
        assert_eq!(paths(&agent.call("recall", arguments)["hits"]), ["a.md"]);
    }
    assert_eq!(agent.call("read_note", json!({"path": "a"}))["refused"], "read_note has no argument \"path\"");
    assert!(
        agent.call("recall", json!({"query": "a", "mode": "fuzzy"}))["refused"]
            .as_str()
            .unwrap()
            .contains("`semantic`")
    );
    assert!(agent.call("recall", json!({}))["next"].as_str().unwrap().starts_with("Call recall(query, limit?"));
    assert!(agent.call("index", json!({}))["refused"].as_str().unwrap().starts_with("there is no tool"));
}

#[test]
fn stdout_holds_only_the_protocol_whatever_is_logged_or_sent() {
    let folder = Folder::example().model().set("ROOTNOTE_LOG", "trace");
    folder.commit_all();
    folder.git(&["config", "filter.loud.clean", "echo noise >&2; cat"]);
    folder.write(".gitattributes", "*.md filter=loud");
    let mut agent = Wire::to(folder.command(&["mcp"]));
    assert!(agent.request("some/probe", json!({}))["error"].is_object());
    assert_eq!(agent.handshake("test-agent")["protocolVersion"], "2025-06-18");
    agent.send("not json");
    assert!(agent.call("append", json!({"note": "Backups", "text": "x"}))["change"].is_string());
    assert!(!paths(&agent.call("recall", json!({"query": "backups"}))["hits"]).is_empty());
}

#[test]
fn the_handshake_needs_no_index() {
    let folder = Folder::with(&[("a.md", "moss")]);
    folder.json(&["status"]);
    // With the lock held here, no index can be opened until it is released.
    let lock = std::fs::File::open(folder.own_folder("state").join("lock")).unwrap();
    lock.lock().unwrap();
    let mut agent = folder.mcp();
    assert!(agent.request("tools/list", json!({}))["result"]["tools"].is_array());
    drop(lock);
    assert_eq!(agent.find("moss"), ["a.md"]);
}

#[test]
fn it_exits_when_stdin_closes_without_finishing_the_backlog() {
    let folder = Folder::with(&[]).model();
    fill(&folder, 1_500);
    let mut agent = folder.mcp();
    eventually(|| {
        agent.call("recall", json!({"query": "crates"}))["degraded"]
            .as_str()
            .unwrap()
            .contains("Embeddings are pending")
    });
    drop(agent.child.stdin.take());
    assert!(agent.child.wait().unwrap().success());
    let stats = folder.json(&["status"]);
    assert!(
        stats["embedded"].as_u64() < stats["passages"].as_u64()
            && stats["degraded"].as_str().unwrap().contains(" left")
    );
}

#[test]
fn a_missing_vault_is_each_calls_refusal_until_it_is_there() {
    let folder = Folder::with(&[]);
    std::fs::remove_dir(&folder.root).unwrap();
    let mut agent = folder.mcp();
    assert!(agent.call("stats", json!({}))["refused"].as_str().unwrap().ends_with("does not exist"));
    folder.write("a.md", "moss");
    assert_eq!(agent.find("moss"), ["a.md"]);
}
