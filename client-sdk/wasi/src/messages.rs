//! The machine's steps and events as messages. The Go SDK's `internal/core` has their other end.

use std::collections::BTreeMap;
use std::path::PathBuf;

use quoth_client_core::{Action, Event, Place, RequestKind, Step};
use quoth_client_json::{Base64, Ended};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Deserialize)]
#[serde(tag = "do", rename_all = "kebab-case")]
pub enum Command {
    /// The bytes are a `quoth.toml`.
    Open,
    /// The bytes are a [`quoth_client_json::Request`].
    Start {
        call: u64,
    },
    Step {
        call: u64,
        unix_seconds: u64,
        elapsed_ns: u64,
        bytes_moved: usize,
    },
    /// The bytes are a response's body, or a file's content.
    Complete {
        call: u64,
        action: u32,
        event: Happened,
    },
    /// Cancels the call if it is not done, and wipes its keys.
    Drop {
        call: u64,
    },
}

/// An [`Event`] without its bytes.
#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Happened {
    Response {
        status: u16,
        #[serde(default)]
        headers: Vec<(String, String)>,
    },
    Bytes,
    Missing,
    Unchanged,
    Saved,
    Conflict,
    ReadOnly {
        cause: String,
    },
    Failed {
        cause: String,
    },
}

/// The settings that a driver must know.
#[derive(Serialize)]
pub struct Opened {
    pub ca_file: Option<PathBuf>,
    pub reuse_keys: bool,
}

#[derive(Default)]
pub struct Message(pub Vec<u8>);

impl Command {
    pub fn split(mut message: Vec<u8>) -> (Self, Vec<u8>) {
        let end = message.iter().position(|&byte| byte == b'\n').expect("a message has a line");
        let command = serde_json::from_slice(&message[..end]).expect("the line is a command");
        message.drain(..=end);
        (command, message)
    }
}

impl Happened {
    pub fn with(self, bytes: Vec<u8>) -> Event {
        match self {
            Self::Response { status, headers } => Event::Response { status, headers, body: bytes },
            Self::Bytes => Event::Bytes(bytes),
            Self::Missing => Event::Missing,
            Self::Unchanged => Event::Unchanged,
            Self::Saved => Event::Saved,
            Self::Conflict => Event::Conflict,
            Self::ReadOnly { cause } => Event::ReadOnly(cause),
            Self::Failed { cause } => Event::Failed(cause),
        }
    }
}

impl Message {
    fn new(line: Value, bytes: &[u8]) -> Self {
        Self([line.to_string().as_bytes(), b"\n", bytes].concat())
    }

    pub fn done(ended: &Ended<impl Serialize>) -> Self {
        let bytes = serde_json::to_vec(ended).expect("the result has only string keys");
        Self::new(json!({ "kind": "done" }), &bytes)
    }

    fn start(id: u32, action: Action) -> Self {
        let on_state = |kind, place, name, known: Vec<u8>| {
            let folder = if let Place::Folder(folder) = place { Some(folder) } else { None };
            json!({ "kind": kind, "id": id, "folder": folder, "path": name, "known": Base64(known) })
        };
        match action {
            Action::Http(request) => {
                let kind = match request.kind {
                    RequestKind::Log => "fetch-log",
                    RequestKind::Api => "call-rest",
                    RequestKind::Grpc => "call-grpc",
                };
                let line = json!({
                    "kind": kind,
                    "id": id,
                    "url": request.url,
                    "headers": BTreeMap::from_iter(request.headers),
                    "is_post": request.body.is_some(),
                    "limit": request.limit,
                    "pool": request.pool,
                });
                Self::new(line, &request.body.unwrap_or_default())
            }
            Action::ReadFile { path, limit } => Self::new(
                json!({ "kind": "read-file", "id": id, "path": path, "limit": limit }),
                &[],
            ),
            Action::LoadState { place, name, known } => {
                Self::new(on_state("load-state", place, name, known), &[])
            }
            Action::SaveState { place, name, known, state } => {
                Self::new(on_state("save-state", place, name, known), &state)
            }
        }
    }
}

impl From<Step<Ended>> for Message {
    fn from(step: Step<Ended>) -> Self {
        let line = match step {
            Step::Start(id, action) => return Self::start(id, action),
            Step::Done(ended) => return Self::done(&ended.unwrap_or_else(Ended::from)),
            Step::Cancel(id) => json!({ "kind": "cancel", "id": id }),
            Step::Disconnect => json!({ "kind": "disconnect" }),
            Step::Yield => json!({ "kind": "yield" }),
            Step::Wait(limit) => {
                let nanoseconds = limit.and_then(|it| i64::try_from(it.as_nanos()).ok());
                json!({ "kind": "wait", "limit_ns": nanoseconds })
            }
        };
        Self::new(line, &[])
    }
}
