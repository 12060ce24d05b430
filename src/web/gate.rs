//! The checks that every request passes, and the headers that every response gets.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{ConnectInfo, Request, State};
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, any, on};
use axum::{Extension, Router};
use cookie::Cookie;
use percent_encoding::percent_decode_str;
use tower_http::services::ServeFile;

use super::accounts::Right;
use super::accounts::grants::Kind;
use super::routes::{Needs, ROUTES, Route};
use super::visit::{FileToSend, Visit, cookie_name, redirect};
use super::{Site, pages, remote, secret};
use crate::error::{Error, Result};
use crate::note::links::in_url;
use crate::ops::LARGEST_REQUEST;

const LARGEST_FORM: usize = 64 << 10;
/// A record's form has two for each of up to 600 fields.
const MOST_FIELDS: usize = 1_300;
const BODY_PATIENCE: Duration = Duration::from_secs(120);

/// No inline script or style, and nothing from elsewhere.
pub const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    media-src 'self'; connect-src 'self'; base-uri 'none'; frame-ancestors 'none'";

/// The origin that a request is served under.
#[derive(Clone)]
pub struct Origin(pub String);

pub fn router(site: Arc<Site>) -> Router {
    static MISSING: Route = Route { method: Method::GET, path: "", needs: Needs::Browser, handle: pages::missing };
    let handler = |route: &'static Route| {
        move |State(site), Extension(origin), ConnectInfo(peer), request| admit(site, route, origin, peer, request)
    };
    let router = ROUTES.iter().fold(Router::new(), |router, route| {
        let method = if route.method == Method::GET { MethodFilter::GET } else { MethodFilter::POST };
        router.route(route.path, on(method, handler(route)))
    });
    router
        .route("/mcp", any(remote::answer))
        .fallback(handler(&MISSING))
        .layer(middleware::from_fn_with_state(Arc::clone(&site), guard))
        .with_state(site)
}

