//! What only keyed enclaves read: wrapped keys, and the sequestered engine's messages.

use std::sync::LazyLock;

use quoth_keyed::{EnclaveKey, KeyError, PUBLIC_KEY_QUERY, wrap};
use quoth_language::Source;
use quoth_merkle_commit::Digest;
use quoth_sequestered::{Client, Evaluator, Plan};
use quoth_wire::{Message, kind};

use crate::fixtures::{KEYED, tagged};

const MANIFEST: Digest = Digest([7; 32]);

static ENCLAVE: LazyLock<EnclaveKey> = LazyLock::new(|| EnclaveKey::generate(MANIFEST));
static ENGINE: LazyLock<(Client, Evaluator)> = LazyLock::new(|| {
    let text = String::from_utf8(KEYED.read("sequestered.circuit")).unwrap();
    let (plan, rows) = Plan::build(&Source::parse(&text).unwrap()).unwrap();
    (Client::generate(plan.clone()).unwrap(), Evaluator::new(plan, &rows).unwrap())
});

pub fn seeds() -> Vec<Vec<u8>> {
    let (client, evaluator) = &*ENGINE;
    let public_key = ask(kind::QUERY, PUBLIC_KEY_QUERY).unwrap().remove(0);
    let (secret, query) = (client.secret(), client.query(&[]).unwrap());
    vec![
        tagged(0, &public_key),
        tagged(1, &wrap(&public_key, MANIFEST, &secret).unwrap()),
        tagged(2, &query),
        tagged(3, &evaluator.answer(&secret, &[&query]).unwrap()[0]),
    ]
}

pub fn run(input: &[u8]) -> bool {
    let (client, evaluator) = &*ENGINE;
    match input {
        [0, public_key @ ..] => wrap(public_key, MANIFEST, b"a key").is_ok(),
        [1, wrapped @ ..] => {
            ask(kind::WRAPPED_KEY, wrapped).map(|key| assert!(key[0] == *client.secret())).is_ok()
        }
        [2, query @ ..] => evaluator.answer(&client.secret(), &[query]).is_ok(),
        [3, reply @ ..] => client.open(reply, 1).is_ok(),
        _ => false,
    }
}

/// An enclave that gives back the key which it unwrapped.
fn ask(kind: u8, bytes: &[u8]) -> Result<Vec<Vec<u8>>, KeyError> {
    let keys = Message { kind: kind::KEYS, bytes: Vec::new() };
    ENCLAVE.answer(&[keys, Message { kind, bytes: bytes.into() }], |key, _| Ok(vec![key.into()]))
}
