//! Every route, with what it takes to use it. A handler runs only once the gate has checked that.

use axum::http::Method;
use axum::response::Response;

use super::accounts::Right;
use super::oauth;
use super::pages::{
    self, account, activity, admin, calls, chat, documents, editor, factors, graph, knowledge, record_form, records,
    review, search, sign_in,
};
use super::visit::Visit;
use crate::error::Result;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Needs {
    /// For programs: no cookie counts, so no form's token is asked for.
    Nothing,
    /// A browser, which need not be signed in.
    Browser,
    /// A sign-in, even one that has yet to enrol its second factor.
    Passphrase,
    SignIn,
    Right(Right),
}

pub struct Route {
    pub method: Method,
    pub path: &'static str,
    pub needs: Needs,
    pub(super) handle: fn(&Visit) -> Result<Response>,
}

const READ: Needs = Needs::Right(Right::Read);
const WRITE: Needs = Needs::Right(Right::Write);
const CHAT: Needs = Needs::Right(Right::Chat);
const ADMIN: Needs = Needs::Right(Right::Admin);

/// All but `/mcp`, which takes a bearer token.
pub static ROUTES: &[Route] = &[
    get("/assets/app.css", Needs::Nothing, pages::style),
    get("/assets/app.js", Needs::Nothing, pages::script),
    get("/assets/icon.svg", Needs::Nothing, pages::icon),
    get("/.well-known/oauth-protected-resource", Needs::Nothing, oauth::describe_resource),
    get("/.well-known/oauth-protected-resource/mcp", Needs::Nothing, oauth::describe_resource),
    get("/.well-known/oauth-authorization-server", Needs::Nothing, oauth::describe_server),
    get("/.well-known/oauth-authorization-server/mcp", Needs::Nothing, oauth::describe_server),
    post("/oauth/register", Needs::Nothing, oauth::register),
    post("/oauth/token", Needs::Nothing, oauth::token),
    post("/oauth/revoke", Needs::Nothing, oauth::revoke),
    get("/oauth/authorize", READ, oauth::ask_consent),
    post("/oauth/authorize", READ, oauth::take_consent),
    get("/setup", Needs::Browser, sign_in::setup_page),
    post("/setup", Needs::Browser, sign_in::set_up),
    get("/sign-in", Needs::Browser, sign_in::page),
    post("/sign-in", Needs::Browser, sign_in::with_passphrase),
    post("/sign-in/factor", Needs::Browser, sign_in::with_factor),
    post("/sign-out", Needs::Passphrase, sign_in::sign_out),
    get("/account/factor", Needs::Passphrase, factors::page),
    post("/account/factor", Needs::Passphrase, factors::enrol),
    post("/account/factor/remove", Needs::SignIn, factors::remove),
    get("/account", Needs::SignIn, account::page),
    post("/account/passphrase", Needs::SignIn, account::change_passphrase),
    post("/account/token", READ, account::make_token),
    post("/account/revoke", Needs::SignIn, account::revoke),
    get("/admin", ADMIN, admin::page),
    post("/admin/add", ADMIN, admin::add),
    post("/admin/change", ADMIN, admin::change),
    get("/", READ, activity::page),
    get("/changes/{id}", READ, activity::one_change),
    post("/confirm", WRITE, activity::confirm),
    post("/undo", WRITE, activity::undo),
    post("/review", WRITE, review::answer),
    get("/documents", READ, documents::page),
    get("/documents/", READ, documents::page),
    get("/documents/{*path}", READ, documents::page),
    get("/search", READ, search::page),
    get("/graph/{*path}", READ, graph::page),
    get("/new", WRITE, editor::new_page),
    post("/new", WRITE, editor::save),
    get("/edit/{*path}", WRITE, editor::page),
    post("/edit/{*path}", WRITE, editor::save),
    post("/preview", WRITE, editor::preview),
    get("/knowledge", READ, knowledge::page),
    get("/knowledge/calls", READ, calls::page),
    get("/knowledge/calls/{id}", READ, calls::one),
    get("/records", READ, records::overview),
    get("/records/{name}", READ, records::table),
    get("/new-record/{name}", WRITE, record_form::new_page),
    post("/new-record/{name}", WRITE, record_form::create),
    get("/record/{*path}", WRITE, record_form::page),
    post("/record/{*path}", WRITE, record_form::save),
    get("/views/{name}", READ, records::view),
    post("/views/{name}", ADMIN, records::approve),
    get("/chat", CHAT, chat::overview),
    post("/chat", CHAT, chat::act),
    get("/chat/{id}", CHAT, chat::page),
    post("/chat/{id}", CHAT, chat::act),
];

const fn get(path: &'static str, needs: Needs, handle: fn(&Visit) -> Result<Response>) -> Route {
    Route { method: Method::GET, path, needs, handle }
}

const fn post(path: &'static str, needs: Needs, handle: fn(&Visit) -> Result<Response>) -> Route {
    Route { method: Method::POST, path, needs, handle }
}
