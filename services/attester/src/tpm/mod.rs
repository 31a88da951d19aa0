//! The TPM, through tpm2-tss. No method here quotes a value that its caller chose.

pub mod check;
mod endorsement;
mod key;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use quoth_merkle_commit::Digest;
use quoth_merkle_commit::tree::Tree;
use quoth_receipt::tpm::{AttestationKey, DynamicLaunch, Quote};
use quoth_receipt::{batch_digest, enrolment_digest};
use quoth_wire::{Boot, EkTemplate, Identity, KeyCertificate, KeyToCertify, PcrQuote};
use tss_esapi::attributes::SessionAttributesBuilder;
use tss_esapi::constants::{
    CapabilityType, PropertyTag, SessionType, Tss2ResponseCode, Tss2ResponseCodeKind,
};
use tss_esapi::handles::{KeyHandle, SessionHandle};
use tss_esapi::interface_types::algorithm::HashingAlgorithm;
use tss_esapi::interface_types::session_handles::AuthSession;
use tss_esapi::structures::{
    CapabilityData, PcrSelectionList, PcrSlot, SignatureScheme, SymmetricDefinition,
};
use tss_esapi::traits::Marshall;
use tss_esapi::{Context, TctiNameConf};

const SHA256: HashingAlgorithm = HashingAlgorithm::Sha256;
const PASSWORD: Option<AuthSession> = Some(AuthSession::Password);
/// The handle at which the node agent keeps its key for Keylime.
const KEYLIME_KEY: u32 = 0x8101_8052;
/// The handle of the attestation key that Azure certifies.
const AZURE_KEY: u32 = 0x8100_0003;

#[derive(Clone, clap::Parser)]
pub struct Settings {
    /// The TPM: `device:PATH`, a bare device path, or `swtpm:host=HOST,port=PORT`.
    #[arg(long, env = "QUOTH_TCTI", default_value = "device:/dev/tpmrm0")]
    tcti: String,
    /// Sign only after a dynamic launch (Intel TXT, AMD SKINIT), with a key that no other launch can use.
    /// The defaults of the next two options are then 17,18,19 and 0x81018053.
    #[arg(long)]
    dynamic_launch: bool,
    /// The PCRs that a platform may pin, in the SHA-256 bank. Receipts quote those that it does pin.
    #[arg(default_values_if("dynamic_launch", "true", ["17", "18", "19"]))]
    #[arg(long, value_delimiter = ',', default_value = "0,2,4,7,8,9,11,12,13,14", value_parser = clap::value_parser!(u8).range(..24))]
    pcrs: Vec<u8>,
    /// The persistent handle of the attestation key, made on first use. Another handle gives another key.
    #[arg(default_value_if("dynamic_launch", "true", "0x81018053"))]
    #[arg(long, default_value = "0x81018051", value_parser = parse_handle)]
    key_handle: u32,
    /// Wait this many milliseconds in every batch's quote, to make a software TPM as slow as a chip.
    #[arg(long, value_name = "MS", default_value_t = 0)]
    tpm_delay: u64,
}

impl Settings {
    pub fn pcrs(&self) -> BTreeSet<u8> {
        self.pcrs.iter().copied().collect()
    }
}

fn parse_handle(text: &str) -> Result<u32, std::num::ParseIntError> {
    u32::from_str_radix(text.trim_start_matches("0x"), 16)
}

