//! Which of a node's platforms it has booted.

use std::collections::BTreeMap;

use quoth_merkle_commit::log::{Level, Platform, Registry};
use quoth_merkle_commit::{Digest, Name};

const HOW_TO_LIST: &str = "If the boot is a good one, list it: `quoth node inspect ADDRESS > \
    boot.pcrs`, then `quoth platform add NAME --level LEVEL --pcrs boot.pcrs`, and if NAME is new \
    to the node, `quoth node enroll ADDRESS --name NODE --platform NAME`";

/// Of the named platforms that these PCRs match, the one that clients give the highest level, and
/// then the one that pins most. The error says why each does not match, and what to do.
pub fn booted<'a>(
    names: &'a [Name],
    registry: &'a Registry,
    pcrs: &BTreeMap<u8, Digest>,
    now: u64,
) -> Result<(&'a Name, &'a Platform), String> {
    let (mut matches, mut causes) = (Vec::new(), Vec::new());
    for name in names {
        let listed = registry.platform(name, now).map_err(|lapse| lapse.to_string());
        match listed.and_then(|it| check(it.entry, pcrs).map(|()| it)) {
            Ok(it) => matches.push((it.entry.level.min(it.max_level), name, it.entry)),
            Err(cause) => causes.push(format!("{name} {cause}")),
        }
    }
    let best = matches.iter().max_by_key(|(level, name, it)| (*level, it.sha256_pcrs.len(), *name));
    best.map(|&(_, name, platform)| (name, platform))
        .ok_or_else(|| format!("{}. {HOW_TO_LIST}", causes.join("; ")))
}

/// The PCRs that differ in value, or are in only one of the two lists.
pub fn differing(a: &BTreeMap<u8, Digest>, b: &BTreeMap<u8, Digest>) -> Vec<u8> {
    (0..=u8::MAX).filter(|index| a.get(index) != b.get(index)).collect()
}

fn check(platform: &Platform, pcrs: &BTreeMap<u8, Digest>) -> Result<(), String> {
    let pinned = &platform.sha256_pcrs;
    let mut wrong = differing(pinned, pcrs);
    // Another system could reproduce a part of a sealed image's PCRs.
    wrong.retain(|index| platform.level == Level::Sealed || pinned.contains_key(index));
    match &wrong[..] {
        _ if pinned.is_empty() => Err("pins no PCRs".into()),
        [] => Ok(()),
        _ if wrong.iter().all(|index| !pcrs.contains_key(index)) => {
            Err(format!("pins PCRs {wrong:?}, which the attester's --pcrs lacks"))
        }
        _ => Err(format!("differs in PCRs {wrong:?}")),
    }
}
