//! Quoth's Rust SDK: private lookups, intersections and circuits, verified before they are decrypted.
//!
//! ```no_run
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), quoth_client::Error> {
//! let client = quoth_client::Client::from_config(".quoth/quoth.toml")?;
//! let answer = client.get("vendors", "B827EB").await?;
//! println!("{:?}, verified at level {}", answer.value, answer.proof.level);
//! let matches = client.intersect("breached", &["hunter2", "correct horse"]).await?;
//! println!("{:?}", matches.items);
//! # Ok(())
//! # }
//! ```

mod backoff;
mod client;
mod config;
mod deadline;
mod error;
mod quota;
mod threads;
mod token;
mod transport;

pub use client::{Answer, Client, Saved};
pub use config::{Config, Protocol, PublisherFiles, Servers};
pub use deadline::within;
pub use error::Error;
pub use quota::QuotaSpent;
pub use quoth_client_core::{
    Answers, Attested, Bundle, BundleError, Dataset, Level, Matches, Membership, Proof, Value,
    VerifiedBundle, VerifiedExchange, VerifyError,
};
pub use quoth_client_core::{Evaluated, Values};
pub use quoth_client_core::{ExternalError, ExternalKey, Receipt};
pub use transport::Serving;
