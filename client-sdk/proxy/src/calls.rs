//! Takes each call through the queue to the SDK.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::header::AUTHORIZATION;
use axum::http::{Extensions, HeaderMap};
use quoth_client::{Client, Turns, within};
use quoth_client_json::{Call, Ended, Inputs, Numbers, Reply, Request};
use quoth_http::{Charge, Deadline, is_grpc};
use quoth_proto::header::TIMEOUT;
use tokio::sync::Semaphore;
use tonic::Status;

use crate::metrics::Metrics;
use crate::refusal::Refusal;

const MAX_KEYS: usize = 10_000;
/// With its keys and in base64, such a bundle can still be sent back to be verified.
const MAX_SAVED_BYTES: usize = 16 << 20;
/// What is set aside for a bundle, whose size is not known until the call has read the log.
const SAVED_BYTES_PER_KEY: usize = 1 << 20;
/// About the most that a decoded key or input holds, beside its own bytes.
const BYTES_PER_KEY: usize = 640;
/// A list may have room for twice its length.
const BYTES_PER_NUMBER: usize = 2 * size_of::<i64>();

pub struct Calls {
    client: Client,
    /// For the calls that run or wait.
    places: Semaphore,
    turns: Turns,
    pub metrics: Metrics,
}

impl Calls {
    pub fn new(client: Client, running: usize, waiting: usize) -> Self {
        let (places, turns) = (Semaphore::new(running + waiting), Turns::new(running));
        Self { client, places, turns, metrics: Metrics::new() }
    }

    /// Dropping the future, as a closed connection does, cancels the call.
    pub async fn answer(
        &self,
        call: Call,
        headers: &HeaderMap,
        extensions: &Extensions,
    ) -> Result<Reply, Refusal> {
        let admit = || {
            let (token, timeout, bytes) = (token(headers)?, timeout(headers)?, held_bytes(&call)?);
            let full = |_| Status::resource_exhausted("too many calls are waiting");
            let place = self.places.try_acquire().map_err(full)?;
            let charge = extensions.get::<Arc<Charge>>().expect("the intake has charged for it");
            charge.add(bytes)?;
            Ok((token, timeout, place))
        };
        let (token, timeout, _place) = admit().map_err(|status| self.refuse(status))?;
        self.metrics.calls.inc();

        let request = Request { call, token, timeout_ms: None };
        let operation = async {
            let waiting = scopeguard::guard(self.metrics.waiting.inc(), |_| {
                self.metrics.waiting.dec();
            });
            let (turn, _unfinished) = self.turns.take().await;
            drop(waiting);
            let mut options = request.options();
            options.max_saved_bytes = Some(MAX_SAVED_BYTES);
            self.client.operate(options, turn, |it| request.call.perform(it)).await
        };
        // Only the SDK may end a call at its deadline, since one that met a forgery must say so.
        let ended = match timeout {
            Some(limit) => within(limit, operation).await,
            None => operation.await,
        };
        match ended.unwrap_or_else(Ended::from) {
            Ended::Result(reply) => Ok(reply),
            Ended::Error(failure) => Err(failure.into()),
        }
    }

    /// Counts a request that no call was begun for.
    pub fn refuse(&self, status: Status) -> Refusal {
        self.metrics.refusals.get_or_create(&[("code", format!("{:?}", status.code()))]).inc();
        status.into()
    }
}

/// The memory to count for a call, beside its body.
fn held_bytes(call: &Call) -> Result<usize, Status> {
    let (count, what, numbers, is_saved) = match call {
        Call::Get(asked) | Call::Intersect(asked) => (asked.keys.len(), "keys", 0, asked.save),
        Call::Eval(Inputs { inputs, save, .. }) => {
            let length = |it: &Numbers| if let Numbers::Vector(all) = it { all.len() } else { 1 };
            let numbers = inputs.iter().flat_map(|it| it.values()).map(length).sum();
            (inputs.iter().map(|it| it.len().max(1)).sum(), "inputs", numbers, *save)
        }
        _ => return Ok(0),
    };
    if count > MAX_KEYS {
        return Err(Status::out_of_range(format!("a call takes at most {MAX_KEYS} {what}")));
    }
    let saved = if is_saved { (count * SAVED_BYTES_PER_KEY).min(MAX_SAVED_BYTES) } else { 0 };
    Ok(count * BYTES_PER_KEY + numbers * BYTES_PER_NUMBER + saved)
}

fn token(headers: &HeaderMap) -> Result<Option<String>, Status> {
    let Some(header) = headers.get(AUTHORIZATION) else { return Ok(None) };
    match header.to_str().unwrap_or_default().split_once(' ') {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(Some(token.into())),
        _ => Err(Status::invalid_argument("the authorization must be a bearer token")),
    }
}

/// A gRPC client gives up by itself at its deadline. The call ends a little earlier, so that the
/// client still hears of any forgery.
fn timeout(headers: &HeaderMap) -> Result<Option<Duration>, Status> {
    match Deadline::of(headers) {
        Some(Deadline(end)) => {
            let left = end.saturating_duration_since(Instant::now());
            let margin = (left / 10).min(Duration::from_secs(1));
            Ok(Some(if is_grpc(headers) { left - margin } else { left }))
        }
        None if headers.contains_key(TIMEOUT) => Err(Status::invalid_argument(format!(
            "{TIMEOUT} must be a number and a unit, such as 2S for seconds or 500m for milliseconds"
        ))),
        None => Ok(None),
    }
}
