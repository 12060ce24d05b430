//! The tools over HTTP, and each rule of the OAuth flow. `tests/browser` runs the official SDK through it.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::harness::{Folder, Wire};
use crate::site::{Browser, Reply, Site, query};

/// The example of RFC 7636.
const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";
const BACK: &str = "https://app.example/back?from=here";

struct App {
    site: Site,
    browser: Browser,
    id: String,
}

impl App {
    fn registered(name: &str) -> Self {
        let site = Site::of(Folder::committed(&[("a b.md", "# A\n\nmarmalade\n")]));
        let client = json!({"client_name": name, "redirect_uris": [BACK, "http://localhost:1234/callback"]});
        let id = site.stranger().post_json("/oauth/register", &client).json()["client_id"].as_str().unwrap().into();
        Self { browser: site.signed_in("owner"), site, id }
    }

    /// The first of two fields counts, so `changed` overrides.
    fn authorize(&self, changed: &[(&str, &str)]) -> String {
        let usual = [
            ("response_type", "code"),
            ("client_id", &self.id),
            ("redirect_uri", BACK),
            ("code_challenge", CHALLENGE),
            ("code_challenge_method", "S256"),
            ("state", "a&b\r\n"),
            ("resource", &format!("{}/mcp", self.browser.address())),
        ];
        format!("/oauth/authorize?{}", query(&[changed, &usual].concat()))
    }

    fn answer(&self, answer: &str, access: &str) -> HashMap<String, String> {
        let reply = self.browser.clone().post(&self.authorize(&[]), &[("answer", answer), ("access", access)]);
        assert!(reply.header("location").starts_with(BACK));
        url::Url::parse(reply.header("location")).unwrap().query_pairs().into_owned().collect()
    }

    fn token(&self, fields: &[(&str, &str)]) -> Reply {
        let usual = [
            ("grant_type", "authorization_code"),
            ("client_id", &self.id),
            ("code_verifier", VERIFIER),
            ("redirect_uri", BACK),
        ];
        self.site.stranger().post("/oauth/token", &[fields, &usual].concat())
    }

    fn connect(&self, access: &str) -> [String; 2] {
        tokens(&self.token(&[("code", &self.answer("allow", access)["code"])]))
    }

    fn refresh(&self, token: &str) -> Reply {
        self.token(&[("grant_type", "refresh_token"), ("refresh_token", token)])
    }
}

fn tokens(reply: &Reply) -> [String; 2] {
    ["access_token", "refresh_token"].map(|it| reply.json()[it].as_str().expect(&reply.text).into())
}

fn tool_names(listed: &Value) -> Vec<&str> {
    listed["result"]["tools"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()).collect()
}

#[test]
fn a_grant_writes_under_its_account_and_client_whatever_that_calls_itself() {
    let app = App::registered("<b>App</b>\nRootnote-Actor: root");
    let consent = app.browser.clone().get(&app.authorize(&[])).text;
    assert!(consent.contains("&lt;b&gt;App") && consent.contains("<strong>app.example</strong>"));
    let sent_back = app.answer("allow", "write");
    assert_eq!([&*sent_back["state"], &sent_back["iss"]], ["a&b\r\n", app.browser.address()]);
    assert_eq!(app.answer("deny", "write").get("error").map(|it| &**it), Some("access_denied"));
    let [token, _] = app.connect("write");
    let sessions = ["One", "Two"]
        .map(|text| app.site.call(&token, "append", json!({"note": "a b", "text": text}))["session"].clone());
    assert_eq!(sessions[0], sessions[1]);
    let trailers = app.site.folder.git(&[
        "log",
        "-1",
        "--format=%(trailers:key=Rootnote-Actor,key=Rootnote-Client,key=Rootnote-Project)",
    ]);
    assert_eq!(trailers.trim(), "Rootnote-Actor: owner\nRootnote-Client: <b>App</b> Rootnote-Actor: root");
    assert!(["/", "/account"].iter().all(|it| app.browser.clone().get(it).text.contains("&lt;b&gt;App")));
}

#[test]
fn a_grant_to_read_cannot_write_and_none_reaches_the_checkouts() {
    let app = App::registered("App");
    let [token, _] = app.connect("read");
    let listed = app.site.mcp(&token, "tools/list", json!({})).json();
    assert_eq!(
        tool_names(&listed),
        ["recall", "read_note", "list_notes", "links", "stats", "history", "search", "fetch"]
    );
    let refused =
        app.site.mcp(&token, "tools/call", json!({"name": "append", "arguments": {"note": "a b", "text": "x"}}));
    assert!(refused.status == 403 && refused.header("www-authenticate").contains("insufficient_scope"));
    let [token, _] = app.connect("write");
    for tool in ["code", "save_note", "backup", "sync"] {
        assert!(app.site.call(&token, tool, json!({}))["refused"].as_str().unwrap().contains("no tool"));
    }
    let asked_to_read =
        app.browser.clone().post(&app.authorize(&[("scope", "read")]), &[("answer", "allow"), ("access", "write")]);
    let code = asked_to_read.header("location").split("code=").nth(1).unwrap().split('&').next().unwrap();
    assert_eq!(app.token(&[("code", code)]).json()["scope"], "read");
}

