//! The endorsement keys: their certificates in NV memory, and credential activation.
//! The indices and templates are those of the TCG EK Credential Profile.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context as _, Result, bail};
use quoth_merkle_commit::Digest;
use quoth_wire::EkTemplate::{self, *};
use tss_esapi::Context;
use tss_esapi::abstraction::AsymmetricAlgorithmSelection::{Ecc, Rsa};
use tss_esapi::abstraction::{KeyCustomization, ek};
use tss_esapi::attributes::ObjectAttributesBuilder;
use tss_esapi::constants::PropertyTag;
use tss_esapi::handles::{AuthHandle, KeyHandle, NvIndexTpmHandle};
use tss_esapi::interface_types::ecc::EccCurve;
use tss_esapi::interface_types::key_bits::RsaKeyBits;
use tss_esapi::interface_types::resource_handles::NvAuth;
use tss_esapi::structures::{Digest as Policy, Public, PublicBuilder};
use tss_esapi::utils::TpmsContext;

use super::{BadRequest, PASSWORD, blame_request, handles, property, with_policy_session};

/// The profile's "policy B" for SHA-256.
const HIGH_RANGE_POLICY: &str = "ca3d0a99a2b93906f7a3342414efcfb3a385d44cd1fd459089d19b5071c0b7a0";
const AZURE_CERTIFICATE_INDEX: u32 = 0x01c1_01d0;
const CHAIN_INDICES: RangeInclusive<u32> = 0x01c0_0100..=0x01c0_01ff;
/// Far more than a chain takes, yet little enough to fit a control frame.
const MAX_CHAIN_BYTES: usize = 24 << 10;

/// A size of NV read that every TPM of the PC Client profile supports.
const SHORTEST_READ: u32 = 512;
/// The most that tpm2-tss has room for.
const LONGEST_READ: u32 = 2048;

/// The first endorsement certificate, as it is stored. Empty if the TPM has none.
pub fn certificate(context: &mut Context) -> Result<(EkTemplate, Vec<u8>)> {
    for template in EkTemplate::ALL {
        let index = match template {
            LowRsa2048 => 0x01c0_0002,
            LowP256 => 0x01c0_000a,
            HighRsa2048 => 0x01c0_0012,
            HighP256 => 0x01c0_0014,
            HighP384 => 0x01c0_0016,
            HighRsa3072 => 0x01c0_001c,
        };
        let stored = read(context, index..=index)?;
        // An index may be reserved for a certificate, and hold only padding.
        if stored.iter().any(|byte| ![0, 0xff].contains(byte)) {
            return Ok((template, stored));
        }
    }
    Ok(Default::default())
}

/// The certificate of Azure's own attestation key. Empty on any other TPM.
pub fn azure_certificate(context: &mut Context) -> Result<Vec<u8>> {
    read(context, AZURE_CERTIFICATE_INDEX..=AZURE_CERTIFICATE_INDEX)
}

/// The intermediate certificates. One may run on from an index into the next.
pub fn chain(context: &mut Context) -> Result<Vec<u8>> {
    let mut chain = read(context, CHAIN_INDICES)?;
    chain.truncate(MAX_CHAIN_BYTES);
    Ok(chain)
}

fn read(context: &mut Context, indices: RangeInclusive<u32>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for index in handles(context, indices)? {
        let content = read_index(context, index);
        bytes.extend(content.with_context(|| format!("cannot read NV index {index:#x}"))?);
    }
    Ok(bytes)
}

fn read_index(context: &mut Context, index: u32) -> Result<Vec<u8>> {
    let mut handle = context.tr_from_tpm_public(NvIndexTpmHandle::new(index)?.into())?;
    let (public, _) = context.nv_read_public(handle.into())?;
    let attributes = public.attributes();
    let auth = if attributes.auth_read() { NvAuth::NvIndex(handle.into()) } else { NvAuth::Owner };
    let size = if attributes.written() { u16::try_from(public.data_size())? } else { 0 };
    let longest = property(context, PropertyTag::NvBufferMax)?.unwrap_or(SHORTEST_READ);
    let (step, mut bytes) = (longest.clamp(1, LONGEST_READ) as u16, Vec::new());
    for offset in (0..size).step_by(step.into()) {
        let length = step.min(size - offset);
        let read = |context: &mut Context| context.nv_read(auth, handle.into(), length, offset);
        bytes.extend(context.execute_with_session(PASSWORD, read)?.value());
    }
    context.tr_close(&mut handle)?;
    Ok(bytes)
}

