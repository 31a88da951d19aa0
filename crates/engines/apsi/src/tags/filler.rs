//! The entries that bring every bundle to one size. Without the OPRF, they look like members.

use sha3::Shake128;
use sha3::digest::{ExtendableOutput, Update, XofReader};

use crate::tags::Member;
use quoth_sets::oprf::Output;

pub(crate) struct Filler([u8; 32]);

impl Filler {
    pub(crate) fn new(padding: &Output, version: u64) -> Self {
        Self(Member::new(padding, version).derive("filler"))
    }

    /// For the entry at this shard, bin, bundle and place: tags until one fits, and then a label.
    pub(crate) fn stream(&self, place: [usize; 4]) -> impl XofReader + use<> {
        let place = place.map(|number| (number as u64).to_be_bytes());
        Shake128::default().chain(self.0).chain(place.as_flattened()).finalize_xof()
    }
}
