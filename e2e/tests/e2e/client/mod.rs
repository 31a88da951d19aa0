//! The client's loop: its steps, its limits, and what it does about bad links and read-only folders.

mod driver;
mod forgeries;
mod limits;
mod link;
mod links;
mod partitions;
mod proofs;
mod refusals;
mod secret_keys;
mod state;
mod steps;
