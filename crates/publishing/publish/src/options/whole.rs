//! Files that are published whole, and not as records.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use bytesize::ByteSize;
use quoth_merkle_commit::Name;
use quoth_records::{Columns, Opaque};
use quoth_registry::Kind;

use super::{DatasetMode, Options, parse_file};
use crate::publish_error::{refuse, require};
use crate::{Build, CircuitEngine, Outside, PublishError};

impl Options {
    /// Whether the file is of a kind that has no records: a circuit, or an outside scheme's.
    pub(super) fn is_whole(&self) -> bool {
        let is_circuit = |file: &PathBuf| file.extension().is_some_and(|it| it == "circuit");
        let is_named_so =
            self.mode.is_none() && (self.files.iter().any(is_circuit) || self.has_circuit_engine());
        self.scheme.is_some() || self.mode == Some(DatasetMode::Circuit) || is_named_so
    }

    /// Builds the file if it is a circuit or an outside scheme's. Those have no records.
    pub fn build_whole(&self) -> Result<Option<Build>, PublishError> {
        if !self.is_whole() {
            return Ok(None);
        }
        self.check_partitions(None)?;
        require(self.scheme.is_none() || self.mode.is_none(), "--scheme takes no --mode")?;
        let is_for_records = self.reading.columns() != Columns::default()
            || self.normalize.is_some()
            || self.duplicates.is_some()
            || self.rejects.is_some()
            || self.layout.is_some()
            || !(self.has_default_engine() || (self.has_circuit_engine() && self.scheme.is_none()))
            || (self.refresh && self.scheme.is_some())
            || self.dimensions.is_some()
            || self.shards.is_some_and(|shards| shards != 1);
        require(
            !is_for_records,
            "options for columns, keys, engines, layouts and shards are not for circuits or --scheme",
        )?;
        let files = self.source_files()?;
        let file = files.only_local()?;
        let build = match &self.scheme {
            Some(scheme) => self.outside(scheme.clone())?.build(file, self.record_size),
            None if self.record_size.is_some() || self.batch.is_some() || self.params.is_some() => {
                return refuse("--record-size, --batch and --params are not for circuits");
            }
            None if self.reply_size.is_some() => return refuse("--reply-size is for --scheme"),
            None => Build::circuit(file, self.circuit_engine()?),
        };
        let build = build.map_err(|error| files.blame(error))?;
        let needed = ByteSize(build.plan.cost().memory_bytes);
        require(
            needed.0 <= self.memory(),
            format!("its enclave would take about {needed}, which is over --memory"),
        )?;
        Ok(Some(build))
    }

    fn has_circuit_engine(&self) -> bool {
        self.engine.is_some_and(|engine| engine.kind == Kind::Circuit)
    }

    fn circuit_engine(&self) -> Result<CircuitEngine, PublishError> {
        match (self.engine().scheme == quoth_sequestered::SCHEME, self.refresh) {
            (true, true) => refuse("--engine sequestered has no noise, so it takes no --refresh"),
            (true, false) => Ok(CircuitEngine::Sequestered),
            (false, true) => Ok(CircuitEngine::Refresh),
            (false, false) => Ok(CircuitEngine::Bfv),
        }
    }

    fn outside(&self, scheme: Name) -> Result<Outside, PublishError> {
        let parameters = match &self.params {
            Some(path) => parse_file(path, |bytes| serde_json::from_slice(bytes))?,
            None => self.inherited.parameters.clone().unwrap_or(serde_json::json!({})),
        };
        let Some(reply_size) = self.reply_size else {
            return refuse("--scheme needs --reply-size");
        };
        let Some(messages) = Opaque::new(self.batch.map_or(1, NonZeroUsize::get), reply_size)
        else {
            let (queries, bytes) = (Opaque::MAX_QUERIES, ByteSize(Opaque::MAX_BYTES as u64));
            return refuse(format!(
                "--batch is at most {queries}, and that many replies at most {bytes}"
            ));
        };
        Ok(Outside { scheme, parameters, messages })
    }
}
