//! A log's files, a client's state, and the copy of a log in a bundle. Only the real log may pass.

use std::sync::LazyLock;

use quoth_merkle_commit::log::{
    KeyKind, MapFile, Reader, SigningKey, Trust, Update, VerifiedLog, tiles,
};

use crate::fixtures::{self, LOOKUPS, PROOFS, THEN, tagged};

static LOG: LazyLock<VerifiedLog> = LazyLock::new(|| fixtures::log().0);
static UPDATE: LazyLock<Update> =
    LazyLock::new(|| reader().begin(LOG.signed_checkpoint(), THEN).unwrap());
static KEYS: LazyLock<[SigningKey; 2]> = LazyLock::new(|| {
    [KeyKind::Note, KeyKind::Witness].map(|kind| SigningKey::generate("key", kind).unwrap())
});

pub fn seeds() -> Vec<Vec<u8>> {
    [
        tagged(0, LOG.signed_checkpoint()),
        tagged(1, LOG.checkpoint().text().as_bytes()),
        tagged(2, &LOOKUPS.read("log/tile/entries/000.p/9")),
        tagged(3, &fixtures::log().1.save()),
        tagged(3, &LOOKUPS.read("client-state/eee75c29d32ca968.log")),
        tagged(4, &LOG.export()),
        tagged(5, &PROOFS.read("client-state/a01b273e1d5658ca.log")),
    ]
    .into_iter()
    .chain(LOG.state_map().files().values().map(|file| tagged(6, file)))
    .collect()
}

pub fn run(input: &[u8]) -> bool {
    let is_the_log = |log: VerifiedLog| {
        assert!(log.passed_through(LOG.checkpoint()) && LOG.passed_through(log.checkpoint()))
    };
    match input {
        [0, signed @ ..] => reader().begin(signed, THEN).is_ok_and(|_| {
            assert_eq!(LOOKUPS.trust.open(signed).as_ref(), Ok(LOG.checkpoint()));
            true
        }),
        [1, text @ ..] => signed_by_the_log(text).is_some(),
        [2, bundle @ ..] => {
            if let Some(entries) = tiles::decode_bundle(bundle, tiles::WIDTH) {
                assert_eq!(tiles::encode_bundle(&entries), bundle);
            }
            reader().finish(UPDATE.clone(), &[bundle.to_vec()]).map(is_the_log).is_ok()
        }
        [3, state @ ..] => Reader::restore(LOOKUPS.trust.clone(), state).is_ok(),
        [4, copy @ ..] => {
            VerifiedLog::import(LOOKUPS.trust.clone(), copy, THEN).map(is_the_log).is_ok()
        }
        [5, state @ ..] => Reader::restore(PROOFS.trust.clone(), state).is_ok(),
        [6, file @ ..] => {
            MapFile::parse(file).inspect(|it| assert_eq!(it.to_bytes(), file)).is_some()
        }
        _ => false,
    }
}

fn reader() -> Reader {
    Reader::new(LOOKUPS.trust.clone())
}

/// The paths that a reader would fetch, if log and witness signed this text.
fn signed_by_the_log(text: &[u8]) -> Option<Vec<String>> {
    let [log, witness] = &*KEYS;
    let signed =
        [log.sign_note(str::from_utf8(text).ok()?).ok()?, witness.cosign(text, THEN).ok()?]
            .concat();
    let (log_key, witnesses) = (log.public().clone(), vec![witness.public().clone()]);
    let reader = Reader::new(Trust { log_key, witnesses, ..LOOKUPS.trust.clone() });
    Some(reader.begin(&signed, THEN).ok()?.bundles().map(tiles::Tile::bundle_path).collect())
}
