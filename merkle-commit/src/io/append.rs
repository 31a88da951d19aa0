//! The one way to add to a log, wherever it lives.

use std::path::PathBuf;

use super::{FileError, FolderLog, LogServer, SyncError, now};
use crate::log::{
    History, LogError, Objection, Registry, SignError, SigningKey, Statement, Subject,
};

/// A log that can be appended to.
pub enum Log {
    /// A folder. The writer holds the log's key and its witness's.
    Folder(Box<FolderLog>),
    /// A log server.
    Server(Box<LogServer>),
}

/// A statement, and the key that is to sign it.
pub struct Draft<'a> {
    /// The key.
    pub signer: &'a SigningKey,
    /// What the statement is about.
    pub subject: Subject,
    /// The statement.
    pub statement: Statement,
}

/// Why a log did not grow.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum AppendError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Damaged(#[from] LogError),
    #[error(transparent)]
    Unsigned(#[from] SignError),
    #[error(transparent)]
    Inadmissible(Objection),
    #[error(
        "the witness refuses the log: it does not extend the checkpoint that the witness last saw"
    )]
    WitnessRefused,
    #[error("{}: the witness's state is damaged", .0.display())]
    DamagedWitness(PathBuf),
    #[error("{} has been moved into a log server; set `log` to that server's URL", .0.display())]
    MovedToServer(PathBuf),
    #[error(transparent)]
    Unreadable(SyncError),
    #[error("the log server refused the entry ({status}): {reason}")]
    Rejected { status: u16, reason: String },
    #[error("the log server has not confirmed the entry, and may or may not log it: {0}")]
    Unconfirmed(String),
    #[error("the log server acknowledged the entry as number {0}, but its log does not honour it")]
    BrokenPromise(u64),
}

impl Log {
    /// What the log says at present.
    pub fn registry(&self) -> Result<Registry, AppendError> {
        match self {
            Self::Folder(log) => Ok(log.open()?.registry().clone()),
            Self::Server(log) => Ok(log.sync()?.registry(now())?.clone()),
        }
    }

    /// What the log says at present, and every version that it has listed, from one reading.
    pub fn read(&self) -> Result<(Registry, History), AppendError> {
        match self {
            Self::Folder(log) => log.read(),
            Self::Server(server) => {
                let log = server.sync()?;
                Ok((log.registry(now())?.clone(), log.history()))
            }
        }
    }

    /// Signs and appends what `compose` makes of the log's state and the time, and returns once
    /// that is durable and under a witnessed checkpoint. If the log would not admit any of it, none
    /// is sent. A statement that the same key has made already, and that still stands, is left out.
    ///
    /// A folder takes all the drafts or none. A server takes them one by one, and if another writer
    /// gets in between, `compose` is asked again for whatever is still to do.
    pub fn append<'a, E: From<AppendError>>(
        &self,
        mut compose: impl FnMut(&Registry, u64) -> Result<Vec<Draft<'a>>, E>,
    ) -> Result<(), E> {
        match self {
            Self::Folder(log) => {
                let (writer, now) = (log.open()?, now());
                let drafts = compose(writer.registry(), now)?;
                Ok(writer.append_all(drafts, now).map(drop)?)
            }
            Self::Server(log) => log.append(compose),
        }
    }
}

impl From<FolderLog> for Log {
    fn from(log: FolderLog) -> Self {
        Self::Folder(log.into())
    }
}

impl From<LogServer> for Log {
    fn from(log: LogServer) -> Self {
        Self::Server(log.into())
    }
}

impl From<SyncError> for AppendError {
    fn from(error: SyncError) -> Self {
        match error {
            SyncError::Invalid(cause) => Self::Damaged(cause),
            other => Self::Unreadable(other),
        }
    }
}

impl Draft<'_> {
    /// Signs the entry and replays it, unless the log says the same already. After an error,
    /// `registry` is no longer the log's.
    pub(super) fn sign(
        self,
        registry: &mut Registry,
        now: u64,
    ) -> Result<Option<Vec<u8>>, AppendError> {
        let Self { signer, subject, statement } = self;
        let signed = registry.draft(subject, &statement).sign(signer)?;
        match registry.admit(&signed, now) {
            Ok(()) => Ok(Some(signed)),
            Err(Objection::Repeated) => Ok(None),
            Err(objection) => Err(AppendError::Inadmissible(objection)),
        }
    }
}
