//! The first account, and signing in: a passphrase, and then a second factor if the account has one.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use webauthn_rs::prelude::{AuthenticationResult, PasskeyAuthentication};

use super::{form, hidden, narrow, trouble};
use crate::error::{Error, Result};
use crate::ops::to_json;
use crate::web::accounts::{Account, Register, factors, passphrase};
use crate::web::visit::{Visit, redirect};

/// A browser that has given the passphrase.
pub struct Halfway {
    account: String,
    /// As it was stored then. A reset in between ends this.
    passphrase: String,
    cookie: String,
    challenge: Option<PasskeyAuthentication>,
}

pub fn setup_page(visit: &Visit) -> Result<Response> {
    ensure_invited(visit, &visit.site.store.read()?).map(|()| setup_form(visit, None))
}

fn ensure_invited(visit: &Visit, register: &Register) -> Result<()> {
    if register.accounts.is_empty() && visit.site.invitations.has(visit.field("code")) {
        return Ok(());
    }
    let next = "Sign in. If there is no account, run `rootnote user add NAME` on the server";
    Err(Error::refused("this link is used up, or not the one that was printed", next))
}

fn setup_form(visit: &Visit, error: Option<&Error>) -> Response {
    let content = html! {
        h1 { "Create the first account" }
        @if let Some(error) = error { (trouble(error)) }
        (form(visit, "/setup", html! {
            (hidden("code", visit.field("code")))
            (name_field(visit))
            (new_passphrase_field("passphrase", "Passphrase"))
            button.primary { "Create account" }
        }))
    };
    narrow(visit, "First account", content)
}

pub fn set_up(visit: &Visit) -> Result<Response> {
    ensure_invited(visit, &visit.site.store.read()?)?;
    let name = visit.field("name").trim();
    let created = passphrase::hash(visit.field("passphrase")).and_then(|hashed| {
        visit.site.store.change(|register| {
            ensure_invited(visit, register)?;
            register.add(name, hashed, None)?;
            register.sign_in(name, false)
        })
    });
    Ok(match created {
        Ok(token) => let_in(visit, &token),
        Err(error) => (StatusCode::BAD_REQUEST, setup_form(visit, Some(&error))).into_response(),
    })
}

pub fn page(visit: &Visit) -> Result<Response> {
    Ok(if visit.who.is_some() { redirect(&visit.next()) } else { passphrase_form(visit, None) })
}

fn passphrase_form(visit: &Visit, error: Option<&Error>) -> Response {
    let content = html! {
        h1 { "Sign in" }
        @if let Some(error) = error { (trouble(error)) }
        (form(visit, "/sign-in", html! {
            (hidden("next", &visit.next()))
            (name_field(visit))
            (passphrase_field("Passphrase"))
            button.primary { "Sign in" }
        }))
        p.faint { "Accounts are made and reset on the server, with " code { "rootnote user" } "." }
    };
    narrow(visit, "Sign in", content)
}

fn name_field(visit: &Visit) -> Markup {
    html! { label { "Name" input name="name" value=(visit.field("name")) autocomplete="username" autocapitalize="none" required autofocus; } }
}

pub fn passphrase_field(label: &str) -> Markup {
    html! { label { (label) input type="password" name="passphrase" autocomplete="current-password" required; } }
}

pub fn new_passphrase_field(name: &str, label: &str) -> Markup {
    html! {
        label {
            (label) span.faint { ", at least " (passphrase::SHORTEST) " characters" }
            input type="password" name=(name) autocomplete="new-password" minlength=(passphrase::SHORTEST) required;
        }
    }
}

/// For what a borrowed browser must not be enough for.
pub fn ensure_passphrase(visit: &Visit) -> Result<()> {
    let account = visit.account();
    let check = || passphrase::fits(visit.field("passphrase"), Some(&account.passphrase));
    let wrong = || Error::refused("that is not your passphrase", "Go back and try again");
    visit.site.lockouts.attempt(visit.peer, &account.name, Some(account), check)?.then_some(()).ok_or_else(wrong)
}

pub fn with_passphrase(visit: &Visit) -> Result<Response> {
    let (register, name) = (visit.site.store.read()?, visit.field("name"));
    let account = register.active(name);
    let check = || passphrase::fits(visit.field("passphrase"), account.map(|it| &*it.passphrase));
    match (visit.site.lockouts.attempt(visit.peer, name, account, check), account) {
        (Err(locked), _) => Ok(again(visit, StatusCode::TOO_MANY_REQUESTS, &locked)),
        (Ok(true), Some(account)) if account.factors.count() > 0 => factor_form(visit, account, None),
        (Ok(true), Some(account)) => finish(visit, account, false),
        _ => Ok(again(
            visit,
            StatusCode::UNAUTHORIZED,
            &Error::refused("the name or the passphrase is wrong", "Try again"),
        )),
    }
}

