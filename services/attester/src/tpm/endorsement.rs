//! The endorsement key: its certificates in NV memory, and credential activation.
//! The indices are those of the TCG EK Credential Profile.

use std::ops::RangeInclusive;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context as _, Result, bail};
use tss_esapi::Context;
use tss_esapi::abstraction::{AsymmetricAlgorithmSelection, ek};
use tss_esapi::constants::{CapabilityType, PropertyTag, Tss2ResponseCode, Tss2ResponseCodeKind};
use tss_esapi::handles::{AuthHandle, KeyHandle, NvIndexTpmHandle};
use tss_esapi::interface_types::key_bits::RsaKeyBits;
use tss_esapi::interface_types::resource_handles::NvAuth;
use tss_esapi::structures::CapabilityData;
use tss_esapi::utils::TpmsContext;

use super::{BadRequest, PASSWORD, handles, with_policy_session};

const ENDORSEMENT_KEY: AsymmetricAlgorithmSelection =
    AsymmetricAlgorithmSelection::Rsa(RsaKeyBits::Rsa2048);
const CERTIFICATE_INDEX: u32 = 0x01c0_0002;
const CHAIN_INDICES: RangeInclusive<u32> = 0x01c0_0100..=0x01c0_01ff;
/// Far more than a chain takes, yet little enough to fit a control frame.
const MAX_CHAIN_BYTES: usize = 24 << 10;

/// A size of NV read that every TPM of the PC Client profile supports.
const SHORTEST_READ: u32 = 512;
/// The most that tpm2-tss has room for.
const LONGEST_READ: u32 = 2048;

/// The endorsement certificate as it is stored. Empty if the TPM has none.
pub fn certificate(context: &mut Context) -> Result<Vec<u8>> {
    read(context, CERTIFICATE_INDEX..=CERTIFICATE_INDEX)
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
    let (step, mut bytes) = (longest_read(context)?, Vec::new());
    for offset in (0..size).step_by(step.into()) {
        let length = step.min(size - offset);
        let read = |context: &mut Context| context.nv_read(auth, handle.into(), length, offset);
        bytes.extend(context.execute_with_session(PASSWORD, read)?.value());
    }
    context.tr_close(&mut handle)?;
    Ok(bytes)
}

/// Asks for this property alone. tss-esapi's own reader asks for the next three too, and fails on
/// the one that revision 1.83 of the specification added.
fn longest_read(context: &mut Context) -> Result<u16> {
    let tag = PropertyTag::NvBufferMax;
    let (listed, _) = context.get_capability(CapabilityType::TpmProperties, tag.into(), 1)?;
    let CapabilityData::TpmProperties(listed) = listed else { bail!("the TPM listed no property") };
    let bytes = listed.find(tag).map_or(SHORTEST_READ, |property| property.value());
    Ok(bytes.clamp(1, LONGEST_READ) as u16)
}

pub fn activate(
    context: &mut Context,
    key: KeyHandle,
    credential: &[u8],
    encrypted_seed: &[u8],
) -> Result<Vec<u8>> {
    let credential = credential.try_into().context(BadRequest)?;
    let encrypted_seed = encrypted_seed.try_into().context(BadRequest)?;
    let endorsement_key = load_key(context)?;
    let secret = with_policy_session(context, |context, session| {
        // The endorsement key's policy is that its user knows the hierarchy's password.
        context.execute_with_session(PASSWORD, |context| {
            let (nonce, command, reference) = Default::default();
            let session = session.try_into()?;
            context.policy_secret(session, AuthHandle::Endorsement, nonce, command, reference, None)
        })?;
        match context.execute_with_sessions((PASSWORD, Some(session), None), |context| {
            context.activate_credential(key, endorsement_key, credential, encrypted_seed)
        }) {
            Err(tss_esapi::Error::Tss2Error(code)) if is_bad_parameter(code) => {
                Err(code).context(BadRequest)
            }
            outcome => Ok(outcome?),
        }
    })?;
    context.flush_context(endorsement_key.into())?;
    Ok(secret.to_vec())
}

/// A chip can take a minute to derive the key, and signs nothing meanwhile. So it does that once, and
/// hands the key over in a wrapping that it alone can open, until it is reset.
fn load_key(context: &mut Context) -> Result<KeyHandle> {
    static WRAPPED: Mutex<Option<TpmsContext>> = Mutex::new(None);
    let mut wrapped = WRAPPED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(key) = wrapped.clone().and_then(|wrapped| context.context_load(wrapped).ok()) {
        return Ok(key.into());
    }
    let key = ek::create_ek_object_2(context, ENDORSEMENT_KEY, None)?;
    *wrapped = context.context_save(key.into()).ok();
    Ok(key)
}

/// TPM response codes of "format one" blame a handle, a session or a parameter. For a seed that is
/// meant for another key, swtpm says `TPM_RC_FAILURE` instead. A TPM that had really failed would
/// not have come this far.
fn is_bad_parameter(code: Tss2ResponseCode) -> bool {
    matches!(code, Tss2ResponseCode::FormatOne(_))
        || code.kind() == Some(Tss2ResponseCodeKind::Failure)
}
