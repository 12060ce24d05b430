//! Asks an OpenAI-compatible server for vectors.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use super::Endpoint;
use crate::error::{Error, ErrorKind, IoContext, Result};
use crate::note::names;
use crate::system::http::{Failure, Service, Waits};

const LARGEST_REPLY: u64 = 64 << 20;

pub struct EndpointClient {
    service: Service,
    model: String,
    endpoint: Endpoint,
}

#[derive(Deserialize)]
struct Reply {
    data: Vec<Item>,
    usage: Option<Usage>,
}

#[derive(Deserialize)]
struct Item {
    index: Option<usize>,
    embedding: Embedding,
}

/// Servers that do not know `encoding_format` send numbers.
#[derive(Deserialize)]
#[serde(untagged)]
enum Embedding {
    Base64(String),
    Numbers(Vec<f32>),
}

#[derive(Deserialize)]
struct Usage {
    prompt_tokens: Option<usize>,
}

impl EndpointClient {
    pub fn new(endpoint: &Endpoint, model: &str) -> Result<Self> {
        let service = Service::new(&endpoint.url, "/embeddings").ok_or_else(|| {
            let next = "Give one such as http://localhost:11434/v1, and any key with --key-file";
            Error::refused("the endpoint is not a plain http or https address", next)
        })?;
        if !service.is_loopback && !endpoint.allow_remote {
            return Err(Error::refused(
                format!("{} is not this machine, and would be sent the text of every note and query", service.host),
                "If that is what you want, add --allow-remote",
            ));
        }
        Ok(Self { service, model: model.to_owned(), endpoint: endpoint.clone() })
    }

    /// The vector of each text, and the tokens that the server counted. The error is a refusal only if the server
    /// objects to the texts themselves.
    pub fn embed(&self, texts: &[String], patience: Duration) -> Result<(Vec<Vec<f32>>, usize)> {
        let body = serde_json::json!({ "model": self.model, "input": texts, "encoding_format": "base64" }).to_string();
        let reply = self.post(&body, patience)?;
        let mut reply: Reply = serde_json::from_slice(&reply).map_err(|_| self.failed(&"it sent no embeddings"))?;
        if reply.data.len() != texts.len() {
            return Err(self.failed(&format_args!("it sent {} vectors for {} texts", reply.data.len(), texts.len())));
        }
        reply.data.sort_by_key(|item| item.index);
        let values = |item: Item| match item.embedding {
            Embedding::Numbers(values) => Ok(values),
            Embedding::Base64(text) => {
                let bytes = BASE64_STANDARD.decode(text).map_err(|cause| self.failed(&cause))?;
                Ok(bytes.as_chunks().0.iter().map(|&it| f32::from_le_bytes(it)).collect())
            }
        };
        let tokens = reply.usage.and_then(|it| it.prompt_tokens).unwrap_or(0);
        Ok((reply.data.into_iter().map(values).collect::<Result<_>>()?, tokens))
    }

    fn post(&self, body: &str, patience: Duration) -> Result<Vec<u8>> {
        // Read each time, so that a new key needs no restart.
        let key = self.endpoint.key_file.as_ref().map(|file| std::fs::read_to_string(file).cannot("read", file));
        let key = key.transpose()?.map(|it| it.trim_start_matches('\u{feff}').trim().to_owned());
        let waits = Waits { for_a_byte: patience, for_all: patience, before_retry: patience / 4 };
        let mut response = self.service.post(body, key.as_deref(), waits).map_err(|failure| match failure {
            Failure::Unreached(cause) => self.failed(&cause),
            Failure::Answered { status, said, .. } => {
                let error = self.failed(&format_args!("it answered {status} {}", names::shorten(&said, 200)));
                let is_about_the_text = matches!(status, 400 | 413 | 422);
                if is_about_the_text { Error { kind: ErrorKind::Refused, ..error } } else { error }
            }
        })?;
        response.body_mut().with_config().limit(LARGEST_REPLY).read_to_vec().map_err(|cause| self.failed(&cause))
    }

    fn failed(&self, cause: &dyn std::fmt::Display) -> Error {
        Error::failed(
            format!("cannot embed at {}: {}", self.service.url, cause.to_string().trim_end()),
            format!("Check that the server is running, serves {} and accepts the key", self.model),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_needs_no_leave() {
        let open = |url: &str, allow_remote| {
            EndpointClient::new(&Endpoint { url: url.into(), allow_remote, key_file: None }, "m")
                .map(|it| it.service.url)
        };
        for url in ["http://localhost:1/v1", "http://127.0.0.9:1/v1/", "http://[::1]:1/v1/embeddings"] {
            assert!(open(url, false).unwrap().ends_with(":1/v1/embeddings"));
        }
        for url in ["https://example.org/v1", "http://localhost.example.org", "http://127.0.0.1.example.org"] {
            assert!(open(url, false).unwrap_err().next.contains("--allow-remote") && open(url, true).is_ok());
        }
        for url in ["localhost:1", "ftp://localhost", "http://localhost@example.org", "http://localhost/?key=1"] {
            assert!(open(url, true).is_err());
        }
    }
}
