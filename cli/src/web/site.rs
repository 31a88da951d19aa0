//! What is served: the page's files, the public part of the configuration, and a folder log.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use axum::http::{HeaderName, HeaderValue, Uri};
use axum::routing::get;
use axum::{Json, Router};
use quoth_client::{Config, Servers};
use quoth_merkle_commit::io::LogSource;
use serde_json::json;
use tower_http::cors::{AllowOrigin, CorsLayer};
use tower_http::services::{ServeDir, ServeFile};
use tower_http::set_header::SetResponseHeaderLayer;

/// Allows no inline script or style, and nothing from another origin but the log and the replies.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; \
    style-src 'self'; img-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; connect-src 'self'";

pub struct Site {
    settings: serde_json::Value,
    log_folder: Option<PathBuf>,
    /// The other origins that the page calls.
    called: Vec<String>,
    /// The origins that CORS lets read the settings and the log.
    pub readers: Vec<HeaderValue>,
}

impl Site {
    /// The page calls the configured servers, which must allow its origin.
    pub fn new(config: &Config) -> Result<Self> {
        let is_remote = LogSource::is_url(&config.log);
        let Servers { pir, psi, circuit, .. } = &config.servers;
        let servers = json!({ "pir": pir, "psi": psi, "circuit": circuit });
        let urls = [pir, psi, circuit].into_iter().flatten();
        Ok(Self {
            log_folder: (!is_remote).then(|| config.folder.join(&config.log)),
            called: (urls.chain(is_remote.then_some(&config.log)).map(|url| origin(url)))
                .collect::<Result<_>>()?,
            ..Self::publishing(config, if is_remote { &config.log } else { "log" }, servers)
        })
    }

    pub fn behind_gateway(config: &Config) -> Self {
        Self::publishing(config, "/log", json!({ "pir": "/", "psi": "/" }))
    }

    /// The public settings are listed one by one, so that a new setting stays private.
    fn publishing(config: &Config, log: &str, servers: serde_json::Value) -> Self {
        let mut settings = json!({
            "format": config.format,
            "min_level": config.min_level,
            "trust_node_root": config.trust_node_root,
            "required_auditors": config.required_auditors,
            "timeout_seconds": config.timeout_seconds,
            "protocol": config.protocol,
            "log": log,
            "servers": servers,
            "trust": config.trust,
        });
        if let Some(region) = config.region {
            settings["region"] = json!(region);
        }
        Self { settings, log_folder: None, called: Vec::new(), readers: Vec::new() }
    }

    /// The folder that `make web` fills, or `None` if that has not been run.
    pub fn built_page() -> Result<Option<PathBuf>> {
        let folder = std::env::current_exe()?.with_file_name("web");
        Ok(folder.join("index.html").is_file().then_some(folder))
    }

    pub fn router(self, page: Option<&Path>) -> Result<Router> {
        let mut router = Router::new().route("/quoth.json", get(Json(self.settings)));
        // The folder may hold more than the log.
        if let Some(log) = self.log_folder {
            router = router
                .route_service("/log/checkpoint", ServeFile::new(log.join("checkpoint")))
                .nest_service("/log/tile", ServeDir::new(log.join("tile")));
        }
        let is_open = self.readers.iter().any(|origin| origin == "*");
        let readers = if is_open { AllowOrigin::any() } else { self.readers.into() };
        router =
            router.layer(CorsLayer::new().allow_origin(readers)).route("/healthz", get("ok\n"));
        if let Some(page) = page {
            router = router.fallback_service(ServeDir::new(page).precompressed_gzip());
        }
        let policy = self.called.iter().fold(CONTENT_POLICY.to_owned(), |all, it| all + " " + it);
        for (name, value) in [
            ("content-security-policy", policy.as_str()),
            ("x-content-type-options", "nosniff"),
            ("referrer-policy", "no-referrer"),
            ("cache-control", "no-cache"),
        ] {
            let (name, value) = (HeaderName::from_static(name), HeaderValue::try_from(value)?);
            router = router.layer(SetResponseHeaderLayer::overriding(name, value));
        }
        Ok(router)
    }
}

/// The message leaves the URL out, as it may hold a password.
fn origin(url: &str) -> Result<String> {
    let uri: Uri = url.parse().context("the configuration has a malformed URL")?;
    let is_plain = |host: &str| host.chars().all(|c| c.is_alphanumeric() || "-_.:[]".contains(c));
    match (uri.scheme_str(), uri.authority(), uri.query()) {
        (Some(scheme @ ("http" | "https")), Some(host), None) if is_plain(host.as_str()) => {
            Ok(format!("{scheme}://{host}"))
        }
        _ => bail!("a page publishes its URLs, so each must be http(s) with no password or query"),
    }
}
