//! Keeps what one operation shows of its keys within `max_revealed_bits`, over all its attempts.

use std::sync::OnceLock;

use crate::{Dataset, Error, Normalization, Reading, RequestError};

pub(super) struct Consent {
    allowed: u32,
    reading: Reading,
    /// The rule and the number of parts of the keys whose partitions this operation may name.
    rule: OnceLock<(Option<Normalization>, usize)>,
}

impl Consent {
    pub fn new(max_revealed_bits: u32, reading: Reading) -> Self {
        Self { allowed: max_revealed_bits, reading, rule: OnceLock::new() }
    }

    /// Those of the `live` versions that may be asked. There is at least one, and the newest is first.
    pub fn admit(&self, live: Vec<Dataset>) -> Result<Vec<Dataset>, Error> {
        let (mut admitted, refused): (Vec<_>, Vec<_>) =
            live.into_iter().partition(|it| self.reading.revealed_bits(it) <= self.allowed);
        if let (None, Some(newest)) = (admitted.first(), refused.first()) {
            return Err(self.refusal(newest).into());
        }
        admitted.retain(|version| version.revealed_bits() == 0 || self.has_the_rule(version));
        if admitted.is_empty() {
            let cause = "the dataset's rule for keys changed while it was being asked";
            return Err(Error::unavailable(cause));
        }
        Ok(admitted)
    }

    /// Under another rule an item has another hash. A server that disowned one version after another
    /// could otherwise learn bits of each.
    fn has_the_rule(&self, version: &Dataset) -> bool {
        let rule = (version.rule(), version.key_parts());
        *self.rule.get_or_init(|| rule) == rule
    }

    fn refusal(&self, version: &Dataset) -> RequestError {
        RequestError::RevealsTooMuch {
            name: version.manifest().name.clone(),
            version: version.manifest().version,
            bits: self.reading.revealed_bits(version),
            allowed: self.allowed,
            with_parents: self.reading.parents,
        }
    }
}
