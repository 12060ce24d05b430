//! A request that has passed the gate, and the replies to it.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;

use axum::body::Bytes;
use axum::http::header::{LOCATION, SET_COOKIE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use cookie::{Cookie, SameSite};

use super::accounts::grants::{Grant, SIGN_IN_LASTS};
use super::accounts::{Account, Right};
use super::{Site, secret};
use crate::error::Result;
use crate::ops::{Caller, Identity, Operation};

pub struct Visit {
    pub site: Arc<Site>,
    pub origin: String,
    pub peer: IpAddr,
    /// With its query, as it was sent.
    pub target: String,
    /// What the route's wildcard stands for, decoded.
    pub rest: String,
    /// Of the form, and then of the query.
    pub fields: Vec<(String, String)>,
    pub body: Bytes,
    /// What the form before this page had to say.
    pub notice: Option<String>,
    /// A sign-in's token, or else a random value that only ties forms to this browser.
    pub cookie: String,
    pub who: Option<(Grant, Account)>,
}

/// Marks a response whose body is this file.
#[derive(Clone)]
pub struct FileToSend(pub PathBuf);

impl Visit {
    /// Empty if it is absent.
    pub fn field(&self, name: &str) -> &str {
        self.all(name).next().unwrap_or_default()
    }

    pub fn given(&self, name: &str) -> Option<String> {
        Some(self.field(name).trim().to_owned()).filter(|it| !it.is_empty())
    }

    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        self.fields.iter().filter(move |it| it.0 == name).map(|it| it.1.as_str())
    }

    pub fn signed_in(&self) -> &(Grant, Account) {
        self.who.as_ref().expect("the gate lets no one here without a sign-in")
    }

    pub fn account(&self) -> &Account {
        &self.signed_in().1
    }

    pub fn may(&self, right: Right) -> bool {
        self.who.as_ref().is_some_and(|it| it.1.may(right))
    }

    pub fn csrf_token(&self) -> String {
        secret::hash(&format!("csrf {}", self.cookie))
    }

    pub fn caller(&self) -> Result<Caller> {
        Ok(Caller { identity: identity(&self.signed_in().0), ..self.site.backend.caller()? })
    }

    /// Runs an operation as the signed-in person.
    pub fn run<O: Operation>(&self, input: &O) -> Result<O::Output> {
        self.site.door(&self.caller()?).run(input)
    }

    /// Like [`Self::run`], for what a page needs, which is no use of the notes.
    pub fn look<O: Operation>(&self, input: &O) -> Result<O::Output> {
        self.site.door(&Caller { leaves_no_trace: true, ..self.caller()? }).run(input)
    }

    /// Not cut to what a tool may return.
    pub fn look_in_full<O: Operation>(&self, input: &O) -> Result<O::Output> {
        self.site.door(&Caller { leaves_no_trace: true, is_paged: false, ..self.caller()? }).run(input)
    }

    /// The `next` field, if that is a page of this site.
    pub fn next(&self) -> String {
        let joined = url::Url::parse(&format!("{}{}", self.origin, self.field("next"))).ok();
        let own = joined.filter(|it| it.origin().ascii_serialization() == self.origin && !it.path().starts_with("//"));
        own.map_or("/".into(), |it| it[url::Position::BeforePath..].into())
    }

    /// Goes to `page`, which then shows the notice.
    pub fn redirect_saying(&self, page: &str, notice: impl Into<String>) -> Response {
        let nonce = self.site.notices.issue(notice.into());
        let mut response = redirect(page);
        self.set_cookie(&mut response, "notice", &nonce);
        response
    }

    /// An empty value removes it.
    pub fn set_cookie(&self, response: &mut Response, purpose: &str, value: &str) {
        let seconds = if value.is_empty() { 0 } else { SIGN_IN_LASTS.as_secs() };
        let cookie = Cookie::build((cookie_name(&self.origin, purpose), value))
            .path("/")
            .http_only(true)
            .secure(self.site.address.is_public())
            // Not strict, since an app sends the person here to consent.
            .same_site(SameSite::Lax)
            .max_age(cookie::time::Duration::seconds(seconds));
        let cookie = HeaderValue::try_from(cookie.to_string()).expect("cookies hold only our own tokens");
        response.headers_mut().append(SET_COOKIE, cookie);
    }
}

/// Browsers share cookies among a host's ports, where other vaults may be served.
pub fn cookie_name(origin: &str, purpose: &str) -> String {
    let prefix = if origin.starts_with("https:") { "__Host-" } else { "" };
    format!("{prefix}rootnote-{purpose}-{}", &secret::id_from(origin)[..6])
}

/// The server's own folder and name say nothing about who is asking.
pub fn identity(grant: &Grant) -> Identity {
    Identity {
        name: Some(grant.account.clone()),
        account: Some(grant.account.clone()),
        project: None,
        folder: None,
        session: grant.session(),
        ..Identity::of_this_process()
    }
}

pub fn redirect(to: &str) -> Response {
    (StatusCode::SEE_OTHER, [(LOCATION, to)]).into_response()
}
