//! The client for a language model behind an OpenAI-compatible endpoint. No call is sent before it is on record.

mod key;
pub mod record;
mod reply;
mod thoughts;

use std::cell::OnceCell;
use std::io::BufReader;
use std::time::Duration;

use serde_json::{Value, json};

use self::record::{Log, Occasion};
pub use self::reply::{Reply, ToolCall};
use crate::error::{Error, ErrorKind, Result};
use crate::note::names;
use crate::system::http::{Failure, Service, Waits, without_key, without_quoted_key};
use crate::vault::Vault;
use crate::vault::assistant::AssistantSettings;
use crate::vault::settings::MachineSettings;

const LONGEST_CALL: Duration = Duration::from_secs(30 * 60);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const LARGEST_STREAM: u64 = 64 << 20;
/// How llama.cpp, OpenAI, vLLM, Gemini and Anthropic say that a prompt is too long.
const OVER_CONTEXT: [&str; 6] =
    ["context size", "context_length", "context length", "context window", "number of tokens", "prompt is too long"];

pub struct Model {
    pub name: String,
    pub settings: AssistantSettings,
    service: Service,
    key: OnceCell<Result<Option<String>>>,
    log: Log,
}

#[derive(Debug, Default, PartialEq)]
pub struct Prompt {
    pub messages: Vec<Value>,
    pub tools: Vec<Value>,
    /// Of the JSON that the reply must be.
    pub schema: Option<Value>,
}

/// Hears each new piece of a reply's text, which may be empty, and gives `false` to stop it.
pub type Listener<'a> = &'a mut dyn FnMut(&str) -> bool;

impl Prompt {
    pub fn of(instructions: &str, text: &str) -> Self {
        let messages =
            vec![json!({"role": "system", "content": instructions}), json!({"role": "user", "content": text})];
        Self { messages, ..Self::default() }
    }
}

impl Model {
    /// The one that the machine's settings name.
    pub fn open(vault: &Vault) -> Result<Self> {
        let (settings, file) = (MachineSettings::load(vault.places())?.assistant, vault.places().config_file.display());
        let given = |it: &Option<String>| it.as_deref().map(str::trim).filter(|it| !it.is_empty()).map(str::to_owned);
        let example = "url = \"http://localhost:11434/v1\"";
        let (url, name) = given(&settings.url).zip(given(&settings.model)).ok_or_else(|| {
            let next =
                format!("In {file}, under [assistant], set {example} and model = \"NAME\", as your server has them");
            Error::refused("the assistant is off, since no model is set", next)
        })?;
        let service = Service::new(&url, "/chat/completions").ok_or_else(|| {
            let next = format!("In {file}, write it as {example}, and give any key by `key_variable` or `key_command`");
            Error::refused("the assistant's `url` is not a plain http or https address", next)
        })?;
        if !service.is_loopback && !settings.allow_remote {
            return Err(Error::refused(
                format!(
                    "{} is not this machine, and would be sent your questions and the notes that they touch",
                    service.host
                ),
                format!("If that is what you want, set allow_remote = true under [assistant] in {file}"),
            ));
        }
        Ok(Self { name, settings, service, key: OnceCell::new(), log: Log::of(vault) })
    }

    /// A server on loopback may pass requests on, and `allow_remote` says so.
    pub fn is_remote(&self) -> bool {
        self.settings.allow_remote
    }

    /// The error is a refusal only if the prompt is over the model's context.
    pub fn complete(&self, prompt: &Prompt, occasion: Occasion, listener: Listener<'_>) -> Result<Reply> {
        let key = self.key.get_or_init(|| key::find(&self.settings)).clone()?;
        let mut body = json!({
            "model": self.name, "messages": prompt.messages, "stream": true, "stream_options": {"include_usage": true},
        });
        if !prompt.tools.is_empty() {
            body["tools"] = json!(prompt.tools);
        }
        if let Some(schema) = &prompt.schema {
            body["response_format"] =
                json!({"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}});
        }
        let (body, key, mut reply) = (body.to_string(), key.as_deref(), Reply::default());
        let entry = self.log.begin(occasion, &self.service.url, &self.name, &body, key)?;
        let outcome = self.send(&body, key, &mut reply, listener);
        let outcome = outcome.map_err(|it| Error { message: without_key(&it.message, key), ..it });
        entry.end(&reply, outcome.as_ref().err(), key)?;
        outcome.map(|()| reply.settled())
    }

    fn send(&self, body: &str, key: Option<&str>, reply: &mut Reply, listener: Listener<'_>) -> Result<()> {
        let for_a_byte = Duration::from_secs(self.settings.timeout_seconds.into());
        let waits =
            Waits { for_a_byte, for_all: LONGEST_CALL.max(for_a_byte), before_retry: LONGEST_PAUSE.min(for_a_byte) };
        let response = self.service.post(body, key, waits).map_err(|it| self.explain(it))?;
        let stream = BufReader::new(response.into_body().into_with_config().limit(LARGEST_STREAM).reader());
        reply.read(stream, listener).map_err(|fault| match fault {
            reply::Fault::Unread(cause) => self.explain(Failure::Unreached(cause.into())),
            reply::Fault::Reported(said) => self.complaint("broke off", &without_quoted_key(&said, key), "Try again"),
            reply::Fault::Broken(how) => {
                self.failed(how, "Try again, and check that it is an OpenAI-compatible server")
            }
            reply::Fault::Stopped => {
                Error { kind: ErrorKind::Interrupted, ..Error::failed("the reply was stopped", "Ask again") }
            }
        })
    }

    fn explain(&self, failure: Failure) -> Error {
        match failure {
            Failure::Unreached(ureq::Error::Timeout(_)) => self.failed(
                &format!(
                    "took too long, which is {} s without a word or 30 minutes in all",
                    self.settings.timeout_seconds
                ),
                "Try again, or raise `timeout_seconds` under [assistant]",
            ),
            Failure::Unreached(cause) => self.failed(
                &format!("cannot be reached, or broke off ({cause})"),
                "Check that it is running, then try again",
            ),
            Failure::Answered { status, said, retry_after } => {
                let next = match (status, retry_after) {
                    (_, Some(pause)) => format!("Try again in {} s", pause.as_secs().max(1)),
                    (401 | 403, _) => "Check `key_variable` or `key_command` under [assistant]".into(),
                    (300..500, _) if status != 429 => {
                        "Check `url` and `model` under [assistant], and that it takes tools".into()
                    }
                    _ => "Try again in a moment".into(),
                };
                self.complaint(&format!("answered {status}"), &said, &next)
            }
        }
    }

    fn complaint(&self, what: &str, said: &str, next: &str) -> Error {
        let parsed: Value = serde_json::from_str(said).unwrap_or_default();
        // Gemini wraps its error in a list.
        let error = &parsed.get(0).unwrap_or(&parsed)["error"];
        let words =
            names::shorten(error["message"].as_str().or(error.as_str()).unwrap_or(said).trim_end_matches('.'), 300);
        if OVER_CONTEXT.iter().any(|it| said.to_lowercase().contains(it)) {
            let next =
                "Set `context_tokens` under [assistant] to what the server holds, or give the server a larger context";
            return Error::refused(format!("the prompt is over the context of {} ({words})", self.name), next);
        }
        self.failed(format!("{what} {words}").trim_end(), next)
    }

    fn failed(&self, what: &str, next: &str) -> Error {
        Error::failed(format!("the model's server at {} {what}", self.service.url), next)
    }
}
