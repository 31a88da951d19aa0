//! Known answers, computed from the formulas in `docs/design/protocol.md` by a separate program.

use quoth_merkle_commit::Digest;
use quoth_receipt::{Direction, Receipt, Transcript, enrolment_digest};

#[test]
fn the_hashes_and_the_receipts_bytes_are_as_documented() {
    let mut transcript = Transcript::open(Digest([1; 32]), Digest([2; 32]), 3, &[4; 32]);
    transcript.record(Direction::ToEnclave, 2, Digest::of(b"query"));
    transcript.record(Direction::FromEnclave, 3, Digest::of(b"reply"));
    let leaf = transcript.close(0);
    assert_eq!(
        leaf.to_string(),
        "117d1b0d0573e8a0504ce72c709b7d7522c10a76ea4f93d6fc76ce19cef065d4"
    );

    let (version_and_name, place) = ([0, 1, 0, 1, 9], [1u64, 2].map(u64::to_be_bytes));
    let bytes = [
        &version_and_name[..],
        &[1; 32],
        place.as_flattened(),
        &[1],
        &[5; 32],
        &[0, 1, 7, 0, 1, 8],
    ]
    .concat();
    let receipt = Receipt::parse(&bytes).unwrap();
    assert_eq!(receipt.to_bytes(), bytes);
    assert_eq!(
        receipt.batch_digest(leaf).unwrap().to_string(),
        "925a0f54e4557b192171f73abd91c1566c7120c3a818fc2302f200dcf625faf8"
    );
    assert_eq!(
        enrolment_digest(&[4; 32]).to_string(),
        "a5da9e53fc4402b480ee47c6a709d3f9515b32137c65a1568453c887f0bca124"
    );
}
