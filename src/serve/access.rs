//! Who may call. The API has no authentication, so a web page must not reach it through its visitor's browser.

use crate::error::{Error, Result};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Uri, header};
use std::net::IpAddr;

pub(super) struct Access {
    allows_any: bool,
    /// As a browser sends them: lower case, with no path and no default port.
    origins: Vec<String>,
    hosts: Vec<String>,
    on_loopback: bool,
}

impl Access {
    pub fn new(allowed: &[String], on_loopback: bool) -> Result<Self> {
        let mut access = Self { allows_any: false, origins: Vec::new(), hosts: Vec::new(), on_loopback };
        for written in allowed {
            if written == "*" {
                access.allows_any = true;
                continue;
            }
            let (origin, host) = origin_and_host(written).ok_or_else(|| {
                Error::new(format!("`{written}` is not an origin"))
                    .fix("give --allow-origin a scheme and a host, such as http://localhost:3000")
            })?;
            access.origins.push(origin);
            access.hosts.push(host);
        }
        Ok(access)
    }

    pub fn allows_pages(&self) -> bool {
        self.allows_any || !self.origins.is_empty()
    }

    pub fn allows_origin(&self, origin: &HeaderValue) -> bool {
        self.allows_any
            || self.origins.iter().any(|allowed| origin.as_bytes().eq_ignore_ascii_case(allowed.as_bytes()))
    }

    /// Why the request is refused, if it is.
    pub fn objection(&self, headers: &HeaderMap) -> Option<String> {
        let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
        for origin in headers.get_all(header::ORIGIN) {
            if !self.allows_origin(origin) && !is_own_origin(origin, headers) {
                return Some(format!(
                    "pages from {0} may not call this server: start it with --allow-origin {0}",
                    text(origin)
                ));
            }
        }
        // A page can point its own name at 127.0.0.1, and its GET requests then carry no Origin.
        let host = headers.get_all(header::HOST).iter().find(|host| !self.allows_host(host))?;
        Some(format!("this server is not {0}: start it with --allow-origin http://{0}", text(host)))
    }

    fn allows_host(&self, host: &HeaderValue) -> bool {
        let is_allowed = |host: Authority| {
            is_loopback(&host) || self.hosts.iter().any(|name| name.eq_ignore_ascii_case(host.host()))
        };
        !self.on_loopback || self.allows_any || Authority::try_from(host.as_bytes()).is_ok_and(is_allowed)
    }
}

fn origin_and_host(written: &str) -> Option<(String, String)> {
    let uri: Uri = written.to_lowercase().parse().ok()?;
    let (scheme, host) = (uri.scheme_str()?, uri.host()?);
    if uri.path() != "/" || uri.query().is_some() || host.contains('*') {
        return None;
    }
    let origin = match (scheme, uri.port_u16()) {
        ("http", Some(80)) | ("https", Some(443)) | (_, None) => format!("{scheme}://{host}"),
        (_, Some(port)) => format!("{scheme}://{host}:{port}"),
    };
    Some((origin, host.into()))
}

fn address(host: &Authority) -> Option<IpAddr> {
    host.host().trim_matches(['[', ']']).parse().ok()
}

fn is_loopback(host: &Authority) -> bool {
    host.host().eq_ignore_ascii_case("localhost") || address(host).is_some_and(|ip| ip.is_loopback())
}

/// Only a host that nobody else can point here counts as the server's own.
fn is_own_origin(origin: &HeaderValue, headers: &HeaderMap) -> bool {
    let host = headers.get(header::HOST).map(HeaderValue::as_bytes);
    let own = origin.as_bytes().strip_prefix(b"http://").filter(|origin| Some(*origin) == host);
    own.and_then(|host| Authority::try_from(host).ok())
        .is_some_and(|host| is_loopback(&host) || address(&host).is_some())
}
