//! One call to a server: where it goes, its headers, and when it is sent again.

use std::sync::Mutex;
use std::time::Duration;

use prost::Message;
use quoth_merkle_commit::Manifest;
use quoth_proto::header;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Operation;
use super::backoff::Backoff;
use super::encoding::Method;
use super::setback::{Remedy, Setback, not_authorised};
use crate::sync::lock;
use crate::{Action, Error, Event, Kind, Request};

/// Room for a receipt, a proof and the framing, beside the bytes that are expected.
const RESPONSE_SLACK_BYTES: usize = 16 << 10;
const MAX_TOKEN_BYTES: usize = 64 << 10;

/// The server is told of a slightly later deadline, so that the client is the first to give up.
const GRACE: Duration = Duration::from_millis(20);

/// Where a call goes, and what it may bring back.
pub(super) struct Route<'a> {
    pub manifest: &'a Manifest,
    pub method: Method,
    /// What a gateway routes by, beside the dataset.
    pub headers: Vec<(&'static str, String)>,
    pub response_bytes: usize,
}

/// The driver's pool of connections.
#[derive(Default)]
pub(super) struct Pool {
    number: u32,
    /// Whether a server has answered on it.
    has_been_answered: bool,
}

/// A request that awaits its response. If none comes, for whatever reason, its connection may be
/// open and yet dead, so no later request uses its pool.
struct Unanswered<'a> {
    pool: &'a Mutex<Pool>,
    number: Option<u32>,
}

impl Operation {
    pub(super) fn server_for(&self, manifest: &Manifest) -> Result<&str, Error> {
        let servers = &self.session.config.servers;
        let own_or_pir = servers.schemes.get(&manifest.scheme).or(servers.pir.as_ref());
        let (url, setting) = match self.session.policy.engines.kind_of(manifest) {
            Kind::Set => (servers.psi.as_ref(), "psi"),
            Kind::Circuit => (servers.circuit.as_ref().or(own_or_pir), "circuit"),
            Kind::Lookup | Kind::Outside => (own_or_pir, "pir"),
        };
        let missing = || Error::BadInput(format!("the configuration has no servers.{setting}"));
        url.map(String::as_str).ok_or_else(missing)
    }

    pub(super) async fn call_patiently<T: Message + Default + DeserializeOwned>(
        &self,
        route: &Route<'_>,
        message: &(impl Message + Serialize),
    ) -> Result<T, Setback> {
        let mut backoff = Backoff::default();
        loop {
            let outcome = self.call(route, message).await;
            let least = match outcome {
                Err(Setback { remedy: Remedy::Resend(least), .. }) => least,
                Err(Setback { remedy: Remedy::AwaitServer, .. }) => Duration::ZERO,
                _ => return outcome,
            };
            if !backoff.pause(&self.io, least).await {
                return outcome;
            }
        }
    }

    pub(super) async fn call<T: Message + Default + DeserializeOwned>(
        &self,
        route: &Route<'_>,
        message: &(impl Message + Serialize),
    ) -> Result<T, Setback> {
        let (server, encoding) = (self.server_for(route.manifest)?, self.session.encoding());
        // A connection that has worked may have died since, as when a proxy forgets it. Silence on
        // one is worth a second try on a new one.
        let tries = if lock(&self.pool).has_been_answered { 2 } else { 1 };
        let mut patience = Duration::ZERO;
        for _ in 0..tries {
            // Responses are held until all have come, so none may be much larger than expected.
            let limit = route.response_bytes + RESPONSE_SLACK_BYTES;
            let mut request = encoding.request(server, &route.method, message, limit);
            request.headers.extend(self.headers(route).await?);
            let limit = request.limit;
            patience = self.patience_for(&request);
            return match self.round_trip(request, patience).await {
                None => continue,
                Some(Event::Response { status: 200, body, .. }) if body.len() > limit => {
                    Err(Error::unavailable("the response is larger than the manifest allows")
                        .into())
                }
                Some(Event::Response { status, headers, body }) => {
                    lock(&self.pool).has_been_answered = true;
                    encoding.response(status, headers, body)
                }
                Some(failure) => {
                    let cause = format!("cannot reach the server at {server}: {}", failure.cause());
                    Err(Setback {
                        remedy: Remedy::Resend(Duration::ZERO),
                        error: Error::unavailable(cause),
                    })
                }
            };
        }
        let seconds = patience.as_secs();
        Err(Error::unavailable(format!("the server did not answer within {seconds} s")).into())
    }

    /// Where an upload looks like silence, each of its mebibytes gets the time that silence does.
    fn patience_for(&self, request: &Request) -> Duration {
        let unseen = request.body.as_ref().filter(|_| !self.session.host.sees_uploads);
        self.session.patience() * unseen.map_or(1, Vec::len).div_ceil(1 << 20).max(1) as u32
    }

    /// Gives `None` once nothing has moved for as long as `patience`.
    pub(super) async fn round_trip(&self, request: Request, patience: Duration) -> Option<Event> {
        let number = lock(&self.pool).number;
        let mut unanswered = Unanswered { pool: &self.pool, number: Some(number) };
        let action = Action::Http(Request { pool: number, ..request });
        let event = self.io.perform_unless_stalled(action, patience).await?;
        if let Event::Response { .. } = event {
            unanswered.number = None;
        }
        Some(event)
    }

    async fn headers(&self, route: &Route<'_>) -> Result<Vec<(&'static str, String)>, Error> {
        let mut headers = route.headers.clone();
        headers.push((header::DATASET, route.manifest.name.to_string()));
        headers.extend(self.token().await?.map(|it| ("authorization", format!("Bearer {it}"))));
        headers.extend(self.io.time_left().map(|left| (header::TIMEOUT, grpc_timeout(left))));
        Ok(headers)
    }

    /// The file is read for each call, since whatever issues tokens replaces it as they expire.
    async fn token(&self) -> Result<Option<String>, Error> {
        let token = match (&self.options.token, &self.session.config.token_file) {
            (Some(token), _) => token.clone(),
            (None, Some(file)) => {
                let path = file.display().to_string();
                match self.io.perform(Action::ReadFile { path, limit: MAX_TOKEN_BYTES }).await {
                    Event::Bytes(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
                    failure => {
                        let (file, cause) = (file.display(), failure.cause());
                        return Err(not_authorised(&format!(
                            "cannot read the token_file {file}: {cause}"
                        )));
                    }
                }
            }
            (None, None) => return Ok(None),
        };
        let token = token.trim();
        if !token.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return Err(not_authorised("the token is not one line of ASCII"));
        }
        Ok((!token.is_empty()).then(|| token.to_owned()))
    }
}

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        let mut pool = lock(self.pool);
        if self.number == Some(pool.number) {
            *pool = Pool { number: pool.number.wrapping_add(1), has_been_answered: false };
        }
    }
}

/// gRPC writes at most eight digits, and a unit.
fn grpc_timeout(left: Duration) -> String {
    const EIGHT_DIGITS: u128 = 99_999_999;
    match left.saturating_add(GRACE).as_millis() {
        milliseconds @ ..=EIGHT_DIGITS => format!("{milliseconds}m"),
        milliseconds => format!("{}M", milliseconds.div_ceil(60_000).min(EIGHT_DIGITS)),
    }
}
