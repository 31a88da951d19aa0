//! A client's calls and results as JSON. The proxy's REST API, the SDKs for Go and the JVM, and the
//! command line's `--json` all use these shapes, which `proto/proxy.openapi.yaml` describes.
//!
//! This crate only converts values. Every decision is the core's.

mod answer;
mod bytes;
mod call;
mod failure;
mod reply;

pub use answer::{Answer, Item, Json};
pub use bytes::Base64;
pub use call::{Call, Evidence, Inputs, Key, Keys, Numbers, Request, Spelling, parse};
pub use failure::{Ended, Failure, Fault};
pub use reply::{Dataset, Outputs, Proof, Receipt, Reply};
