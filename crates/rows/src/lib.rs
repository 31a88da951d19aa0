//! How records lie in rows, for every lookup engine. An engine only fetches rows privately.
//!
//! | Who | Uses | To |
//! |---|---|---|
//! | A publisher | [`Packing::cheapest`] | find the shape that an engine prices lowest, and write the rows |
//! | Everyone | [`RowPlan`] | read that shape back from a manifest |
//! | An enclave | [`RowPlan::check_shard`] | refuse rows that only some lookups could read |
//! | A client | [`RowPlan::locate`], [`RowPlan::open`], [`RowPlan::extract`] | go from a key to its rows, check their paths, and find the value |
//!
//! A query names one row, its *home*, and gets the `span` rows that start there. Each comes as an
//! *entry*: the row, then its Merkle path, then zeros.

mod batch;
mod check;
mod dealt;
mod error;
mod fixed;
mod grid;
#[cfg(feature = "publish")]
mod keyword;
mod location;
mod opening;
mod order;
mod packing;
mod plan;
mod stream;
mod writer;

pub use batch::{Batch, Tiling, Window};
pub use check::{RowFault, ShardError};
pub use error::{BadPath, BuildError, Inconsistent};
#[cfg(feature = "publish")]
pub use keyword::{Salt, Search};
pub use location::Location;
pub use opening::{Opening, row_and_path};
pub use packing::{Extent, Keyed, Packing, Records, Visit, count_records};
pub use plan::{Layout, RowPlan};

/// The longest value or record.
pub const MAX_VALUE_BYTES: usize = 1 << 20;

/// The most rows that one lookup fetches.
pub const MAX_SPAN: usize = 128;

/// The most keys in a batch.
pub const MAX_BATCH_KEYS: usize = 256;
