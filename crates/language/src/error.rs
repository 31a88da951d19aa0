//! How a circuit is refused.

use std::fmt::Display;

/// Why a circuit was refused.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
#[non_exhaustive]
pub struct CircuitError {
    /// From 1.
    pub line: u64,
    /// What is wrong there.
    pub cause: String,
}

impl CircuitError {
    /// A refusal of this line.
    pub fn at(line: u64, cause: impl Display) -> Self {
        Self { line, cause: cause.to_string() }
    }
}

/// Returns a [`CircuitError`] with the line and a formatted cause.
#[macro_export]
macro_rules! refuse {
    ($line:expr, $($cause:tt)+) => {
        return Err($crate::CircuitError::at($line, format_args!($($cause)+)))
    };
}

/// Refuses unless the condition holds.
#[macro_export]
macro_rules! require {
    ($holds:expr, $line:expr, $($cause:tt)+) => {
        if !$holds {
            $crate::refuse!($line, $($cause)+);
        }
    };
}
