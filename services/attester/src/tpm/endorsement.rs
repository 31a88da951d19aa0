//! The endorsement key: its certificates in NV memory, and credential activation.
//! The indices are those of the TCG EK Credential Profile.

use std::ops::RangeInclusive;

use anyhow::{Context as _, Result};
use tss_esapi::Context;
use tss_esapi::abstraction::{AsymmetricAlgorithmSelection, ek, nv};
use tss_esapi::attributes::SessionAttributesBuilder;
use tss_esapi::constants::{SessionType, Tss2ResponseCode};
use tss_esapi::handles::{AuthHandle, KeyHandle, NvIndexTpmHandle, SessionHandle};
use tss_esapi::interface_types::key_bits::RsaKeyBits;
use tss_esapi::interface_types::resource_handles::NvAuth;
use tss_esapi::structures::SymmetricDefinition;

use super::{Final, PASSWORD, SHA256, handles};

const ENDORSEMENT_KEY: AsymmetricAlgorithmSelection =
    AsymmetricAlgorithmSelection::Rsa(RsaKeyBits::Rsa2048);
const CERTIFICATE_INDEX: u32 = 0x01c0_0002;
const CHAIN_INDICES: RangeInclusive<u32> = 0x01c0_0100..=0x01c0_01ff;
/// Far more than a chain takes, and little enough to fit a control frame.
const MAX_CHAIN_BYTES: usize = 24 << 10;

/// As it is stored. Empty if the TPM has none.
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
        let index = NvIndexTpmHandle::new(index)?;
        let handle = context.tr_from_tpm_public(index.into())?;
        let attributes = context.nv_read_public(handle.into())?.0.attributes();
        let auth =
            if attributes.auth_read() { NvAuth::NvIndex(handle.into()) } else { NvAuth::Owner };
        if attributes.written() {
            let content =
                context.execute_with_session(PASSWORD, |it| nv::read_full(it, auth, index));
            bytes.extend(
                content.with_context(|| format!("cannot read NV index {:#x}", u32::from(index)))?,
            );
        }
    }
    Ok(bytes)
}

pub fn activate(
    context: &mut Context,
    key: KeyHandle,
    credential: &[u8],
    encrypted_seed: &[u8],
) -> Result<Vec<u8>> {
    let credential = credential.try_into().context(Final)?;
    let encrypted_seed = encrypted_seed.try_into().context(Final)?;
    let endorsement_key = ek::create_ek_object_2(context, ENDORSEMENT_KEY, None)?;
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
    // The endorsement key's policy is that its user knows the hierarchy's password.
    context.execute_with_session(PASSWORD, |context| {
        let (nonce, command, reference) = Default::default();
        let session = session.try_into()?;
        context.policy_secret(session, AuthHandle::Endorsement, nonce, command, reference, None)
    })?;
    let secret = context.execute_with_sessions((PASSWORD, Some(session), None), |context| {
        context.activate_credential(key, endorsement_key, credential, encrypted_seed)
    });
    let secret = match secret {
        Err(tss_esapi::Error::Tss2Error(code)) if is_bad_parameter(code) => {
            Err(code).context(Final)?
        }
        outcome => outcome?,
    };
    context.flush_context(SessionHandle::from(session).into())?;
    context.flush_context(endorsement_key.into())?;
    Ok(secret.to_vec())
}

/// The codes of "format one" blame a handle, a session or a parameter.
fn is_bad_parameter(code: Tss2ResponseCode) -> bool {
    matches!(code, Tss2ResponseCode::FormatOne(_))
}
