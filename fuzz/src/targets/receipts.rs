//! Receipts, each of which has one encoding.

use quoth_merkle_commit::Digest;
use quoth_receipt::Receipt;

use crate::fixtures::SETS;

pub fn seeds() -> Vec<Vec<u8>> {
    let alone = SETS.bundle("intersection").proof().receipts[0].receipt.clone();
    let in_a_batch =
        Receipt { index: 4, count: 7, path: vec![Digest([1; 32]); 3], ..alone.clone() };
    vec![alone.to_bytes(), in_a_batch.to_bytes()]
}

pub fn run(input: &[u8]) -> bool {
    let Ok(receipt) = Receipt::parse(input) else { return false };
    assert_eq!(receipt.to_bytes(), input);
    let batches = [0, 1].map(|leaf| receipt.batch_digest(Digest([leaf; 32])).ok());
    assert!(batches[0].is_none() || (receipt.index < receipt.count && batches[0] != batches[1]));
    batches[0].is_some()
}
