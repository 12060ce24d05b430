//! A reply, put together from the events of its stream.

use std::io::{self, BufRead};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Listener, thoughts};

const LONGEST_REPLY: usize = 512 << 10;
const MOST_CALLS: usize = 32;

/// Part of two stored formats: conversations, and the record of calls.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    pub text: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reasoning: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    /// As the server names it.
    pub model: Option<String>,
    pub finish_reason: Option<String>,
    /// As the server counted them. They are never estimated.
    pub prompt_tokens: Option<u64>,
    pub reply_tokens: Option<u64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them, which need not be JSON.
    pub arguments: String,
    /// Gemini signs its calls here, and wants that back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extra_content: Option<Value>,
    #[serde(skip)]
    index: Option<u64>,
}

pub enum Fault {
    Unread(io::Error),
    /// The server's own words.
    Reported(String),
    Broken(&'static str),
    Stopped,
}

impl Reply {
    /// Whatever came before a fault stays in it.
    pub(super) fn read(&mut self, stream: impl BufRead, listener: Listener<'_>) -> Result<(), Fault> {
        let (mut heard, mut has_events) = (0, false);
        for line in stream.lines() {
            let line = line.map_err(Fault::Unread)?;
            // llama.cpp has sent its errors as a field of their own.
            let data = match line.split_once(':') {
                Some(("data", data)) if !data.trim().is_empty() => data.trim(),
                Some(("error", said)) => return Err(Fault::Reported(format!("{{\"error\":{said}}}"))),
                _ => continue,
            };
            if data == "[DONE]" {
                return Ok(());
            }
            let event: Value = serde_json::from_str(data).map_err(|_| Fault::Broken("sent a broken stream"))?;
            if !event["error"].is_null() {
                return Err(Fault::Reported(data.to_owned()));
            }
            has_events = true;
            self.take(&event)?;
            let shown = thoughts::answer_so_far(&self.text);
            if !listener(shown.get(heard..).unwrap_or_default()) {
                return Err(Fault::Stopped);
            }
            heard = shown.len();
        }
        match (&self.finish_reason, has_events) {
            (Some(_), _) => Ok(()),
            (None, true) => Err(Fault::Broken("ended its stream in the middle of the reply")),
            (None, false) => Err(Fault::Broken("sent no stream of events")),
        }
    }

    fn take(&mut self, event: &Value) -> Result<(), Fault> {
        let text = |it: &Value| it.as_str().filter(|it| !it.is_empty()).map(str::to_owned);
        let (choice, usage) = (&event["choices"][0], &event["usage"]);
        self.model = text(&event["model"]).or(self.model.take());
        self.finish_reason = text(&choice["finish_reason"]).or(self.finish_reason.take());
        self.prompt_tokens = usage["prompt_tokens"].as_u64().or(self.prompt_tokens);
        self.reply_tokens = usage["completion_tokens"].as_u64().or(self.reply_tokens);
        let delta = &choice["delta"];
        self.text.extend(text(&delta["content"]));
        self.reasoning.extend(text(&delta["reasoning_content"]).or(text(&delta["reasoning"])));
        for piece in delta["tool_calls"].as_array().into_iter().flatten() {
            let (index, id, function) = (piece["index"].as_u64(), text(&piece["id"]), &piece["function"]);
            let (name, arguments) = (text(&function["name"]), &function["arguments"]);
            // Gemini and Ollama send each call whole, and may give them all one index.
            let is_continued = |it: &ToolCall| match &id {
                Some(id) if *id != it.id => false,
                _ => name.is_none() || serde_json::from_str::<Value>(&it.arguments).is_err(),
            };
            let known = self.calls.iter().rposition(|it| it.index == index).filter(|&at| is_continued(&self.calls[at]));
            let at = known.unwrap_or_else(|| {
                self.calls.push(ToolCall { id: id.unwrap_or_default(), index, ..ToolCall::default() });
                self.calls.len() - 1
            });
            let call = &mut self.calls[at];
            call.name = name.unwrap_or(std::mem::take(&mut call.name));
            call.arguments.extend(if arguments.is_object() { Some(arguments.to_string()) } else { text(arguments) });
            call.extra_content = piece.get("extra_content").cloned().or(call.extra_content.take());
        }
        let size =
            self.text.len() + self.reasoning.len() + self.calls.iter().map(|it| it.arguments.len()).sum::<usize>();
        if size > LONGEST_REPLY || self.calls.len() > MOST_CALLS {
            return Err(Fault::Broken("sent a reply over the limit of 512 KB or 32 tool calls"));
        }
        Ok(())
    }

    /// With leaked reasoning out of its text, and an id for each call.
    pub(super) fn settled(mut self) -> Self {
        let (leaked, answer) = thoughts::split(&self.text);
        self.reasoning = format!("{}\n\n{leaked}", self.reasoning.trim()).trim().to_owned();
        self.text = answer.trim_end().to_owned();
        self.calls.iter_mut().filter(|it| it.id.is_empty()).for_each(|it| it.id = crate::system::random_id());
        self
    }

    pub fn is_cut(&self) -> bool {
        matches!(self.finish_reason.as_deref(), Some("length" | "content_filter"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn read(deltas: impl IntoIterator<Item = Value>) -> (Reply, String) {
        let events =
            deltas.into_iter().map(|it| format!(": ping\r\ndata:{}\r\n\r\n", json!({"choices": [{"delta": it}]})));
        let (stream, mut reply, mut heard) =
            (events.collect::<String>() + "data: [DONE]\n", Reply::default(), String::new());
        assert!(reply.read(stream.as_bytes(), &mut |it| (heard += it, true).1).is_ok());
        (reply.settled(), heard)
    }

    #[test]
    fn calls_come_in_pieces_or_whole() {
        let calls = |pieces: Value| {
            let deltas = pieces.as_array().unwrap().iter().map(|it| json!({"tool_calls": [it]}));
            read(deltas).0.calls.iter().map(|it| format!("{}{}", it.name, it.arguments)).collect::<Vec<_>>()
        };
        let [a, b] = ["a", "b"].map(|it| json!({"name": it, "arguments": "{}"}));
        for pieces in [
            json!([{"index": 0, "id": "1", "function": {"name": "a", "arguments": "{"}}, {"index": 1, "id": "2", "function": b},
                {"index": 0, "id": "", "function": {"arguments": "}"}}]),
            json!([{"index": 0, "id": "1", "function": a}, {"index": 0, "id": "2", "function": b}]),
            json!([{"id": "", "function": a}, {"function": {"name": "b", "arguments": {}}}]),
        ] {
            assert_eq!(calls(pieces), ["a{}", "b{}"]);
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(300))]

        #[test]
        fn a_reply_is_the_same_however_it_is_cut(answer in "[a-zé😀][a-z <>\né]{0,20}[a-z]", size in 1..9_usize) {
            let letters: Vec<_> = format!("<think>Hm</think>\n{answer}").chars().collect();
            let (reply, heard) = read(letters.chunks(size).map(|it| json!({"content": String::from_iter(it)})));
            prop_assert_eq!((&*reply.reasoning, &reply.text, &heard), ("Hm", &answer, &answer));
        }
    }
}
