//! Chooses among what the enroller supplied and what the TPM stores.

use base64::prelude::*;
use quoth_merkle_commit::Digest;
use quoth_wire::{Attester, EkTemplate, Identity};

use crate::{Endorsement, EnrolError, unless_refused};

/// The exponent of every RSA endorsement key.
const EXPONENT: [u8; 4] = 65_537u32.to_be_bytes();

/// Returns the endorsement of this TPM, and the template of its key.
pub(crate) fn choose(
    node: &Attester,
    identity: &Identity,
    supplied: &[Endorsement],
) -> Result<(Endorsement, EkTemplate), EnrolError> {
    // A derivation is slow, and a TPM has keys of one kind in only the range of its certificate.
    let is_in_use = |endorsement: &Endorsement, template| {
        let (templates, stored) = (endorsement.key.templates(), identity.ek_template);
        match !identity.ek_certificate.is_empty() && templates.contains(&stored) {
            true => template == stored,
            false => templates.contains(&template),
        }
    };
    for template in EkTemplate::ALL {
        let mut candidates = supplied.iter().filter(|it| is_in_use(it, template)).peekable();
        if candidates.peek().is_some()
            && let Some(number) = unless_refused(node.read_ek(template))?
            && let Some(found) = candidates.find(|it| it.key.has_number(&number))
        {
            return Ok((found.clone(), template));
        }
    }
    if supplied.iter().any(|it| it.certificate().is_none()) {
        return Err(EnrolError::OtherKey);
    }
    match Endorsement::stored(identity)? {
        Some(stored) => Ok((stored, identity.ek_template)),
        None => Err(EnrolError::NoCertificate(download_url(node, &identity.maker)?)),
    }
}

/// Where the makers of firmware TPMs publish the certificate of an RSA 2048 endorsement key.
fn download_url(node: &Attester, maker: &str) -> Result<Option<String>, EnrolError> {
    let url: fn(Vec<u8>) -> String = match maker {
        "AMD" => |modulus| {
            let hash = Digest::of_parts([&[0, 0, 0x22, 0x22][..], &EXPONENT, &modulus]);
            format!("https://ftpm.amd.com/pki/aia/{}", hash.to_string()[..32].to_uppercase())
        },
        "INTC" => |modulus| {
            let hash = BASE64_URL_SAFE.encode(Digest::of_parts([&modulus, &EXPONENT[1..]]).0);
            format!("https://ekop.intel.com/ekcertservice/{}", hash.replace('=', "%3D"))
        },
        _ => return Ok(None),
    };
    Ok(unless_refused(node.read_ek(EkTemplate::LowRsa2048))?.map(url))
}
