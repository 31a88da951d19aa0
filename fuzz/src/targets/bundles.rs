//! Bundles, with their hash put right. One that passes must still tell the truth.

use quoth_client_core::{Bundle, Value};
use quoth_merkle_commit::Digest;

use crate::fixtures::{BUCKETS, SCHEMES, SETS, tagged};

pub fn seeds() -> Vec<Vec<u8>> {
    let start = Bundle::STARTS[0].len() + size_of::<Digest>();
    vec![
        tagged(0, &SETS.read("intersection.bundle")[start..]),
        tagged(1, &SCHEMES.read("stateless.bundle")[start..]),
        tagged(1, &SCHEMES.read("compact.bundle")[start..]),
        tagged(2, &BUCKETS.read("apsi.bundle")[start..]),
    ]
}

pub fn run(input: &[u8]) -> bool {
    let (fixture, start, body) = match input {
        [0, body @ ..] => (&SETS, Bundle::STARTS[0], body),
        [1, body @ ..] => (&SCHEMES, Bundle::STARTS[0], body),
        [2, body @ ..] => (&BUCKETS, Bundle::STARTS[1], body),
        _ => return Bundle::parse(input).is_ok(),
    };
    let bundle = Bundle::parse(&[start, &Digest::of(body).0, body].concat());
    let Some(verified) = bundle.ok().and_then(|bundle| fixture.verify(bundle).ok()) else {
        return false;
    };
    for (key, value) in &verified.answers {
        let truth = match key.trim() {
            "apple" => Some("red"),
            "pear" => Some("grün"),
            _ => None,
        };
        assert_eq!(*value, truth.map(|text| Value::Text(text.into())).into(), "{key:?}");
    }
    verified.calls().count() > 0
}
