//! The signatures that bind a state's root to a checkpoint.
//!
//! They are further signature lines of the checkpoint's note, under key ids of their own, so one
//! request fetches both and other readers skip them. No C2SP witness can be led to make one, since
//! all that it signs starts with `cosignature/v1`.

use std::collections::BTreeSet;

use base64::prelude::*;
use signed_note::Signature;

use crate::Digest;
use crate::log::{Checkpoint, PublicKey, SignError, SigningKey, Trust, entry};

const PREFIX: &str = "quoth/v1/state";
/// The signature type that `signed-note` leaves to formats which name themselves.
const NAMED_TYPE: u8 = 0xff;

impl SigningKey {
    /// The line by which the log or a witness says that it replayed the entries to this state.
    pub fn sign_state(&self, checkpoint: &Checkpoint, root: Digest) -> Result<Vec<u8>, SignError> {
        let (key, signature) = (self.public(), self.sign(&message(checkpoint, root))?);
        let line =
            Signature::new(key.name().into(), key_id(key), [&root.0[..], &signature].concat());
        Ok(line.expect("the name was checked when the key was made").to_bytes())
    }
}

impl Trust {
    /// The state that the log and a quorum of witnesses have signed, if there is one.
    pub(in crate::log) fn state_root(
        &self,
        checkpoint: &Checkpoint,
        signed: &[u8],
    ) -> Option<Digest> {
        let claims = self.state_claims(checkpoint, signed);
        let &(_, root) = claims.iter().find(|(key, _)| **key == self.log_key)?;
        let agreeing = claims.iter().filter(|(_, theirs)| *theirs == root).map(|(key, _)| key);
        let witnesses: BTreeSet<_> =
            agreeing.filter(|key| self.witnesses.contains(key)).map(|key| key.material()).collect();
        (witnesses.len() >= self.witness_quorum.get()).then_some(root)
    }

    /// Each root that the log or a witness has signed for this checkpoint, with its signer.
    pub(super) fn state_claims(
        &self,
        checkpoint: &Checkpoint,
        signed: &[u8],
    ) -> Vec<(&PublicKey, Digest)> {
        let claim = |line: Signature| {
            let mut keys = [&self.log_key].into_iter().chain(&self.witnesses);
            let key = keys.find(|key| (key.name(), key_id(key)) == (line.name(), line.id()))?;
            let (&root, signature) = line.signature().split_first_chunk()?;
            let root = Digest(root);
            key.has_signed(&message(checkpoint, root), signature).then_some((key, root))
        };
        entry::signatures_unchecked(signed).filter_map(claim).collect()
    }
}

fn message(checkpoint: &Checkpoint, root: Digest) -> Vec<u8> {
    format!("{PREFIX}\n{}{}\n", checkpoint.text(), BASE64_STANDARD.encode(root)).into()
}

fn key_id(key: &PublicKey) -> u32 {
    signed_note::key_id(key.name(), &[&[NAMED_TYPE], PREFIX.as_bytes(), key.material()].concat())
}
