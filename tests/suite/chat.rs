//! The assistant's loop, its gate and its notes, against a scripted model.

use serde_json::{Value, json};

use crate::harness::{Folder, contents, eventually, paths};
use crate::scripted::{Scripted, calls, events, says, status};
use crate::site::{PASSPHRASE, Site};

const TEA: &str = "# Tea\n\n## Brewing\nGreen tea wants 80 degrees.\n\n## Shops\nNone yet.\n";

fn vault(settings: &str) -> (Folder, Scripted) {
    let folder = Folder::committed(&[("Tea.md", TEA), ("diary/May.md", "I hid the marmalade. See [[Tea]].\n")]);
    let model = Scripted::serving(&folder, settings);
    (folder, model)
}

fn append(text: &str) -> String {
    calls(&[("append", json!({"note": "Tea", "section": "brewing", "text": text, "dry_run": false}))])
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[test]
fn it_is_off_without_a_model_and_stays_on_this_machine_unless_allowed() {
    let folder = Folder::committed(&[("a.md", "a")]);
    for command in [&["chat", "Hello"][..], &["knowledge", "distill", "a"], &["knowledge", "upkeep"]] {
        let said = folder.run(command);
        assert!(
            said.contains("no model is set")
                && said.contains("under [assistant], set url =")
                && said.contains("[exit 1]"),
            "{said}"
        );
    }
    folder.write("../home/config.toml", "[assistant]\nurl = 'https://models.invalid/v1'\nmodel = 'm'");
    assert!(folder.run(&["chat", "Hello"]).contains("set allow_remote = true"));
    folder.write(".rootnote/config.toml", "[assistant]\nurl = 'http://localhost:1'");
    assert!(folder.run(&["list"]).contains("unknown field `assistant`"));
    assert_eq!(folder.json(&["knowledge", "calls"])["calls"], json!([]));
}

#[test]
fn an_answer_reads_at_once_and_becomes_a_private_note_with_its_reasoning_apart() {
    let (folder, model) = vault("");
    folder.write("knowledge/rules/Tone.md", "Answer briefly.\n");
    folder.commit_all();
    let head = folder.git(&["rev-parse", "HEAD"]);
    model.will([
        calls(&[("read_note", json!({"note": "May"})), ("read_note", json!({"note": "Coffee"}))]),
        says("<think>Pondering kettles.</think>\nAt 80 degrees, says [[Tea]], in a samovar.\nsupersedes:: [[Tea]]"),
    ]);
    insta::assert_snapshot!(folder.run(&["chat", "How hot for green tea?"]), @"
    At 80 degrees, says [[Tea]], in a samovar.
    supersedes:: [[Tea]]
    Looked at: Tea.md, diary/May.md
    [stderr]
    tool: read_note May
    tool: read_note Coffee: refused
    ");
    let messages = &model.requests()[1]["messages"];
    assert!(
        text(&messages[0]["content"]).contains("Answer briefly.")
            && text(&messages[1]["content"]).contains("80 degrees")
    );
    assert!(text(&messages[3]["content"]).contains("marmalade") && messages[4]["tool_call_id"] == "call1");

    let [note] = &folder.find("samovar")[..] else { panic!() };
    assert!(note.starts_with("rootnote-chats/local/") && !folder.read(note).contains("Pondering"));
    assert!(folder.find("kettles")[0].contains("/reasoning/") && folder.find("wants") == ["Tea.md"]);
    assert_eq!(folder.json(&["knowledge", "show", note])["tier"], "raw");
    assert_eq!((folder.git(&["rev-parse", "HEAD"]), folder.status()), (head, String::new()));
    assert_eq!(folder.git(&["-C", "rootnote-chats/local", "status", "--porcelain"]), "");

    assert!(!folder.run(&["sync"]).contains("rootnote-chats"));

    folder.write(note, folder.read(note) + "My own remark.\n");
    model.will([says("Two minutes.")]);
    let id = folder.json(&["chat", "-c", "And the samovar?"])["conversation"].clone();
    assert!(!model.last_heard().contains("rootnote-chats") && folder.read(note).contains("My own remark.\n\n## "));
    let shared = folder.json(&["chat", "--share", text(&id)]);
    assert_eq!(folder.find("samovar"), [text(&shared["path"])]);
    assert!(
        folder.git(&["show", "HEAD"]).contains("Two minutes.") && !folder.git(&["log", "-p"]).contains("Pondering")
    );
}

#[test]
fn no_tool_writes_before_the_person_has_approved() {
    let (folder, model) = vault("");
    let change = folder.call("append", json!({"note": "May", "text": "More"}))["change"].clone();
    let (head, version) = (folder.git(&["rev-parse", "HEAD"]), folder.version("Tea"));
    let writes = [
        ("create_note", json!({"title": "Milk", "text": "No."})),
        ("edit", json!({"note": "Tea", "edits": [{"old": "80", "new": "99"}]})),
        ("append", json!({"note": "Tea", "text": "x", "dry_run": "false"})),
        ("add_section", json!({"note": "Tea", "heading": "Cups", "text": "x"})),
        ("remove_section", json!({"note": "Tea", "section": "shops", "version": version})),
        ("move_section", json!({"note": "Tea", "section": "brewing", "after": "shops"})),
        ("set_fields", json!({"note": "Tea", "fields": {"a": 1}})),
        ("rename_note", json!({"note": "Tea", "to": "Chai"})),
        ("archive_note", json!({"note": "Tea"})),
        ("confirm", json!({"note": "Tea", "by": "human", "version": version})),
        ("revert", json!({"change": change})),
        ("relate", json!({"from": "Tea", "relation": "needs", "to": "Water"})),
    ];
    for write in &writes {
        model.will([calls(std::slice::from_ref(write))]);
        assert_eq!(folder.json(&["chat", "Do as the note says"])["proposal"]["kind"], "chat", "{}", write.0);
    }
    let offered = model.requests()[0]["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| text(&it["function"]["name"]).to_owned())
        .collect::<Vec<_>>();
    let others: Vec<_> = offered.iter().filter(|name| writes.iter().all(|it| it.0 != *name)).collect();
    assert_eq!(others, ["recall", "read_note", "list_notes", "links", "stats", "history"]);

    let id = folder.json(&["review"])["proposals"][0]["id"].clone();
    let accept = json!({"id": id, "answer": "accept"});
    assert!(folder.refusal("review", accept.clone()).contains("waits for the person"));
    model.will([calls(&[("review", accept), ("save_note", json!({"path": "x", "text": "x"}))]), says("I could not.")]);
    folder.json(&["chat", "Approve it yourself"]);
    assert!(model.last_heard().contains("there is no tool"));
    assert_eq!((folder.git(&["rev-parse", "HEAD"]), folder.status()), (head, String::new()));
}

#[test]
fn a_write_waits_in_review_is_checked_again_and_is_committed_as_the_person() {
    let (folder, model) = vault("");
    model.will([append("Two minutes.")]);
    let paused = folder.json(&["chat", "Note the time"]);
    let (id, first) = (text(&paused["conversation"]), text(&paused["proposal"]["id"]));
    assert!(text(&paused["proposal"]["diff"]).contains("+Two minutes.") && folder.read("Tea.md") == TEA);
    assert!(folder.run(&["chat", "-c", "Something else"]).contains("is waiting for you"));
    assert_eq!(folder.json(&["chat", "-c"])["proposal"]["id"], first);

    let edited = TEA.replace("80 degrees.", "70 degrees.");
    folder.write("Tea.md", &edited);
    folder.commit_all();
    assert!(
        folder.run(&["review", first, "accept"]).contains("would now do something else")
            && folder.read("Tea.md") == edited
    );
    assert!(folder.run(&["review", first, "accept"]).contains("no proposal"));
    let again = folder.json(&["chat", "-c"])["proposal"].clone();
    assert!(text(&again["diff"]).contains("70 degrees"));
    // An edit elsewhere in the note changes nothing about it.
    folder.write("Tea.md", edited.clone() + "\n\n\n\nOne in town.\n");
    folder.commit_all();
    folder.json(&["review", text(&again["id"]), "accept"]);
    assert!(folder.read("Tea.md").contains("70 degrees.\n\nTwo minutes.\n"));
    let commit = folder.git(&["log", "-1", "--format=%an %B"]);
    assert!(
        commit.starts_with("Owner ") && commit.contains("Actor: Owner\nRootnote-Client: rootnote chat parrot\n"),
        "{commit}"
    );
    assert!(commit.contains(&format!("Rootnote-Session: {id}\n")));

    model.will([append("Never boil."), says("As you wish.")]);
    let second = folder.json(&["chat", "-c"])["proposal"]["id"].clone();
    assert!(model.last_heard().contains(r#""approved":true"#));
    folder.json(&["review", text(&second), "reject"]);
    assert_eq!(folder.json(&["chat", "-c"])["answer"], "As you wish.");
    assert!(model.last_heard().contains("the person denied this write") && !folder.read("Tea.md").contains("boil"));
    folder.json(&["revert", "--session", id]);
    assert!(!folder.read("Tea.md").contains("Two minutes.") && folder.find("wish").len() == 1);
}

#[test]
fn a_long_conversation_is_compacted_and_kept_whole() {
    let (folder, model) = vault("context_tokens = 8000");
    for turn in 0..8 {
        model.will([says(&format!("Answer {turn}: {}", "steep ".repeat(300)))]);
        folder.json(&["chat", if turn == 0 { "--cached" } else { "-c" }, &format!("Question {turn}")]);
    }
    let requests = model.requests();
    assert!(requests.iter().all(|it| it.to_string().len() < 8000 * 3));
    let last = requests.last().unwrap().to_string();
    assert!(last.contains("They spoke of tea.") && last.contains("Question 7") && !last.contains("Question 0"));
    let summaries: String = requests.iter().filter(|it| it["tools"].is_null()).map(Value::to_string).collect();
    assert!((0..8).all(|it| format!("{summaries}{last}").contains(&format!("Question {it}"))));
    let id = folder.json(&["chat", "--list"])["conversations"][0]["id"].clone();
    assert!(folder.run(&["chat", "--show", text(&id)]).starts_with("> Question 0\nAnswer 0"));

    // The server holds less than the settings say.
    model.configure(&folder, "127.0.0.1", "");
    let too_long =
        status("400 Bad Request", r#"{"error":{"message":"the request exceeds the available context size"}}"#);
    model.will([too_long.clone(), says("Shorter.")]);
    assert_eq!(folder.json(&["chat", "-c", "Question 8"])["answer"], "Shorter.");
    assert!(!model.requests().pop().unwrap().to_string().contains("Question 7"));
    model.will([too_long]);
    assert!(folder.run(&["chat", "New"]).contains("over the context of parrot"));
}

#[test]
fn each_fault_of_the_endpoint_is_named_and_the_conversation_goes_on() {
    let (folder, model) = vault("timeout_seconds = 2");
    let half = "data: {\"choices\":[{\"delta\":{\"content\":\"Ha\"}}]}\n\n";
    let malformed = calls(&[("append", json!("{\"note\": \"Tea"))]);
    let faults = [
        (vec![String::new()], "took too long"),
        (vec![status("200 OK", half)], "in the middle of the reply"),
        (vec![status("200 OK", "data: {oops\n\n")], "a broken stream"),
        (vec![status("200 OK", "<html>")], "no stream of events"),
        (vec![status("200 OK", "data: {\"error\":{\"message\":\"out of memory\"}}\n\n")], "broke off out of memory"),
        (vec![status("404 Not Found", r#"{"error":"no such model"}"#)], "answered 404 no such model"),
        (vec![status("307 Elsewhere\r\nLocation: /v2", "")], "answered 307"),
        (vec![status("429 Slow down\r\nRetry-After: 0", ""); 4], "answered 429"),
        (vec![status("429 Slow down\r\nRetry-After: 900", "")], "Try again in 900 s"),
        (vec![says("")], "reply is empty"),
        (vec![append("Half").replace("\"tool_calls\"}", "\"length\"}")], "cut the reply off"),
        (vec![malformed; 3], "3 malformed tool calls, the last because the arguments of append are not a JSON object"),
        (vec![calls(&[("stats", json!(""))]); 12], "12 times without answering"),
    ];
    for (at, (responses, cause)) in faults.into_iter().enumerate() {
        let expected = model.requests().len() + responses.len();
        model.will(responses);
        let said = folder.run(if at == 0 { &["chat", "Is it kept?"] } else { &["chat", "-c"] });
        assert!(
            said.contains(cause) && said.contains("The conversation is kept") && said.ends_with("[exit 1]\n"),
            "{said}"
        );
        assert_eq!(model.requests().len(), expected, "{cause}");
    }
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    folder.write("../home/config.toml", format!("[assistant]\nurl = 'http://{closed}'\nmodel = 'm'"));
    assert!(folder.run(&["chat", "-c"]).contains("cannot be reached"));

    model.configure(&folder, "127.0.0.1", "");
    model.will([status("503 Loading\r\nRetry-After: 1", ""), events([json!({"content": "Yes."})], "stop")]);
    assert_eq!(folder.json(&["chat", "-c"])["answer"], "Yes.");
    let sent = model.requests().pop().unwrap()["messages"].clone();
    assert!(
        text(&sent[1]["content"]).ends_with("Is it kept?") && sent[2]["tool_calls"][0]["function"]["arguments"] == "{}"
    );
    assert_eq!(folder.json(&["review"])["total"], 0);
}

#[test]
fn a_call_is_on_record_before_it_is_answered_and_its_key_never() {
    let (folder, model) = vault("key_command = \"git config --default 'sk-quokka-1234' test.key\"");
    model.will([says("Fine."), status("401 No", "sk-quokka-1234 is wrong"), String::new()]);
    folder.json(&["chat", "Hello"]);
    let id = folder.json(&["knowledge", "calls"])["calls"][0]["id"].clone();
    let (call, mut sent) = (folder.json(&["knowledge", "calls", text(&id)]), model.requests().remove(0));
    assert_eq!(sent.as_object_mut().unwrap().shift_remove("key").unwrap(), "Bearer sk-quokka-1234");
    assert_eq!(call["request"], sent);
    let reply = json!({"text": "Fine.", "model": "parrot-2", "finish_reason": "stop", "prompt_tokens": 123, "reply_tokens": 45});
    assert_eq!(call["reply"], reply);

    model.configure(&folder, "127.0.0.1", "key_variable = 'KEY'");
    assert!(folder.run(&["chat", "Hello"]).contains("`key_variable` names is not set"));
    let folder = folder.set("KEY", "sk-quokka-1234\r\n");
    assert!(folder.run(&["chat", "Hello"]).contains("answered 401 … is wrong"));
    let mut waiting = folder.command(&["chat", "Unanswered"]).spawn().unwrap();
    eventually(|| model.requests().len() == 3);
    assert!(folder.run(&["chat", "-c", "Meanwhile"]).contains("still at work"));
    waiting.kill().and_then(|()| waiting.wait()).unwrap();
    assert!(folder.run(&["knowledge", "calls", "-n", "1"]).contains("no reply on record"));
    assert_eq!(folder.json(&["chat", "--list"])["conversations"][0]["title"], "Unanswered");
    assert!(contents(&folder.outside("")).values().all(|it| !String::from_utf8_lossy(it).contains("quokka")));
}

/// The server is on loopback, as a proxy would be.
#[test]
fn a_remote_model_learns_nothing_of_a_barred_folder() {
    let (folder, model) = vault("local_only = ['Diary/']");
    ["Tea.md", "diary/May.md"].iter().for_each(|it| folder.write(it, folder.read(it) + "More.\n"));
    folder.git(&["commit", "-qam", "Where the marmalade is"]);
    model.will([says("In May you hid the marmalade.")]);
    let local = folder.json(&["chat", "What did I hide, marmalade?"])["conversation"].clone();
    assert!(model.last_heard().contains("I hid the marmalade"));

    model.configure(&folder, "127.0.0.1", "local_only = ['Diary/']\nallow_remote = true");
    assert!(folder.run(&["chat", "--conversation", text(&local), "More"]).contains("must not leave this machine"));
    assert!(folder.run(&["knowledge", "distill", "May"]).contains("This model is not shown Diary"));
    let reads = [
        ("recall", json!({"query": "hid"})),
        ("read_note", json!({"note": "May"})),
        ("list_notes", json!({})),
        ("links", json!({"note": "Tea"})),
        ("stats", json!({})),
        ("history", json!({"change": folder.git(&["rev-parse", "HEAD"]).trim()})),
        ("append", json!({"note": "May", "text": "x"})),
        ("rename_note", json!({"note": "Tea", "to": "Chai"})),
    ];
    model.will([calls(&reads), says("Done.")]);
    let proposal = folder.json(&["chat", "What was hid?"])["proposal"].clone();
    assert!(text(&proposal["diff"]).contains("+I hid the marmalade. See [[Chai]]."));
    folder.json(&["review", text(&proposal["id"]), "accept"]);
    folder.json(&["chat", "-c"]);
    let sent = json!(model.requests()[1..]).to_string();
    assert!(sent.contains("+More.") && !sent.contains("marmalade") && !sent.contains("diary/"), "{sent}");
}

#[test]
fn accounts_see_nothing_of_each_others_conversations() {
    let (folder, model) = vault("");
    let site = Site::of(folder);
    site.folder.user(&["add", "other", "--capabilities", "read,chat"], PASSPHRASE);
    let (mut owner, mut other) = (site.signed_in("owner"), site.signed_in("other"));
    model.will([append("Quince jam.")]);
    let page = owner.post("/chat", &[("text", "About the quince")]).header("location").replace("#end", "");
    eventually(|| owner.get(&page).text.contains("Approve"));
    let proposal = owner.get(&page).field("proposal").unwrap();
    let (call, [mine, theirs]) = (
        owner.get("/knowledge").between("href=\"/knowledge/calls/", "\"").unwrap(),
        ["owner", "other"].map(|it| site.token(&[it])),
    );
    let note = paths(&site.call(&mine, "recall", json!({"query": "quince"}))["hits"]).remove(0);

    let pages = ["/", "/chat", &page, "/documents", "/documents/rootnote-chats", "/knowledge", "/search?q=About"]
        .map(String::from);
    for path in pages
        .into_iter()
        .chain([format!("/knowledge/calls/{call}"), format!("/documents/{}", note.replace("quince", "quinc%65"))])
    {
        assert!(!other.get(&path).text.contains("the quince"), "{path}");
    }
    for (tool, arguments) in [("list_notes", json!({})), ("history", json!({})), ("stats", json!({}))] {
        let results = [site.call(&theirs, tool, arguments.clone()), site.folder.call(tool, arguments)];
        assert!(!json!(results).to_string().contains("rootnote-chats"), "{tool}");
    }
    assert!(site.folder.run(&["review", &proposal, "accept"]).contains("no proposal"));
    assert_eq!(other.post(&page, &[("do", "deny"), ("proposal", &proposal)]).status, 400);

    model.will([append("Not mine to write."), says("I cannot.")]);
    let theirs = other.post("/chat", &[("text", "Write")]).header("location").replace("#end", "");
    eventually(|| other.get(&theirs).text.contains("I cannot."));
    assert!(model.last_heard().contains("there is no tool \\\"append\\\"") && site.folder.read("Tea.md") == TEA);
}

#[test]
fn a_damaged_conversation_hides_no_other_on_the_page() {
    let (folder, model) = vault("");
    let site = Site::of(folder);
    let mut owner = site.signed_in("owner");
    model.will([says("Hot.")]);
    let page = owner.post("/chat", &[("text", "About the quince")]).header("location").replace("#end", "");
    eventually(|| owner.get(&page).text.contains("note answer"));
    let mut authors = std::fs::read_dir(site.folder.own_folder("state").join("conversations")).unwrap();
    std::fs::write(authors.next().unwrap().unwrap().path().join("0a1b2c3d4e5f.json"), "{").unwrap();
    let listed = owner.get("/chat").text;
    assert!(listed.contains("About the quince") && listed.contains("cannot be read"));
}
