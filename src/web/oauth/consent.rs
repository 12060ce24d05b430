//! The page on which a person lets an app in.

use axum::http::header;
use axum::response::{IntoResponse, Response};
use maud::html;
use url::Url;

use super::asks_for_our_resource;
use super::clients::Client;
use crate::error::{Error, Result};
use crate::web::accounts::Right;
use crate::web::address::is_loopback;
use crate::web::gate::POLICY;
use crate::web::pages::{self, form};
use crate::web::visit::{Visit, redirect};

/// What a person has agreed to, until the app comes for its tokens.
pub struct Code {
    /// The sign-in that agreed, which must still stand by then.
    pub sign_in: String,
    pub client_id: String,
    pub name: String,
    pub return_address: Url,
    pub challenge: String,
    pub may_write: bool,
}

struct Petition<'a> {
    visit: &'a Visit,
    client: Client,
    return_address: Url,
}

impl<'a> Petition<'a> {
    /// What is wrong is told to the person. Sending it on would make this a redirect to wherever anyone has registered.
    fn of(visit: &'a Visit) -> Result<Self> {
        let refusal =
            |why: &str| Error::refused(format!("the app {why}"), "Remove the connection in the app, and add it again");
        let client = Client::with_id(visit.field("client_id")).ok_or_else(|| refusal("is not registered"))?;
        let return_address = client.return_address(visit.given("redirect_uri").as_deref());
        let return_address =
            return_address.ok_or_else(|| refusal("names a return address that it has not registered"))?;
        let flaws = [
            (visit.field("response_type") != "code", "asks for something other than a code"),
            (
                visit.field("code_challenge_method") != "S256" || visit.field("code_challenge").len() != 43,
                "does not use PKCE with S256",
            ),
            (!asks_for_our_resource(visit), "asks for a token for another server"),
        ];
        flaws.into_iter().find(|it| it.0).map_or(Ok(Self { visit, client, return_address }), |it| Err(refusal(it.1)))
    }

    fn may_write(&self) -> bool {
        let scopes = || self.visit.field("scope").split(' ');
        self.visit.may(Right::Write) && (scopes().any(|it| it == "write") || scopes().all(|it| it != "read"))
    }

    fn send_back(&self, name: &str, value: &str) -> Response {
        let mut url = self.return_address.clone();
        let state = self.visit.all("state").take(1).map(|it| ("state", it));
        url.query_pairs_mut().append_pair(name, value).extend_pairs(state).append_pair("iss", &self.visit.origin);
        redirect(url.as_str())
    }
}

/// Who gets the code, as a person would recognise it.
pub fn recipient(return_address: &Url) -> String {
    match return_address.host_str() {
        _ if is_loopback(return_address) => "a program on your device".into(),
        Some(host) if return_address.scheme() == "https" => host.into(),
        _ => format!("the app for {}: links", return_address.scheme()),
    }
}

pub fn ask_consent(visit: &Visit) -> Result<Response> {
    let petition = Petition::of(visit)?;
    let content = html! {
        h1 { "Connect “" bdi { (petition.client.name()) } "”?" }
        p { "An app chooses its own name. Access will go to " strong { (recipient(&petition.return_address)) } "." }
        p { "It will see every note in " strong { (visit.site.vault.name()) } ", as " strong { (visit.account().name) } ". "
            "You can revoke that on your account's page." }
        (form(visit, &visit.target, html! {
            fieldset {
                legend { "It may" }
                label.choice { input type="radio" name="access" value="read" checked[!petition.may_write()]; "Read" }
                @if petition.may_write() {
                    label.choice { input type="radio" name="access" value="write" checked; "Read and write. Each change can be undone." }
                }
            }
            .actions { button.primary name="answer" value="allow" { "Allow" } button name="answer" value="deny" { "Deny" } }
        }))
    };
    // Browsers hold `form-action` against the redirect to the app too.
    Ok(([(header::CONTENT_SECURITY_POLICY, POLICY)], pages::narrow(visit, "Connect an app", content)).into_response())
}

pub fn take_consent(visit: &Visit) -> Result<Response> {
    let petition = Petition::of(visit)?;
    if visit.field("answer") != "allow" {
        return Ok(petition.send_back("error", "access_denied"));
    }
    let code = visit.site.codes.issue(Code {
        sign_in: visit.signed_in().0.id.clone(),
        client_id: visit.field("client_id").into(),
        name: petition.client.name(),
        return_address: petition.return_address.clone(),
        challenge: visit.field("code_challenge").into(),
        may_write: visit.field("access") == "write" && petition.may_write(),
    });
    Ok(petition.send_back("code", &code))
}