/// An RSA key's modulus, or the x coordinate of an ECC key.
pub fn public(context: &mut Context, template: EkTemplate) -> Result<Vec<u8>> {
    with_key(context, template, |context, key| match context.read_public(key)?.0 {
        Public::Rsa { unique, .. } => Ok(unique.to_vec()),
        Public::Ecc { unique, .. } => Ok(unique.x().to_vec()),
        _ => bail!("the TPM derived a key of another type"),
    })
}

pub fn activate(
    context: &mut Context,
    key: KeyHandle,
    template: EkTemplate,
    credential: &[u8],
    encrypted_seed: &[u8],
) -> Result<Vec<u8>> {
    let credential = credential.try_into().context(BadRequest)?;
    let encrypted_seed = encrypted_seed.try_into().context(BadRequest)?;
    let secret = with_key(context, template, |context, endorsement_key| {
        let activate = |context: &mut Context, session| {
            blame_request(context.execute_with_sessions((PASSWORD, session, None), |context| {
                context.activate_credential(key, endorsement_key, credential, encrypted_seed)
            }))
        };
        if !matches!(template, LowRsa2048 | LowP256) {
            return activate(context, PASSWORD);
        }
        // A key of the low range takes only its policy: that its user knows the hierarchy's password.
        with_policy_session(context, |context, session| {
            context.execute_with_session(PASSWORD, |context| {
                let (nonce, command, reference) = Default::default();
                let (session, hierarchy) = (session.try_into()?, AuthHandle::Endorsement);
                context.policy_secret(session, hierarchy, nonce, command, reference, None)
            })?;
            activate(context, Some(session))
        })
    })?;
    Ok(secret.to_vec())
}

/// A chip can take a minute to derive a key, and signs nothing meanwhile. So it does that once, and
/// hands the key over in a wrapping that it alone can open, until it is reset.
fn with_key<T>(
    context: &mut Context,
    template: EkTemplate,
    work: impl FnOnce(&mut Context, KeyHandle) -> Result<T>,
) -> Result<T> {
    static WRAPPED: Mutex<BTreeMap<EkTemplate, TpmsContext>> = Mutex::new(BTreeMap::new());
    let mut wrapped = WRAPPED.lock().unwrap_or_else(PoisonError::into_inner);
    let key = match wrapped.get(&template).and_then(|it| context.context_load(it.clone()).ok()) {
        Some(key) => key.into(),
        None => {
            let key = derive(context, template)?;
            wrapped.extend(context.context_save(key.into()).map(|saved| (template, saved)));
            key
        }
    };
    let output = work(context, key)?;
    context.flush_context(key.into())?;
    Ok(output)
}

fn derive(context: &mut Context, template: EkTemplate) -> Result<KeyHandle> {
    let algorithm = match template {
        LowRsa2048 | HighRsa2048 => Rsa(RsaKeyBits::Rsa2048),
        LowP256 | HighP256 => Ecc(EccCurve::NistP256),
        HighP384 => Ecc(EccCurve::NistP384),
        HighRsa3072 => Rsa(RsaKeyBits::Rsa3072),
    };
    blame_request(if matches!(template, HighRsa2048 | HighP256) {
        let policy = HIGH_RANGE_POLICY.parse::<Digest>()?.0.to_vec().try_into()?;
        ek::create_ek_object_2(context, algorithm, HighRange(policy))
    } else {
        ek::create_ek_object_2(context, algorithm, None)
    })
}

/// Where an algorithm has a template in both ranges, tss-esapi knows only the low one.
struct HighRange(Policy);

impl KeyCustomization for HighRange {
    fn attributes(&self, low: ObjectAttributesBuilder) -> ObjectAttributesBuilder {
        low.with_user_with_auth(true)
    }

    fn template(&self, low: PublicBuilder) -> PublicBuilder {
        low.with_auth_policy(self.0.clone())
            .with_rsa_unique_identifier(Default::default())
            .with_ecc_unique_identifier(Default::default())
    }
}
