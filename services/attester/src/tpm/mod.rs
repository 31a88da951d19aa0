//! The TPM, through tpm2-tss. No method here quotes a value that its caller chose.

pub mod check;
mod endorsement;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use quoth_merkle_commit::Digest;
use quoth_merkle_commit::tree::Tree;
use quoth_receipt::tpm::{AttestationKey, Quote};
use quoth_receipt::{batch_digest, enrolment_digest};
use quoth_wire::{Identity, PcrQuote};
use tss_esapi::attributes::ObjectAttributesBuilder;
use tss_esapi::constants::CapabilityType;
use tss_esapi::handles::{KeyHandle, PersistentTpmHandle};
use tss_esapi::interface_types::algorithm::{HashingAlgorithm, PublicAlgorithm};
use tss_esapi::interface_types::dynamic_handles::Persistent;
use tss_esapi::interface_types::ecc::EccCurve;
use tss_esapi::interface_types::resource_handles::{Hierarchy, Provision};
use tss_esapi::interface_types::session_handles::AuthSession;
use tss_esapi::structures::{
    CapabilityData, EccPoint, EccScheme, HashScheme, PcrSelectionList, PcrSlot, Public,
    PublicBuilder, PublicEccParametersBuilder, SignatureScheme,
};
use tss_esapi::traits::Marshall;
use tss_esapi::{Context, TctiNameConf};

const SHA256: HashingAlgorithm = HashingAlgorithm::Sha256;
const PASSWORD: Option<AuthSession> = Some(AuthSession::Password);

#[derive(Clone, clap::Args)]
pub struct Settings {
    /// The TPM: `device:PATH`, a bare device path, or `swtpm:host=HOST,port=PORT`.
    #[arg(long, env = "QUOTH_TCTI", default_value = "device:/dev/tpmrm0")]
    tcti: String,
    /// The PCRs to quote, in the SHA-256 bank. They must be those of the node's platform entry.
    #[arg(long, value_delimiter = ',', default_value = "0,2,4,7,9,11,12,13", value_parser = clap::value_parser!(u8).range(..24))]
    pcrs: Vec<u8>,
    /// The persistent handle of the attestation key, made on first use. Another handle gives another key.
    #[arg(long, default_value = "0x81018051", value_parser = parse_handle)]
    key_handle: u32,
    /// Wait this many milliseconds in every batch's quote, to make a software TPM as slow as a chip.
    #[arg(long, value_name = "MS", default_value_t = 0)]
    tpm_delay: u64,
}

fn parse_handle(text: &str) -> Result<u32, std::num::ParseIntError> {
    u32::from_str_radix(text.trim_start_matches("0x"), 16)
}

/// Marks a failure that is the request's own, so that trying again would only waste the TPM's time.
#[derive(Debug)]
pub struct Final;

impl fmt::Display for Final {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the TPM refuses the request")
    }
}

/// An open TPM. Dropping it flushes whatever a failed command left loaded.
pub struct Tpm {
    context: Context,
    key_handle: KeyHandle,
    key: AttestationKey,
    public: Vec<u8>,
    settings: Settings,
}

impl Tpm {
    pub fn open(settings: &Settings) -> Result<Self> {
        let tcti = &settings.tcti;
        let mut context =
            connect(tcti).with_context(|| format!("cannot open the TPM at {tcti}"))?;
        let handle = settings.key_handle;
        let (key_handle, public) = attestation_key(&mut context, handle)
            .with_context(|| format!("cannot keep the attestation key at handle {handle:#x}"))?;
        Ok(Self {
            context,
            key_handle,
            key: AttestationKey::parse(&public)?,
            public,
            settings: settings.clone(),
        })
    }

    pub fn key_name(&self) -> &[u8] {
        self.key.name()
    }

    /// Returns `TPMS_ATTEST` and `TPMT_SIGNATURE`.
    pub fn quote_batch(&mut self, leaves: &Tree) -> Result<(Vec<u8>, Vec<u8>)> {
        std::thread::sleep(Duration::from_millis(self.settings.tpm_delay));
        self.quote(batch_digest(leaves.size(), leaves.root()))
    }

    pub fn quote_enrolment(&mut self, nonce: &[u8; 32]) -> Result<PcrQuote> {
        let pcrs = read_pcrs(&mut self.context, &self.settings.pcrs)?;
        let (attest, signature) = self.quote(enrolment_digest(nonce))?;
        ensure!(
            Quote::verify(&self.key, &attest, &signature)?.attests(&pcrs),
            "a PCR changed while it was being quoted"
        );
        Ok(PcrQuote { attest, signature, pcrs })
    }

    pub fn identity(&mut self) -> Result<Identity> {
        Ok(Identity {
            ek_certificate: endorsement::certificate(&mut self.context)?,
            ek_chain: endorsement::chain(&mut self.context)?,
            attestation_key: self.public.clone(),
        })
    }

