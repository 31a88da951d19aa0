//! A dishonest log in front of a reader.

use base64::prelude::*;
use quoth_merkle_commit::log::tiles::{Tile, encode_bundle};
use quoth_merkle_commit::tree::{Tree, leaf_hash};

use crate::*;

pub struct Log {
    pub key: SigningKey,
    pub root: SigningKey,
    pub witnesses: [SigningKey; 2],
}

impl Log {
    pub fn new() -> Self {
        Self { key: key(ORIGIN), root: key("root"), witnesses: ["first", "second"].map(witness) }
    }

    pub fn trust(&self) -> Trust {
        let [first, second] = self.witnesses.each_ref().map(|witness| witness.public().clone());
        let trust = Trust::new(
            ORIGIN.into(),
            self.key.public().clone(),
            self.root.public().clone(),
            first.clone(),
        );
        Trust { witnesses: vec![first, second], witness_quorum: 2.try_into().unwrap(), ..trust }
    }

    pub fn text(origin: &str, entries: &[Vec<u8>]) -> String {
        let tree = Tree::new(entries.iter().map(|entry| leaf_hash(entry)).collect());
        Checkpoint { origin: origin.into(), size: tree.size(), root: tree.root() }.text()
    }

    pub fn sign(&self, text: &str, cosigned: &[(usize, u64)]) -> Vec<u8> {
        let lines = cosigned.iter().flat_map(|&(witness, time)| {
            self.witnesses[witness].cosign(text.as_bytes(), time).unwrap()
        });
        self.key.sign_note(text).unwrap().into_iter().chain(lines).collect()
    }

    /// Signs a checkpoint over `signed`, and hands out bundles of `served`.
    fn offer(
        &self,
        reader: &mut Reader,
        signed: &[Vec<u8>],
        served: &[Vec<u8>],
    ) -> Result<u64, LogError> {
        self.read(reader, signed, served).map(|log| log.checkpoint().size)
    }

    pub fn read(
        &self,
        reader: &mut Reader,
        signed: &[Vec<u8>],
        served: &[Vec<u8>],
    ) -> Result<VerifiedLog, LogError> {
        let update =
            reader.begin(&self.sign(&Self::text(ORIGIN, signed), &[(0, NOW), (1, NOW)]), NOW)?;
        let bundle = |tile: Tile| {
            encode_bundle(&served[tile.range().start..tile.range().end.min(served.len())])
        };
        let bundles: Vec<_> = update.bundles().map(bundle).collect();
        reader.finish(update, &bundles)
    }
}

pub fn entries(range: std::ops::Range<u32>) -> Vec<Vec<u8>> {
    range.map(|i| i.to_string().into()).collect()
}

#[test]
fn a_checkpoint_must_be_signed_witnessed_and_fresh() {
    let (log, text) = (Log::new(), Log::text(ORIGIN, &[]));
    let refusal = |signed: &[u8]| Reader::new(log.trust()).begin(signed, NOW).err();
    let cosigned = |times: &[(usize, u64)]| refusal(&log.sign(&text, times));
    let both = [(0, NOW), (1, NOW)];
    let one_witness = Some(LogError::TooFewWitnesses { found: 1, needed: 2 });

    assert_eq!(cosigned(&[(0, NOW - 3600), (1, NOW + 300)]), None);
    assert_eq!(
        cosigned(&[(0, NOW - 3601), (1, NOW)]),
        Some(LogError::Stale { overdue_seconds: 1 })
    );
    assert_eq!(cosigned(&[(0, NOW), (1, NOW + 301)]), Some(LogError::FutureDated));
    assert_eq!(cosigned(&[(0, NOW)]), one_witness);
    assert_eq!(cosigned(&[(0, NOW), (0, NOW - 1)]), one_witness);
    let for_another_tree =
        log.witnesses[1].cosign(Log::text(ORIGIN, &entries(0..1)).as_bytes(), NOW).unwrap();
    assert_eq!(refusal(&[log.sign(&text, &[(0, NOW)]), for_another_tree].concat()), one_witness);
    assert_eq!(refusal(&Log::new().sign(&text, &both)), Some(LogError::UnsignedCheckpoint));
    assert_eq!(refusal(&log.sign(&Log::text("other", &[]), &both)), Some(LogError::OtherLog));
    assert_eq!(
        refusal(&log.sign(&text.replace("\n0\n", "\n00\n"), &both)),
        Some(LogError::MalformedCheckpoint)
    );
    assert_eq!(
        refusal(&log.sign(&text.replace("\n0\n", "\n9999999999\n"), &both)),
        Some(LogError::TooLarge(9_999_999_999))
    );
    let whole = log.sign(&text, &both);
    assert!((0..whole.len()).all(|end| refusal(&whole[..end]).is_some()));
}

