//! OAuth 2.1, as far as MCP clients need it: public clients, authorization codes with PKCE, and rotating refresh tokens.

mod clients;
mod consent;
mod tokens;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;

pub use self::clients::register;
pub use self::consent::{Code, ask_consent, take_consent};
pub use self::tokens::{revoke, token};
use super::visit::Visit;
use crate::error::Result;

const SCOPES: [&str; 2] = ["read", "write"];
const GRANT_TYPES: [&str; 2] = ["authorization_code", "refresh_token"];

/// The audience of every token.
pub fn resource(origin: &str) -> String {
    format!("{origin}/mcp")
}

/// Clients that name no resource, or only the server, can mean no other.
fn asks_for_our_resource(visit: &Visit) -> bool {
    visit.all("resource").all(|given| {
        let url = url::Url::parse(given).ok().filter(|it| it.origin().ascii_serialization() == visit.origin);
        url.is_some_and(|it| ["/", "/mcp", "/mcp/"].contains(&&it[url::Position::BeforePath..]))
    })
}

pub fn describe_resource(visit: &Visit) -> Result<Response> {
    let description = json!({
        "resource": resource(&visit.origin),
        "resource_name": "rootnote",
        "authorization_servers": [visit.origin],
        "scopes_supported": SCOPES,
        "bearer_methods_supported": ["header"],
    });
    Ok(Json(description).into_response())
}

pub fn describe_server(visit: &Visit) -> Result<Response> {
    let endpoint = |name| format!("{}/oauth/{name}", visit.origin);
    let description = json!({
        "issuer": visit.origin,
        "authorization_endpoint": endpoint("authorize"),
        "token_endpoint": endpoint("token"),
        "registration_endpoint": endpoint("register"),
        "revocation_endpoint": endpoint("revoke"),
        "scopes_supported": SCOPES,
        "response_types_supported": ["code"],
        "grant_types_supported": GRANT_TYPES,
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["none"],
        "revocation_endpoint_auth_methods_supported": ["none"],
        "authorization_response_iss_parameter_supported": true,
    });
    Ok(Json(description).into_response())
}

fn refusal(error: &str, why: &str) -> Response {
    (StatusCode::BAD_REQUEST, Json(json!({ "error": error, "error_description": why }))).into_response()
}
