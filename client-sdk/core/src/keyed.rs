//! Giving a secret key to an enclave. Here the usual order is reversed: the receipt is checked before
//! anything secret is sent, and not only before a reply is decrypted.

use std::sync::Arc;

use quoth_merkle_commit::Digest;

use crate::exchange::Answers;
use crate::{
    Call, Dataset, EvaluationKeys, Exchange, Policy, RequestError, Response, VerifiedExchange,
    Verifier, VerifyError,
};

/// A question for the public key of a dataset's keyed enclave.
pub struct KeyRequest(pub(crate) Exchange);

/// The public key of an enclave that may be given a secret. There is no other way to wrap one.
pub struct AttestedKey {
    pub(crate) dataset: Dataset,
    public_key: Vec<u8>,
    affinity: Option<Digest>,
}

/// A secret key that one enclave alone can unwrap.
#[derive(Clone)]
pub struct WrappedKey {
    pub(crate) bytes: Arc<[u8]>,
    /// Leads a gateway to the replica that runs that enclave.
    pub(crate) affinity: Option<Digest>,
}

impl KeyRequest {
    /// Fails unless the policy allows keyed enclaves.
    pub fn new(dataset: Dataset, policy: &Policy) -> Result<Self, RequestError> {
        if !policy.allow_keyed_enclaves {
            let (name, version) = (dataset.manifest().name.clone(), dataset.manifest().version);
            return Err(RequestError::NeedsKey { name, version });
        }
        Self::probe(dataset).map(Self)
    }

    /// The same question, with no way to use the answer. It shows that the enclave is running.
    pub(crate) fn probe(dataset: Dataset) -> Result<Exchange, RequestError> {
        let (no_keys, query) =
            (EvaluationKeys::new(Vec::new()), quoth_keyed::PUBLIC_KEY_QUERY.to_vec());
        let calls = Call::to_every_shard(&dataset, None, &no_keys, vec![query], 1)?;
        let affinity = Some(Digest::tagged("affinity", &[&calls[0].nonce]));
        Ok(Exchange { affinity, answers: Answers::None, ..Exchange::of_calls(dataset, calls)? })
    }

    /// What to send.
    pub fn exchange(&self) -> &Exchange {
        &self.0
    }

    /// Makes the checks of [`Exchange::verify`], and demands a level at which nobody can read the
    /// enclave's memory.
    pub fn verify(
        self,
        responses: Vec<Response>,
        verifier: &Verifier,
    ) -> Result<AttestedKey, VerifyError> {
        AttestedKey::new(self.0.verify(responses, verifier)?, verifier)
    }
}

impl AttestedKey {
    /// Takes the exchange of a [`KeyRequest`].
    pub(crate) fn new(
        verified: VerifiedExchange,
        verifier: &Verifier,
    ) -> Result<Self, VerifyError> {
        verifier.check_may_hold_key(verified.proof().level)?;
        let public_key = verified.replies()[0][0].clone();
        let Exchange { dataset, affinity, .. } = verified.request;
        Ok(Self { dataset, public_key, affinity })
    }

    pub(crate) fn wrap(&self, secret: &[u8]) -> Result<WrappedKey, VerifyError> {
        let wrapped = quoth_keyed::wrap(&self.public_key, self.dataset.digest(), secret);
        let bytes = wrapped.map_err(quoth_scheme::ReplyError::malformed)?.into();
        Ok(WrappedKey { bytes, affinity: self.affinity })
    }
}
