//! The choice of an engine, for lookups or for a set.

use std::num::NonZeroUsize;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use quoth_apsi::tags::ApsiFile;
use quoth_registry::{Engine, Engines, Kind};
use quoth_rows::Batch;
use quoth_scheme::lookup::{self, Packed};

use super::{Options, parse_file};
use crate::publish_error::{refuse, require};
use crate::{Build, Content, Cost, PublishError, SetEngine, SetOptions, Sizing};

/// About what a record takes in a row, besides its value.
const RECORD_BYTES: u64 = 16;

/// `--engine` takes the name of any engine in the registry.
pub(super) fn parser() -> impl TypedValueParser<Value = Engine> {
    PossibleValuesParser::new(Engines::BUILT_IN.iter().map(|engine| engine.scheme))
        .map(|name| *Engines::BUILT_IN.get(&name).expect("the name is a listed one"))
}

impl Options {
    /// The engine that was chosen, or else the default.
    pub fn engine(&self) -> Engine {
        self.engine.unwrap_or(*self.default_engine())
    }

    /// Whether an engine could take these options. Only some take a layout, dimensions, a batch
    /// or a parameter file.
    pub fn suit(&self, engine: &Engine) -> bool {
        let has_layout_options = self.layout.is_some()
            || self.dimensions.is_some()
            || self.batch.is_some()
            || (self.is_set() && self.params.is_some());
        engine.serves(self.kind())
            && (engine.lookup.is_none_or(|it| it.takes_layout_options) || !has_layout_options)
    }

    /// What these records, or their fullest partition, would cost with an engine that suits the options.
    pub fn cost(&self, engine: &Engine, content: &Content) -> Result<Cost, PublishError> {
        self.cost_in(engine, content, self.partitions(), self.sizing())
    }

    pub(super) fn cost_in(
        &self,
        engine: &Engine,
        content: &Content,
        partitions: u32,
        sizing: Sizing,
    ) -> Result<Cost, PublishError> {
        if self.is_set() {
            let sized =
                content.size_set(sizing, &SetOptions { partitions, ..self.set_options(engine)? });
            return Ok(sized.map_err(|error| content.files.blame(error))?.1);
        }
        if partitions == 1 {
            return Ok(self.pack(engine, content, sizing)?.plan.cost());
        }
        let partitioned = content.partitioned(partitions)?;
        let fullest =
            partitioned.iter().max_by_key(|it| it.value_bytes() + RECORD_BYTES * it.count());
        Ok(self.pack(engine, &fullest.expect("there are partitions"), sizing)?.plan.cost())
    }

    pub(crate) fn build_lookups(&self, content: &Content) -> Result<Build, PublishError> {
        content
            .build(self.pack(&self.engine(), content, self.sizing())?)
            .map_err(|error| content.files.blame(error))
    }

    pub(crate) fn set_options(&self, engine: &Engine) -> Result<SetOptions, PublishError> {
        let engine = match (engine.lookup, &self.params) {
            (_, Some(path)) => SetEngine::File(parse_file(path, ApsiFile::parse)?),
            (Some(engine), None) => SetEngine::Lookup(engine),
            (None, None) => SetEngine::Apsi,
        };
        let (batch, partitions) = (self.batch.map(NonZeroUsize::get), self.partitions());
        Ok(SetOptions { engine, batch, partitions, ..Default::default() })
    }

    pub(super) fn has_default_engine(&self) -> bool {
        self.engine().scheme == self.default_engine().scheme
    }

    pub(super) fn default_engine(&self) -> &'static Engine {
        Engines::BUILT_IN.serving(self.kind())[0]
    }

    pub(super) fn check_engine(&self) -> Result<(), PublishError> {
        let engine = self.engine();
        let (name, other) = match engine.kind {
            Kind::Circuit => (engine.scheme, "circuits"),
            Kind::Set => (engine.scheme, "--mode set"),
            _ => (engine.scheme, "lookups"),
        };
        require(engine.serves(self.kind()), format!("--engine {name} is for {other}"))?;
        require(
            self.suit(&engine),
            format!("--engine {name} takes no --layout, --dimensions, --batch or --params"),
        )
    }

    fn kind(&self) -> Kind {
        if self.is_set() { Kind::Set } else { Kind::Lookup }
    }

    fn pack(
        &self,
        engine: &Engine,
        content: &Content,
        sizing: Sizing,
    ) -> Result<Packed, PublishError> {
        let engine = engine.lookup.expect("the engine suits lookups");
        let packed = content.pack(engine, self.lookup_options()?, sizing);
        packed.map_err(|error| content.files.blame(error))
    }

    pub(crate) fn lookup_options(&self) -> Result<lookup::Options, PublishError> {
        let batch = self.batch.map(|keys| Batch::new(keys.get())).transpose();
        let batch = batch.or_else(|error| refuse(format!("--batch: {error}")))?;
        Ok(lookup::Options { batch, dimensions: self.dimensions, ..Default::default() })
    }
}
