//! The language of circuits, which `docs/publishers/circuits.md` describes. It knows no cryptography.
//!
//! ```text
//! text ──syntax──► statements ──compile──► Program ──with bounds──► Circuit ──► an engine's plan
//! ```
//!
//! A [`Program`] is a graph of operations in which every loop is unrolled, and every index and
//! decimal point is settled. A [`Circuit`] adds what is known of the server's numbers and of an
//! engine's arithmetic, and so can say for which inputs every result is exact.
//!
//! A manifest holds the statements, and everyone who reads it compiles them. So the graph that a
//! given text compiles to is part of the stored format.

mod circuit;
mod compile;
mod decimal;
mod error;
mod inputs;
mod interval;
mod number;
mod program;
mod rows;
mod syntax;

pub use circuit::{Arithmetic, Circuit};
pub use error::CircuitError;
pub use inputs::{InputError, Inputs};
pub use number::{Field, Kind, Number, Numbers, Values};
pub use program::{Float, Id, Node, Op, Operator, Origin, Output, Plain, Program, Setting};
pub use rows::{RowsError, Source};
