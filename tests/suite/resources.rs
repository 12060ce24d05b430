//! MCP resources and prompts.

use rmcp::model::{ProtocolVersion, ServerNotification, SubscriptionFilter};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::TokioChildProcess;
use serde_json::{Value, json};

use crate::harness::{Folder, Wire};

fn read(agent: &mut Wire, uri: &str) -> Vec<String> {
    let contents = agent.request("resources/read", json!({"uri": uri}))["result"]["contents"].clone();
    contents.as_array().unwrap().iter().map(|it| it["text"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn notes_relations_and_changes_come_in_pages() {
    let folder = Folder::with(&[("a b/50% #1?.md", "---\nk: v\n---\nodd name")]);
    (0..600).for_each(|at| folder.write(&format!("n{at}.md"), "---\nnext: '[[n1]]'\n---\n"));
    folder.commit_all();
    let mut agent = folder.mcp();
    let first = agent.request("resources/list", json!({}))["result"].clone();
    let second = agent.request("resources/list", json!({"cursor": first["nextCursor"]}))["result"].clone();
    assert_eq!([&first, &second].map(|it| it["resources"].as_array().unwrap().len()).iter().sum::<usize>(), 604);
    assert_eq!(
        (second.get("nextCursor"), read(&mut agent, first["resources"][3]["uri"].as_str().unwrap())[0].as_str()),
        (None, "odd name")
    );
    for (name, total) in [("notes", 601), ("relations", 600), ("changes", 1)] {
        let (mut next, mut count) = (Some(format!("rootnote://{name}")), 0);
        while let Some(uri) = next {
            let page: Value = serde_json::from_str(&read(&mut agent, &uri)[0]).unwrap();
            (next, count) = (page["next"].as_str().map(Into::into), count + page[name].as_array().unwrap().len());
        }
        assert_eq!(count, total, "{name}");
    }
    assert!(
        read(&mut agent, &format!("rootnote://change/{}", folder.git(&["rev-parse", "HEAD"]).trim()))[0]
            .contains("+odd name")
    );
    for uri in ["rootnote://note/../.gitconfig", "rootnote://note/.git/config", "file:///etc/hosts"] {
        assert_eq!(agent.request("resources/read", json!({"uri": uri}))["error"]["code"], -32002, "{uri}");
    }
}

#[test]
fn a_subscriber_hears_of_its_note_and_of_no_other() {
    let folder = Folder::committed(&[("a.md", "a"), ("b.md", "b")]).daemon();
    let mut agent = folder.mcp();
    ["a", "b"]
        .iter()
        .for_each(|it| drop(agent.request("resources/subscribe", json!({"uri": format!("rootnote://note/{it}.md")}))));
    agent.request("resources/unsubscribe", json!({"uri": "rootnote://note/a.md"}));
    agent.request("resources/list", json!({}));
    ["a.md", "b.md"].iter().for_each(|path| folder.write(path, "saved"));
    assert_eq!(agent.notice()["params"]["uri"], "rootnote://note/b.md");
    folder.write("c.md", "c");
    assert_eq!(agent.notice()["method"], "notifications/resources/list_changed");
}

#[tokio::test]
async fn a_real_client_of_the_later_era_listens_for_changes() {
    let folder = Folder::committed(&[("a.md", "a"), ("b.md", "b")]).daemon();
    let server = TokioChildProcess::new(tokio::process::Command::from(folder.command(&["mcp"]))).unwrap();
    let era = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
    let client = ().serve_with_lifecycle(server, era).await.unwrap();
    assert_eq!(
        (client.list_all_resources().await.unwrap().len(), client.list_all_prompts().await.unwrap().len()),
        (5, 3)
    );
    let mut filter = SubscriptionFilter::new();
    filter.resource_subscriptions = Some(vec!["rootnote://changes".into(), "rootnote://relations".into()]);
    let (mut subscription, mut heard) = (client.listen(filter).await.unwrap(), Vec::new());
    folder.json(&["relate", "a", "uses", "b"]);
    while heard.len() < 2 {
        let Some(ServerNotification::ResourceUpdatedNotification(notice)) = subscription.next().await.unwrap() else {
            panic!()
        };
        heard.push(notice.params.uri);
    }
    heard.sort();
    assert_eq!(heard, ["rootnote://changes", "rootnote://relations"]);
    client.cancel().await.unwrap();
}

#[test]
fn a_prompt_takes_its_arguments_as_text() {
    let folder = Folder::with(&[]);
    let mut agent = folder.mcp();
    let stored = agent.request("prompts/get", json!({"name": "store", "arguments": {"fact": "a\nsource: b"}}));
    assert!(
        stored["result"]["messages"][0]["content"]["text"].as_str().unwrap().ends_with("\nfact: \"a\\nsource: b\"")
    );
    assert!(
        agent.request("prompts/get", json!({"name": "correct"}))["error"]["message"]
            .as_str()
            .unwrap()
            .contains("`correction`")
    );
    let mut reader = Wire::to(folder.command(&["mcp", "--read-only"]));
    reader.handshake("reader");
    assert_eq!(reader.request("prompts/list", json!({}))["result"]["prompts"].as_array().unwrap().len(), 1);
}
