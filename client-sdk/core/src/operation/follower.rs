//! Shares what was seen of the log with other operations and other processes.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use quoth_merkle_commit::log::{LogError, Reader};

use super::Operation;
use crate::sync::lock;
use crate::{Action, Config, Error, Event, Place, VerifyError};

/// How often an operation looks whether another has finished downloading or saving.
const WAIT_FOR_TURN: Duration = Duration::from_millis(5);
/// A conflict nearly always means that another process has saved, so few come in a row.
const MAX_CONFLICTS: usize = 100;

/// What the operations of one session know of the log.
pub(super) struct Follower {
    files: Vec<(Place, String)>,
    seen: Mutex<Seen>,
    /// Held while entries are downloaded or saved, so that concurrent operations do that once.
    is_turn_taken: AtomicBool,
}

struct Seen {
    reader: Reader,
    /// How each file started when it was last read or written. The reader has all that it held.
    headings: Vec<Vec<u8>>,
    /// The file to save to: the first that has not proved read-only.
    writable: usize,
}

pub(super) struct Turn<'a>(&'a AtomicBool);

impl Follower {
    pub fn new(config: &Config) -> Self {
        let (files, reader) = (config.state_files(), Reader::new(config.trust.clone()));
        let seen = Seen { reader, headings: vec![Vec::new(); files.len()], writable: 0 };
        Self { files, seen: Mutex::new(seen), is_turn_taken: AtomicBool::new(false) }
    }

    pub fn reader(&self) -> Reader {
        lock(&self.seen).reader.clone()
    }

    /// The file to save to, if it lacks something.
    fn outdated_file(&self) -> Option<usize> {
        let seen = lock(&self.seen);
        (seen.headings[seen.writable] != seen.reader.state_heading()).then_some(seen.writable)
    }

    fn merge(&self, file: usize, saved: &[u8]) -> Result<(), Error> {
        let mut seen = lock(&self.seen);
        let ours = seen.reader.state_heading();
        if !saved.starts_with(&ours) {
            seen.reader.merge(saved).map_err(|error| match error {
                LogError::DamagedState => Error::BadInput(format!("{}: {error}", self.path(file))),
                LogError::Forked => VerifyError::ForkedState(self.path(file)).into(),
                other => other.into(),
            })?;
        }
        seen.headings[file] = saved[..ours.len().min(saved.len())].to_vec();
        Ok(())
    }

    fn path(&self, file: usize) -> String {
        match &self.files[file] {
            (Place::Folder(folder), name) => format!("{folder}/{name}"),
            (Place::User, name) => format!("$XDG_STATE_HOME/quoth/{name}"),
        }
    }

    fn unusable(&self, file: usize, cause: &str) -> Error {
        let (path, advice) = (self.path(file), "state_dir chooses the folder");
        Error::BadInput(format!("cannot keep the log's state in {path}: {cause}; {advice}"))
    }
}

impl Operation {
    /// Reads every place, so that no state is left behind when the place to save in changes.
    pub(super) async fn load_state(&self) -> Result<(), Error> {
        let follower = &self.session.follower;
        for (file, (place, name)) in follower.files.iter().enumerate() {
            let known = lock(&follower.seen).headings[file].clone();
            let action = Action::LoadState { place: place.clone(), name: name.clone(), known };
            match self.io.perform(action).await {
                Event::Unchanged => {}
                Event::Missing => lock(&follower.seen).headings[file].clear(),
                Event::Bytes(saved) => follower.merge(file, &saved)?,
                // These places may be closed to this user, as when a service has no home.
                Event::ReadOnly(_) if file > 0 => {}
                failure => return Err(follower.unusable(file, &failure.cause())),
            }
        }
        Ok(())
    }

    /// Shares and saves what a reader has seen. False if another operation or process has meanwhile
    /// seen a checkpoint that only a new reading of the log can compare with it.
    pub(super) async fn keep(
        &self,
        reader: &Reader,
        turn: Option<Turn<'_>>,
    ) -> Result<bool, Error> {
        let follower = &self.session.follower;
        lock(&follower.seen).reader.absorb(reader)?;
        drop(turn);
        let _turn = if follower.outdated_file().is_some() { self.take_turn().await } else { None };
        for _ in 0..MAX_CONFLICTS {
            let Some(file) = follower.outdated_file() else {
                return Ok(follower.reader().is_settled());
            };
            // In this order, the state holds all that the known one does.
            let known = lock(&follower.seen).headings[file].clone();
            let (reader, (place, name)) = (follower.reader(), follower.files[file].clone());
            if !reader.is_settled() {
                return Ok(false);
            }
            let may_fall_back = self.session.config.state_dir.is_none() && place != Place::User;
            let action = Action::SaveState { place, name, known, state: reader.save() };
            match self.io.perform(action).await {
                Event::Saved => {
                    lock(&follower.seen).headings[file] = reader.state_heading();
                    return Ok(true);
                }
                Event::Conflict => self.load_state().await?,
                Event::ReadOnly(_) if may_fall_back => lock(&follower.seen).writable = file + 1,
                failure => return Err(follower.unusable(file, &failure.cause())),
            }
        }
        Err(Error::unavailable("cannot save the log's state: other processes keep replacing it"))
    }

    /// Gives up after a while, since a slow host may hold another operation up for long. To go on
    /// without the turn only repeats some work.
    pub(super) async fn take_turn(&self) -> Option<Turn<'_>> {
        let is_taken = &self.session.follower.is_turn_taken;
        let end = self.io.now().monotonic + self.patience_with_log();
        while is_taken.swap(true, Ordering::Acquire) {
            (self.io.now().monotonic < end).then_some(())?;
            self.io.sleep(WAIT_FOR_TURN).await;
        }
        Some(Turn(is_taken))
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.store(false, Ordering::Release);
    }
}
