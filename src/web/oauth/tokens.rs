//! Gives tokens for a code or a refresh token, and takes them back.

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde_json::json;
use url::Url;

use super::consent::recipient;
use super::{asks_for_our_resource, refusal, resource};
use crate::error::Result;
use crate::web::accounts::Register;
use crate::web::accounts::grants::{ACCESS_LASTS, App, Tokens};
use crate::web::secret;
use crate::web::visit::Visit;

pub fn token(visit: &Visit) -> Result<Response> {
    if !asks_for_our_resource(visit) {
        return Ok(refusal("invalid_target", &format!("The only resource here is {}", resource(&visit.origin))));
    }
    let refresh = |register: &mut Register| {
        Ok(register.refresh(visit.field("refresh_token"), visit.field("client_id"), &resource(&visit.origin)))
    };
    let tokens = match visit.field("grant_type") {
        "authorization_code" => visit.site.store.change(|register| redeem(visit, register)),
        "refresh_token" => visit.site.store.change(refresh),
        _ => return Ok(refusal("unsupported_grant_type", "Send authorization_code or refresh_token, as a form")),
    };
    Ok(match tokens {
        Ok(Some(tokens)) => Json(json!({
            "access_token": tokens.access,
            "token_type": "Bearer",
            "expires_in": ACCESS_LASTS.as_secs(),
            "refresh_token": tokens.refresh,
            "scope": if tokens.may_write { "read write" } else { "read" },
        }))
        .into_response(),
        Ok(None) => refusal("invalid_grant", "It is unknown, used, expired or another client's. Connect again"),
        Err(error) => refusal("invalid_request", &error.with_next()),
    })
}

fn redeem(visit: &Visit, register: &mut Register) -> Result<Option<Tokens>> {
    let id = secret::id_from(visit.field("code"));
    let Some(code) = visit.site.codes.take(visit.field("code")) else {
        // A code that comes a second time has been copied.
        register.grants.retain(|it| it.id != id);
        return Ok(None);
    };
    let is_its_own = code.client_id == visit.field("client_id")
        && secret::fits(visit.field("code_verifier"), &code.challenge)
        && visit.all("redirect_uri").all(|it| Url::parse(it).is_ok_and(|it| it == code.return_address));
    let sign_in = register.grants.iter().find(|it| it.id == code.sign_in).filter(|_| is_its_own);
    let Some(account) = sign_in.map(|it| it.account.clone()) else { return Ok(None) };
    let app = App::new(&code.client_id, recipient(&code.return_address), resource(&visit.origin));
    register.connect(id, &account, &code.name, code.may_write, app)
}

pub fn revoke(visit: &Visit) -> Result<Response> {
    visit.site.store.change(|register| {
        register.revoke_by_token(visit.field("token"));
        Ok(Json(json!({})).into_response())
    })
}
