//! Quoth's Rust SDK: private lookups and intersections, verified before they are decrypted.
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
mod error;
mod transport;

pub use client::{Answer, Client, Saved};
pub use config::{Config, PublisherFiles, Servers};
pub use error::Error;
pub use quoth_client_core::{
    Answers, Attested, Bundle, BundleError, Dataset, Level, Matches, Membership, Proof, Value,
    VerifiedBundle, VerifiedExchange, VerifyError,
};
pub use transport::Serving;