#[test]
fn a_request_that_breaks_a_rule_is_never_sent_on() {
    let app = App::registered("App");
    let status = |field| app.browser.clone().post(&app.authorize(&[field]), &[("answer", "allow")]).status;
    let returns = [
        "https://app.example/back",
        "https://app.example:8443/back?from=here",
        "https://APP.example/back?from=here",
        "http://localhost:9/other",
    ];
    let others = [
        ("client_id", "x"),
        ("response_type", "token"),
        ("code_challenge_method", "plain"),
        ("code_challenge", ""),
        ("resource", "https://other.example/mcp"),
    ];
    for field in returns.map(|it| ("redirect_uri", it)).into_iter().chain(others) {
        assert_eq!(status(field), 400, "{field:?}");
    }
    assert_eq!(status(("redirect_uri", "http://localhost:9/callback")), 303);
    for uri in [
        "javascript:alert(1)",
        "http://app.example/",
        "https://app.example/#x",
        "data:text/html,x",
        "https://a@app.example/",
    ] {
        let reply = app.site.stranger().post_json("/oauth/register", &json!({"redirect_uris": [uri]}));
        assert_eq!(reply.json()["error"], "invalid_redirect_uri", "{uri}");
    }
}

#[test]
fn a_code_serves_once_and_only_its_own_client() {
    let app = App::registered("App");
    let code = || app.answer("allow", "write").remove("code").unwrap();
    for field in [("code_verifier", CHALLENGE), ("client_id", "x"), ("redirect_uri", "http://localhost:1234/callback")]
    {
        let code = code();
        assert_eq!(app.token(&[field, ("code", &code)]).json()["error"], "invalid_grant");
        assert_eq!(app.token(&[("code", &code)]).json()["error"], "invalid_grant");
    }
    assert_eq!(
        app.token(&[("resource", "https://other.example/mcp"), ("code", &code())]).json()["error"],
        "invalid_target"
    );
    let code = code();
    let [token, _] = tokens(&app.token(&[("code", &code)]));
    assert_eq!(
        [app.site.admits(&token), app.token(&[("code", &code)]).status, app.site.admits(&token)],
        [200, 400, 401]
    );
}

#[test]
fn refresh_tokens_rotate_and_a_replay_ends_the_grant() {
    let app = App::registered("App");
    let [old_access, old_refresh] = app.connect("write");
    assert_eq!([app.site.admits(&old_refresh), app.refresh(&old_access).status], [401, 400]);
    let [access, refresh] = tokens(&app.refresh(&old_refresh));
    assert_eq!([app.site.admits(&old_access), app.site.admits(&access)], [401, 200]);
    let elsewhere = app
        .browser
        .with("host", "localhost:1")
        .with("authorization", &format!("Bearer {access}"))
        .post_json("/mcp", &json!({}));
    let challenge = "Bearer error=\"invalid_token\", resource_metadata=\"http://localhost:1/.well-known/oauth-protected-resource/mcp\"";
    assert!(elsewhere.header("www-authenticate").starts_with(challenge));
    assert_eq!(app.refresh(&old_refresh).json()["error"], "invalid_grant");
    assert_eq!([app.site.admits(&access), app.refresh(&refresh).status], [401, 400]);

    let [access, refresh] = app.connect("write");
    app.site.stranger().post("/oauth/revoke", &[("token", &refresh)]);
    assert_eq!(app.site.admits(&access), 401);
}

#[test]
fn search_and_fetch_give_addresses_and_all_of_a_long_note() {
    let long: String = (0..60).map(|part| format!("## Part {part}\n{}\n", "marmalade ".repeat(100))).collect();
    let site = Site::of(Folder::with(&[("a b.md", &long)]));
    let token = site.token(&["owner"]);
    let found = site.call(&token, "search", json!({"query": "marmalade"}))["results"][0].clone();
    assert_eq!(found["url"], format!("{}/documents/a%20b.md", site.stranger().address()));
    let (mut id, mut text) = (found["id"].clone(), String::new());
    while !id.is_null() {
        let fetched = site.call(&token, "fetch", json!({"id": id}));
        text += fetched["text"].as_str().unwrap();
        id = fetched["metadata"]["next"].clone();
    }
    assert_eq!(text, long);

    let mut wire = Wire::to(site.folder.command(&["mcp", "--tools", "research"]));
    wire.handshake("local");
    assert_eq!(wire.call("fetch", json!({"id": "a b.md"}))["url"], "obsidian://open?vault=vault&file=a%20b.md");
}
