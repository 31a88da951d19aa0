//! Bundles, with their hash put right. One that passes must still tell the truth.

use std::sync::LazyLock;

use quoth_client_core::{Bundle, Membership, Value};
use quoth_merkle_commit::Digest;

use crate::fixtures::{BUCKETS, Fixture, KEYED, PARTITIONS, PROOFS, SCHEMES, SETS, tagged};

const HEADER_BYTES: usize = Bundle::STARTS[0].len();

/// An input's first byte says which of these it stands in for.
static SAVED: [(&LazyLock<Fixture>, &str); 9] = [
    (&SETS, "intersection"),
    (&SCHEMES, "stateless"),
    (&SCHEMES, "compact"),
    (&BUCKETS, "apsi"),
    (&PROOFS, "lookup"),
    (&PARTITIONS, "lookup"),
    (&PARTITIONS, "intersection"),
    (&KEYED, "refreshed"),
    (&KEYED, "sequestered"),
];

/// The first so many are of one small dataset, whose every answer is known.
const OF_FRUIT: usize = 4;

struct Real {
    file: Vec<u8>,
    answers: Vec<(String, Membership<Value>)>,
}

static REAL: LazyLock<[Real; SAVED.len()]> = LazyLock::new(|| {
    SAVED.map(|(fixture, name)| Real {
        file: fixture.read(&format!("{name}.bundle")),
        answers: fixture.bundle(name).answers,
    })
});

pub fn seeds() -> Vec<Vec<u8>> {
    let body = HEADER_BYTES + size_of::<Digest>();
    (0..).zip(&*REAL).map(|(which, real)| tagged(which, &real.file[body..])).collect()
}

pub fn run(input: &[u8]) -> bool {
    let Some((which, body)) = input.split_first().map(|(&it, body)| (usize::from(it), body)) else {
        return false;
    };
    let Some(real) = REAL.get(which) else { return Bundle::parse(input).is_ok() };
    let bundle = Bundle::parse(&[&real.file[..HEADER_BYTES], &Digest::of(body).0, body].concat());
    let Some(verified) = bundle.ok().and_then(|bundle| SAVED[which].0.verify(bundle).ok()) else {
        return false;
    };
    // Rows also prove the answers for other keys, so a claim may change to one of those.
    for (key, value) in &verified.answers {
        if which < OF_FRUIT {
            let truth = match key.trim() {
                "apple" => Some("red"),
                "pear" => Some("grün"),
                _ => None,
            };
            assert_eq!(*value, truth.map(|text| Value::Text(text.into())).into(), "{key:?}");
        } else if let Some((_, truth)) = real.answers.iter().find(|(asked, _)| asked == key.trim())
        {
            assert_eq!(value, truth, "{key:?}");
        } else if let Membership::Found(_) = value {
            assert!(real.answers.iter().all(|(_, other)| other != value), "{key:?}");
        }
    }
    verified.calls().count() > 0
}