/// Marks a failure that the request caused, so that trying again would only waste the TPM's time.
#[derive(Debug, thiserror::Error)]
#[error("{}", quoth_wire::REFUSED_BY_TPM)]
pub struct BadRequest;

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
        let (handle, launch) = (settings.key_handle, launch(&mut context, settings)?);
        let (key_handle, public) = key::provide(&mut context, handle, launch)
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
    pub fn quote_batch(&mut self, leaves: &Tree, pcrs: &[u8]) -> Result<(Vec<u8>, Vec<u8>)> {
        std::thread::sleep(Duration::from_millis(self.settings.tpm_delay));
        self.quote(batch_digest(leaves.size(), leaves.root()), pcrs)
    }

    pub fn boot(&mut self) -> Result<Boot> {
        let pcrs = read_pcrs(&mut self.context, &self.settings.pcrs)?;
        Ok(Boot { key_name: self.key_name().to_vec(), pcrs })
    }

    pub fn quote_enrolment(&mut self, nonce: &[u8; 32]) -> Result<PcrQuote> {
        let pcrs = read_pcrs(&mut self.context, &self.settings.pcrs)?;
        let (attest, signature) =
            self.quote(enrolment_digest(nonce), &self.settings.pcrs.clone())?;
        ensure!(
            Quote::verify(&self.key, &attest, &signature)?.attests(&pcrs),
            "a PCR changed while it was being quoted"
        );
        Ok(PcrQuote { attest, signature, pcrs })
    }

    pub fn identity(&mut self) -> Result<Identity> {
        let (ek_template, ek_certificate) = endorsement::certificate(&mut self.context)?;
        Ok(Identity {
            azure_certificate: match ek_certificate.is_empty() {
                true => endorsement::azure_certificate(&mut self.context)?,
                false => Vec::new(),
            },
            ek_template,
            ek_certificate,
            ek_chain: endorsement::chain(&mut self.context)?,
            attestation_key: self.public.clone(),
            maker: maker(&mut self.context)?,
            has_keylime_key: !handles(&mut self.context, KEYLIME_KEY..=KEYLIME_KEY)?.is_empty(),
        })
    }

    pub fn read_ek(&mut self, template: EkTemplate) -> Result<Vec<u8>> {
        endorsement::public(&mut self.context, template)
    }

    pub fn activate(&mut self, ek: EkTemplate, credential: &[u8], seed: &[u8]) -> Result<Vec<u8>> {
        endorsement::activate(&mut self.context, self.key_handle, ek, credential, seed)
    }

    /// No client takes the result for a receipt: it is no quote, and it has an enrolment's tag.
    pub fn certify(&mut self, key: KeyToCertify, nonce: &[u8; 32]) -> Result<KeyCertificate> {
        let is_for_keylime = key == KeyToCertify::Keylime;
        let handle = if is_for_keylime { KEYLIME_KEY } else { AZURE_KEY };
        let (other, public) = key::stored(&mut self.context, handle)?.context(BadRequest)?;
        // Another program's key may have a password, and wrong guesses would lock the TPM out.
        let is_expected = match is_for_keylime {
            true => public.object_attributes().no_da(),
            false => !endorsement::azure_certificate(&mut self.context)?.is_empty(),
        };
        ensure!(is_expected, BadRequest);
        let (ours, data) = (self.key_handle, enrolment_digest(nonce).0.to_vec().try_into()?);
        let (object, signer) = if is_for_keylime { (other, ours) } else { (ours, other) };
        let certify = |context: &mut Context, session| {
            blame_request(context.execute_with_sessions((PASSWORD, session, None), |it| {
                it.certify(object.into(), signer, data, SignatureScheme::Null)
            }))
        };
        let (attest, signature) = match is_for_keylime {
            true => self.sign(certify),
            false => certify(&mut self.context, PASSWORD),
        }?;
        self.context.tr_close(&mut other.into())?;
        let (attest, signature) = (attest.marshall()?, signature.marshall()?);
        Ok(KeyCertificate { other_key: public.marshall()?, attest, signature })
    }

    fn quote(&mut self, qualifying_data: Digest, pcrs: &[u8]) -> Result<(Vec<u8>, Vec<u8>)> {
        let (data, selection) = (qualifying_data.0.to_vec().try_into()?, selection(pcrs)?);
        let key = self.key_handle;
        let (attest, signature) = self.sign(|context, session| {
            Ok(context.execute_with_session(session, |it| {
                it.quote(key, data, SignatureScheme::Null, selection)
            })?)
        })?;
        Ok((attest.marshall()?, signature.marshall()?))
    }

    /// Gives a command the session that lets the attestation key sign.
    fn sign<T>(
        &mut self,
        command: impl FnOnce(&mut Context, Option<AuthSession>) -> Result<T>,
    ) -> Result<T> {
        if !self.settings.dynamic_launch {
            return command(&mut self.context, PASSWORD);
        }
        with_policy_session(&mut self.context, |context, session| {
            let launch = selection(&DynamicLaunch::PCRS)?;
            context.policy_pcr(session.try_into()?, Default::default(), launch)?;
            command(context, Some(session))
        })
    }
}

