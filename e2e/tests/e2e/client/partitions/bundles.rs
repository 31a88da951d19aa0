//! Bundles that hold partitions. Add fixtures; never change these.

use std::fs;

use quoth_client::{Bundle, Client, Config, Error, Membership, VerifiedBundle, VerifyError};
use quoth_merkle_commit::Digest;

use super::{found, keys_in};
use crate::support::repository;

/// Opens a fixture, with the last occurrence of some bytes replaced.
fn open(name: &str, old: &[u8], new: &[u8]) -> Result<VerifiedBundle, Error> {
    let folder = repository().join("e2e/tests/fixtures/v3-partitions");
    let mut body = fs::read(folder.join(name)).unwrap();
    let header = Vec::from_iter(body.drain(..Bundle::STARTS[2].len() + size_of::<Digest>()));
    assert!(header.starts_with(Bundle::STARTS[2]));
    let at = (0..body.len()).rfind(|&at| body[at..].starts_with(old)).unwrap();
    body.splice(at..at + old.len(), new.iter().copied());
    let bundle = Bundle::parse(&[Bundle::STARTS[2], &Digest::of(&body).0, &body].concat())?;
    Client::new(Config::load(&folder.join("quoth.toml"))?)?.verify(bundle)
}

/// The first key of two digits in a partition of two.
fn key_in(partition: u32) -> String {
    keys_in(partition, 2).find(|key| key.len() == 3).unwrap()
}

#[test]
fn version_3_of_bundles_still_opens() {
    let lookup = open("lookup.bundle", b"", b"").unwrap();
    assert_eq!(lookup.answers, [(key_in(0), found(&key_in(0)))]);
    let set = open("intersection.bundle", b"", b"").unwrap();
    let answers = [1, 0].map(|it| (key_in(it), found(&key_in(it))));
    assert_eq!(set.answers[..2], answers);
    assert_eq!((&set.answers[2].1, set.proof().revealed_bits), (&Membership::Absent, 1));
}

#[test]
fn a_claim_holds_only_in_the_partition_of_its_key() {
    let claim = |key: &str| [b"\x0a\x03", key.as_bytes()].concat();
    let claiming = |key: &str| open("lookup.bundle", &claim(&key_in(0)), &claim(key));
    let neighbour = keys_in(0, 2).filter(|key| key.len() == 3).nth(1).unwrap();
    assert_eq!(claiming(&neighbour).unwrap().answers[0].1, found(&neighbour));
    // These rows are all of partition 0, so they would prove any other partition's key absent.
    assert!(matches!(claiming(&key_in(1)), Err(Error::Unverified(VerifyError::DamagedBundle))));

    let altered = open("lookup.bundle", b"\"set\":null", b"\"sat\":null");
    assert!(matches!(altered, Err(Error::Unverified(VerifyError::Partition(_)))));
}
