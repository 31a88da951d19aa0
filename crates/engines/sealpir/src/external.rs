//! A client whose secret key lives in other code, such as Microsoft SEAL. That code does BFV and
//! nothing else: what to encrypt, the layers of a reply and the rows' paths stay here.

use quoth_lattice::seal::{self, Version};
use quoth_lattice::{Ciphertext, Coefficients};
use quoth_scheme::ExternalError;
use quoth_scheme::lookup::{ExternalKey, Wanted};
use zeroize::Zeroizing;

use crate::client::{Decrypted, selection_scale};
use crate::keys::galois_element;
use crate::{Plan, parameters};

/// Where a SEAL object's header has its minor version.
const MINOR_VERSION_OFFSET: usize = 4;

/// The counterpart of [`Client`](crate::Client).
pub(crate) struct ExternalClient {
    key: Box<dyn ExternalKey>,
    /// Some builds of SEAL read only their own version.
    version: Version,
}

impl ExternalClient {
    /// Also returns the evaluation keys for plans of at most this many [`Plan::expansion_rounds`].
    pub(crate) fn new(
        key: Box<dyn ExternalKey>,
        rounds: usize,
    ) -> Result<(Self, Vec<u8>), ExternalError> {
        let keys = key.galois_keys(&(0..rounds).map(galois_element).collect::<Vec<_>>())?;
        let Some(&minor) = keys.get(MINOR_VERSION_OFFSET) else {
            return Err(ExternalError("its Galois keys are not a SEAL object".into()));
        };
        Ok((Self { key, version: Version { minor } }, keys))
    }

    /// See [`Client::query`](crate::Client::query).
    pub(crate) fn query(&self, plan: &Plan, home: usize) -> Result<Vec<u8>, ExternalError> {
        let mut query = Vec::new();
        for (side, position) in plan.positions(Wanted::alone(home)) {
            query.extend(self.key.encrypt_monomial(selection_scale(side), position)?);
        }
        Ok(query)
    }

    /// The ciphertext is written afresh, so the other code never parses a server's own bytes.
    pub(crate) fn decrypt(&self, ciphertext: &Ciphertext<Coefficients>) -> Decrypted {
        let mut bytes = Zeroizing::new(Vec::new());
        seal::write_ciphertext(parameters(), ciphertext, self.version, &mut bytes);
        let plaintext = parameters().plaintext(self.key.decrypt(&bytes)?);
        let malformed = || ExternalError("what it decrypted is not a plaintext".into()).into();
        plaintext.map(Zeroizing::new).ok_or_else(malformed)
    }
}