/// TPM response codes of "format one" blame a handle, a session or a parameter. For a seed that is
/// meant for another key, swtpm says `TPM_RC_FAILURE` instead. A TPM that had really failed would
/// not have come this far.
fn blame_request<T>(outcome: tss_esapi::Result<T>) -> Result<T> {
    match outcome {
        Err(tss_esapi::Error::Tss2Error(code))
            if matches!(code, Tss2ResponseCode::FormatOne(_))
                || code.kind() == Some(Tss2ResponseCodeKind::Failure) =>
        {
            Err(code).context(BadRequest)
        }
        outcome => Ok(outcome?),
    }
}

/// The launch that the key is to be bound to, if any.
fn launch(context: &mut Context, settings: &Settings) -> Result<Option<DynamicLaunch>> {
    if !settings.dynamic_launch {
        return Ok(None);
    }
    ensure!(
        DynamicLaunch::PCRS.iter().all(|index| settings.pcrs.contains(index)),
        "--dynamic-launch needs 17, 18 and 19 among the --pcrs"
    );
    Ok(Some(DynamicLaunch::of(&read_pcrs(context, &DynamicLaunch::PCRS)?)?))
}

fn with_policy_session<T>(
    context: &mut Context,
    work: impl FnOnce(&mut Context, AuthSession) -> Result<T>,
) -> Result<T> {
    let session = context
        .start_auth_session(
            None,
            None,
            None,
            SessionType::Policy,
            SymmetricDefinition::Null,
            SHA256,
        )?
        .context("the TPM gave no policy session")?;
    let keep_open = SessionAttributesBuilder::new().with_continue_session(true).build();
    context.tr_sess_set_attributes(session, keep_open.0, keep_open.1)?;
    let output = work(context, session)?;
    context.flush_context(SessionHandle::from(session).into())?;
    Ok(output)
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
    let slots = indices.iter().map(|&index| PcrSlot::try_from(1 << index));
    let slots = slots.collect::<Result<Vec<_>, _>>()?;
    Ok(PcrSelectionList::builder().with_selection(SHA256, &slots).build()?)
}

/// The handles in this range that are in use.
fn handles(context: &mut Context, range: RangeInclusive<u32>) -> Result<Vec<u32>> {
    let count = range.end() - range.start() + 1;
    let (listed, _) = context.get_capability(CapabilityType::Handles, *range.start(), count)?;
    let CapabilityData::Handles(listed) = listed else { bail!("the TPM did not list its handles") };
    Ok(listed.iter().map(|&handle| handle.into()).filter(|it| range.contains(it)).collect())
}

fn maker(context: &mut Context) -> Result<String> {
    let letters = property(context, PropertyTag::Manufacturer)?.unwrap_or(0).to_be_bytes();
    Ok(letters.into_iter().filter(u8::is_ascii_graphic).map(char::from).collect())
}

/// Asks for this property alone. tss-esapi's own reader asks for the next three too, and fails on
/// one that revision 1.83 of the specification added.
fn property(context: &mut Context, tag: PropertyTag) -> Result<Option<u32>> {
    let (listed, _) = context.get_capability(CapabilityType::TpmProperties, tag.into(), 1)?;
    let CapabilityData::TpmProperties(listed) = listed else { bail!("the TPM listed no property") };
    Ok(listed.find(tag).map(|property| property.value()))
}

fn connect(tcti: &str) -> Result<Context> {
    let name = if tcti.starts_with('/') { format!("device:{tcti}") } else { tcti.to_owned() };
    // The library would drop this option and go to the default port instead.
    ensure!(
        name.starts_with("device:") || !name.contains("path="),
        "a software TPM is reached by host and port, not by path"
    );
    Ok(Context::new(name.parse::<TctiNameConf>()?)?)
}
