//! Under which names the server answers, and whom it takes a request to be from.

use std::net::{IpAddr, SocketAddr};
use std::path::Path;

use axum::http::HeaderMap;
use url::Url;

use crate::error::{Error, Result};
use crate::system::http;
use crate::vault::settings::ServeSettings;

pub struct Address {
    public: Option<Url>,
    proxies: Vec<IpAddr>,
}

impl Address {
    pub fn new(settings: ServeSettings, file: &Path) -> Result<Self> {
        let parse = |given: String| {
            bare_origin(&given).filter(|it| it.scheme() == "https").ok_or_else(|| {
                Error::refused(
                    format!("`public_url` in {} is not an HTTPS address without a path", file.display()),
                    "Write it as https://notes.example.org",
                )
            })
        };
        Ok(Self { public: settings.public_url.map(parse).transpose()?, proxies: settings.proxies })
    }

    pub fn is_public(&self) -> bool {
        self.public.is_some()
    }

    /// Passkeys need a host's name, so the usual loopback addresses are given as `localhost`.
    pub fn for_people(&self, local: SocketAddr) -> String {
        match &self.public {
            Some(public) => public.origin().ascii_serialization(),
            None if ["127.0.0.1", "::1"].contains(&&*local.ip().to_string()) => {
                format!("http://localhost:{}", local.port())
            }
            None => format!("http://{local}"),
        }
    }

    /// The origin that a request with this `Host` is served under. `None` for a name that is not ours.
    pub fn origin(&self, host: &str) -> Option<String> {
        let local = bare_origin(&format!("http://{host}")).filter(is_loopback);
        let is_named =
            |public: &&Url| local.is_some() || bare_origin(&format!("https://{host}")).as_ref() == Some(public);
        let origin = if self.is_public() { self.public.as_ref().filter(is_named) } else { local.as_ref() };
        Some(origin?.origin().ascii_serialization())
    }

    /// Each proxy appends whom it heard from, so the list is believed from its end for as long as it names proxies.
    pub fn peer(&self, connected: IpAddr, headers: &HeaderMap) -> IpAddr {
        let lists = headers.get_all("x-forwarded-for").iter().map(|it| it.to_str().unwrap_or_default());
        let earlier = lists.flat_map(|it| it.split(',')).rev().map_while(|it| it.trim().parse::<IpAddr>().ok());
        let mut chain = [connected].into_iter().chain(earlier).map(|it| it.to_canonical());
        match chain.find(|it| !self.proxies.contains(it)).unwrap_or(connected) {
            // One subscriber has a whole /64.
            IpAddr::V6(address) => IpAddr::V6((address.to_bits() >> 64 << 64).into()),
            address => address,
        }
    }
}

pub fn is_loopback(url: &Url) -> bool {
    url.host_str().is_some_and(http::is_loopback)
}

fn bare_origin(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|it| it.as_str() == it.origin().ascii_serialization() + "/")
}