#[test]
fn one_witness_key_under_two_names_counts_once() {
    let mut log = Log::new();
    let secret = log.witnesses[0].to_secret_text();
    let seed = secret.splitn(5, '+').last().unwrap();
    let public = BASE64_STANDARD
        .decode(log.witnesses[0].public().to_string().splitn(3, '+').last().unwrap())
        .unwrap();
    let id = hex::encode(&Digest::of(&[&b"alias\n"[..], &public].concat()).0[..4]);
    log.witnesses[1] = format!("PRIVATE+KEY+alias+{id}+{seed}").parse().unwrap();
    assert_eq!(
        log.offer(&mut Reader::new(log.trust()), &[], &[]),
        Err(LogError::TooFewWitnesses { found: 1, needed: 2 })
    );
}

#[test]
fn a_plain_signature_is_no_cosignature_even_from_a_listed_witness() {
    let (log, text) = (Log::new(), Log::text(ORIGIN, &[]));
    let trust = Trust { witnesses: vec![log.key.public().clone()], ..log.trust() };
    let refusal = Reader::new(trust).begin(&log.sign(&text, &[]), NOW).err();
    assert_eq!(refusal, Some(LogError::TooFewWitnesses { found: 0, needed: 2 }));
}

#[test]
fn a_rollback_a_fork_or_a_forged_bundle_is_refused_and_changes_nothing() {
    let log = Log::new();
    let mut first = Reader::new(log.trust());
    assert_eq!(log.offer(&mut first, &entries(0..300), &entries(0..300)), Ok(300));
    let reader = &mut Reader::restore(log.trust(), &first.save()).unwrap();
    let with = |length, index: usize| {
        let mut entries = entries(0..length);
        entries[index].push(0);
        entries
    };
    let honest = entries(0..600);

    assert_eq!(
        log.offer(reader, &honest[..299], &honest),
        Err(LogError::RolledBack { seen: 300, offered: 299 })
    );
    assert_eq!(log.offer(reader, &with(300, 0), &with(300, 0)), Err(LogError::Forked));
    assert_eq!(log.offer(reader, &with(301, 299), &with(301, 299)), Err(LogError::Forked));
    assert_eq!(log.offer(reader, &with(301, 0), &with(301, 0)), Err(LogError::ForgedEntries));
    assert_eq!(log.offer(reader, &honest, &with(600, 400)), Err(LogError::ForgedEntries));
    let mut one_for_another = honest.clone();
    one_for_another.swap(400, 401);
    assert_eq!(log.offer(reader, &honest, &one_for_another), Err(LogError::ForgedEntries));
    assert_eq!(
        log.offer(reader, &honest, &honest[..599]),
        Err(LogError::DamagedBundle("tile/entries/002.p/88".into()))
    );
    assert_eq!(reader.save(), first.save());
    assert_eq!(log.offer(reader, &honest, &honest), Ok(600));

    let saved = first.save();
    for damaged in [&saved[..saved.len() - 1], &saved[..saved.len() - 5], &saved[1..]] {
        assert_eq!(Reader::restore(log.trust(), damaged).err(), Some(LogError::DamagedState));
    }
}

#[test]
fn an_unknown_entry_stops_the_reader_only_if_root_signed_it() {
    let log = Log::new();
    let verdict = |key: &SigningKey, text: &str| {
        let entries = [key.sign_note(text).unwrap()];
        log.offer(&mut Reader::new(log.trust()), &entries, &entries)
    };
    let later_format = format!("quoth/v2/entry\n{ORIGIN}\n");
    assert_eq!(verdict(&log.root, &later_format), Err(LogError::NotUnderstood(0)));
    assert_eq!(verdict(&key("stranger"), &later_format), Ok(1));
    assert_eq!(verdict(&log.root, "quoth/v2/entry\nanother log\n"), Ok(1));
    assert_eq!(verdict(&log.root, "something else that root signed\n"), Ok(1));
}

#[test]
fn keys_survive_their_text_form_and_damage_is_noticed() {
    for key in [key("a/b"), witness("w")] {
        assert_eq!(key.to_secret_text().parse::<SigningKey>().unwrap().public(), key.public());
        let text = key.public().to_string();
        assert_eq!(text.parse::<PublicKey>().as_ref(), Ok(key.public()));
        assert_eq!(format!("x{text}").parse::<PublicKey>(), Err(KeyError::Id));
        assert_eq!(text[..text.len() - 4].parse::<PublicKey>(), Err(KeyError::Encoding));
        assert_eq!(text.parse::<SigningKey>().err(), Some(KeyError::Encoding));
    }
    assert_eq!(SigningKey::generate("a b", KeyKind::Note).err(), Some(KeyError::Name));
}
