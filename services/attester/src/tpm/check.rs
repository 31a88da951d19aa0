//! `--check`: what a TPM lacks, found without changing anything in it.

use anyhow::{Context as _, Result};
use tss_esapi::Context;
use tss_esapi::constants::PropertyTag;

use super::{Settings, connect, endorsement, key, launch, property, read_pcrs};

/// Bits of `TPMA_PERMANENT`.
const OWNER_PASSWORD: u32 = 1 << 0;
const ENDORSEMENT_PASSWORD: u32 = 1 << 1;
const IN_LOCKOUT: u32 = 1 << 9;

/// Returns lines that each start with `ok`, `note` or `lacks`, and a space.
pub fn findings(settings: &Settings) -> Vec<String> {
    let mut context = match connect(&settings.tcti) {
        Ok(context) => context,
        Err(error) => return vec![format!("lacks a TPM 2.0 at {}: {error:#}", settings.tcti)],
    };
    let checks: [fn(&mut Context, &Settings) -> Result<String>; 5] =
        [maker, hierarchies, pcrs, certificate, attestation_key];
    let verdict = |check: fn(&mut Context, &Settings) -> _| check(&mut context, settings);
    checks.map(verdict).map(|it| it.unwrap_or_else(|error| format!("lacks {error:#}"))).into()
}

fn maker(context: &mut Context, settings: &Settings) -> Result<String> {
    let maker = super::maker(context)?;
    Ok(if settings.tcti.contains("/dev/tpm") && !settings.tcti.contains("/dev/tpmrm") {
        format!("note a TPM 2.0 by {maker}, without the resource manager: use /dev/tpmrm0")
    } else {
        format!("ok a TPM 2.0 by {maker}")
    })
}

fn hierarchies(context: &mut Context, _: &Settings) -> Result<String> {
    let permanent = property(context, PropertyTag::Permanent)?.context("permanent attributes")?;
    Ok(if permanent & (OWNER_PASSWORD | ENDORSEMENT_PASSWORD) != 0 {
        "lacks empty passwords on the owner and endorsement hierarchies"
    } else if permanent & IN_LOCKOUT != 0 {
        "note the TPM is in lockout, which may stop enrolment and does not stop quotes"
    } else {
        "ok the owner and endorsement hierarchies have empty passwords"
    }
    .into())
}

fn pcrs(context: &mut Context, settings: &Settings) -> Result<String> {
    let pcrs = read_pcrs(context, &settings.pcrs).context("the PCRs to quote in a SHA-256 bank")?;
    if launch(context, settings).context("a dynamic launch")?.is_some() {
        return Ok(format!("ok PCRs {:?} of the SHA-256 bank hold a dynamic launch", pcrs.keys()));
    }
    let is_blank = |value: &[u8; 32]| [[0; 32], [0xff; 32]].contains(value);
    Ok(if pcrs.values().all(|value| is_blank(&value.0)) {
        format!(
            "note nothing was measured into PCRs {:?}, so they earn no level above dev",
            pcrs.keys()
        )
    } else {
        format!("ok PCRs {:?} of the SHA-256 bank hold a measured boot", pcrs.keys())
    })
}

fn certificate(context: &mut Context, _: &Settings) -> Result<String> {
    let (_, stored) =
        endorsement::certificate(context).context("a readable endorsement certificate")?;
    Ok(if !stored.is_empty() {
        "ok an endorsement certificate is stored"
    } else if !endorsement::azure_certificate(context)?.is_empty() {
        "ok the certificate of Azure's attestation key is stored"
    } else {
        "note no endorsement certificate: enrol with the maker's in --ek-certificate, or with a cloud's key in --ek-public"
    }
    .into())
}

fn attestation_key(context: &mut Context, settings: &Settings) -> Result<String> {
    let handle = settings.key_handle;
    let Some((_, public)) = key::stored(context, handle)? else {
        return Ok(format!("ok handle {handle:#x} is free for the attestation key"));
    };
    Ok(if key::is_ours(&public, handle, settings.dynamic_launch)? {
        format!("ok the attestation key is at handle {handle:#x}")
    } else {
        format!("lacks a free --key-handle: another key is at {handle:#x}")
    })
}
