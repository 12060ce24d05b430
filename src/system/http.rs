//! The HTTP client, as downloads and the user's endpoints share it.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use ureq::Body;
use ureq::config::ConfigBuilder;
use ureq::http::{HeaderMap, Response, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

/// A busy server is asked this many times in all.
const ATTEMPTS: u32 = 4;
const LONGEST_COMPLAINT: u64 = 64 << 10;
/// A shorter key is a placeholder, such as local servers take, and may well be an ordinary word.
const SHORTEST_KEY: usize = 8;

/// Trusts the system's certificates, so that it works behind a company's proxy.
pub fn client() -> ConfigBuilder<AgentScope> {
    // Deprecated because ring lacks post-quantum key exchange. The alternative, aws-lc, is a far heavier build.
    #[allow(deprecated)]
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    ureq::Agent::config_builder()
        .tls_config(tls.build())
        .timeout_resolve(Some(Duration::from_secs(10)))
        .timeout_connect(Some(Duration::from_secs(10)))
}

/// One route of an OpenAI-compatible server.
pub struct Service {
    agent: ureq::Agent,
    pub url: String,
    pub host: String,
    pub is_loopback: bool,
}

#[derive(Clone, Copy)]
pub struct Waits {
    pub for_a_byte: Duration,
    pub for_all: Duration,
    /// A server that asks for a longer pause is not asked again.
    pub before_retry: Duration,
}

pub enum Failure {
    Unreached(ureq::Error),
    Answered { status: u16, said: String, retry_after: Option<Duration> },
}

impl Service {
    /// `None` unless `base` is an HTTP address without a query or credentials. It may already end in the `route`.
    pub fn new(base: &str, route: &str) -> Option<Self> {
        let uri = base.parse::<Uri>().ok().filter(|it| matches!(it.scheme_str(), Some("http" | "https")))?;
        let is_plain = uri.query().is_none() && !uri.authority()?.as_str().contains('@');
        let host = uri.host().filter(|_| is_plain)?;
        let is_loopback = is_loopback(host);
        // A redirect or a proxy would take the notes to a host that nobody allowed.
        let config = client().max_redirects(0).http_status_as_error(false);
        let agent = if is_loopback { config.proxy(None) } else { config }.build().new_agent();
        let url = format!("{}{route}", base.trim_end_matches('/').trim_end_matches(route));
        Some(Self { agent, url, host: host.to_owned(), is_loopback })
    }

    /// The successful response to a JSON body, still unread.
    pub fn post(&self, body: &str, key: Option<&str>, waits: Waits) -> Result<Response<Body>, Failure> {
        let mut attempt = 0;
        loop {
            attempt += 1;
            let config = self.agent.post(&self.url).config();
            let request = config.timeout_global(Some(waits.for_all)).timeout_per_read(Some(waits.for_a_byte)).build();
            let request = key.iter().fold(request, |it, key| it.header("Authorization", format!("Bearer {key}")));
            let mut response = request.content_type("application/json").send(body).map_err(Failure::Unreached)?;
            if response.status().is_success() {
                return Ok(response);
            }
            let (status, retry_after) = (response.status().as_u16(), retry_after(response.headers()));
            let pause = retry_after.unwrap_or(Duration::from_millis(500 << attempt));
            if matches!(status, 429 | 502 | 503 | 504) && attempt < ATTEMPTS && pause <= waits.before_retry {
                std::thread::sleep(pause);
                continue;
            }
            let said = response.body_mut().with_config().limit(LONGEST_COMPLAINT).lossy_utf8(true).read_to_string();
            let said = without_quoted_key(said.unwrap_or_default().trim(), key);
            return Err(Failure::Answered { status, said, retry_after });
        }
    }
}

/// Whether the host of a URL is this machine.
pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|it| it.is_loopback())
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let given = headers.get("Retry-After")?.to_str().ok()?.trim();
    let until = || Some(jiff::fmt::rfc2822::parse(given).ok()?.timestamp().as_second() - Timestamp::now().as_second());
    given.parse().ok().or_else(until).map(|seconds: i64| Duration::from_secs(seconds.max(0).unsigned_abs()))
}

/// For any text, a person's own included.
pub fn without_key(text: &str, key: Option<&str>) -> String {
    key.filter(|it| it.len() >= SHORTEST_KEY).map_or_else(|| text.to_owned(), |key| text.replace(key, "…"))
}

/// For a server's complaint, which may quote the key that it rejects. A short one goes too, unless it is part of a word.
pub fn without_quoted_key(said: &str, key: Option<&str>) -> String {
    let Some(key) = key.filter(|it| (1..SHORTEST_KEY).contains(&it.len())) else { return without_key(said, key) };
    let (mut hidden, mut copied) = (String::new(), 0);
    for (at, _) in said.match_indices(key) {
        if !said[..at].ends_with(char::is_alphanumeric) && !said[at + key.len()..].starts_with(char::is_alphanumeric) {
            hidden.extend([&said[copied..at], "…"]);
            copied = at + key.len();
        }
    }
    hidden + &said[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hiding_a_short_key_spares_the_words_that_hold_it() {
        assert_eq!(without_quoted_key("x: context, \"x\" or x", Some("x")), "…: context, \"…\" or …");
        assert_eq!(without_quoted_key("Bearer%20sk-quokka", Some("sk-quokka")), "Bearer%20…");
    }

    #[test]
    fn a_pause_is_given_in_seconds_or_as_a_date() {
        let pause = |text: &str| {
            let headers = HeaderMap::from_iter([(ureq::http::header::RETRY_AFTER, text.parse().unwrap())]);
            retry_after(&headers).map(|it| it.as_secs())
        };
        assert_eq!([pause("7"), pause("Sun, 06 Nov 1994 08:49:37 GMT"), pause("soon")], [Some(7), Some(0), None]);
        assert!(pause("Fri, 01 Jan 2100 00:00:00 GMT").unwrap() > 86_400);
    }
}
