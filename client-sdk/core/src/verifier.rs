//! The client's checks, in order. The first, on the log, is the reader's; the last, that every call
//! passed, is in [`Exchange::verify`](crate::Exchange::verify).

use std::sync::Arc;

use quoth_merkle_commit::log::{Level, LogView, Node, PublicKey, SignedManifest};
use quoth_merkle_commit::{Digest, Name};
use quoth_receipt::Receipt;
use quoth_receipt::tpm::{AttestationKey, Quote};
use quoth_registry::Engines;

use crate::exchange::Answers;
use crate::{Dataset, Partition, VerifyError};

/// What a client demands beyond soundness. No setting turns a check off.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// The lowest level to accept.
    pub min_level: Level,
    /// Whether to accept answers that carry no proof at level `host`, where root could forge them.
    pub trust_node_root: bool,
    /// Whether a secret key may go to an enclave that was released as keyed.
    pub allow_keyed_enclaves: bool,
    /// Each of these must have audited the version that is used.
    pub required_auditors: Vec<PublicKey>,
    /// The engines that read manifests. By default they are the built-in ones.
    pub engines: Engines,
}

impl Policy {
    /// The lowest level at which to accept answers that carry no proof. Whoever accepts `dev`
    /// already trusts everyone who can reach the TPM.
    pub fn min_level_without_proof(&self) -> Level {
        let trusts_root = self.trust_node_root || self.min_level == Level::Dev;
        if trusts_root { self.min_level } else { Level::Sealed }
    }
}

/// A verified log, a policy and the time.
pub struct Verifier<'a> {
    policy: &'a Policy,
    pub(crate) now: u64,
    pub(crate) log: LogView,
}

/// A dataset that the log has listed.
#[derive(Debug)]
#[non_exhaustive]
pub struct ListedDataset {
    /// What it is asked by.
    pub name: Name,
    /// Its live versions that meet the policy, newest first, or else why there is none.
    pub versions: Result<Vec<Dataset>, VerifyError>,
}

/// What one receipt proved.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Attested {
    /// The shard that answered.
    pub shard: u32,
    /// The partition that the shard is of, if the dataset has any.
    pub partition: Option<Partition>,
    /// The node whose TPM signed.
    pub node: Name,
    /// The boot measurements that the node had.
    pub platform: Name,
    /// The lowest level among that platform and the keys that vouch for it, the node and the enclave.
    pub level: Level,
    /// Whether the enclave was released as one that holds clients' keys.
    pub is_keyed: bool,
    /// The receipt, which names the enclave.
    pub receipt: Receipt,
}

impl<'a> Verifier<'a> {
    /// Fails if the log has gone stale by `now`, in Unix seconds.
    pub fn new(log: impl Into<LogView>, policy: &'a Policy, now: u64) -> Result<Self, VerifyError> {
        let log = log.into();
        log.check_fresh(now)?;
        Ok(Self { policy, now, log })
    }

    /// Check 2. Returns the versions that pass, newest first, or else why the newest does not.
    pub fn live_versions(&self, name: &Name) -> Result<Vec<Dataset>, VerifyError> {
        let live = self.log.live_versions(name, self.now)?;
        let live = live.map_err(|lapse| VerifyError::Dataset(name.clone(), lapse))?;
        let (usable, refused): (Vec<_>, Vec<_>) =
            live.into_iter().map(|signed| self.check_manifest(signed)).partition(Result::is_ok);
        if usable.is_empty() { refused } else { usable }.into_iter().collect()
    }

    /// Check 2 for every dataset that was ever published, by name.
    pub fn datasets(&self) -> Result<Vec<ListedDataset>, VerifyError> {
        let list =
            |name: &Name| ListedDataset { name: name.clone(), versions: self.live_versions(name) };
        Ok(self.log.dataset_names(self.now)?.map(list).collect())
    }

    fn check_manifest(&self, signed: Arc<SignedManifest>) -> Result<Dataset, VerifyError> {
        for auditor in &self.policy.required_auditors {
            if !self.log.is_audited_by(signed.digest, auditor, self.now)? {
                return Err(VerifyError::NotAudited(auditor.label()));
            }
        }
        Dataset::new(signed, &self.policy.engines)
    }

