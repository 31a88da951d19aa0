//! The attestation key. It is derived from the endorsement seed, so one TPM, handle and launch always
//! give the same one. It is kept persistent: it then takes no transient slot, so a killed attester
//! leaks none, and a node's attesters can share it.

use anyhow::{Result, ensure};
use quoth_merkle_commit::Digest;
use quoth_receipt::tpm::DynamicLaunch;
use tss_esapi::Context;
use tss_esapi::attributes::ObjectAttributesBuilder;
use tss_esapi::handles::{KeyHandle, ObjectHandle, PersistentTpmHandle};
use tss_esapi::interface_types::algorithm::PublicAlgorithm;
use tss_esapi::interface_types::dynamic_handles::Persistent;
use tss_esapi::interface_types::ecc::EccCurve;
use tss_esapi::interface_types::resource_handles::{Hierarchy, Provision};
use tss_esapi::structures::{
    Digest as Policy, EccPoint, EccScheme, HashScheme, Public, PublicBuilder,
    PublicEccParametersBuilder,
};
use tss_esapi::traits::Marshall;

use super::{PASSWORD, SHA256, handles};

const TAKEN: &str = "another key is there; choose a free handle with --key-handle";

/// Finds or makes the key, and returns it with its `TPMT_PUBLIC`.
pub fn provide(
    context: &mut Context,
    handle: u32,
    launch: Option<DynamicLaunch>,
) -> Result<(KeyHandle, Vec<u8>)> {
    let policy = launch.map_or_else(Vec::new, |launch| launch.policy().0.to_vec());
    let (policy, place) = (Policy::try_from(policy)?, PersistentTpmHandle::new(handle)?);
    // This one command both stores a key and removes it.
    let toggle = |context: &mut Context, key: ObjectHandle| {
        let place = Persistent::Persistent(place);
        context.execute_with_session(PASSWORD, |it| it.evict_control(Provision::Owner, key, place))
    };
    if let Some((key, public)) = stored(context, handle)? {
        ensure!(is_ours(&public, handle, launch.is_some())?, TAKEN);
        if *public.auth_policy() == policy {
            return Ok((key, public.marshall()?));
        }
        // This is the key of an earlier launch. A key is removed only if it can be derived again.
        let (earlier, derived) = derive(context, handle, public.auth_policy().clone())?;
        context.flush_context(earlier.into())?;
        ensure!(derived == public, TAKEN);
        toggle(context, key.into())?;
    }
    let (transient, public) = derive(context, handle, policy)?;
    let key = toggle(context, transient.into())?;
    context.flush_context(transient.into())?;
    Ok((key.into(), public.marshall()?))
}

pub fn stored(context: &mut Context, handle: u32) -> Result<Option<(KeyHandle, Public)>> {
    if handles(context, handle..=handle)?.is_empty() {
        return Ok(None);
    }
    let key = context.tr_from_tpm_public(PersistentTpmHandle::new(handle)?.into())?.into();
    Ok(Some((key, context.read_public(key)?.0)))
}

pub fn is_ours(public: &Public, handle: u32, is_bound: bool) -> Result<bool> {
    let ours = template(handle, public.auth_policy().clone())?;
    Ok(matches!(public, Public::Ecc { .. })
        && public.auth_policy().is_empty() != is_bound
        && public.object_attributes() == ours.object_attributes())
}

fn derive(context: &mut Context, handle: u32, policy: Policy) -> Result<(KeyHandle, Public)> {
    let template = template(handle, policy)?;
    let created = context.execute_with_session(PASSWORD, |context| {
        context.create_primary(Hierarchy::Endorsement, template, None, None, None, None)
    })?;
    Ok((created.key_handle, created.out_public))
}

/// With a policy, the key signs only when that is met. Its empty password still serves enrolment.
fn template(handle: u32, policy: Policy) -> Result<Public> {
    let attributes = ObjectAttributesBuilder::new()
        .with_fixed_tpm(true)
        .with_fixed_parent(true)
        .with_sensitive_data_origin(true)
        .with_restricted(true)
        .with_sign_encrypt(true)
        .with_user_with_auth(policy.is_empty())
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
        .with_auth_policy(policy)
        .with_ecc_parameters(parameters.with_restricted(true).build()?)
        .with_ecc_unique_identifier(EccPoint::new(label.0.to_vec().try_into()?, Default::default()))
        .build()?)
}
