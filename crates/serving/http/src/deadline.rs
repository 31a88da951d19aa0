//! When a caller will stop waiting. REST takes gRPC's header too.

use std::time::{Duration, Instant};

use axum::http::HeaderMap;
use quoth_proto::header;

/// The end of a call's `grpc-timeout`.
#[derive(Clone, Copy)]
pub struct Deadline(pub Instant);

impl Deadline {
    /// A malformed header counts as none.
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        Some(Self(Instant::now() + timeout(headers.get(header::TIMEOUT)?.to_str().ok()?)?))
    }
}

/// At most eight digits, and a unit.
fn timeout(text: &str) -> Option<Duration> {
    let (digits, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_hours(1),
        "M" => Duration::from_mins(1),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    digits.parse().ok().filter(|_| digits.len() <= 8).map(|count: u32| unit * count)
}

#[test]
fn a_timeout_is_read_as_grpc_writes_it() {
    assert_eq!(timeout("1500m"), Some(Duration::from_millis(1500)));
    assert_eq!(timeout("99999999H"), Some(Duration::from_hours(99_999_999)));
    assert_eq!(["", "S", "5", "5s", "-5S", "100000000S"].map(timeout), [None; 6]);
}
