//! Takes each call through the queue to the SDK.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::header::AUTHORIZATION;
use axum::http::{Extensions, HeaderMap};
use quoth_client::{Client, within};
use quoth_client_json::{Call, Ended, Reply, Request};
use quoth_http::{Charge, Deadline};
use quoth_proto::header::TIMEOUT;
use tokio::sync::Semaphore;
use tonic::Status;

use crate::metrics::Metrics;
use crate::refusal::Refusal;

const MAX_KEYS: usize = 10_000;
/// A bundle holds every query and every reply.
const MAX_SAVED_KEYS: usize = 100;
/// About the most that a decoded key or input holds, beside its own bytes.
const BYTES_PER_KEY: usize = 640;

pub struct Calls {
    client: Client,
    /// For the calls that run or wait.
    places: Semaphore,
    turns: Semaphore,
    pub metrics: Metrics,
}

impl Calls {
    pub fn new(client: Client, running: usize, waiting: usize) -> Self {
        let (places, turns) = (Semaphore::new(running + waiting), Semaphore::new(running));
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
            let (token, timeout, keys) = (token(headers)?, timeout(headers)?, count_keys(&call)?);
            let full = |_| Status::resource_exhausted("too many calls are waiting");
            let place = self.places.try_acquire().map_err(full)?;
            let charge = extensions.get::<Arc<Charge>>().expect("the intake has charged for it");
            charge.add(keys * BYTES_PER_KEY)?;
            Ok((token, timeout, place))
        };
        let (token, timeout, _place) = admit().map_err(|status| self.refuse(status))?;
        self.metrics.calls.inc();

        let request = Request { call, token, timeout_ms: None };
        let operation = async {
            let waiting = scopeguard::guard(self.metrics.waiting.inc(), |_| {
                self.metrics.waiting.dec();
            });
            let _turn = self.turns.acquire().await;
            drop(waiting);
            self.client.operate(request.options(), |it| request.call.perform(it)).await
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

fn count_keys(call: &Call) -> Result<usize, Status> {
    let (count, what, is_saved) = match call {
        Call::Get(asked) | Call::Intersect(asked) => (asked.keys.len(), "keys", asked.save),
        Call::Eval(asked) => {
            (asked.inputs.iter().map(|it| it.len().max(1)).sum(), "inputs", asked.save)
        }
        _ => return Ok(0),
    };
    let (limit, when) = if is_saved { (MAX_SAVED_KEYS, " with save") } else { (MAX_KEYS, "") };
    let too_many = || Status::out_of_range(format!("a call{when} takes at most {limit} {what}"));
    (count <= limit).then_some(count).ok_or_else(too_many)
}

fn token(headers: &HeaderMap) -> Result<Option<String>, Status> {
    let Some(header) = headers.get(AUTHORIZATION) else { return Ok(None) };
    match header.to_str().unwrap_or_default().split_once(' ') {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(Some(token.into())),
        _ => Err(Status::invalid_argument("the authorization must be a bearer token")),
    }
}

fn timeout(headers: &HeaderMap) -> Result<Option<Duration>, Status> {
    match Deadline::of(headers) {
        Some(Deadline(end)) => Ok(Some(end.saturating_duration_since(Instant::now()))),
        None if headers.contains_key(TIMEOUT) => Err(Status::invalid_argument(format!(
            "{TIMEOUT} must be a number and a unit, such as 2S for seconds or 500m for milliseconds"
        ))),
        None => Ok(None),
    }
}
