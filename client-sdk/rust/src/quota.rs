//! A set's quota that the caller has spent.

use std::fmt;
use std::time::{Duration, UNIX_EPOCH};

use quoth_proto::refusal::QUOTA_RESETS_AT;
use tonic::{Code, Status};

use crate::Error;

const OPENING: &str = "the quota is spent until ";
/// The end of the year 9999, which is the last time that RFC 3339 can write.
const LATEST: u64 = 253_402_300_799;

/// The server refused an intersection, and will until the quota resets. It is not tried again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct QuotaSpent {
    /// In Unix seconds. This is the server's own word.
    pub resets_at: u64,
}

impl Error {
    /// The spent quota, if that is why this is [`Error::Unavailable`].
    pub fn quota_spent(&self) -> Option<QuotaSpent> {
        // Callers match on the variants and their strings, so the time travels in the message.
        let Self::Unavailable(message) = self else { return None };
        let (time, _) = message.strip_prefix(OPENING)?.split_once(';')?;
        let since_epoch = humantime::parse_rfc3339(time).ok()?.duration_since(UNIX_EPOCH).ok()?;
        Some(QuotaSpent { resets_at: since_epoch.as_secs() })
    }
}

impl QuotaSpent {
    pub(crate) fn of(refusal: &Status) -> Option<Self> {
        let time: u64 = refusal.metadata().get(QUOTA_RESETS_AT)?.to_str().ok()?.parse().ok()?;
        (refusal.code() == Code::ResourceExhausted && time <= LATEST)
            .then_some(Self { resets_at: time })
    }

    pub(crate) fn into_error(self, reason: &str) -> Error {
        Error::Unavailable(format!("{self}; {reason}"))
    }
}

impl fmt::Display for QuotaSpent {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let time = UNIX_EPOCH + Duration::from_secs(self.resets_at);
        write!(formatter, "{OPENING}{}", humantime::format_rfc3339_seconds(time))
    }
}

impl std::error::Error for QuotaSpent {}

#[test]
fn only_a_refusal_with_a_time_that_can_be_written_is_a_spent_quota() {
    let resets_at = |code, time: &str| {
        let mut refusal = Status::new(code, "");
        refusal.metadata_mut().insert(QUOTA_RESETS_AT, time.parse().unwrap());
        let error = QuotaSpent::of(&refusal)?.into_error("the server said: no; never");
        Some(error.quota_spent().unwrap().resets_at)
    };
    for time in [0, 1_800_000_000, LATEST] {
        assert_eq!(resets_at(Code::ResourceExhausted, &time.to_string()), Some(time));
    }
    for time in ["", "soon", "-1", "1.5", "253402300800", "18446744073709551615"] {
        assert_eq!(resets_at(Code::ResourceExhausted, time), None);
    }
    assert_eq!(resets_at(Code::Unavailable, "1800000000"), None);
    let quoted = format!("the server said: {OPENING}2027-01-15T08:00:00Z; ");
    assert_eq!(Error::Unavailable(quoted).quota_spent(), None);
}
