//! What a machine asks of its driver, and what the driver reports back.

/// Something for the driver to do. Relative paths start from the configuration's folder.
pub enum Action {
    /// Ends in [`Event::Response`], whatever the status.
    Http(Request),
    /// Ends in [`Event::Bytes`] or [`Event::Missing`].
    ReadFile {
        /// A file of a folder log, or the token's.
        path: String,
        /// One byte more than this is enough to read.
        limit: usize,
    },
    /// Ends in [`Event::Unchanged`], [`Event::Bytes`], [`Event::Missing`] or [`Event::ReadOnly`].
    LoadState {
        /// The folder.
        place: Place,
        /// The file's name in it.
        name: String,
        /// The state is unchanged if it starts with these bytes. Empty means that none was found.
        known: Vec<u8>,
    },
    /// Replaces the state atomically, provided that it is unchanged. Ends in [`Event::Saved`],
    /// [`Event::Conflict`] or [`Event::ReadOnly`].
    SaveState {
        /// The folder.
        place: Place,
        /// The file's name in it.
        name: String,
        /// As for loading.
        known: Vec<u8>,
        /// What to write.
        state: Vec<u8>,
    },
}

/// A folder that may hold the log's state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// `state_dir`, or `client-state`.
    Folder(String),
    /// `$XDG_STATE_HOME/quoth`, or else `~/.local/state/quoth`.
    User,
}

/// An HTTP request. The machine keeps its time, so a driver sets no limit but on connecting.
#[derive(Clone)]
pub struct Request {
    /// Where to send it.
    pub url: String,
    /// Its headers.
    pub headers: Vec<(&'static str, String)>,
    /// With one it is a POST, and without one a GET.
    pub body: Option<Vec<u8>>,
    /// Once the response's body is longer than this, the driver stops reading and reports it.
    pub limit: usize,
    /// What it needs of HTTP.
    pub kind: RequestKind,
    /// A driver keeps a pool of connections and TLS sessions for each operation, or one for the
    /// whole client under `reuse_keys`. When this number changes, it replaces that pool.
    pub pool: u32,
}

/// What a request needs of HTTP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequestKind {
    /// A file of the log. Redirects are followed, and gzip is undone.
    Log,
    /// REST or gRPC-Web, over any version of HTTP. Redirects are not followed.
    Api,
    /// HTTP/2, with trailers.
    Grpc,
}

/// How an [`Action`] ended.
pub enum Event {
    /// The server answered.
    Response {
        /// The HTTP status.
        status: u16,
        /// The headers and then the trailers, with names in lower case.
        headers: Vec<(String, String)>,
        /// The body.
        body: Vec<u8>,
    },
    /// The file's content.
    Bytes(Vec<u8>),
    /// There is no such file.
    Missing,
    /// The state is the one that was known.
    Unchanged,
    /// The state was replaced.
    Saved,
    /// Another writer got there first, and nothing was written.
    Conflict,
    /// The folder is read-only, is closed to this user, or cannot exist, in the system's words.
    ReadOnly(String),
    /// Any action may fail. This is the cause, which the machine makes safe to print.
    Failed(String),
}

impl Event {
    /// Why an action that ended this way did not give what was wanted.
    pub(crate) fn cause(&self) -> String {
        match self {
            Self::Failed(cause) | Self::ReadOnly(cause) => quoth_printable::excerpt(cause),
            Self::Response { status, .. } => format!("HTTP status {status}"),
            Self::Missing => "there is no such file".to_owned(),
            _ => "the driver reported an event that does not fit the action".to_owned(),
        }
    }
}
