//! Streamable HTTP without sessions. Whoever mounts it checks host, origin and token first.

use std::sync::Arc;

use axum::body::Body;
use axum::http::{Request, Response};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::Value;

use super::{Backend, Server};
use crate::ops::{Caller, Capability, Entry, Identity, LARGEST_REQUEST};

/// A client that an account has let in.
pub struct Guest {
    pub identity: Identity,
    /// The name under which it was let in.
    pub client: String,
    pub may_write: bool,
    pub notes_url: String,
    pub has_records: bool,
}

impl Guest {
    /// Puts it in the place of this process. What the request says of its client only adds to the name that was agreed to.
    pub(super) fn stand_in(&self, caller: &mut Caller) {
        let claimed = caller.identity.client.take().map(|(name, version)| {
            if name.eq_ignore_ascii_case(&self.client) { version } else { format!("({name} {version})") }
        });
        let client = Some((self.client.clone(), claimed.unwrap_or_default()));
        caller.identity = Identity { client, calls_tools: true, ..self.identity.clone() };
        caller.notes_url = Some(self.notes_url.clone());
    }
}

/// Whether the message calls a tool that writes.
pub fn asks_to_write(body: &[u8]) -> bool {
    let message: Value = serde_json::from_slice(body).unwrap_or_default();
    message["method"] == "tools/call"
        && message["params"]["name"].as_str().is_some_and(|it| Entry::find(it, Entry::writes).is_ok())
}

pub async fn answer_over_http(backend: &Arc<Backend>, guest: Guest, request: Request<Body>) -> Response<Body> {
    let groups =
        [Capability::Research].into_iter().chain(guest.has_records.then_some(Capability::ReadRecords)).collect();
    let server = Server::new(backend, !guest.may_write, groups, Some(Arc::new(guest)));
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(LARGEST_REQUEST)
        .disable_allowed_hosts();
    let service =
        StreamableHttpService::new(move || Ok(server.clone()), Arc::new(NeverSessionManager::default()), config);
    service.handle(request).await.map(Body::new)
}
