//! The bearer token that a gateway may ask for. The log is public, and is never sent one.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use tonic::Status;
use tonic::metadata::AsciiMetadataValue;

pub(crate) struct Token {
    given: Mutex<Option<String>>,
    file: Option<PathBuf>,
}

impl Token {
    pub(crate) fn new(file: Option<PathBuf>) -> Self {
        Self { given: Mutex::default(), file }
    }

    pub(crate) fn set(&self, token: Option<String>) {
        *self.given.lock().unwrap_or_else(PoisonError::into_inner) = token;
    }

    /// The file is read for each call, since whatever issues tokens replaces it as they expire.
    pub(crate) fn header(&self) -> Result<Option<AsciiMetadataValue>, Status> {
        let given = self.given.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let token = match (given, &self.file) {
            (Some(token), _) => token,
            (None, Some(file)) => std::fs::read_to_string(file).map_err(|error| {
                Status::unauthenticated(format!("cannot read {}: {error}", file.display()))
            })?,
            (None, None) => return Ok(None),
        };
        let mut header = AsciiMetadataValue::try_from(format!("Bearer {}", token.trim()))
            .map_err(|_| Status::unauthenticated("the token is not one line of ASCII"))?;
        header.set_sensitive(true);
        Ok(Some(header))
    }
}
