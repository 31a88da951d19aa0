//! What a boot leaves in the TPM.
//!
//! [`explain`] reads a node's event log, and chooses the PCRs that its platform should pin.
//!
//! [`predict`] works a sealed image's PCRs out without booting it. The image's own follow from its
//! file. The firmware's come from the event log of a reference boot on the same kind of machine,
//! which need not have been of the same image.

mod command_line;
mod comparison;
mod event;
mod evidence;
mod explanation;
mod image;
mod loader;
mod log;
mod platform;
mod prediction;
mod variation;

use quoth_merkle_commit::Digest;

pub use event::Event;
pub use evidence::Evidence;
pub use explanation::{Explanation, Finding, explain};
pub use image::Image;
pub use log::EventLog;
pub use platform::{booted, differing};
pub use prediction::{Pcr, SEALED_PCRS, predict};

/// Why an image or an event log cannot be used.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum BootError {
    #[error("the image is not a unified kernel image: {0}")]
    Image(String),
    #[error(
        "the image's boot stub is not systemd's version 252, the one whose measurements are known"
    )]
    Stub,
    #[error("the event log {0}")]
    Log(&'static str),
    #[error("in the reference boot, the firmware did not start an image directly: {0}")]
    Reference(String),
}

/// The value of a PCR after these measurements.
fn extended(start: Digest, measurements: impl IntoIterator<Item = Digest>) -> Digest {
    measurements.into_iter().fold(start, |value, next| Digest::of_parts([value, next]))
}
