//! Accepts connections, closes idle ones, and stops when asked.

use super::access::Access;
use super::http::refusal;
use crate::error::Result;
use axum::Router;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use hyper::body::Incoming;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;
use tower_http::cors::{AllowHeaders, AllowMethods, AllowOrigin, CorsLayer};
use tower_http::timeout::TimeoutBody;

/// How long a shutdown waits for requests under way, before it seals the ledger without them.
const GRACE: Duration = Duration::from_secs(3);
const STOP_POLL: Duration = Duration::from_millis(25);

pub(super) struct Acceptor {
    pub socket: std::net::TcpListener,
    pub access: Arc<Access>,
    pub idle_timeout: Duration,
}

impl Acceptor {
    pub fn serve_until(self, router: Router, should_stop: impl Fn() -> bool) -> Result<()> {
        self.socket.set_nonblocking(true)?;
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(rayon::current_num_threads())
            .enable_all()
            .build()?;
        let served = runtime.block_on(self.accept(router, should_stop));
        runtime.shutdown_timeout(GRACE);
        served
    }

    async fn accept(self, router: Router, should_stop: impl Fn() -> bool) -> Result<()> {
        let Self { socket, access, idle_timeout } = self;
        survive_file_size_limit()?;
        let (socket, connections) = (TcpListener::from_std(socket)?, GracefulShutdown::new());
        let router = TowerToHyperService::new(with_cors(router, access.clone()));
        let service = service_fn(move |request: hyper::Request<Incoming>| {
            let answer = match access.objection(request.headers()) {
                Some(objection) => Err(refusal(StatusCode::FORBIDDEN, objection)),
                None => Ok(router.call(request.map(|body| TimeoutBody::new(idle_timeout, body)))),
            };
            async move {
                match answer {
                    Ok(routed) => routed.await,
                    Err(refused) => Ok(refused.into_response()),
                }
            }
        });
        let mut http = hyper::server::conn::http1::Builder::new();
        // This also runs between the requests of one connection.
        http.timer(TokioTimer::new()).header_read_timeout(idle_timeout);
        while !should_stop() {
            match tokio::time::timeout(STOP_POLL, socket.accept()).await {
                Ok(Ok((stream, _))) => {
                    let connection = http.serve_connection(TokioIo::new(stream), service.clone());
                    tokio::spawn(connections.watch(connection));
                }
                // Out of file descriptors, most likely. Idle connections will give some back.
                Ok(Err(_)) => tokio::time::sleep(STOP_POLL).await,
                Err(_nobody_came) => {}
            }
        }
        drop(socket);
        drop(tokio::time::timeout(GRACE, connections.shutdown()).await);
        Ok(())
    }
}

fn with_cors(router: Router, access: Arc<Access>) -> Router {
    if !access.allows_pages() {
        return router;
    }
    let cors = CorsLayer::new()
        .allow_origin(AllowOrigin::predicate(move |origin, _| access.allows_origin(origin)))
        .allow_methods(AllowMethods::mirror_request())
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([axum::http::header::RETRY_AFTER]);
    router.layer(cors)
}

/// By default SIGXFSZ kills a process whose file reaches its size limit. With a handler the write fails instead.
fn survive_file_size_limit() -> Result<()> {
    #[cfg(unix)]
    {
        const SIGXFSZ: i32 = 25;
        drop(tokio::signal::unix::signal(tokio::signal::unix::SignalKind::from_raw(SIGXFSZ))?);
    }
    Ok(())
}
