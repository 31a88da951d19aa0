//! The registry, with one more line. An engine that ships has that line in the table itself.

use std::sync::LazyLock;

use quoth_insecure_toy::InsecureToy;
use quoth_registry::{Engine, Engines};

/// The toy's line.
pub const TOY: Engine = Engine::lookup::<InsecureToy>("quoth-insecure-toy-enclave");

/// The built-in engines, and the toy.
pub static ENGINES: LazyLock<Engines> = LazyLock::new(|| Engines::BUILT_IN.with(TOY));
