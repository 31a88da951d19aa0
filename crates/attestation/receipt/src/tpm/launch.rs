//! Dynamic launch: Intel TXT's `GETSEC[SENTER]`, or AMD's `SKINIT`.
//!
//! PCRs 17 to 22 are all ones from power-on. Only the processor can reset them, and it then measures
//! the code that it launches into PCR 17. Software that ran before does not count any more.

use std::collections::BTreeMap;

use quoth_merkle_commit::Digest;

use super::{ALG_SHA256, AttestationKey};

const CC_POLICY_PCR: u32 = 0x17f;

/// The PCRs of a boot in which a launch happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DynamicLaunch([Digest; 3]);

/// Why a node does not count as dynamically launched.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum LaunchError {
    #[error("PCRs 17 to 19 are not quoted; start the attester with --dynamic-launch")]
    NotQuoted,
    #[error("no dynamic launch happened on the node: PCR 17 is blank")]
    NoLaunch,
    #[error(
        "the attestation key is not bound to the launch; start the attester with --dynamic-launch"
    )]
    Unbound,
}

impl DynamicLaunch {
    /// The PCRs that a launch and its loader measure into.
    pub const PCRS: [u8; 3] = [17, 18, 19];

    /// Finds the launch among a boot's PCRs. Whether it launched the right code is for a platform
    /// entry to say.
    pub fn of(pcrs: &BTreeMap<u8, Digest>) -> Result<Self, LaunchError> {
        match Self::PCRS.map(|index| pcrs.get(&index).copied()) {
            [Some(code), ..] if [[0xff; 32], [0; 32]].contains(&code.0) => {
                Err(LaunchError::NoLaunch)
            }
            [Some(a), Some(b), Some(c)] => Ok(Self([a, b, c])),
            _ => Err(LaunchError::NotQuoted),
        }
    }

    /// The digest of a policy that is one `TPM2_PolicyPCR` for these values.
    pub fn policy(&self) -> Digest {
        let bitmap = Self::PCRS.iter().map(|index| 1 << index).sum::<u32>().to_le_bytes();
        let selection = [&1u32.to_be_bytes()[..], &ALG_SHA256.to_be_bytes(), &[3], &bitmap[..3]];
        let (command, values) = (CC_POLICY_PCR.to_be_bytes(), Digest::of_parts(self.0));
        Digest::of_parts([&[0; 32][..], &command, &selection.concat(), &values.0])
    }

    /// Fails unless the TPM lets the key sign after this launch only.
    pub fn check_binding(&self, key: &AttestationKey) -> Result<(), LaunchError> {
        let is_bound = key.only_policy.as_deref() == Some(&self.policy().0);
        is_bound.then_some(()).ok_or(LaunchError::Unbound)
    }
}
