//! `quoth-log`, with a real litewitness that signs through a real ssh-agent.

mod crashes;
mod damage;
mod flooding;
mod moving;
mod site;
mod submission;
pub mod witness;
mod witnessing;
