//! A person's own account: what it has let in, its second factors and its passphrase.

use axum::response::Response;
use maud::{Markup, html};

use super::factors::TOTP;
use super::sign_in::{ensure_passphrase, new_passphrase_field, passphrase_field};
use super::{form, hidden, narrow, time};
use crate::error::Result;
use crate::web::accounts::grants::{Grant, Kind};
use crate::web::accounts::{Right, passphrase};
use crate::web::oauth;
use crate::web::visit::Visit;

pub fn page(visit: &Visit) -> Result<Response> {
    let (account, register) = (visit.account(), visit.site.store.read()?);
    let own = register.grants.iter().rev().filter(|it| it.account == account.name);
    let (browsers, others): (Vec<_>, Vec<_>) = own.partition(|it| it.is_sign_in());
    let content = html! {
        .heading { h1 { (account.name) } (form(visit, "/sign-out", html! { button { "Sign out" } })) }
        p { @for right in &account.capabilities { span.badge { (right.name()) } " " } }

        h2 { "Apps and tokens" }
        p { "To connect an agent, give it the address " code { (oauth::resource(&visit.origin)) } "." }
        ul.rows { @for grant in others { (row(visit, grant)) } }
        @if visit.may(Right::Read) {
            details { summary { "New personal token" }
                (form(visit, "/account/token", html! {
                    label { "Name, as its changes will show it" input name="name" required; }
                    @if visit.may(Right::Write) { label.choice { input type="checkbox" name="write"; "It may write" } }
                    button { "Create token" }
                }))
            }
        }

        h2 { "Second factors" }
        ul.rows {
            @if account.factors.totp.is_some() { (factor(visit, TOTP, html! { "Authenticator app" })) }
            @for key in &account.factors.passkeys { (factor(visit, &key.id, html! { "Passkey " span.faint { "for " (key.host) ", " (time(key.created)) } })) }
        }
        p { a.button href="/account/factor" { "Add a second factor" } }

        h2 { "Sign-ins" }
        ul.rows { @for grant in browsers { (row(visit, grant)) } }
        details { summary { "Change the passphrase" }
            (form(visit, "/account/passphrase", html! {
                (passphrase_field("Current passphrase")) (new_passphrase_field("new", "New passphrase")) button { "Change" }
            }))
        }
    };
    Ok(super::page(visit, "Account", content))
}

fn row(visit: &Visit, grant: &Grant) -> Markup {
    let access = if grant.may_write { "reads and writes" } else { "reads" };
    let is_this = grant.id == visit.signed_in().0.id;
    html! {
        li {
            span {
                bdi { (if is_this { "This browser" } else { &grant.name }) } " "
                span.faint {
                    @match &grant.kind {
                        Kind::App(app) => { (app.returns_to) ", " (access) ", " },
                        Kind::Personal => { "personal token, " (access) ", " },
                        Kind::SignIn { .. } => {},
                    }
                    (time(grant.created))
                }
            }
            @if !is_this { (form(visit, "/account/revoke", html! { (hidden("id", &grant.id)) button { "Revoke" } })) }
        }
    }
}

fn factor(visit: &Visit, id: &str, label: Markup) -> Markup {
    let removal = html! { (hidden("id", id)) (passphrase_field("Passphrase")) button { "Remove it" } };
    html! { li { span { (label) } details { summary { "Remove" } (form(visit, "/account/factor/remove", removal)) } } }
}

pub fn change_passphrase(visit: &Visit) -> Result<Response> {
    let hashed = ensure_passphrase(visit).and_then(|()| passphrase::hash(visit.field("new")))?;
    let (own, account) = visit.signed_in();
    visit.site.store.change(|register| {
        register.account(&account.name)?.passphrase = hashed;
        register.revoke_all(&account.name, |it| it.is_sign_in() && it.id != own.id)
    })?;
    Ok(visit.redirect_saying("/account", "The passphrase is changed, and other browsers are signed out."))
}

pub fn make_token(visit: &Visit) -> Result<Response> {
    let (name, may_write) = (visit.field("name"), visit.given("write").is_some());
    let token = visit.site.store.change(|it| it.personal_token(&visit.account().name, name, may_write))?;
    let content = html! {
        h1 { "Your token" }
        p { "It is shown only this once. Send it to " code { (oauth::resource(&visit.origin)) } " as " code { "Authorization: Bearer" } "." }
        p { code #token { (token) } }
        p { a.button href="/account" { "Done" } }
    };
    Ok(narrow(visit, "Your token", content))
}

pub fn revoke(visit: &Visit) -> Result<Response> {
    visit.site.store.change(|it| it.revoke_all(&visit.account().name, |it| it.id == visit.field("id")))?;
    Ok(visit.redirect_saying("/account", "It is revoked."))
}
