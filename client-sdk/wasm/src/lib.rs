//! The client's core for JavaScript. `client-sdk/js` brings the network, the clock and storage.
//!
//! This crate only converts values. Every decision is the core's, so JavaScript is never in a
//! position to decrypt a reply that was not checked.

#![cfg(target_arch = "wasm32")]

pub mod machine;
mod objects;
pub mod session;
mod timeline;
