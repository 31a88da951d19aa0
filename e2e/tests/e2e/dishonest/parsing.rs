use quoth_client_core::VerifyError;
use quoth_receipt::tpm::QuoteError;
use quoth_receipt::{Malformed, ReceiptError};

use crate::support::Lab;

#[test]
fn a_malformed_receipt_is_refused_with_its_cause() {
    let lab = Lab::new();
    let served = lab.serve_data();
    let refusal = |alter: fn(&mut Vec<u8>)| {
        lab.verdict_after(&served, |response| alter(&mut response.receipt)).unwrap_err()
    };
    let malformed = |cause| VerifyError::Receipt(ReceiptError::Malformed(cause));

    assert_eq!(refusal(Vec::clear), malformed(Malformed::Truncated));
    assert_eq!(
        refusal(|receipt| receipt.truncate(receipt.len() - 1)),
        malformed(Malformed::Truncated)
    );
    assert_eq!(refusal(|receipt| receipt[2..4].fill(0xff)), malformed(Malformed::Truncated));
    assert_eq!(refusal(|receipt| receipt.push(0)), malformed(Malformed::TrailingBytes));
    assert_eq!(refusal(|receipt| receipt.resize(1 << 20, 0)), ReceiptError::TooLarge.into());
    assert_eq!(refusal(|receipt| receipt[1] = 2), ReceiptError::UnknownVersion(2).into());

    let padded_signature = lab.verdict_with_receipt(&served, |receipt| receipt.signature.push(0));
    assert_eq!(padded_signature, Err(QuoteError::Malformed(Malformed::TrailingBytes).into()));
}

#[test]
fn no_byte_of_a_receipt_can_change_or_go_missing() {
    let lab = Lab::new();
    let served = lab.serve_data();
    let mut length = 0;
    lab.verdict_after(&served, |response| length = response.receipt.len()).unwrap();
    for position in 0..length {
        assert!(
            lab.verdict_after(&served, |response| response.receipt[position] ^= 0x81).is_err(),
            "byte {position}"
        );
    }
    for end in (0..length).step_by(7) {
        assert!(
            lab.verdict_after(&served, |response| response.receipt.truncate(end)).is_err(),
            "{end} bytes"
        );
    }
}
