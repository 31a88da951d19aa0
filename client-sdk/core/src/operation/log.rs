//! Reads the log: by proof if its state is signed and `replay_log` is not set, and otherwise by replay.

use std::mem;
use std::time::Duration;

use quoth_merkle_commit::log::{LogError, LogView, Needs, Reader, Update, VerifiedLog, tiles};

use super::Operation;
use super::backoff::Backoff;
use super::follower::Turn;
use crate::config::is_url;
use crate::{Action, Error, Event, Request, RequestKind, VerifyError};

/// How long to wait for the log's host while no byte moves, unless `timeout_seconds` is less.
const PATIENCE: Duration = Duration::from_secs(30);
/// Each takes a connection of its own over HTTP/1.1.
const FILES_IN_FLIGHT: usize = 6;

/// A checkpoint to read by proof. The reader holds only what was seen before that was fetched, so
/// that what other operations see later cannot make it look false.
pub(super) struct Proving {
    reader: Reader,
    update: Update,
}

/// When to read the log again after a failure.
#[derive(Default)]
struct Retries {
    backoff: Backoff,
    has_read_folder_again: bool,
}

impl Operation {
    /// The whole log as it is now, checked against all that this client has seen of it.
    pub async fn log(&self) -> Result<VerifiedLog, Error> {
        let mut retries = Retries::default();
        loop {
            let reading = async {
                let (reader, update, turn) = self.begin(false).await?;
                self.replay(reader, update, turn).await
            };
            if let Some(log) = self.unless_retried(reading.await, &mut retries).await? {
                return Ok(log);
            }
        }
    }

    /// The log as it is now: what is needed of it, or else all of it.
    pub(super) async fn view(
        &self,
        needs: Option<&Needs>,
    ) -> Result<(LogView, Option<Proving>), Error> {
        let needs = needs.filter(|_| !self.session.config.replay_log);
        let mut retries = Retries::default();
        loop {
            let reading = async {
                let (reader, update, turn) = self.begin(needs.is_some()).await?;
                let Some(needs) = needs.filter(|_| update.has_signed_state()) else {
                    let log = self.replay(reader, update, turn).await?;
                    return Ok(log.map(|log| (LogView::from(&log), None)));
                };
                let mut proving = Proving { reader, update };
                let view = self.prove(&mut proving, needs, turn).await?;
                Ok(view.map(|view| (view, Some(proving))))
            };
            if let Some(read) = self.unless_retried(reading.await, &mut retries).await? {
                return Ok(read);
            }
        }
    }

    pub(super) fn patience_with_log(&self) -> Duration {
        PATIENCE.min(self.session.patience())
    }

    /// Fetches the checkpoint. If it is new, concurrent operations wait for one to fetch the rest.
    async fn begin(&self, may_prove: bool) -> Result<(Reader, Update, Option<Turn<'_>>), Error> {
        let follower = &self.session.follower;
        loop {
            // What was seen before the checkpoint is asked for cannot be newer than an honest one.
            self.load_state().await?;
            let reader = follower.reader();
            let checkpoint = self.fetch(tiles::CHECKPOINT.to_owned()).await?;
            let update = reader.begin(&checkpoint, self.now())?;
            let by_proof = may_prove && update.has_signed_state();
            let progress = if by_proof { Reader::size } else { Reader::replayed };
            if progress(&reader) == update.size() {
                return Ok((reader, update, None));
            }
            let turn = self.take_turn().await;
            if progress(&follower.reader()) == progress(&reader) {
                return Ok((reader, update, turn));
            }
        }
    }

    async fn replay(
        &self,
        mut reader: Reader,
        update: Update,
        turn: Option<Turn<'_>>,
    ) -> Result<Option<VerifiedLog>, Error> {
        let log = reader.catch_up(update, |path| self.fetch(path)).await?;
        Ok(self.keep(&reader, turn).await?.then_some(log))
    }

    /// `None` if the log must be read again.
    pub(super) async fn prove(
        &self,
        Proving { reader, update }: &mut Proving,
        needs: &Needs,
        turn: Option<Turn<'_>>,
    ) -> Result<Option<LogView>, Error> {
        let width = FILES_IN_FLIGHT.min(self.session.host.max_requests);
        let view = reader.prove(update, needs, width, |path| self.fetch(path)).await?;
        Ok(self.keep(reader, turn).await?.then_some(view))
    }

    /// Turns a failure that may pass into `None`, after a pause. A log's host may be restarting, one
    /// cache may lag behind another, and a log that grows deletes the files of earlier checkpoints.
    async fn unless_retried<T>(
        &self,
        outcome: Result<Option<T>, Error>,
        retries: &mut Retries,
    ) -> Result<Option<T>, Error> {
        let is_remote = is_url(&self.session.config.log);
        let tries_again = match outcome {
            Err(Error::Unavailable(_)) if !is_remote => {
                !mem::replace(&mut retries.has_read_folder_again, true)
            }
            Err(
                Error::Unavailable(_)
                | Error::Unverified(VerifyError::Log(LogError::RolledBack { .. })),
            ) => is_remote && retries.backoff.pause(&self.io, Duration::ZERO).await,
            _ => false,
        };
        if tries_again { Ok(None) } else { outcome }
    }

    async fn fetch(&self, path: String) -> Result<Vec<u8>, Error> {
        let location = format!("{}/{path}", self.session.config.log.trim_end_matches('/'));
        let (limit, patience) = (tiles::MAX_FILE_BYTES as usize, self.patience_with_log());
        let event = if is_url(&location) {
            let (url, headers, kind) = (location.clone(), Vec::new(), RequestKind::Log);
            self.round_trip(Request { url, headers, body: None, limit, kind, pool: 0 }, patience)
                .await
        } else {
            Some(self.io.perform(Action::ReadFile { path: location.clone(), limit }).await)
        };
        let cause = match event {
            // The parser refuses a file that was cut off past the limit.
            Some(Event::Bytes(body) | Event::Response { status: 200, body, .. }) => {
                return Ok(body);
            }
            Some(failure) => failure.cause(),
            None => format!("its host did not answer within {} s", patience.as_secs()),
        };
        Err(Error::unavailable(format!("cannot fetch {location} of the log: {cause}")))
    }
}
