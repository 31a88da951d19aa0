//! The table of Quoth's engines, which is the only way from a manifest to its [`Plan`]. Publishers,
//! servers and clients all go through it. An enclave links its own engine and no other.

mod circuit;
mod plan;
mod set;

use std::borrow::Cow;

use quoth_merkle_commit::Manifest;
use quoth_scheme::PlanError;
use quoth_scheme::lookup::{DynEngine, LookupEngine};
use quoth_sets::Buckets;

pub use circuit::CircuitPlan;
pub use plan::{OutsidePlan, Plan};
pub use quoth_scheme::Kind;
pub use set::{BucketEngine, SetPlan};

/// Each engine, with the name of its enclave's program.
const TABLE: &[Engine] = &[
    Engine::lookup::<quoth_sealpir::Plan>("quoth-pir-enclave"),
    Engine::lookup::<quoth_stateless::Plan>("quoth-stateless-enclave"),
    Engine::of_its_own(Kind::Set, quoth_apsi::SCHEME, "quoth-psi-enclave"),
    Engine::of_its_own(Kind::Circuit, quoth_circuit::SCHEME, "quoth-circuit-enclave")
        .with_keyed("quoth-refresh-enclave"),
    Engine::of_its_own(Kind::Circuit, quoth_sequestered::SCHEME, "quoth-sequestered-enclave")
        .with_keyed("quoth-sequestered-enclave"),
];

/// The engine for lookups, unless a publisher chooses another.
pub const DEFAULT_LOOKUP_ENGINE: DynEngine = DynEngine::of::<quoth_sealpir::Plan>();

/// A table of engines. By default it is [`Engines::BUILT_IN`].
#[derive(Clone, Debug)]
pub struct Engines(Cow<'static, [Engine]>);

/// One line of the table.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Engine {
    /// Its name in manifests and releases.
    pub scheme: &'static str,
    /// How its datasets are asked, unless they are sets that a lookup engine [serves](Engine::serves).
    pub kind: Kind,
    /// The name of its enclave's program.
    pub enclave: &'static str,
    /// The name of its program that holds clients' keys, if it has one. That may be `enclave` itself.
    pub keyed_enclave: Option<&'static str>,
    /// What reads and packs its datasets, if they are for lookups.
    pub lookup: Option<DynEngine>,
}

impl Engine {
    /// The lookup engine whose plan has this type.
    pub const fn lookup<E: LookupEngine>(enclave: &'static str) -> Self {
        Self {
            lookup: Some(DynEngine::of::<E>()),
            ..Self::of_its_own(Kind::Lookup, E::SCHEME, enclave)
        }
    }

    /// Whether it takes datasets of this kind.
    pub fn serves(&self, kind: Kind) -> bool {
        self.kind == kind || (kind == Kind::Set && self.lookup.is_some_and(|it| it.serves_sets))
    }

    /// Each of its programs, and whether that is released as keyed.
    pub fn programs(&self) -> impl Iterator<Item = (&'static str, bool)> {
        let keyless = Some(self.enclave).filter(|&it| self.keyed_enclave != Some(it));
        keyless.map(|it| (it, false)).into_iter().chain(self.keyed_enclave.map(|it| (it, true)))
    }

    /// An engine whose plan is known by its type, and not through a trait.
    const fn of_its_own(kind: Kind, scheme: &'static str, enclave: &'static str) -> Self {
        Self { scheme, kind, enclave, keyed_enclave: None, lookup: None }
    }

    const fn with_keyed(self, enclave: &'static str) -> Self {
        Self { keyed_enclave: Some(enclave), ..self }
    }
}

impl Engines {
    /// The engines of this release.
    pub const BUILT_IN: &Self = &Self(Cow::Borrowed(TABLE));

    /// These engines, and one more.
    ///
    /// # Panics
    /// If one of these has its name.
    pub fn with(&self, engine: Engine) -> Self {
        assert!(self.get(engine.scheme).is_none(), "two engines are named {}", engine.scheme);
        Self(self.iter().copied().chain([engine]).collect())
    }

    /// Every engine.
    pub fn iter(&self) -> impl Iterator<Item = &Engine> {
        self.0.iter()
    }

    /// The engines for lookups.
    pub fn lookups(&self) -> impl Iterator<Item = DynEngine> {
        self.iter().filter_map(|engine| engine.lookup)
    }

    /// The engines that take datasets of this kind. The first is the default.
    pub fn serving(&self, kind: Kind) -> Vec<&Engine> {
        let mut engines: Vec<_> = self.iter().filter(|engine| engine.serves(kind)).collect();
        engines.sort_by_key(|engine| engine.kind != kind);
        engines
    }

    /// How a dataset is asked, which settles its [server](Kind::server). Its parameters are not checked.
    pub fn kind_of(&self, manifest: &Manifest) -> Kind {
        match self.get(manifest.scheme.as_str()).map_or(Kind::Outside, |engine| engine.kind) {
            Kind::Lookup if Buckets::are_in(manifest) => Kind::Set,
            kind => kind,
        }
    }

    /// The engine of this name. An outside scheme has none.
    pub fn get(&self, scheme: &str) -> Option<&Engine> {
        self.iter().find(|engine| engine.scheme == scheme)
    }

    /// Reads and checks a manifest.
    ///
    /// One that names an engine is judged by that engine, whatever its `records` say. If it could
    /// pass for an outside scheme's, a publisher could give that engine's users unchecked parameters.
    pub fn plan(&self, manifest: &Manifest) -> Result<Plan, PlanError> {
        let lookup = self.get(manifest.scheme.as_str()).and_then(|engine| engine.lookup);
        Ok(match (self.kind_of(manifest), lookup) {
            (Kind::Set, _) => Plan::Set(SetPlan::from_manifest(manifest, lookup)?),
            (_, Some(engine)) => Plan::Lookup(engine.read(manifest)?),
            (Kind::Circuit, _) => Plan::Circuit(CircuitPlan::from_manifest(manifest)?),
            _ => Plan::Outside(OutsidePlan::from_manifest(manifest)?),
        })
    }
}

impl Default for Engines {
    fn default() -> Self {
        Self::BUILT_IN.clone()
    }
}

impl Plan {
    /// Reads and checks a manifest, with the built-in engines.
    pub fn from_manifest(manifest: &Manifest) -> Result<Self, PlanError> {
        Engines::BUILT_IN.plan(manifest)
    }
}
