//! Why a PCR may have another value after a reboot, or on another node of the same pool.

use crate::command_line::{marks_a_first_boot, names_a_machine};
use crate::event::LOADER;
use crate::{Event, Evidence};

/// The PCRs that may be left out of a platform. The others hold code, or who may sign it.
pub const OPTIONAL_PCRS: [u8; 4] = [8, 9, 12, 14];

const GRUBENV: &str = "GRUB reads grubenv, which boots rewrite";
const FIRST_BOOT: &str = "a first boot, marked as by ignition.firstboot, differs from later ones";
const IDENTIFIER: &str = "the boot names a disk or a machine by an ID";
const CREDENTIALS: &str =
    "systemd was given credentials or other files, which may be one machine's";
const NEXT_BOOT: &str = "systemd may write a credential that the next boot measures";
const GRUB_FILES: &str = "GRUB's files may include grubenv, and PCR 8 does not say which it read";
const NO_LOG: &str = "without an event log it cannot be known to be stable";
const NOT_REPLAYED: &str = "it does not replay, so it cannot be known to be stable";

/// None means that nothing here suggests a change.
pub fn reasons(boot: &Evidence, pcr: u8) -> Vec<&'static str> {
    if !OPTIONAL_PCRS.contains(&pcr) {
        return Vec::new();
    }
    // After a unified kernel image, systemd 258 extends PCR 9 with a secret of the machine's, and
    // saves that secret as a credential. So PCR 12 is blank on the first boot only.
    if pcr == 12 && boot.is_used(11) && boot.is_used(9) && !boot.explains(9) {
        return vec![NEXT_BOOT];
    }
    if !boot.is_used(pcr) {
        return Vec::new();
    }
    if !boot.explains(pcr) {
        return vec![if boot.has_log() { NOT_REPLAYED } else { NO_LOG }];
    }
    match pcr {
        8 | 12 => shown_by(boot, &[pcr]),
        // Nothing vouches for the names of the files in PCR 9. The commands that read them are in
        // PCR 8, and the kernel measures again what PCR 12 has.
        9 if !boot.explains(8) && boot.events(9).any(|it| it.kind == LOADER) => vec![GRUB_FILES],
        9 => shown_by(boot, &[8, 12]),
        _ => Vec::new(),
    }
}

fn shown_by(boot: &Evidence, pcrs: &[u8]) -> Vec<&'static str> {
    let events = || pcrs.iter().flat_map(|&pcr| boot.events(pcr));
    let texts: Vec<_> = events().filter_map(Event::text).collect();
    let any = |shows: fn(&str) -> bool| texts.iter().any(|text| shows(text));
    let signs = [
        (any(|text| text.split(' ').next() == Some("load_env")), GRUBENV),
        (any(marks_a_first_boot), FIRST_BOOT),
        (any(names_a_machine), IDENTIFIER),
        (events().any(|it| it.pcr == 12 && it.text().is_none()), CREDENTIALS),
    ];
    signs.into_iter().filter_map(|(is_shown, reason)| is_shown.then_some(reason)).collect()
}