fn again(visit: &Visit, status: StatusCode, error: &Error) -> Response {
    (status, passphrase_form(visit, Some(error))).into_response()
}

fn factor_form(visit: &Visit, account: &Account, error: Option<&Error>) -> Result<Response> {
    let started = factors::relying_party(&visit.origin).and_then(|(party, host)| {
        let passkeys = Some(account.factors.passkeys_for(&host)).filter(|it| !it.is_empty())?;
        party.start_passkey_authentication(&passkeys).ok()
    });
    if started.is_none() && account.factors.totp.is_none() {
        return Err(Error::refused(
            "your passkeys were made under another address of this server",
            "Open it there, or run `rootnote user passwd NAME --reset-factors` on the server",
        ));
    }
    let (options, challenge) = started.unzip();
    let (name, passphrase, cookie) = (account.name.clone(), account.passphrase.clone(), visit.cookie.clone());
    let nonce = visit.site.half_signed_in.issue(Halfway { account: name, passphrase, cookie, challenge });
    let step = |content: Markup| {
        form(visit, "/sign-in/factor", html! { (hidden("nonce", &nonce)) (hidden("next", &visit.next())) (content) })
    };
    let content = html! {
        h1 { "One more step" }
        @if let Some(error) = error { (trouble(error)) }
        @if let Some(options) = options {
            (step(html! { button.primary type="button" data-get-passkey=(to_json(&options.public_key)) autofocus { "Use a passkey" } }))
        }
        @if account.factors.totp.is_some() { (step(html! { (code_field(true)) button.primary { "Sign in" } })) }
    };
    Ok(narrow(visit, "Sign in", content))
}

pub fn code_field(autofocus: bool) -> Markup {
    html! { label { "Code from your authenticator app" input name="code" inputmode="numeric" autocomplete="one-time-code" required autofocus[autofocus]; } }
}

pub fn with_factor(visit: &Visit) -> Result<Response> {
    let register = visit.site.store.read()?;
    let halfway = visit.site.half_signed_in.take(visit.field("nonce")).filter(|it| it.cookie == visit.cookie);
    let account =
        halfway.as_ref().and_then(|it| register.active(&it.account).filter(|now| now.passphrase == it.passphrase));
    let Some((halfway, account)) = halfway.zip(account) else {
        return Ok(again(visit, StatusCode::UNAUTHORIZED, &Error::refused("that sign-in has lapsed", "Start again")));
    };
    let take = |register: &mut Register| {
        let factors = &mut register.account(&account.name)?.factors;
        Ok(match visit.given("credential") {
            Some(credential) => verify_passkey(visit, &halfway, &credential).is_some_and(|it| factors.note_use(&it)),
            None => factors.totp.as_mut().is_some_and(|it| it.take(visit.field("code"))),
        })
    };
    let mut taken = Ok(false);
    let check = || {
        taken = visit.site.store.change(take);
        taken == Ok(true)
    };
    if let Err(locked) = visit.site.lockouts.attempt(visit.peer, &account.name, Some(account), check) {
        return Ok(again(visit, StatusCode::TOO_MANY_REQUESTS, &locked));
    }
    if taken? {
        return finish(visit, account, true);
    }
    let wrong = Error::refused(
        "that is wrong, or has been used already",
        "Try again; an app shows a new code every 30 seconds",
    );
    factor_form(visit, account, Some(&wrong)).map(|page| (StatusCode::UNAUTHORIZED, page).into_response())
}

fn verify_passkey(visit: &Visit, halfway: &Halfway, credential: &str) -> Option<AuthenticationResult> {
    let (party, _) = factors::relying_party(&visit.origin)?;
    party.finish_passkey_authentication(&serde_json::from_str(credential).ok()?, halfway.challenge.as_ref()?).ok()
}

fn finish(visit: &Visit, account: &Account, has_second_factor: bool) -> Result<Response> {
    let token = visit.site.store.change(|register| {
        if register.account(&account.name)?.passphrase != account.passphrase {
            return Err(Error::refused("the passphrase has just been changed", "Sign in again"));
        }
        register.sign_in(&account.name, has_second_factor)
    })?;
    Ok(let_in(visit, &token))
}

fn let_in(visit: &Visit, token: &str) -> Response {
    let mut response = redirect(&visit.next());
    visit.set_cookie(&mut response, "session", token);
    response
}

pub fn sign_out(visit: &Visit) -> Result<Response> {
    visit
        .site
        .store
        .change(|register| register.revoke_all(&visit.account().name, |it| it.id == visit.signed_in().0.id))?;
    let mut response = redirect("/sign-in");
    visit.set_cookie(&mut response, "session", "");
    Ok(response)
}