/// Keeps out pages from elsewhere, also under a name that they have pointed at this machine.
async fn guard(State(site): State<Arc<Site>>, mut request: Request, next: Next) -> Response {
    let sender = request.headers().get(header::ORIGIN).cloned();
    let mut response = match site.address.origin(text(request.headers(), header::HOST)) {
        None => {
            let why = "This server does not go by that name. Open it as localhost, or set `public_url` under [serve].";
            (StatusCode::FORBIDDEN, why).into_response()
        }
        Some(origin) if sender.is_some_and(|it| it != origin) => {
            (StatusCode::FORBIDDEN, format!("Only pages of {origin} may send this. Open it there.")).into_response()
        }
        Some(origin) => {
            request.extensions_mut().insert(Origin(origin));
            next.run(request).await
        }
    };
    let usual = [
        ("cache-control", "no-store"),
        ("x-content-type-options", "nosniff"),
        ("x-frame-options", "DENY"),
        ("referrer-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
    ];
    let headers = response.headers_mut();
    for (name, value) in
        usual.into_iter().chain(site.address.is_public().then_some(("strict-transport-security", "max-age=31536000")))
    {
        headers.insert(name, HeaderValue::from_static(value));
    }
    let policy = || HeaderValue::try_from(format!("{POLICY}; form-action 'self'")).expect("the policy is ASCII");
    headers.entry(header::CONTENT_SECURITY_POLICY).or_insert_with(policy);
    response
}

pub fn text(headers: &HeaderMap, name: HeaderName) -> &str {
    headers.get(name).and_then(|it| it.to_str().ok()).unwrap_or_default()
}

/// A body that says it is too long is refused unread.
pub async fn read_body(body: Body, limit: usize) -> Result<Bytes, (StatusCode, String)> {
    let too_large = || {
        let limit = if limit < 1 << 20 { format!("{} KB", limit >> 10) } else { format!("{} MB", limit >> 20) };
        (StatusCode::PAYLOAD_TOO_LARGE, format!("The request is over the limit of {limit}. Send less at once."))
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let read = tokio::time::timeout(BODY_PATIENCE, axum::body::to_bytes(body, limit)).await;
    read.map_err(|_| (StatusCode::REQUEST_TIMEOUT, "The request never ended. Send it again.".into()))?
        .map_err(|_| too_large())
}

async fn admit(site: Arc<Site>, route: &'static Route, origin: Origin, peer: SocketAddr, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let may_hold_a_note = matches!(route.needs, Needs::Right(Right::Write | Right::Chat));
    // Strangers must not be able to fill the memory. A draft whose sign-in has lapsed is still in its browser.
    let is_strangers = may_hold_a_note && !body.is_end_stream() && !has_sign_in(&site, &head, &origin.0);
    let body =
        match read_body(body, if may_hold_a_note && !is_strangers { LARGEST_REQUEST } else { LARGEST_FORM }).await {
            Ok(body) => body,
            Err(_) if is_strangers => {
                let why = "You are not signed in. Open the start page in another tab, and then go back and try again.";
                return (StatusCode::UNAUTHORIZED, why).into_response();
            }
            Err(refusal) => return refusal.into_response(),
        };
    if memchr::memchr_iter(b'&', &body).nth(MOST_FIELDS - 1).is_some() {
        let why = "The form is over the limit of 1,300 fields, so nothing was written. Change the note in the editor.";
        return (StatusCode::PAYLOAD_TOO_LARGE, why).into_response();
    }
    let answered = tokio::task::spawn_blocking(move || (answer(site, route, origin.0, peer, &head, body), head)).await;
    let Ok((mut response, head)) = answered else {
        return (StatusCode::INTERNAL_SERVER_ERROR, "rootnote failed on this request. Its log says why.")
            .into_response();
    };
    let Some(FileToSend(file)) = response.extensions_mut().remove() else { return response };
    match ServeFile::new(file).try_call(Request::from_parts(head, Body::empty())).await {
        Ok(mut sent) => {
            sent.headers_mut().extend(std::mem::take(response.headers_mut()));
            sent.map(Body::new)
        }
        Err(cause) => (StatusCode::INTERNAL_SERVER_ERROR, format!("The file cannot be read: {cause}")).into_response(),
    }
}

fn cookie(head: &Parts, origin: &str, purpose: &str) -> Option<String> {
    let all = head.headers.get_all(header::COOKIE).iter().map(|it| String::from_utf8_lossy(it.as_bytes()));
    let (mut cookies, name) = (all.flat_map(Cookie::split_parse).flatten(), cookie_name(origin, purpose));
    cookies.find(|it| it.name() == name && !it.value().is_empty()).map(|it| it.value().to_owned())
}

fn has_sign_in(site: &Site, head: &Parts, origin: &str) -> bool {
    let (Some(token), Ok(register)) = (cookie(head, origin, "session"), site.store.read()) else { return false };
    register.holder(&token).is_some_and(|(grant, _)| grant.is_sign_in())
}

fn answer(site: Arc<Site>, route: &Route, origin: String, peer: SocketAddr, head: &Parts, body: Bytes) -> Response {
    let cookie = |purpose| cookie(head, &origin, purpose);
    let (known, notice) = (cookie("session"), cookie("notice").filter(|_| head.method == Method::GET));
    let query = head.uri.query().unwrap_or_default().as_bytes();
    let fields = url::form_urlencoded::parse(&body).chain(url::form_urlencoded::parse(query).take(MOST_FIELDS));
    let rest = route.path.find('{').and_then(|at| head.uri.path().get(at..)).unwrap_or_default();
    let mut visit = Visit {
        peer: site.address.peer(peer.ip(), &head.headers),
        target: head.uri.path_and_query().map_or("/", |it| it.as_str()).into(),
        rest: percent_decode_str(rest).decode_utf8_lossy().into(),
        fields: fields.map(|it| (it.0.into(), it.1.into())).collect(),
        notice: notice.and_then(|it| site.notices.take(&it)),
        cookie: known.clone().unwrap_or_else(secret::random),
        who: None,
        body: body.clone(),
        origin,
        site,
    };
    let mut response = check(route, &mut visit)
        .and_then(|refusal| refusal.map_or_else(|| (route.handle)(&visit), Ok))
        .unwrap_or_else(|error| pages::failure(&visit, pages::status_of(&error), &error));
    if known.is_none()
        && route.needs == Needs::Browser
        && !response.headers().contains_key(header::SET_COOKIE)
        && !route.path.is_empty()
    {
        visit.set_cookie(&mut response, "session", &visit.cookie);
    }
    if visit.notice.is_some() {
        visit.set_cookie(&mut response, "notice", "");
    }
    response
}

/// Finds out who is asking, and gives the refusal if the route is not for them.
fn check(route: &Route, visit: &mut Visit) -> Result<Option<Response>> {
    if route.needs == Needs::Nothing {
        return Ok(None);
    }
    let register = visit.site.store.read()?;
    let holder = register.holder(&visit.cookie).filter(|it| it.0.is_sign_in());
    let has_second_factor = holder.is_some_and(|it| matches!(it.0.kind, Kind::SignIn { has_second_factor: true }));
    // A sign-in by passphrase alone ends once the account has something better.
    let holder = holder.filter(|it| has_second_factor || it.1.factors.count() == 0);
    visit.who = holder.map(|(grant, account)| (grant.clone(), account.clone()));

    let (visit, is_form) = (&*visit, route.method == Method::POST);
    let refuse =
        |status, message: &str, next: &str| Some(pages::failure(visit, status, &Error::refused(message, next)));
    let first_go_to = |page: &str, message: &str| match is_form {
        true => refuse(
            StatusCode::UNAUTHORIZED,
            message,
            "Open the start page in another tab, and then go back and try again",
        ),
        false => Some(redirect(&format!("{page}?next={}", in_url(&visit.target)))),
    };
    let lacks_factor = visit.site.address.is_public() && !has_second_factor;
    Ok(match route.needs {
        needs if needs != Needs::Browser && visit.who.is_none() => first_go_to("/sign-in", "you are not signed in"),
        Needs::SignIn | Needs::Right(_) if lacks_factor => {
            first_go_to("/account/factor", "your account needs a second factor")
        }
        Needs::Right(right) if !visit.may(right) => refuse(
            StatusCode::FORBIDDEN,
            &format!("your account lacks the capability {}", right.name()),
            "Ask an admin for it",
        ),
        _ if is_form && !secret::fits(visit.field("csrf"), &secret::hash(&visit.csrf_token())) => refuse(
            StatusCode::FORBIDDEN,
            "that form is from another sign-in or another site",
            "Go back, reload the page and try again",
        ),
        _ => None,
    })
}
