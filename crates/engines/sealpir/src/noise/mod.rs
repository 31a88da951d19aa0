//! The evidence behind [`Digits::max_side`](crate::Digits::max_side). `docs/design/noise.md` is its text.

mod bound;
mod measured;
mod operator;
