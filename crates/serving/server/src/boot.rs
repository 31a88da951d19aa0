//! Finds the platform that this node has booted, which decides the PCRs that its receipts quote.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use quoth_boot::{HOW_TO_LIST, unmet};
use quoth_merkle_commit::io::now;
use quoth_merkle_commit::log::{Registry, VerifiedLog};
use quoth_wire::{Attester, Boot};

/// PCRs seldom change while a node runs. Reading them takes no signature.
const READ_EVERY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct BootWatch {
    boot: Option<Boot>,
    /// When the attester was last asked, and the size of the log at that time.
    asked: Option<(Instant, u64)>,
    standing: Standing,
}

#[derive(Default, PartialEq)]
enum Standing {
    /// The attester has not answered, or the log has no live entry for its key.
    #[default]
    Unknown,
    Booted {
        platform: String,
        pcrs: BTreeSet<u8>,
    },
    Unlisted(String),
}

impl BootWatch {
    /// Makes the next look ask the attester, which may be a new one.
    pub fn expire(&mut self) {
        self.asked = None;
    }

    /// While the attester does not answer or the log is stale, what they said last still holds.
    pub fn look(&mut self, attester: &Attester, log: &VerifiedLog) {
        let size = log.checkpoint().size;
        if self.asked.is_none_or(|(at, then)| at.elapsed() >= READ_EVERY || then != size) {
            self.boot = attester.boot().ok().or(self.boot.take());
            self.asked = Some((Instant::now(), size));
        }
        let (Some(boot), Ok(registry)) = (&self.boot, log.registry(now())) else { return };
        let standing = Standing::of(boot, registry);
        match &standing {
            _ if standing == self.standing => {}
            Standing::Unknown => tracing::warn!("the log no longer lists this node's key"),
            Standing::Booted { platform, pcrs } => {
                tracing::info!("booted as the platform {platform}, so receipts quote PCRs {pcrs:?}")
            }
            Standing::Unlisted(cause) => tracing::warn!("{cause}"),
        }
        self.standing = standing;
    }

    /// The PCRs to name in exchanges. With none, the attester quotes all of its own.
    pub fn pcrs(&self) -> BTreeSet<u8> {
        match &self.standing {
            Standing::Booted { pcrs, .. } => pcrs.clone(),
            _ => BTreeSet::new(),
        }
    }

    /// Why clients would refuse this enrolled node's receipts, and what to do about it.
    pub fn complaint(&self) -> Option<&str> {
        if let Standing::Unlisted(cause) = &self.standing { Some(cause) } else { None }
    }
}

impl Standing {
    fn of(boot: &Boot, registry: &Registry) -> Self {
        let Ok(node) = registry.node(&boot.key_name, now()) else { return Self::Unknown };
        let mut causes = Vec::new();
        for name in &node.entry.platforms {
            causes.push(match registry.platform(name, now()).map(|it| &it.entry.sha256_pcrs) {
                Err(lapse) => format!("{name} {lapse}"),
                Ok(pinned) if pinned.is_empty() => format!("{name} pins no PCRs"),
                Ok(pinned) => match &unmet(pinned, &boot.pcrs)[..] {
                    [] => {
                        let pcrs = pinned.keys().copied().collect();
                        return Self::Booted { platform: name.to_string(), pcrs };
                    }
                    wrong if wrong.iter().all(|index| !boot.pcrs.contains_key(index)) => {
                        format!("{name} pins PCRs {wrong:?}, which the attester's --pcrs lacks")
                    }
                    wrong => format!("{name} differs in PCRs {wrong:?}"),
                },
            });
        }
        let (node, causes) = (&node.entry.name, causes.join("; "));
        Self::Unlisted(format!(
            "the node {node} did not boot as any of its platforms: {causes}. {HOW_TO_LIST}"
        ))
    }
}
