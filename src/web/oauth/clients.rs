//! Dynamic registration. Anyone may register anything, so a client's id simply holds what it said, and a flood fills nothing.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::{GRANT_TYPES, refusal};
use crate::error::Result;
use crate::web::accounts::grants::shown_name;
use crate::web::address::is_loopback;
use crate::web::visit::Visit;

const LONGEST_ID: usize = 3_000;

#[derive(Deserialize)]
pub struct Client {
    client_name: Option<String>,
    redirect_uris: Vec<String>,
}

impl Client {
    pub fn with_id(id: &str) -> Option<Self> {
        let (_salt, client_name, redirect_uris): (String, _, _) =
            postcard::from_bytes(&URL_SAFE_NO_PAD.decode(id).ok()?).ok()?;
        Some(Self { client_name, redirect_uris }).filter(|it| it.has_safe_addresses() && id.len() <= LONGEST_ID)
    }

    pub fn name(&self) -> String {
        self.client_name
            .as_deref()
            .map(shown_name)
            .filter(|it| !it.is_empty())
            .unwrap_or_else(|| "An unnamed app".into())
    }

    /// `wanted`, if it was registered exactly so. Only on loopback may the port differ, since a program takes a free one.
    pub fn return_address(&self, wanted: Option<&str>) -> Option<Url> {
        let wanted = wanted.or(self.redirect_uris.first().filter(|_| self.redirect_uris.len() == 1).map(|it| &**it))?;
        let without_port = |text: &str| {
            let mut url = Url::parse(text).ok().filter(|it| is_loopback(it) && it.as_str() == text)?;
            url.set_port(None).ok().map(|()| url)
        };
        let fits =
            |known: &String| known == wanted || without_port(known).is_some_and(|it| Some(it) == without_port(wanted));
        self.redirect_uris.iter().any(fits).then(|| Url::parse(wanted).ok()).flatten()
    }

    fn has_safe_addresses(&self) -> bool {
        let is_safe = |url: Url| {
            let is_plain = url.fragment().is_none() && url.username().is_empty() && url.password().is_none();
            is_plain
                && match url.scheme() {
                    "https" => true,
                    "http" => is_loopback(&url),
                    // An app's own scheme, named after its domain as RFC 8252 asks, or an editor's.
                    scheme => scheme.contains('.') || ["cursor", "vscode", "vscode-insiders"].contains(&scheme),
                }
        };
        !self.redirect_uris.is_empty() && self.redirect_uris.iter().all(|it| Url::parse(it).is_ok_and(is_safe))
    }
}

pub fn register(visit: &Visit) -> Result<Response> {
    if let Err(wait) = visit.site.registrations.attempt(&visit.peer.to_string(), Timestamp::now()) {
        let refusal = refusal("temporarily_unavailable", "That is over the limit of 20 registrations a minute");
        let wait = [(header::RETRY_AFTER, wait.as_secs() + 1)];
        return Ok((StatusCode::TOO_MANY_REQUESTS, wait, refusal).into_response());
    }
    let Ok(client) = serde_json::from_slice::<Client>(&visit.body) else {
        return Ok(refusal("invalid_client_metadata", "Send a JSON object with a list of redirect_uris"));
    };
    if !client.has_safe_addresses() {
        let why = "Each redirect URI must be HTTPS, HTTP on loopback or an app's own scheme, without a fragment";
        return Ok(refusal("invalid_redirect_uri", why));
    }
    let held = (crate::system::random_id(), Some(client.name()), &client.redirect_uris);
    let id = URL_SAFE_NO_PAD.encode(postcard::to_stdvec(&held).expect("strings can be written"));
    if id.len() > LONGEST_ID {
        return Ok(refusal("invalid_client_metadata", "The redirect URIs are over the limit of 2,000 bytes together"));
    }
    let registered = json!({
        "client_id": id,
        "client_id_issued_at": Timestamp::now().as_second(),
        "client_name": client.name(),
        "redirect_uris": client.redirect_uris,
        "token_endpoint_auth_method": "none",
        "grant_types": GRANT_TYPES,
        "response_types": ["code"],
        "scope": "read write",
    });
    Ok((StatusCode::CREATED, Json(registered)).into_response())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Clients keep their ids, so this is a stored format.
    #[test]
    fn an_id_reads_as_it_did() {
        let client =
            Client::with_id(&URL_SAFE_NO_PAD.encode(b"\x02ab\x01\x03App\x01\x14https://app.example/")).unwrap();
        assert_eq!(
            (client.name().as_str(), client.return_address(None).unwrap().as_str()),
            ("App", "https://app.example/")
        );
    }
}
