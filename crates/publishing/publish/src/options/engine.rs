//! The choice of an engine for lookups.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use quoth_registry::{DEFAULT_LOOKUP_ENGINE, Engines};
use quoth_rows::Batch;
use quoth_scheme::lookup::{self, DynEngine, Packed};

use super::Options;
use crate::publish_error::{refuse, require};
use crate::{Build, Content, Cost, PublishError};

/// `--engine` takes the name of any lookup engine in the registry.
pub(super) fn parser() -> impl TypedValueParser<Value = DynEngine> {
    let names = Engines::BUILT_IN.lookups().map(|engine| engine.scheme);
    PossibleValuesParser::new(names).map(|name| {
        Engines::BUILT_IN.lookups().find(|it| it.scheme == name).expect("the name is a listed one")
    })
}

impl Options {
    /// The engine that was chosen, or else the default.
    pub fn engine(&self) -> DynEngine {
        self.engine.unwrap_or(DEFAULT_LOOKUP_ENGINE)
    }

    /// Whether an engine could take these options: only some take a layout, dimensions or a batch.
    pub fn suit(&self, engine: DynEngine) -> bool {
        let has_layout_options =
            self.layout.is_some() || self.dimensions.is_some() || self.batch.is_some();
        engine.takes_layout_options || !has_layout_options
    }

    /// What lookups in these records would cost with this engine.
    pub fn lookup_cost(&self, engine: DynEngine, content: &Content) -> Result<Cost, PublishError> {
        Ok(self.pack(engine, content)?.plan.cost())
    }

    pub(crate) fn build_lookups(&self, content: &Content) -> Result<Build, PublishError> {
        self.in_file(content.build(self.pack(self.engine(), content)?))
    }

    pub(super) fn has_default_engine(&self) -> bool {
        self.engine().scheme == DEFAULT_LOOKUP_ENGINE.scheme
    }

    pub(super) fn check_engine(&self) -> Result<(), PublishError> {
        let name = self.engine().scheme;
        require(
            self.suit(self.engine()) && (self.has_default_engine() || !self.is_set()),
            format!("--engine {name} is for lookups, without --layout, --dimensions or --batch"),
        )
    }

    fn pack(&self, engine: DynEngine, content: &Content) -> Result<Packed, PublishError> {
        let batch = self.batch.map(|keys| Batch::new(keys.get())).transpose();
        let batch = batch.or_else(|error| refuse(format!("--batch: {error}")))?;
        let options = lookup::Options { batch, dimensions: self.dimensions, ..Default::default() };
        self.in_file(content.pack(engine, options, self.sizing()))
    }
}
