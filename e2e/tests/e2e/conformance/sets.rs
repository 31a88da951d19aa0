//! Records an intersection with proofs, and the lies of root on the node, who also holds the OPRF key.

use quoth_client_core::{Response, VerifyError};
use quoth_publish::SetOptions;
use quoth_scheme::ReplyError;
use quoth_sets::oprf::{Key, OprfError, Weights};
use serde_json::json;

use super::record::Recording;
use crate::support::{Lab, Lie, ServedSet};

const ITEMS: [&str; 3] = ["apple", " pear", "fig"];

/// Also returns the configuration that its cases need.
pub fn record() -> (Recording, String) {
    let lab = Lab::new();
    let options = SetOptions { shards: 2, ..ServedSet::apsi(ITEMS.len()) };
    let set = ServedSet::new(&lab, "apple,red\npear,gold\n", &options);
    let blinded = set.blind(&ITEMS);
    let (request, evaluated) = (blinded.requests()[0].clone(), set.oprf(&blinded));
    let intersection =
        quoth_client_core::Intersection::new(blinded.verify(&evaluated).unwrap()).unwrap();

    let lies = [
        ("a stranger that root says is found", 2, Lie::Found),
        ("a member that root says is absent", 0, Lie::Absent),
        ("a label that root has changed", 1, Lie::Label),
    ];
    let forgeries = lies.map(|(name, item, lie)| {
        let altered = set.alter(ITEMS[item].trim(), lie);
        let responses =
            set.answer_as_root(intersection.exchange(), &altered, &set.served.rows[altered.shard]);
        (name, item, altered, responses)
    });
    let responses = set.served.answer(intersection.exchange());
    let (_, bundle) = set.verify(intersection, responses).unwrap().decrypt_and_save();
    let answers = json!([["apple", "red"], [" pear", "gold"], ["fig", null]]);
    let verdict = json!({"dataset": "set", "version": 1, "level": "host", "nodes": ["node", "node"], "answers": answers});
    let mut recording = Recording::of(
        "proofs.bundle",
        "proofs.toml",
        &bundle,
        "an honest intersection with proofs",
        verdict,
    );

    for (name, item, altered, mut responses) in forgeries {
        recording.refuse(name, ReplyError::Path, |saved| {
            let (Response { replies, receipt, .. }, call) =
                (responses.remove(altered.shard), &mut saved.calls[altered.shard]);
            (call.replies, call.receipt) = (replies, receipt);
            replace(&mut saved.claims[item], &altered.bucket[0], &altered.bucket[1]);
        });
    }
    let (member, bucket) =
        (set.alter("apple", Lie::Absent), set.served.manifest.row_bytes as usize);
    recording.refuse("a genuine bucket that is not the item's", ReplyError::Path, |saved| {
        replace(
            &mut saved.claims[0],
            &member.bucket[0],
            &set.served.rows[member.shard ^ 1][..bucket],
        );
    });
    recording.refuse("OPRF outputs under another key", OprfError::Proof, |saved| {
        replace(
            &mut saved.oprf[0],
            &evaluated[0],
            &Key::generate().answer(&request, Weights::WholeBatch).unwrap(),
        );
    });
    recording.refuse("an OPRF proof with the RFC's weights", OprfError::Proof, |saved| {
        replace(
            &mut saved.oprf[0],
            &evaluated[0],
            &set.key.answer(&request, Weights::Rfc9497).unwrap(),
        );
    });
    recording.refuse("an item that the OPRF never saw", VerifyError::DamagedBundle, |saved| {
        replace(&mut saved.claims[0], b"apple", b"lemon");
    });
    (recording, lab.config_text())
}

fn replace(bytes: &mut [u8], old: &[u8], new: &[u8]) {
    let start = bytes.windows(old.len()).position(|found| found == old).unwrap();
    bytes[start..][..old.len()].copy_from_slice(new);
}
