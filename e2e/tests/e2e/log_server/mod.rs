//! `quoth-log`, with `quoth-witness` and with a real litewitness.

mod cosigning;
mod crashes;
mod damage;
mod flooding;
mod moving;
mod site;
mod state;
mod submission;
pub mod witness;
mod witnessing;
