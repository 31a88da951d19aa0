//! What vouches for a TPM: certificates and keys as files and NV indices hold them, and their chains.

use std::sync::LazyLock;

use quoth_enrol::{Authorities, Endorsement, certificates};

use crate::fixtures::{read, tagged};

/// When the samples were valid.
const THEN: u64 = 1_799_100_000;

static MAKER: LazyLock<Authorities> =
    LazyLock::new(|| Authorities::from_pem(&sample("root"), &sample("issuer")).unwrap());
static REAL: LazyLock<Vec<u8>> = LazyLock::new(|| certificates(&sample("ek")).unwrap().remove(0));

pub fn seeds() -> Vec<Vec<u8>> {
    vec![
        tagged(0, &sample("ek")),
        tagged(0, &[&b"\x10\x01\0\x04\x02"[..], &REAL, &[0xff; 32]].concat()),
        tagged(1, &MAKER.intermediates[0]),
        tagged(2, &sample("ek-public")),
    ]
}

pub fn run(input: &[u8]) -> bool {
    match input {
        [0, file @ ..] => Endorsement::from_certificates(file).is_ok_and(|found| {
            found.iter().all(|it| {
                assert!(it.issuer().is_some_and(|name| !name.contains(char::is_control)));
                let is_genuine = MAKER.verify(it.certificate().unwrap(), THEN).is_ok();
                assert!(!is_genuine || it.public_key == real().public_key);
                is_genuine
            })
        }),
        // A node supplies intermediates too.
        [1, chain @ ..] => certificates(chain).is_ok_and(|intermediates| {
            Authorities { intermediates, roots: MAKER.roots.clone() }.verify(&REAL, THEN).is_ok()
        }),
        [2, key @ ..] => Endorsement::from_cloud(key, "aws".parse().unwrap()).is_ok(),
        _ => false,
    }
}

fn real() -> Endorsement {
    Endorsement::from_certificates(&REAL).unwrap().remove(0)
}

fn sample(name: &str) -> Vec<u8> {
    read(&format!("fuzz/samples/{name}.pem"))
}
