//! Brings all of a set's labels to one length.

/// The longest label.
pub const MAX_BYTES: usize = 1 << 20;

/// Follows a label, before the zeros.
const END: u8 = 0x80;

/// A label is over [`MAX_BYTES`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a label is over {MAX_BYTES} bytes")]
pub struct TooLong;

/// The length of every padded label, or 0 for a set without labels.
pub fn padded_bytes(longest: Option<usize>) -> Result<usize, TooLong> {
    match longest {
        None => Ok(0),
        Some(longest @ ..=MAX_BYTES) => Ok(longest + size_of_val(&END)),
        Some(_) => Err(TooLong),
    }
}

/// The label must be shorter than `padded_bytes`.
pub fn pad(label: &[u8], padded_bytes: usize) -> Vec<u8> {
    let mut padded = [label, &[END]].concat();
    padded.resize(padded_bytes, 0);
    padded
}

/// `None` unless [`pad`] made these bytes.
pub fn unpad(mut padded: Vec<u8>) -> Option<Vec<u8>> {
    padded.truncate(padded.iter().rposition(|&byte| byte != 0)? + 1);
    (padded.pop() == Some(END)).then_some(padded)
}
