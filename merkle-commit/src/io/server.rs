//! Submits entries to a log server, and checks each of its answers against the log itself.

use std::io::Read;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::{AppendError, Draft, LogSource, TlsRoots, now};
use crate::log::{LogError, Reader, Registry, VerifiedLog};

/// The server answers only once witnesses have cosigned.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const MAX_ANSWER_BYTES: u64 = 512;
/// The server's 503 has this header if it has stored the entry, and lacks only the witnesses.
const STORED: &str = "quoth-stored";

/// A log behind `POST /add`.
pub struct LogServer {
    /// How long to keep trying while the server is busy or other writers get there first.
    pub patience: Duration,
    agent: ureq::Agent,
    add_url: String,
    source: LogSource,
    reader: Mutex<Reader>,
}

enum Answer {
    Logged(u64),
    /// Another writer's entry took its place in the subject's history.
    Overtaken(String),
}

/// Pauses that grow, until a deadline.
struct Backoff {
    pause: Duration,
    deadline: Instant,
}

impl LogServer {
    /// Nothing is contacted yet. `reader` holds the trust, and whatever was seen before.
    pub fn with_roots(url: &str, reader: Reader, roots: &TlsRoots) -> Self {
        let agent = roots
            .agent()
            .timeout_global(Some(REQUEST_TIMEOUT))
            .http_status_as_error(false)
            .max_redirects(0)
            .build();
        Self {
            patience: Duration::from_secs(30),
            agent: agent.into(),
            add_url: format!("{}/add", url.trim_end_matches('/')),
            source: LogSource::with_roots(url, Path::new(""), roots),
            reader: Mutex::new(reader),
        }
    }

    /// Resends the entries that the reader has seen and the server has lost, for instance by being
    /// restored from an old backup. Returns their number, once the reader accepts the log again.
    pub fn restore(&self) -> Result<usize, AppendError> {
        let lost = self.reader().entries_after(&self.source.checkpoint()?)?.to_vec();
        let seen = self.reader().replayed();
        for (index, entry) in (seen - lost.len() as u64..).zip(&lost) {
            // Witnesses cosign nothing until the log is as long as the one that they saw.
            if index + 1 < seen && self.stores_unwitnessed(entry) {
                continue;
            }
            if !matches!(self.submit(entry)?, Answer::Logged(at) if at == index) {
                return Err(LogError::Forked.into());
            }
        }
        self.sync().map(|_| lost.len())
    }

    pub(super) fn sync(&self) -> Result<VerifiedLog, AppendError> {
        Ok(self.source.sync(&mut self.reader(), now())?)
    }

    pub(super) fn append<'a, E: From<AppendError>>(
        &self,
        mut compose: impl FnMut(&Registry, u64) -> Result<Vec<Draft<'a>>, E>,
    ) -> Result<(), E> {
        let mut backoff = self.backoff();
        'drafting: loop {
            let (log, now) = (self.sync()?, now());
            let mut registry = log.registry(now).map_err(AppendError::from)?.clone();
            let drafts = compose(&registry, now)?.into_iter();
            let entries = drafts.filter_map(|draft| draft.sign(&mut registry, now).transpose());
            for entry in entries.collect::<Result<Vec<_>, _>>()? {
                match self.submit(&entry)? {
                    Answer::Logged(index) => self.confirm(index, &entry)?,
                    Answer::Overtaken(reason) => {
                        backoff.pause(reason)?;
                        continue 'drafting;
                    }
                }
                backoff = self.backoff();
            }
            return Ok(());
        }
    }

    /// The server logs the same bytes only once, so it is safe to resend whenever the outcome is unclear.
    fn submit(&self, entry: &[u8]) -> Result<Answer, AppendError> {
        let mut backoff = self.backoff();
        loop {
            backoff.pause(match self.post(entry) {
                Ok((200, index)) => {
                    let unusable = || AppendError::Unconfirmed(format!("it answered \"{index}\""));
                    return index.parse().map(Answer::Logged).map_err(|_| unusable());
                }
                Ok((409, reason)) => return Ok(Answer::Overtaken(reason)),
                Ok((status @ (429 | 500..), reason)) => format!("{reason} ({status})"),
                Ok((status, reason)) => return Err(AppendError::Rejected { status, reason }),
                Err(error) => error.to_string(),
            })?;
        }
    }

    fn stores_unwitnessed(&self, entry: &[u8]) -> bool {
        self.agent.post(&self.add_url).send(entry).is_ok_and(|it| it.headers().contains_key(STORED))
    }

    /// Returns the status, and the first line of the body made safe to print.
    fn post(&self, entry: &[u8]) -> Result<(u16, String), ureq::Error> {
        let (head, body) = self.agent.post(&self.add_url).send(entry)?.into_parts();
        let mut answer = Vec::new();
        body.into_reader().take(MAX_ANSWER_BYTES).read_to_end(&mut answer)?;
        let answer = String::from_utf8_lossy(&answer);
        let line = answer.lines().next().unwrap_or_default();
        Ok((head.status.as_u16(), quoth_printable::escape(line)))
    }

    /// Waits until the log shows the entry, since a cache in front of the server may lag behind.
    fn confirm(&self, index: u64, entry: &[u8]) -> Result<(), AppendError> {
        let mut backoff = self.backoff();
        loop {
            backoff.pause(match self.sync() {
                Ok(log) => match log.record(index) {
                    Some(record) if record.outcome.is_ok() && log.entry(index) == Some(entry) => {
                        return Ok(());
                    }
                    Some(_) => return Err(AppendError::BrokenPromise(index)),
                    None => format!("its checkpoint does not cover entry {index}"),
                },
                Err(AppendError::Unreadable(error)) => error.to_string(),
                Err(error) => return Err(error),
            })?;
        }
    }

    fn reader(&self) -> MutexGuard<'_, Reader> {
        self.reader.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn backoff(&self) -> Backoff {
        Backoff { pause: FIRST_PAUSE, deadline: Instant::now() + self.patience }
    }
}

impl Backoff {
    /// Once patience has run out, fails with the last cause.
    fn pause(&mut self, cause: String) -> Result<(), AppendError> {
        if Instant::now() >= self.deadline {
            return Err(AppendError::Unconfirmed(cause));
        }
        // The pause is randomised, so that writers that collided once do not collide again.
        let share = f64::from(getrandom::u32().unwrap_or(0)) / f64::from(u32::MAX);
        sleep(self.pause.mul_f64(0.5 + share));
        self.pause = LONGEST_PAUSE.min(self.pause * 2);
        Ok(())
    }
}
