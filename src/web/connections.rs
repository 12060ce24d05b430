//! Takes connections, and closes those that are slow to ask. `axum::serve` would hold them for ever.

use std::io;
use std::net::TcpListener;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use axum::http::Request;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;

use crate::system::fault;

/// For a request's headers, from the end of the last response. A proxy that keeps connections for two minutes, as Caddy
/// does, closes first, and so never sends a form into one that is closing.
const HEADER_PATIENCE: Duration = Duration::from_secs(150);

pub async fn serve(listener: TcpListener, router: Router) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let mut listener = tokio::net::TcpListener::from_std(listener)?;
    let patience = if fault("impatient-server") { Duration::from_millis(200) } else { HEADER_PATIENCE };
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(patience);
    loop {
        // Unlike the socket's own, this waits out a lack of file descriptors.
        let (stream, peer) = Listener::accept(&mut listener).await;
        let _ = stream.set_nodelay(true);
        let routes = TowerToHyperService::new(router.clone());
        let service = service_fn(move |mut request: Request<_>| {
            request.extensions_mut().insert(ConnectInfo(peer));
            routes.call(request)
        });
        tokio::spawn(http.serve_connection(TokioIo::new(stream), service));
    }
}
