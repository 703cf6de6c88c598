//! Sends one probe, waits out a rate limit, and says why a connection failed.

use super::Options;
use crate::error::{Error, InFile, Result};
use crate::job::Watch;
use serde_json::Value;
use std::io::ErrorKind as Io;
use std::path::Path;
use std::time::{Duration, Instant};
use ureq::http::{HeaderMap, HeaderName, HeaderValue, Uri, header};
use ureq::tls::{PemItem, RootCerts, TlsConfig};

const PATH: &str = "/v1/memt/deliberate";
const REPLY_BYTES_MAX: u64 = 4 << 20;
/// With no `Retry-After` the waits double from one second, and seven of them outlast a window of two minutes.
const RETRIES_MAX: u32 = 7;
const WAIT_MAX: Duration = Duration::from_secs(15 * 60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const CANCEL_POLL: Duration = Duration::from_millis(50);

pub(super) struct Client {
    agent: ureq::Agent,
    url: Uri,
    headers: HeaderMap,
    timeout: Duration,
}

pub(super) struct HttpReply {
    pub status: u16,
    /// `None` unless it is a JSON object.
    pub body: Option<Value>,
    /// Where a redirect leads.
    pub location: Option<String>,
    pub retry_after: Option<Duration>,
}

/// A request that got no reply.
pub(super) struct NoReply {
    pub error: Error,
    /// Whether something took the request and is still at it, as a slow broker would be.
    pub is_slow: bool,
}

impl HttpReply {
    pub fn asks_to_wait(&self) -> bool {
        self.status == 429 || self.status == 503 && self.retry_after.is_some()
    }
}

impl Client {
    /// It talks to this URL alone: no proxy, and no redirect.
    #[expect(deprecated, reason = "the other provider adds minutes of C to the first build")]
    pub fn new(url: &str, options: &Options) -> Result<Self> {
        let url = endpoint(url)?;
        let roots = match &options.ca {
            Some(_) if url.scheme_str() != Some("https") => {
                return Err(Error::new("--ca has no effect on a URL that is not https").fix("leave it out"));
            }
            Some(path) => authorities(path).in_file(path)?,
            None => RootCerts::WebPki,
        };
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into())
            .root_certs(roots);
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .max_redirects(0)
            // A connection kept through a wait may have been closed, which would look like a broker that is down.
            .max_idle_connections(0)
            .timeout_global(Some(options.timeout))
            .timeout_connect(Some(CONNECT_TIMEOUT.min(options.timeout / 2)))
            .tls_config(tls.build());
        Ok(Self {
            agent: config.build().into(),
            url,
            headers: headers(&options.headers)?,
            timeout: options.timeout,
        })
    }

    /// Sends the request again for as long as the broker asks us to wait. `None` if the job was cancelled.
    pub fn send(&self, request: &Value, watch: &Watch) -> Option<Result<HttpReply, NoReply>> {
        let mut retries = 0;
        loop {
            let reply = match self.post_unless_cancelled(request, watch)? {
                Ok(reply) => reply,
                Err(error) => {
                    return Some(Err(NoReply { error: self.explain(&error), is_slow: is_slow(&error) }));
                }
            };
            let wait = reply.retry_after.unwrap_or(Duration::from_secs(1 << retries));
            if !reply.asks_to_wait() || retries == RETRIES_MAX || wait > WAIT_MAX {
                return Some(Ok(reply));
            }
            // A wait that was rounded down to no time at all would use up the retries at once.
            let until = Instant::now() + wait.max(Duration::from_millis(100 << retries.min(3)));
            while let Some(left) = until.checked_duration_since(Instant::now()) {
                watch.check().ok()?;
                std::thread::sleep(left.min(CANCEL_POLL));
            }
            retries += 1;
        }
    }

    /// A reply may take minutes, so it is awaited on a thread that a cancelled job leaves behind.
    fn post_unless_cancelled(
        &self,
        request: &Value,
        watch: &Watch,
    ) -> Option<Result<HttpReply, ureq::Error>> {
        let mut post = self.agent.post(&self.url).content_type("application/json");
        post.headers_mut().into_iter().for_each(|headers| headers.extend(self.headers.clone()));
        let (body, (done, reply)) = (request.to_string(), std::sync::mpsc::channel());
        std::thread::spawn(move || done.send(post.send(body).and_then(read)));
        while watch.check().is_ok() {
            if let Ok(reply) = reply.recv_timeout(CANCEL_POLL) {
                return Some(reply);
            }
        }
        None
    }

    fn explain(&self, error: &ureq::Error) -> Error {
        let host = self.url.authority().map_or("", |authority| authority.as_str());
        let io = if let ureq::Error::Io(io) = error { Some(io) } else { None };
        let tls = match error {
            ureq::Error::Rustls(tls) => Some(tls),
            _ => io.and_then(|io| io.get_ref()?.downcast_ref::<rustls::Error>()),
        };
        let (cause, fix) = match (error, tls, io.map(std::io::Error::kind)) {
            (_, Some(rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer)), _) => (
                "the broker's TLS certificate is signed by an authority that we do not know".into(),
                "give that authority's certificate with --ca FILE",
            ),
            // rustls has no variant of its own for this, though `openssl req -x509` makes it common.
            (_, Some(why), _) if why.to_string().contains("CaUsedAsEndEntity") => (
                "the broker's TLS certificate is an authority's, which cannot also be a server's".into(),
                "give the broker a certificate with CA:FALSE, and its signer's to --ca",
            ),
            (_, Some(rustls::Error::InvalidCertificate(why)), _) => (
                format!("the broker's TLS certificate is not valid: {why}"),
                "use the name that the certificate is for, and give its authority's certificate with --ca FILE",
            ),
            (_, Some(rustls::Error::InvalidMessage(_)), _) => {
                (format!("{host} does not speak TLS"), "try the URL with http://")
            }
            (_, Some(why), _) => {
                (format!("the TLS handshake failed: {why}"), "check the broker's TLS settings")
            }
            (ureq::Error::Timeout(ureq::Timeout::Connect), ..) => (
                format!("connecting to {host} timed out"),
                "check the URL's scheme and port, and any firewall",
            ),
            (ureq::Error::Timeout(_), ..) => (
                format!("the request timed out: no reply came within {} s", self.timeout.as_secs()),
                "raise --timeout",
            ),
            (ureq::Error::BodyExceedsLimit(_), ..) => {
                ("the reply is over the limit of 4 MiB".into(), "check the URL")
            }
            (ureq::Error::Protocol(why), ..) => {
                (format!("the reply is not HTTP: {why}"), "check the URL's scheme and port")
            }
            (_, _, Some(Io::ConnectionRefused)) => (
                format!("connection refused: nothing is listening at {host}"),
                "start the broker, or check the port",
            ),
            (
                _,
                _,
                Some(Io::ConnectionReset | Io::ConnectionAborted | Io::BrokenPipe | Io::UnexpectedEof),
            ) => (
                "the broker closed the connection before its reply was complete".into(),
                "look at the broker's log, and check whether it expects https://",
            ),
            _ => (format!("{host} could not be reached: {error}"), "check the host's name and the network"),
        };
        Error::new(cause).fix(fix)
    }
}