    /// Check 2 again, as the log may have moved on since the request was made.
    pub(crate) fn check_still_live(&self, dataset: &Dataset) -> Result<(), VerifyError> {
        let live = self.live_versions(&dataset.manifest().name)?;
        live.iter()
            .any(|version| version.digest() == dataset.digest())
            .then_some(())
            .ok_or(VerifyError::Retired)
    }

    /// Checks 3 to 8. `leaf` recomputes the transcript, given the enclave that the receipt names.
    pub(crate) fn check_receipt(
        &self,
        dataset: &Dataset,
        (partition, shard): (Option<Partition>, u32),
        (receipt, is_keyed): (&[u8], bool),
        leaf: impl FnOnce(Digest) -> Digest,
    ) -> Result<Attested, VerifyError> {
        let receipt = Receipt::parse(receipt)?;
        let (node, key, node_level) = self.check_key(&receipt.key_name)?;
        let quote = Quote::verify(&key, &receipt.attest, &receipt.signature)?;
        let (platform_level, platform) = self.check_boot(node, &quote)?;
        let level = self
            .check_enclave(receipt.enclave, dataset, is_keyed)?
            .min(node_level)
            .min(platform_level);
        if level < self.policy.min_level {
            return Err(VerifyError::Level { found: level, required: self.policy.min_level });
        }
        let batch =
            receipt.batch_digest(leaf(receipt.enclave)).map_err(|_| VerifyError::BatchPath)?;
        if quote.qualifying_data() != batch.0 {
            return Err(VerifyError::Transcript);
        }
        let (node, platform) = (node.name.clone(), platform.clone());
        Ok(Attested { shard, partition, node, platform, level, is_keyed, receipt })
    }

    /// The end of check 9. Root can sign any reply, unless its node is sealed.
    pub(crate) fn check_basis(&self, answers: Answers, level: Level) -> Result<(), VerifyError> {
        let required = self.policy.min_level_without_proof();
        if answers == Answers::Unproven && level < required {
            return Err(VerifyError::Unproven(level));
        }
        Ok(())
    }

    /// Root on a `host` node could read the enclave's memory, whatever else the client trusts it with.
    pub(crate) fn check_may_hold_key(&self, level: Level) -> Result<(), VerifyError> {
        // A receipt passes at `dev` only if that is the client's minimum.
        if level == Level::Host {
            return Err(VerifyError::KeyedLevel(level));
        }
        Ok(())
    }

    fn check_key(&self, name: &[u8]) -> Result<(&Node, AttestationKey, Level), VerifyError> {
        let node = self.log.node(name, self.now)?.map_err(VerifyError::Node)?;
        let key = AttestationKey::parse(&node.entry.attestation_key)?;
        if key.name() != name {
            return Err(VerifyError::KeyName);
        }
        Ok((node.entry, key, node.max_level))
    }

    fn check_boot<'n>(
        &self,
        node: &'n Node,
        quote: &Quote,
    ) -> Result<(Level, &'n Name), VerifyError> {
        if quote.selects_nothing() {
            return Err(VerifyError::NoPcrs);
        }
        let mut best = None;
        for name in &node.platforms {
            if let Ok(platform) = self.log.platform(name, self.now)?
                && quote.attests(&platform.entry.sha256_pcrs)
            {
                best = best.max(Some((platform.entry.level.min(platform.max_level), name)));
            }
        }
        best.ok_or(VerifyError::UnknownBoot)
    }

    fn check_enclave(
        &self,
        enclave: Digest,
        dataset: &Dataset,
        is_keyed: bool,
    ) -> Result<Level, VerifyError> {
        let release = self.log.release(enclave, self.now)?.map_err(VerifyError::Enclave)?;
        if release.entry.scheme != dataset.manifest().scheme {
            return Err(VerifyError::EnclaveScheme);
        }
        if release.entry.keyed != is_keyed {
            return Err(if is_keyed { VerifyError::NotKeyed } else { VerifyError::Keyed });
        }
        Ok(release.max_level)
    }
}
