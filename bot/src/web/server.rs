//! Accepting connections. `axum::serve` has no timeouts, so a slow client could hold one for ever.

use std::{sync::Arc, time::Duration};

use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
    service::TowerToHyperService,
};
use tokio::{net::TcpListener, sync::Semaphore};

const MOST_CONNECTIONS: usize = 1024;
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
const READ_BUFFER: usize = 64 << 10;
/// How long requests under way may take once the server has been told to stop.
const DRAIN: Duration = Duration::from_secs(5);

pub(crate) async fn serve(
    listener: &TcpListener,
    router: axum::Router,
    stop: impl Future<Output = ()>,
) {
    let graceful = GracefulShutdown::new();
    let slots = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(READ_BUFFER);
    let accept = async {
        while let Ok(slot) = slots.clone().acquire_owned().await {
            let stream = match listener.accept().await {
                Ok((stream, _)) => stream,
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
            stream.set_nodelay(true).ok();
            let connection = graceful.watch(http.serve_connection(
                TokioIo::new(stream),
                TowerToHyperService::new(router.clone()),
            ));
            tokio::spawn(async move {
                connection.await.ok();
                drop(slot);
            });
        }
    };
    tokio::select! {
        () = stop => {}
        () = accept => {}
    }
    tokio::time::timeout(DRAIN, graceful.shutdown()).await.ok();
}
