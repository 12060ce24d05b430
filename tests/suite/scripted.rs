//! A language model on loopback that says what a test has told it to.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::harness::Folder;

#[derive(Clone)]
pub struct Scripted {
    port: u16,
    /// Whole responses. An empty one is silence.
    script: Arc<Mutex<VecDeque<String>>>,
    /// Each body, with its `Authorization` header as `key`.
    requests: Arc<Mutex<Vec<Value>>>,
}

impl Scripted {
    /// `settings` are more lines under `[assistant]`.
    pub fn serving(folder: &Folder, settings: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model =
            Self { port: listener.local_addr().unwrap().port(), script: Arc::default(), requests: Arc::default() };
        let server = model.clone();
        std::thread::spawn(move || listener.incoming().flatten().for_each(|it| server.answer(it)));
        model.configure(folder, "127.0.0.1", settings);
        model
    }

    pub fn configure(&self, folder: &Folder, host: &str, settings: &str) {
        folder.write(
            "../home/config.toml",
            format!("[assistant]\nurl = 'http://{host}:{}/v1'\nmodel = 'parrot'\n{settings}", self.port),
        );
    }

    pub fn will(&self, responses: impl IntoIterator<Item = String>) {
        self.script.lock().unwrap().extend(responses);
    }

    pub fn requests(&self) -> Vec<Value> {
        self.requests.lock().unwrap().clone()
    }

    /// The last message that it was sent.
    pub fn last_heard(&self) -> String {
        self.requests().pop().unwrap()["messages"].as_array().unwrap().last().unwrap()["content"]
            .as_str()
            .unwrap()
            .into()
    }

    fn answer(&self, mut stream: TcpStream) {
        let mut reader = BufReader::new(&stream);
        let head: Vec<_> = reader.by_ref().lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
        assert_eq!(head[0], "POST /v1/chat/completions HTTP/1.1");
        let header = |name: &str| head.iter().find_map(|it| it.strip_prefix(name));
        let mut request: Value =
            serde_json::from_reader(reader.take(header("content-length: ").unwrap().parse().unwrap())).unwrap();
        request["key"] = header("authorization: ").into();
        let is_summary = request["messages"][0]["content"].as_str().unwrap().starts_with("Summarise");
        self.requests.lock().unwrap().push(request);
        let next = if is_summary { Some(says("They spoke of tea.")) } else { self.script.lock().unwrap().pop_front() };
        match next.unwrap_or_else(|| status("500 Oops", "the script has ended")) {
            silence if silence.is_empty() => drop(stream.read(&mut [0])),
            response => drop(stream.write_all(response.as_bytes())),
        }
    }
}

pub fn status(status: &str, body: &str) -> String {
    format!("HTTP/1.1 {status}\r\nConnection: close\r\n\r\n{body}")
}

pub fn events(deltas: impl IntoIterator<Item = Value>, finish: &str) -> String {
    let end = [
        json!({"choices": [{"delta": {}, "finish_reason": finish}]}),
        json!({"model": "parrot-2", "choices": [], "usage": {"prompt_tokens": 123, "completion_tokens": 45}}),
    ];
    let all = deltas.into_iter().map(|it| json!({"choices": [{"delta": it}]})).chain(end);
    status("200 OK", &(all.map(|it| format!("data: {it}\n\n")).collect::<String>() + "data: [DONE]\n\n"))
}

pub fn says(text: &str) -> String {
    events(text.split_inclusive(' ').map(|it| json!({"content": it})), "stop")
}

pub fn calls(all: &[(&str, Value)]) -> String {
    let pieces = all.iter().enumerate().flat_map(|(index, (name, arguments))| {
        let arguments = arguments.as_str().map_or(arguments.to_string(), Into::into);
        let start = json!({"index": index, "id": format!("call{index}"), "function": {"name": name, "arguments": ""}});
        [start, json!({"index": index, "function": {"arguments": arguments}})].map(|it| json!({"tool_calls": [it]}))
    });
    events(pieces, "tool_calls")
}
