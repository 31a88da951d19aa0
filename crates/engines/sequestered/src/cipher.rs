//! Queries and replies: a random nonce, then little-endian words under AES-256-GCM-SIV, then the tag.

use aes_gcm_siv::{AeadInOut, Aes256GcmSiv, KeyInit};
use zeroize::Zeroizing;

pub(crate) const KEY_BYTES: usize = 32;
const NONCE_BYTES: usize = 12;
const TAG_BYTES: usize = 16;

pub(crate) struct Cipher(Aes256GcmSiv);

/// Authenticated with a message, so that a reply cannot be sent back in as a query.
#[derive(Clone, Copy)]
pub(crate) enum Direction {
    Query,
    Reply,
}

/// Why a message was not sealed or not opened. None of these depends on the values in it.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum MessageError {
    #[error("the key does not have {KEY_BYTES} bytes")]
    Key,
    #[error("the message does not have the size that the circuit needs")]
    Size,
    #[error("the message was not encrypted under this key")]
    Forged,
    #[error("the operating system gave no randomness")]
    Randomness,
}

pub(crate) const fn message_bytes(words: usize) -> usize {
    NONCE_BYTES + words * size_of::<i64>() + TAG_BYTES
}

impl Cipher {
    pub(crate) fn new(key: &[u8]) -> Result<Self, MessageError> {
        Aes256GcmSiv::new_from_slice(key).map(Self).map_err(|_| MessageError::Key)
    }

    pub(crate) fn seal(
        &self,
        direction: Direction,
        words: &[i64],
    ) -> Result<Vec<u8>, MessageError> {
        let mut message = vec![0; message_bytes(words.len())];
        let (nonce, rest) = message.split_first_chunk_mut::<NONCE_BYTES>().expect("there is room");
        let (body, tag) = rest.split_last_chunk_mut::<TAG_BYTES>().expect("there is room");
        getrandom::fill(nonce).map_err(|_| MessageError::Randomness)?;
        body.as_chunks_mut()
            .0
            .iter_mut()
            .zip(words)
            .for_each(|(bytes, word)| *bytes = word.to_le_bytes());
        let sealed =
            self.0.encrypt_inout_detached(&(*nonce).into(), &[direction as u8], body.into());
        *tag = sealed.expect("a message is far below the limit on length").into();
        Ok(message)
    }

    pub(crate) fn open(
        &self,
        direction: Direction,
        message: &[u8],
        count: usize,
    ) -> Result<Zeroizing<Vec<i64>>, MessageError> {
        if message.len() != message_bytes(count) {
            return Err(MessageError::Size);
        }
        let (&nonce, rest) =
            message.split_first_chunk::<NONCE_BYTES>().expect("the size was checked");
        let (body, &tag) = rest.split_last_chunk::<TAG_BYTES>().expect("the size was checked");
        let mut words = Zeroizing::new(vec![0i64; count]);
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut words);
        bytes.copy_from_slice(body);
        let opened = self.0.decrypt_inout_detached(
            &nonce.into(),
            &[direction as u8],
            bytes.into(),
            &tag.into(),
        );
        opened.map_err(|_| MessageError::Forged)?;
        words.iter_mut().for_each(|word| *word = i64::from_le(*word));
        Ok(words)
    }
}
