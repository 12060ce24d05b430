//! Enrolling and removing second factors.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use maud::{Markup, PreEscaped, html};
use qrcode::QrCode;
use qrcode::render::svg;
use webauthn_rs::prelude::{PasskeyRegistration, Uuid};

use super::sign_in::{code_field, ensure_passphrase};
use super::{form, hidden, narrow, trouble};
use crate::error::{Error, Result};
use crate::ops::to_json;
use crate::web::accounts::factors::{self, Authenticator, Key};
use crate::web::secret;
use crate::web::visit::Visit;

pub const TOTP: &str = "totp";
const MOST_FACTORS: usize = 20;

/// What one sign-in has been offered.
pub struct Enrolment {
    sign_in: String,
    authenticator: Authenticator,
    challenge: Option<PasskeyRegistration>,
}

pub fn page(visit: &Visit) -> Result<Response> {
    Ok(offer(visit, Authenticator::generate(), None))
}

fn offer(visit: &Visit, authenticator: Authenticator, error: Option<&Error>) -> Response {
    let (grant, account) = visit.signed_in();
    let started = factors::relying_party(&visit.origin).and_then(|(party, host)| {
        let known = account.factors.passkeys_for(&host).iter().map(|it| it.cred_id().clone()).collect();
        // Vaults on one host must differ here, or a device would replace one's passkey with the other's.
        let user = secret::hash(&format!("{} {}", account.name, account.created));
        let user = Uuid::from_slice(&user.as_bytes()[..16]).ok()?;
        party.start_passkey_registration(user, &account.name, &account.name, Some(known)).ok()
    });
    let (options, challenge) = started.unzip();
    let code = authenticator.url(&account.name).and_then(|it| QrCode::new(it).ok());
    let (picture, key) = (code.map(|it| it.render::<svg::Color<'_>>().build()), authenticator.secret.clone());
    let nonce = visit.site.enrolments.issue(Enrolment { sign_in: grant.id.clone(), authenticator, challenge });
    let step = |content: Markup| {
        form(
            visit,
            "/account/factor",
            html! { (hidden("nonce", &nonce)) (hidden("next", visit.field("next"))) (content) },
        )
    };
    let is_required = visit.site.address.is_public() && account.factors.count() == 0;
    let content = html! {
        h1 { "Add a second factor" }
        @if let Some(error) = error { (trouble(error)) }
        @if is_required { p { "This server has a public address, so every account needs one." } }
        h2 { "A passkey" }
        @match options {
            Some(options) => (step(html! { button.primary type="button" data-create-passkey=(to_json(&options.public_key)) { "Add a passkey" } })),
            None => p.faint { "Browsers offer none at an IP address. Open this server as localhost." },
        }
        @if account.factors.totp.is_none() {
            h2 { "Or an authenticator app" }
            .qr role="img" aria-label="QR code with the key" { (PreEscaped(picture.as_deref().and_then(|it| it.find("<svg").map(|at| &it[at..])).unwrap_or_default())) }
            p { "Scan that, or type the key " code #key { (key) } "." }
            (step(html! { (code_field(false)) button { "Add the app" } }))
        }
        @if is_required { (form(visit, "/sign-out", html! { button.plain { "Sign out" } })) }
    };
    narrow(visit, "Second factor", content)
}

pub fn enrol(visit: &Visit) -> Result<Response> {
    let (grant, account) = visit.signed_in();
    let enrolment = visit.site.enrolments.take(visit.field("nonce")).filter(|it| it.sign_in == grant.id);
    let mut enrolment = enrolment.ok_or_else(|| Error::refused("that page has lapsed", "Go back and reload it"))?;
    let key = visit.given("credential").and_then(|credential| {
        let (party, host) = factors::relying_party(&visit.origin)?;
        let passkey = party
            .finish_passkey_registration(&serde_json::from_str(&credential).ok()?, enrolment.challenge.as_ref()?)
            .ok()?;
        Some(Key { id: crate::system::random_id(), host, created: Timestamp::now(), passkey })
    });
    if key.is_none() && !enrolment.authenticator.take(visit.field("code")) {
        let wrong = Error::refused("that was not accepted", "Try again; for an app, check your device's clock");
        return Ok((StatusCode::BAD_REQUEST, offer(visit, enrolment.authenticator, Some(&wrong))).into_response());
    }
    let token = visit.site.store.change(|register| {
        let factors = &mut register.account(&account.name)?.factors;
        match key {
            Some(key) if factors.count() < MOST_FACTORS => factors.passkeys.push(key),
            None if factors.totp.is_none() => factors.totp = Some(enrolment.authenticator),
            _ => {
                return Err(Error::refused(
                    "an account has at most one authenticator app, and 20 factors",
                    "Remove one first",
                ));
            }
        }
        // Sign-ins by passphrase alone end here for good.
        register
            .revoke_all(&account.name, |it| it.id == grant.id || (it.is_sign_in() && account.factors.count() == 0))?;
        register.sign_in(&account.name, true)
    })?;
    let next = visit.given("next").map_or("/account".into(), |_| visit.next());
    let mut response = visit.redirect_saying(&next, "The second factor is added.");
    visit.set_cookie(&mut response, "session", &token);
    Ok(response)
}

pub fn remove(visit: &Visit) -> Result<Response> {
    ensure_passphrase(visit)?;
    visit.site.store.change(|register| {
        let factors = &mut register.account(&visit.account().name)?.factors;
        factors.totp.take_if(|_| visit.field("id") == TOTP);
        factors.passkeys.retain(|it| it.id != visit.field("id"));
        if factors.count() == 0 && visit.site.address.is_public() {
            return Err(Error::refused(
                "this server needs a second factor, and that is your last",
                "Add another first",
            ));
        }
        Ok(visit.redirect_saying("/account", "The second factor is removed."))
    })
}
