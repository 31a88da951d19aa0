//! Bundles, with their hash put right. One that passes must still tell the truth.

use quoth_client_core::{Bundle, Value};
use quoth_merkle_commit::Digest;

use crate::fixtures::{SCHEMES, SETS, tagged};

pub fn seeds() -> Vec<Vec<u8>> {
    let start = Bundle::START.len() + size_of::<Digest>();
    vec![
        tagged(0, &SETS.read("intersection.bundle")[start..]),
        tagged(1, &SCHEMES.read("stateless.bundle")[start..]),
        tagged(1, &SCHEMES.read("compact.bundle")[start..]),
    ]
}

pub fn run(input: &[u8]) -> bool {
    let (fixture, body) = match input {
        [0, body @ ..] => (&SETS, body),
        [1, body @ ..] => (&SCHEMES, body),
        _ => return Bundle::parse(input).is_ok(),
    };
    let bundle = Bundle::parse(&[Bundle::START, &Digest::of(body).0, body].concat());
    let Some(verified) = bundle.ok().and_then(|bundle| fixture.verify(bundle).ok()) else {
        return false;
    };
    for (key, value) in &verified.answers {
        let truth = match key.trim() {
            "apple" => Some("red"),
            "pear" => Some("grün"),
            _ => None,
        };
        assert_eq!(*value, truth.map(|text| Value::Text(text.into())), "{key:?}");
    }
    verified.calls().count() > 0
}
