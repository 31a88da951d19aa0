//! Finds the platform that this node has booted, which decides the PCRs that its receipts quote.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use quoth_boot::booted;
use quoth_merkle_commit::io::now;
use quoth_merkle_commit::log::{Lapse, Registry, VerifiedLog};
use quoth_wire::{Attester, Boot};

/// PCRs seldom change while a node runs. Reading them takes no signature.
const READ_EVERY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct BootWatch {
    boot: Option<Boot>,
    /// When the attester was last asked, and the size of the log at that time.
    asked: Option<(Instant, u64)>,
    /// When the log was last read. An entry that expires after that may have been renewed unseen.
    pub log_read_at: u64,
    standing: Standing,
}

#[derive(Default, PartialEq)]
enum Standing {
    /// The attester has not answered, or the log has no entry for its key.
    #[default]
    Unknown,
    Booted {
        platform: String,
        pcrs: BTreeSet<u8>,
    },
    /// Clients refuse its receipts, for this reason.
    Refused(String),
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
        let standing = Standing::of(boot, registry, self.log_read_at);
        match &standing {
            _ if standing == self.standing => {}
            Standing::Unknown => tracing::warn!("the log no longer lists this node's key"),
            Standing::Booted { platform, pcrs } => {
                tracing::info!("booted as the platform {platform}, so receipts quote PCRs {pcrs:?}")
            }
            Standing::Refused(cause) => tracing::warn!("{cause}"),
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
        if let Standing::Refused(cause) = &self.standing { Some(cause) } else { None }
    }
}

impl Standing {
    fn of(boot: &Boot, registry: &Registry, now: u64) -> Self {
        let node = match registry.node(&boot.key_name, now) {
            Ok(node) => node.entry,
            Err(Lapse::Unlisted) => return Self::Unknown,
            Err(lapse) => {
                let first = match lapse {
                    Lapse::Expired | Lapse::SignerExpired | Lapse::SignerRevoked => "",
                    _ => "have root run `quoth reset`, and then ",
                };
                return Self::Refused(format!(
                    "this node's enrolment {lapse}. To bring it back, {first}run `quoth node enroll`"
                ));
            }
        };
        match booted(&node.platforms, registry, &boot.pcrs, now) {
            Ok((name, platform)) => {
                let pcrs = platform.sha256_pcrs.keys().copied().collect();
                Self::Booted { platform: name.to_string(), pcrs }
            }
            Err(causes) => Self::Refused(format!(
                "the node {} did not boot as any of its platforms: {causes}",
                node.name
            )),
        }
    }
}
