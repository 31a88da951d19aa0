//! The client's core for JavaScript. `client-sdk/js` brings the network, the clock and storage.
//!
//! Checking and decrypting are one call here, [`request::Request::open`], so JavaScript is never
//! in a position to do the second without the first. Times are Unix seconds.

#![cfg(target_arch = "wasm32")]

mod failure;
mod objects;
pub mod request;
pub mod session;
mod timeline;
