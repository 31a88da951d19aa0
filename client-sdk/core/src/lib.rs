//! The whole of a client but its I/O: verify, then decrypt.
//!
//! A [`Session`] starts a [`Machine`] for each operation. The machine says what to fetch, send or
//! store, and how long to wait. An SDK is a driver that does so, and brings the time.
//!
//! Each check hands out a value that cannot be made any other way, and the next step demands it:
//!
//! | Checks | Give a | From |
//! |---|---|---|
//! | 1: the log | [`LogView`] | [`Reader`](quoth_merkle_commit::log::Reader) |
//! | 2: the manifest | [`Dataset`] | [`Verifier::live_versions`] |
//! | 2, for each partition that is asked | [`Partition`] | an [`Operation`] |
//! | For a set, the OPRF's proofs | [`EvaluatedItems`] | [`BlindedItems::verify`] |
//! | For a keyed enclave, 3 to 8 and its level | [`AttestedKey`] | [`KeyRequest::verify`] |
//! | 3 to 9: every receipt | [`VerifiedExchange`] | [`Exchange::verify`] |
//!
//! A secret key meets bytes from outside in one function, which demands a [`VerifiedExchange`].
//! A machine calls it for each step of a request. [`Lookup`], [`Intersection`] and [`Evaluation`]
//! take the same path in a single step, for a caller that carries the messages itself, as the
//! tests of dishonest servers do. They refuse a dataset with partitions. A lookup that has not been
//! verified cannot be decrypted:
//!
//! ```compile_fail,E0599
//! fn skip_the_checks(lookup: quoth_client_core::Lookup) {
//!     lookup.decrypt();
//! }
//! ```
//!
//! And verified replies cannot be swapped for others:
//!
//! ```compile_fail,E0616
//! fn swap(verified: &mut quoth_client_core::VerifiedExchange) {
//!     verified.replies.clear();
//! }
//! ```

mod asked;
mod blame;
mod bundle;
mod chain;
mod config;
mod dataset;
mod error;
mod evaluation;
mod evaluation_keys;
mod exchange;
mod forgery;
mod groups;
mod intersection;
mod key_holder;
mod keyed;
mod keys;
mod lookup;
mod machine;
mod matches;
mod operation;
mod partition;
mod question;
mod search;
mod sync;
mod verifier;

pub use asked::Reading;
pub use blame::{Error, Outage, QuotaSpent};
pub use bundle::{Bundle, BundleError, SavedCall, VerifiedBundle};
pub use chain::Link;
pub use config::{Config, Protocol, PublisherFiles, Servers};
pub use dataset::Dataset;
pub use error::{RequestError, VerifyError};
pub use evaluation::{Evaluated, Evaluation, Named, VerifiedEvaluation, versions_to_ask};
pub use evaluation_keys::EvaluationKeys;
pub use exchange::{Call, Exchange, Proof, Response, VerifiedExchange};
pub use intersection::{BlindedItems, EvaluatedItems, Intersection, VerifiedIntersection};
pub use key_holder::KeyHolder;
pub use keyed::{AttestedKey, KeyRequest};
pub use keys::Keys;
pub use lookup::{Lookup, VerifiedLookup};
pub use machine::{Action, Event, Machine, Place, Request, RequestKind, Step, Time};
pub use matches::{Matches, Membership};
pub use operation::{Host, Operation, Options, Outcome, Serving, Session};
pub use partition::Partition;
pub use question::{Encrypted, Verified};
pub use quoth_language::{Number, Numbers, Values};
pub use quoth_merkle_commit::log::{Level, LogView, VerifiedLog};
pub use quoth_receipt::Receipt;
pub use quoth_records::{BadKey, Normalization, Region, UnknownRegion, Value};
pub use quoth_registry::{Engines, Kind};
pub use quoth_scheme::lookup::ExternalKey;
pub use quoth_scheme::{ExternalError, PlanError, ReplyError};
pub use verifier::{Attested, ListedDataset, Policy, Verifier};
