//! Says how a node booted, chooses the PCRs to pin, and says what those cover.

use std::collections::{BTreeMap, BTreeSet};

use crate::command_line::{Verified, verified};
use crate::comparison::differences;
use crate::loader::{Part, Started};
use crate::variation::{OPTIONAL_PCRS, reasons};
use crate::{Event, EventLog, Evidence};

/// The parts of a boot, as [`Explanation::not_covered`] names them.
const PARTS: [&str; 4] = ["kernel", "initramfs", "command line", "root filesystem"];

/// The outcome of [`explain`].
pub struct Explanation {
    /// What an administrator should know, in the order in which to read it.
    pub findings: Vec<Finding>,
    /// The PCRs that the platform should pin.
    pub pinned: BTreeSet<u8>,
    /// Which of "kernel", "initramfs", "command line" and "root filesystem" those PCRs are not known
    /// to cover.
    pub not_covered: Vec<&'static str>,
    /// Whether a PCR that is not blank was left out for want of a log that explains anything.
    pub lacks_event_log: bool,
}

/// One fact about a boot.
#[derive(Clone)]
pub struct Finding {
    /// One short line, with none of the node's words in it.
    pub summary: String,
    /// The node's words, of any length and not escaped.
    pub details: Vec<String>,
    /// Whether the platform promises less than an administrator might expect.
    pub is_warning: bool,
}

/// Explains a boot. `other` is the log of another boot that the same platform is to fit.
pub fn explain(boot: &Evidence, other: Option<&EventLog>) -> Explanation {
    let started = Started::of(boot);
    let root = started.as_ref().and_then(|it| verified(it.command_line.text.as_ref()?));
    let differences = other.map(|other| differences(boot, other));

    let mut varying = BTreeMap::new();
    for &pcr in boot.pcrs().keys() {
        let mut reasons = reasons(boot, pcr);
        if OPTIONAL_PCRS.contains(&pcr) && differences.iter().any(|it| it.contains_key(&pcr)) {
            reasons.push("it differs in the other log");
        }
        if !reasons.is_empty() {
            varying.insert(pcr, reasons.join("; "));
        }
    }
    let mut pinned: BTreeSet<_> =
        boot.pcrs().keys().copied().filter(|pcr| !varying.contains_key(pcr)).collect();
    // A root hash is worth something only with the kernel and the initramfs that enforce it. The
    // command line goes first, since its PCR may serve for another part too.
    for part in started.iter().filter(|_| root.is_some()).flat_map(Started::parts).rev() {
        if covering(part, &pinned).is_none() {
            pinned.extend(part.pcrs.iter().find(|pcr| varying.contains_key(pcr)));
        }
    }
    // Without Secure Boot, GRUB runs any module on the disk, and only PCR 9 shows which.
    if root.is_some() && boot.is_used(8) && boot.is_used(9) && boot.secure_boot() != "on" {
        pinned.insert(9);
    }

    let mut findings = Vec::from_iter(unexplained(boot));
    if boot.has_log() {
        findings
            .extend([chain(boot), Finding::note(format!("Secure Boot: {}", boot.secure_boot()))]);
    }
    let mut not_covered = PARTS.to_vec();
    if let Some(started) = &started {
        let verdicts = coverage(started, root, &pinned);
        let gaps = PARTS.into_iter().zip(&verdicts).filter(|(_, verdict)| verdict.is_warning);
        not_covered = gaps.map(|(part, _)| part).collect();
        findings.extend(verdicts);
    } else {
        findings.push(unknown_coverage(boot));
    }
    findings.extend(varying.iter().map(|(pcr, reasons)| match pinned.contains(pcr) {
        true => Finding::warning(format!(
            "PCR {pcr} is pinned for the sake of the root hash, but may vary: {reasons}"
        )),
        false => Finding::note(format!("PCR {pcr} is not pinned: {reasons}")),
    }));
    findings.extend(differences.into_iter().flat_map(|it| comparison(it, &pinned)));
    let used = || boot.pcrs().keys().copied().filter(|&pcr| boot.is_used(pcr));
    let lacks_event_log =
        !used().any(|pcr| boot.explains(pcr)) && used().any(|pcr| !pinned.contains(&pcr));
    Explanation { findings, pinned, not_covered, lacks_event_log }
}