fn is_slow(error: &ureq::Error) -> bool {
    matches!(
        error,
        ureq::Error::Timeout(ureq::Timeout::Global | ureq::Timeout::RecvResponse | ureq::Timeout::RecvBody)
    )
}

fn read(mut response: ureq::http::Response<ureq::Body>) -> Result<HttpReply, ureq::Error> {
    let body = response.body_mut().with_config().limit(REPLY_BYTES_MAX).read_to_vec()?;
    let text = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
    Ok(HttpReply {
        status: response.status().as_u16(),
        body: serde_json::from_slice(&body).ok().filter(Value::is_object),
        location: text(header::LOCATION).map(Into::into),
        retry_after: text(header::RETRY_AFTER).and_then(retry_after),
    })
}

/// Seconds, or a date.
fn retry_after(text: &str) -> Option<Duration> {
    if let Ok(seconds) = text.trim().parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
    Some(date.duration_since(jiff::Timestamp::now()).try_into().unwrap_or_default())
}

fn endpoint(url: &str) -> Result<Uri> {
    let base = url.trim_end_matches('/').trim_end_matches(PATH);
    let parsed = format!("{base}{PATH}").parse::<Uri>().ok();
    parsed
        .filter(|url| matches!(url.scheme_str(), Some("http" | "https")) && url.query().is_none())
        .ok_or_else(|| {
            Error::new(format!("`{url}` is not a broker's URL")).fix("give one such as http://127.0.0.1:4005")
        })
}

fn headers(given: &[(String, String)]) -> Result<HeaderMap> {
    let header = |(name, value): &(String, String)| {
        // The value may be a secret, so the message leaves it out.
        (HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok())).ok_or_else(|| {
            Error::new(format!("the header `{name}` has a character that HTTP does not allow"))
        })
    };
    given.iter().map(header).collect()
}

fn authorities(path: &Path) -> Result<RootCerts> {
    let mut certificates = Vec::new();
    for item in ureq::tls::parse_pem(crate::files::read_text(path)?.as_bytes()) {
        if let PemItem::Certificate(certificate) = item.map_err(Error::new)? {
            certificates.push(certificate);
        }
    }
    if certificates.is_empty() {
        return Err(
            Error::new("this file holds no certificate").fix("give the authority's certificate in PEM form")
        );
    }
    Ok(certificates.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        assert_eq!(retry_after("60"), Some(Duration::from_secs(60)));
        assert_eq!(retry_after("Sun, 06 Nov 1994 08:49:37 GMT"), Some(Duration::ZERO));
        assert!(retry_after("Fri, 31 Dec 2100 23:59:59 GMT") > Some(WAIT_MAX));
        assert_eq!([retry_after("soon"), retry_after("-1")], [None, None]);
    }
}
