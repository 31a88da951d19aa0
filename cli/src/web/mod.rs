//! `quoth web`: the page that explores the log and makes verified lookups in a browser.

mod site;

use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use quoth_client::Config;

use crate::exit::unavailable;
use crate::runtime;
pub use site::Site;

const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Arguments {
    /// The address to listen on.
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7880")]
    listen: SocketAddr,
    /// Have the page read the log at /log and the API at / of its own origin.
    #[arg(long)]
    behind_gateway: bool,
}

pub fn run(config: &Config, arguments: &Arguments) -> Result<()> {
    let site =
        if arguments.behind_gateway { Site::behind_gateway(config) } else { Site::new(config)? };
    let page = Site::built_page()?.ok_or_else(|| {
        unavailable("web/ is missing beside this program; `make web` puts it in bin/".into())
    })?;
    let listener = TcpListener::bind(arguments.listen)
        .map_err(|error| unavailable(format!("cannot listen on {}: {error}", arguments.listen)))?;
    let (address, router) = (listener.local_addr()?, site.router(Some(&page))?);

    runtime()?.block_on(async {
        let signalled = quoth_http::signalled()?;
        let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
        let server = tokio::spawn(serve(listener, router, async { drop(stopped.await) }));
        println!("listening on {address}");
        signalled.await;
        drop(stop);
        tokio::time::timeout(DRAIN_TIMEOUT, server).await.unwrap_or(Ok(Ok(())))??;
        Ok(())
    })
}

/// Serves until this process ends.
pub fn spawn(listener: TcpListener, router: Router) -> Result<()> {
    let runtime = runtime()?;
    std::thread::spawn(move || runtime.block_on(serve(listener, router, std::future::pending())));
    Ok(())
}

async fn serve(
    listener: TcpListener,
    router: Router,
    stopped: impl Future<Output = ()> + Send + 'static,
) -> std::io::Result<()> {
    listener.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(listener)?;
    let listener = axum::serve::ListenerExt::tap_io(listener, |it| drop(it.set_nodelay(true)));
    axum::serve(listener, router).with_graceful_shutdown(stopped).await
}