impl Finding {
    /// A fact with no details.
    pub fn note(summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), details: Vec::new(), is_warning: false }
    }

    /// A warning with no details.
    pub fn warning(summary: impl Into<String>) -> Self {
        Self { is_warning: true, ..Self::note(summary) }
    }

    fn with(self, details: impl IntoIterator<Item = String>) -> Self {
        Self { details: details.into_iter().collect(), ..self }
    }
}

fn unexplained(boot: &Evidence) -> Option<Finding> {
    let pcrs = boot.unexplained();
    let usual_cause = match pcrs[..] {
        [9] | [11] | [9, 11] => " systemd extends 9 and 11 after the firmware's log has ended.",
        [17..=22, ..] => " A dynamic launch is not in the firmware's log.",
        _ => "",
    };
    (boot.has_log() && !pcrs.is_empty()).then(|| {
        Finding::note(format!(
            "PCRs {pcrs:?} do not replay from the log, so it does not explain them.{usual_cause}"
        ))
    })
}

fn chain(boot: &Evidence) -> Finding {
    let line = |program: &Event| {
        format!("{} {}", program.digest, program.label().as_deref().unwrap_or("(no name)"))
    };
    match boot.programs().count() {
        0 => Finding::note("Boot chain: not known"),
        count => Finding::note(format!("Boot chain: {count} in PCR 4, whose names are unverified"))
            .with(boot.programs().map(line)),
    }
}

fn covering(part: &Part, pinned: &BTreeSet<u8>) -> Option<u8> {
    part.pcrs.iter().copied().find(|pcr| pinned.contains(pcr))
}

/// Starts with one verdict for each of `PARTS`.
fn coverage(started: &Started, root: Option<Verified>, pinned: &BTreeSet<u8>) -> Vec<Finding> {
    let verdict = |(name, part): (&str, &Part)| {
        let finding = match (covering(part, pinned), part.pcrs.first()) {
            (Some(pcr), _) => Finding::note(format!("{name}: covered by PCR {pcr}")),
            (None, Some(pcr)) => {
                Finding::warning(format!("{name}: NOT covered, since PCR {pcr} is not pinned"))
            }
            (None, None) => {
                Finding::warning(format!("{name}: NOT covered, since nothing measured it"))
            }
        };
        finding.with(part.text.clone())
    };
    let names = ["Kernel", "Initramfs", "Command line"];
    let mut findings: Vec<_> = names.into_iter().zip(started.parts()).map(verdict).collect();
    let is_enforced = !findings.iter().any(|finding| finding.is_warning);
    let root = match root {
        Some(_) if !started.is_line_whole => {
            Err("not known, since the log does not show the whole command line")
        }
        Some(Verified::Root) if is_enforced => Ok("covered by the root hash on the command line"),
        Some(Verified::Usr) if is_enforced => Err("NOT covered, except for /usr, which has a hash"),
        Some(_) => Err("NOT covered, since what enforces its hash is not"),
        // Only a unified kernel image has a part in PCR 11.
        None if started.kernel.pcrs == [11] => {
            Err("not known, since the log lacks the text of the image's own command line")
        }
        None => Err("NOT covered, since the command line enforces no dm-verity or composefs hash"),
    };
    findings.push(match root {
        Ok(verdict) => Finding::note(format!("Root filesystem: {verdict}")),
        Err(verdict) => Finding::warning(format!("Root filesystem: {verdict}")),
    });
    if started.kernel.pcrs == [9] && !pinned.contains(&9) {
        findings.push(Finding::warning(
            "Any kernel would pass. Turn Secure Boot on, so that shim measures it into PCR 4",
        ));
    }
    findings
}

fn unknown_coverage(boot: &Evidence) -> Finding {
    let hint = if boot.is_used(11) {
        ". A unified kernel image is in PCR 11, which is pinned"
    } else {
        ""
    };
    Finding::warning(format!(
        "Kernel, command line and root filesystem: not known to be covered{hint}"
    ))
}

fn comparison(differences: BTreeMap<u8, Vec<String>>, pinned: &BTreeSet<u8>) -> Vec<Finding> {
    if differences.is_empty() {
        return vec![Finding::note("The other log differs in none of the explained PCRs")];
    }
    let finding = |(pcr, lines)| {
        let summary = format!("PCR {pcr} differs in the other log");
        match pinned.contains(&pcr) {
            true => Finding::warning(summary + ", so that boot needs a platform of its own"),
            false => Finding::note(summary),
        }
        .with(lines)
    };
    differences.into_iter().map(finding).collect()
}
