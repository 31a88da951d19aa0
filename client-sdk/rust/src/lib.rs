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

mod client;
mod deadline;
mod driver;
mod turns;

pub use client::{Answer, Answers, Client, Saved};
pub use deadline::within;
pub use quoth_client_core::{
    Attested, BadKey, Bundle, BundleError, Config, Dataset, Engines, Error, Evaluated,
    ExternalError, ExternalKey, Kind, Level, ListedDataset, Matches, Membership, Normalization,
    Number, Numbers, Outage, Partition, Proof, Protocol, PublisherFiles, QuotaSpent, Receipt,
    Region, Servers, Serving, UnknownRegion, Value, Values, VerifiedBundle, VerifiedExchange,
    VerifyError,
};
#[doc(hidden)]
pub use turns::Turns;
