//! A running `serve`, and a client that keeps its cookie as a browser would.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use serde_json::{Value, json};
use ureq::http::{HeaderMap, Request};

use crate::harness::Folder;

pub const PASSPHRASE: &str = "four quite random words";

pub struct Site {
    server: Child,
    pub printed: Value,
    pub folder: Folder,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

#[derive(Clone)]
pub struct Browser {
    address: String,
    pub headers: Vec<(&'static str, String)>,
    pub cookie: String,
    pub csrf: String,
}

impl Folder {
    /// `user …`, with the passphrase on stdin.
    pub fn user(&self, arguments: &[&str], stdin: &str) -> String {
        self.run_with_stdin(&[&["user"], arguments].concat(), stdin)
    }

    pub fn run_with_stdin(&self, arguments: &[&str], stdin: &str) -> String {
        let mut command = self.command(arguments);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(stdin.as_bytes());
        self.transcript(&child.wait_with_output().unwrap())
    }
}

impl Site {
    /// With the account `owner`.
    pub fn of(folder: Folder) -> Self {
        folder.user(&["add", "owner"], PASSPHRASE);
        Self::as_it_is(folder)
    }

    pub fn as_it_is(folder: Folder) -> Self {
        let (server, printed) = start(&folder);
        Self { server, printed, folder }
    }

    pub fn restart(&mut self) {
        self.server.kill().and_then(|()| self.server.wait()).unwrap();
        (self.server, self.printed) = start(&self.folder);
    }

    pub fn stranger(&self) -> Browser {
        let address = format!("http://{}", self.printed["listen"].as_str().unwrap());
        let mut browser = Browser { address, headers: Vec::new(), cookie: String::new(), csrf: String::new() };
        browser.get("/sign-in");
        browser
    }

    pub fn signed_in(&self, name: &str) -> Browser {
        let mut browser = self.stranger();
        assert_eq!(browser.sign_in(name, PASSPHRASE).status, 303);
        browser.get("/account/factor");
        browser
    }

    pub fn token(&self, arguments: &[&str]) -> String {
        self.folder.user(&[&["token"], arguments].concat(), "").trim().into()
    }

    pub fn mcp(&self, token: &str, method: &str, params: Value) -> Reply {
        let mut client = self.stranger();
        client.headers.push(("authorization", format!("Bearer {token}")));
        client.post_json("/mcp", &json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
    }

    /// The status of a request for the tools.
    pub fn admits(&self, token: &str) -> u16 {
        self.mcp(token, "tools/list", json!({})).status
    }

    pub fn call(&self, token: &str, tool: &str, arguments: Value) -> Value {
        let reply = self.mcp(token, "tools/call", json!({"name": tool, "arguments": arguments}));
        serde_json::from_str(reply.json()["result"]["content"][0]["text"].as_str().expect(&reply.text)).unwrap()
    }
}

/// With what it has printed.
fn start(folder: &Folder) -> (Child, Value) {
    let mut command = folder.command(&["serve", "--json", "--listen", "127.0.0.1:0"]);
    let mut server = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let line = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    (server, serde_json::from_str(&line).unwrap())
}

impl Drop for Site {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

impl Browser {
    pub fn get(&mut self, path: &str) -> Reply {
        self.send("GET", path, "text/plain", String::new())
    }

    pub fn post(&mut self, path: &str, fields: &[(&str, &str)]) -> Reply {
        let body = query(&[fields, &[("csrf", &self.csrf)]].concat());
        self.send("POST", path, "application/x-www-form-urlencoded", body)
    }

    pub fn post_json(&mut self, path: &str, body: &Value) -> Reply {
        self.send("POST", path, "application/json", body.to_string())
    }

    pub fn sign_in(&mut self, name: &str, passphrase: &str) -> Reply {
        self.post("/sign-in", &[("name", name), ("passphrase", passphrase)])
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    pub fn with(&self, name: &'static str, value: &str) -> Self {
        Self { headers: [&self.headers[..], &[(name, value.into())]].concat(), ..self.clone() }
    }

    fn send(&mut self, method: &str, path: &str, kind: &str, body: String) -> Reply {
        let request = Request::builder().method(method).uri(format!("{}{path}", self.address));
        let usual =
            [("content-type", kind), ("accept", "application/json, text/event-stream"), ("cookie", &self.cookie)];
        let headers = usual.into_iter().chain(self.headers.iter().map(|it| (it.0, &*it.1)));
        let request = headers.fold(request, |request, (name, value)| request.header(name, value));
        let agent = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None).build();
        let (head, mut body) = agent.new_agent().run(request.body(body).unwrap()).unwrap().into_parts();
        let text = body.with_config().lossy_utf8(true).read_to_string().unwrap();
        let reply = Reply { status: head.status.as_u16(), headers: head.headers, text };
        let set = reply.headers.get_all("set-cookie").iter().map(|it| it.to_str().unwrap());
        if let Some(cookie) = set.into_iter().find(|it| it.contains("-session-")) {
            self.cookie = cookie.split(';').next().unwrap().into();
        }
        self.csrf = reply.field("csrf").unwrap_or(self.csrf.clone());
        reply
    }
}

impl Reply {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |it| it.to_str().unwrap())
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).expect(&self.text)
    }

    pub fn field(&self, name: &str) -> Option<String> {
        self.between(&format!("name=\"{name}\" value=\""), "\"")
    }

    pub fn between(&self, start: &str, end: &str) -> Option<String> {
        Some(self.text.split_once(start)?.1.split_once(end)?.0.into())
    }
}

pub fn query(fields: &[(&str, &str)]) -> String {
    url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish()
}
