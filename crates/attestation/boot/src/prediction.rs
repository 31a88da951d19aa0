//! Puts an image's measurements and a firmware's together.

use std::collections::BTreeMap;

use quoth_merkle_commit::Digest;

use crate::event::APPLICATION;
use crate::image::Measured;
use crate::{BootError, EventLog, Image, extended};

/// The PCRs that a sealed node quotes, and what each is for.
pub const SEALED_PCRS: [(u8, &str); 8] = [
    (0, "the firmware"),
    (2, "drivers and option ROMs that the firmware ran"),
    (4, "the programs that the firmware started"),
    (7, "the state and keys of Secure Boot"),
    (9, "what the kernel was given"),
    (11, "the image's sections"),
    (12, "another command line, or credentials beside the image"),
    (13, "extensions beside the image"),
];

/// All that firmware puts in PCR 4 on a direct boot, other than programs.
pub const BOOT_MARKS: [&[u8]; 2] = [b"Calling EFI Application from Boot Option", &[0; 4]];

/// One PCR after a boot.
pub struct Pcr {
    /// `None` if it depends on the firmware, and there was no reference boot.
    pub value: Option<Digest>,
    /// Each measurement and its description.
    pub measurements: Vec<(Digest, String)>,
}

/// The [`SEALED_PCRS`] of a machine that boots the image with the reference boot's firmware.
pub fn predict(
    image: &Image,
    reference: Option<&EventLog>,
) -> Result<BTreeMap<u8, Pcr>, BootError> {
    let known = |measurements: Vec<Measured>| {
        let value = extended(Digest([0; 32]), measurements.iter().map(|(digest, _)| *digest));
        Pcr { value: Some(value), measurements }
    };
    let pcr = |index| {
        Ok(match (index, reference) {
            (9, _) => known(image.kernel_inputs()),
            (11, _) => known(image.sections()),
            (12 | 13, _) => known(Vec::new()),
            (4, Some(log)) => known(boot_chain(image, log)?),
            (4, None) => Pcr { value: None, measurements: image.programs().into() },
            (_, Some(log)) => Pcr {
                value: Some(log.replay(index)),
                measurements: log.events(index).map(|it| (it.digest, it.to_string())).collect(),
            },
            (_, None) => Pcr { value: None, measurements: Vec::new() },
        })
    };
    SEALED_PCRS.into_iter().map(|(index, _)| Ok((index, pcr(index)?))).collect()
}

/// The reference gives only the order of PCR 4. Every digest is the image's or that of a known mark,
/// so a forged log cannot pass a loader off as something harmless.
fn boot_chain(image: &Image, reference: &EventLog) -> Result<Vec<Measured>, BootError> {
    let (mut programs, marks) = (image.programs().into_iter(), BOOT_MARKS.map(Digest::of));
    let chain = reference.events(4).map(|event| match event.kind {
        APPLICATION => {
            programs.next().ok_or_else(|| "it started more than two programs".to_owned())
        }
        _ if marks.contains(&event.digest) => Ok((event.digest, event.to_string())),
        _ => Err(format!("PCR 4 has {event}")),
    });
    let chain = chain.collect::<Result<_, _>>().map_err(BootError::Reference)?;
    if programs.len() == 2 {
        return Err(BootError::Reference("it started no program".into()));
    }
    Ok(chain)
}