    pub fn activate(&mut self, credential: &[u8], encrypted_seed: &[u8]) -> Result<Vec<u8>> {
        endorsement::activate(&mut self.context, self.key_handle, credential, encrypted_seed)
    }

    fn quote(&mut self, qualifying_data: Digest) -> Result<(Vec<u8>, Vec<u8>)> {
        let (data, selection) =
            (qualifying_data.0.to_vec().try_into()?, selection(&self.settings.pcrs)?);
        let (attest, signature) = self.context.execute_with_session(PASSWORD, |context| {
            context.quote(self.key_handle, data, SignatureScheme::Null, selection)
        })?;
        Ok((attest.marshall()?, signature.marshall()?))
    }
}

fn read_pcrs(context: &mut Context, indices: &[u8]) -> Result<BTreeMap<u8, Digest>> {
    // Asked for a PCR that it does not have, a TPM returns nothing, and `read_all` would ask for ever.
    let read = |&index: &u8| {
        let (.., values) = context.pcr_read(selection(&[index])?)?;
        let value =
            values.value().first().with_context(|| format!("the TPM has no PCR {index}"))?;
        Ok((index, Digest(value.value().try_into()?)))
    };
    indices.iter().map(read).collect()
}

fn selection(indices: &[u8]) -> Result<PcrSelectionList> {
    let slots = indices.iter().map(|&index| slot(index)).collect::<Result<Vec<_>, _>>()?;
    Ok(PcrSelectionList::builder().with_selection(SHA256, &slots).build()?)
}

/// The handles in this range that are in use.
fn handles(context: &mut Context, range: RangeInclusive<u32>) -> Result<Vec<u32>> {
    let count = range.end() - range.start() + 1;
    let (listed, _) = context.get_capability(CapabilityType::Handles, *range.start(), count)?;
    let CapabilityData::Handles(listed) = listed else { bail!("the TPM did not list its handles") };
    Ok(listed.iter().map(|&handle| handle.into()).filter(|it| range.contains(it)).collect())
}

fn slot(index: u8) -> tss_esapi::Result<PcrSlot> {
    PcrSlot::try_from(1 << index)
}

fn connect(tcti: &str) -> Result<Context> {
    let name = if tcti.starts_with('/') { format!("device:{tcti}") } else { tcti.to_owned() };
    // The library would drop this option and go to the default port instead.
    ensure!(!name.contains("path="), "a software TPM is reached by host and port, not by path");
    Ok(Context::new(name.parse::<TctiNameConf>()?)?)
}

/// Finds the key, or derives it from the endorsement seed and makes it persistent. A persistent key
/// takes no transient slot, so a killed attester leaks none, and a node's attesters can share it.
fn attestation_key(context: &mut Context, handle: u32) -> Result<(KeyHandle, Vec<u8>)> {
    let (persistent, template) = (PersistentTpmHandle::new(handle)?, template(handle)?);
    if handles(context, handle..=handle)?.is_empty() {
        context.execute_with_session(PASSWORD, |context| {
            let created = context.create_primary(
                Hierarchy::Endorsement,
                template.clone(),
                None,
                None,
                None,
                None,
            )?;
            context.execute_with_temporary_object(created.key_handle.into(), |context, key| {
                context.evict_control(Provision::Owner, key, Persistent::Persistent(persistent))
            })
        })?;
    }
    let key = KeyHandle::from(context.tr_from_tpm_public(persistent.into())?);
    let (public, ..) = context.read_public(key)?;
    ensure!(
        is_ours(&public, handle)?,
        "another key is there; choose a free handle with --key-handle"
    );
    Ok((key, public.marshall()?))
}

fn is_ours(public: &Public, handle: u32) -> Result<bool> {
    let same_attributes = public.object_attributes() == template(handle)?.object_attributes();
    Ok(same_attributes && matches!(public, Public::Ecc { .. }))
}

fn template(handle: u32) -> Result<Public> {
    let attributes = ObjectAttributesBuilder::new()
        .with_fixed_tpm(true)
        .with_fixed_parent(true)
        .with_sensitive_data_origin(true)
        .with_restricted(true)
        .with_sign_encrypt(true)
        .with_user_with_auth(true)
        // Otherwise power cuts count as failed guesses, and lock the key out.
        .with_no_da(true)
        .build()?;
    let parameters = PublicEccParametersBuilder::new_unrestricted_signing_key(
        EccScheme::EcDsa(HashScheme::new(SHA256)),
        EccCurve::NistP256,
    );
    // Keeps this key apart from any other that is derived from the same seed, Keylime's included.
    let label = Digest::tagged("attestation-key", &[&handle.to_be_bytes()]);
    Ok(PublicBuilder::new()
        .with_public_algorithm(PublicAlgorithm::Ecc)
        .with_name_hashing_algorithm(SHA256)
        .with_object_attributes(attributes)
        .with_ecc_parameters(parameters.with_restricted(true).build()?)
        .with_ecc_unique_identifier(EccPoint::new(label.0.to_vec().try_into()?, Default::default()))
        .build()?)
}
