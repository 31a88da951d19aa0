//! The measurements in which two boots differ.

use std::collections::BTreeMap;

use crate::{Event, EventLog, Evidence};

/// For each explained PCR that differs, a line for each measurement that only one boot has.
pub fn differences(boot: &Evidence, other: &EventLog) -> BTreeMap<u8, Vec<String>> {
    let differs = |pcr: &u8| boot.explains(*pcr) && boot.pcrs()[pcr] != other.replay(*pcr);
    let lines = |pcr| {
        let (here, there): (Vec<_>, Vec<_>) =
            (boot.events(pcr).collect(), other.events(pcr).collect());
        let mut lines = [surplus("here", &here, &there), surplus("there", &there, &here)].concat();
        if lines.is_empty() {
            lines.push("the same measurements, in another order or from another start".into());
        }
        (pcr, lines)
    };
    boot.pcrs().keys().copied().filter(differs).map(lines).collect()
}

/// Events are paired by their digests, so one that is inserted does not make the rest differ.
fn surplus(side: &str, events: &[&Event], others: &[&Event]) -> Vec<String> {
    let mut unpaired = BTreeMap::<_, usize>::new();
    others.iter().for_each(|event| *unpaired.entry(event.digest).or_default() += 1);
    let mut lines = Vec::new();
    for event in events {
        match unpaired.get_mut(&event.digest) {
            Some(count @ 1..) => *count -= 1,
            _ => lines.push(format!("only {side}: {} {event}", &event.digest.to_string()[..16])),
        }
    }
    lines
}
