//! `/mcp`: the tools, for whoever holds a token.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde_json::json;

use super::accounts::Right;
use super::gate::{self, Origin};
use super::{Site, oauth, visit};
use crate::mcp::{self, Guest};
use crate::ops::LARGEST_REQUEST;
use crate::records::Schemas;

pub async fn answer(
    State(site): State<Arc<Site>>,
    Extension(Origin(origin)): Extension<Origin>,
    request: Request,
) -> Response {
    let (head, body) = request.into_parts();
    let credentials = gate::text(&head.headers, header::AUTHORIZATION).split_once(' ');
    let Some((_, token)) = credentials.filter(|it| it.0.eq_ignore_ascii_case("bearer")) else {
        return challenge(&origin, StatusCode::UNAUTHORIZED, None, "Sign in through OAuth, or send a personal token");
    };
    let register = match site.store.read() {
        Ok(register) => register,
        Err(error) => return (StatusCode::INTERNAL_SERVER_ERROR, Json(error.to_json())).into_response(),
    };
    let Some((grant, account)) = register.holder(token.trim()).filter(|it| it.0.opens(&oauth::resource(&origin)))
    else {
        let why = "The token is unknown, expired or revoked. Refresh it, or connect again";
        return challenge(&origin, StatusCode::UNAUTHORIZED, Some("invalid_token"), why);
    };
    let too_little = |why| challenge(&origin, StatusCode::FORBIDDEN, Some("insufficient_scope"), why);
    if !account.may(Right::Read) {
        return too_little("This account may not read. Ask an admin");
    }
    let body = match gate::read_body(body, LARGEST_REQUEST).await {
        Ok(body) => body,
        Err(refusal) => return refusal.into_response(),
    };
    let may_write = grant.may_write && account.may(Right::Write);
    if !may_write && mcp::asks_to_write(&body) {
        return too_little("This token may only read. Connect again with an account that may write, and allow it");
    }
    let notes_url = format!("{origin}/documents/");
    let has_records = Schemas::exist_in(&site.vault);
    let guest =
        Guest { identity: visit::identity(grant), client: grant.name.clone(), may_write, notes_url, has_records };
    mcp::answer_over_http(&site.backend, guest, Request::from_parts(head, body.into())).await
}

fn challenge(origin: &str, status: StatusCode, error: Option<&str>, why: &str) -> Response {
    let named = error.map(|it| format!("error=\"{it}\", ")).unwrap_or_default();
    let metadata = format!("{origin}/.well-known/oauth-protected-resource/mcp");
    let challenge = format!("Bearer {named}resource_metadata=\"{metadata}\", scope=\"read write\"");
    let body = json!({ "error": error.unwrap_or("unauthorized"), "error_description": why });
    (status, [(header::WWW_AUTHENTICATE, challenge)], Json(body)).into_response()
}
