//! The choice of an engine for lookups.

use clap::ValueEnum;
use quoth_sealpir::Batch;

use super::Options;
use crate::publish_error::refuse;
use crate::{Build, Content, Cost, PublishError};

/// A scheme that answers lookups.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Engine {
    Sealpir,
    Stateless,
}

impl Options {
    /// The engine that was chosen, or else the default.
    pub fn engine(&self) -> Engine {
        self.engine.unwrap_or(Engine::Sealpir)
    }

    /// Whether an option was given that only SealPIR has.
    pub fn needs_sealpir(&self) -> bool {
        self.layout.is_some() || self.dimensions.is_some() || self.batch.is_some()
    }

    /// What lookups in these records would cost with this engine.
    pub fn lookup_cost(&self, engine: Engine, content: &Content) -> Result<Cost, PublishError> {
        let (batch, sizing) = (self.lookup_batch()?, self.sizing());
        self.in_file(match engine {
            Engine::Sealpir => content.pack_for(batch, sizing, self.dimensions).map(|it| it.1),
            Engine::Stateless => content.pack_stateless(sizing).map(|it| it.1),
        })
    }

    pub(crate) fn build_lookups(&self, content: &Content) -> Result<Build, PublishError> {
        let (batch, sizing) = (self.lookup_batch()?, self.sizing());
        let build = || match self.engine() {
            Engine::Sealpir => content.build(content.pack_for(batch, sizing, self.dimensions)?.0),
            Engine::Stateless => content.build_stateless(content.pack_stateless(sizing)?.0),
        };
        self.in_file(build())
    }

    fn lookup_batch(&self) -> Result<Option<Batch>, PublishError> {
        let batch = self.batch.map(|keys| Batch::new(keys.get())).transpose();
        batch.or_else(|error| refuse(format!("--batch: {error}")))
    }
}
