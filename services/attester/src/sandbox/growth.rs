//! Ends one enclave before the attester and its enclaves together reach their cgroup's memory limit.
//!
//! At the limit, Kubernetes has the kernel kill every process in the container. A resource limit on
//! each enclave would not do: it counts memory that is only reserved, and knows nothing of the sum.

use std::collections::HashMap;
use std::path::Path;
use std::process::Child;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};

use crate::memory::MESSAGES;

/// Room for the kernel's own memory, and for what an enclave takes between two looks.
const MARGIN_BYTES: u64 = 64 << 20;
/// The next look comes before growth at this pace could use up the room that is left.
const FASTEST_BYTES_PER_MS: u64 = 16 << 20;
const SHORTEST_PAUSE_MS: u64 = 2;
const LONGEST_PAUSE_MS: u64 = 1000;

static ENCLAVES: LazyLock<Mutex<HashMap<Pid, Record>>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Record {
    /// What it held once it had loaded. This is `None` while it loads.
    settled_bytes: Option<u64>,
    is_ended: bool,
}

/// An enclave that may be ended. Drop this before waiting for the process, whose id is then reused.
pub struct Watched(Pid);

impl Watched {
    pub fn new(child: &Child) -> Self {
        let id = Pid::from_child(child);
        enclaves().insert(id, Record::default());
        Self(id)
    }

    /// Ends the enclave if it does not fit. Otherwise only what it adds from now on counts against it.
    pub fn settle(&self) {
        look();
        enclaves().entry(self.0).and_modify(|it| it.settled_bytes = Some(held_bytes(self.0)));
    }

    pub fn outgrew_memory(&self) -> bool {
        enclaves()[&self.0].is_ended
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        enclaves().remove(&self.0);
    }
}

pub fn watch_forever() -> ! {
    loop {
        let pause = (look() / FASTEST_BYTES_PER_MS).clamp(SHORTEST_PAUSE_MS, LONGEST_PAUSE_MS);
        thread::sleep(Duration::from_millis(pause));
    }
}

/// The limit is read each time, since a pod can be resized while it runs.
fn look() -> u64 {
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limit = limit_bytes(&groups, Path::new("/sys/fs/cgroup"));
    limit.map(keep_under).unwrap_or_else(|| {
        MESSAGES.allow(usize::MAX);
        u64::MAX
    })
}

/// Returns the room that is left. With none, it ends the largest enclave that is loading, or else the
/// one that has grown most. So a version that does not fit leaves the one that is being served alone.
fn keep_under(limit: u64) -> u64 {
    let mut enclaves = enclaves();
    let sizes: Vec<_> = enclaves.iter_mut().map(|(&id, it)| (id, held_bytes(id), it)).collect();
    let total = held_bytes(rustix::process::getpid()) + sizes.iter().map(|it| it.1).sum::<u64>();
    let (margin, messages) = (MARGIN_BYTES.min(limit / 4), MESSAGES.held() as u64);
    // Messages may take half of what all else leaves, so that they never cost an enclave its life.
    // A part of the margin is theirs too, or an enclave that just fits could answer nothing.
    let spare = (limit - margin).saturating_sub(total.saturating_sub(messages));
    MESSAGES.allow((spare / 2).max(margin / 4).try_into().unwrap_or(usize::MAX));
    let room = spare.saturating_sub(messages.saturating_sub(margin / 4));
    // An enclave that was ended takes a moment to free its memory.
    if room == 0 && !sizes.iter().any(|(_, bytes, record)| record.is_ended && *bytes > 0) {
        let alive = sizes.into_iter().filter(|(_, bytes, _)| *bytes > 0);
        let culprit = alive.max_by_key(|(_, bytes, it)| {
            (it.settled_bytes.is_none(), bytes.saturating_sub(it.settled_bytes.unwrap_or(0)))
        });
        if let Some((id, bytes, record)) = culprit {
            record.is_ended = kill_process(id, Signal::KILL).is_ok();
            let (held, limit) = (bytes >> 20, limit >> 20);
            tracing::warn!(
                "ending an enclave of {held} MiB, to stay under the limit of {limit} MiB"
            );
        }
    }
    room
}

/// The memory of a process that the kernel cannot take back. One that has ended holds none.
fn held_bytes(id: Pid) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", id.as_raw_pid()));
    let kibibytes = |line: &str| {
        let (field, size) = line.strip_suffix(" kB")?.split_once(':')?;
        size.trim()
            .parse::<u64>()
            .ok()
            .filter(|_| ["RssAnon", "RssShmem", "VmPTE"].contains(&field))
    };
    status.unwrap_or_default().lines().filter_map(kibibytes).sum::<u64>() << 10
}

/// The lowest limit on these cgroups and those above them. A container may see only its own, at the root.
fn limit_bytes(groups: &str, root: &Path) -> Option<u64> {
    let of_group = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (mount, file) = match controllers {
            "" => (root.to_owned(), "memory.max"),
            "memory" => (root.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        let read = |group: &Path| fs::read_to_string(mount.join(group).join(file)).ok();
        Path::new(group).ancestors().filter_map(|group| read(group)?.trim().parse().ok()).min()
    };
    groups.lines().filter_map(of_group).min()
}

fn enclaves() -> MutexGuard<'static, HashMap<Pid, Record>> {
    ENCLAVES.lock().unwrap_or_else(PoisonError::into_inner)
}

#[test]
fn the_lowest_limit_above_a_cgroup_counts_in_either_version() {
    let root = tempfile::tempdir().unwrap();
    for (file, limit) in [
        ("pod/memory.max", "300\n"),
        ("pod/open/memory.max", "max\n"),
        ("pod/tight/memory.max", "200\n"),
        ("memory/memory.limit_in_bytes", "100\n"),
    ] {
        let file = root.path().join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, limit).unwrap();
    }
    let groups = ["0::/pod/open", "0::/pod/tight", "0::/", "5:cpu:/\n4:memory:/docker/1\n0::/"];
    let limits = groups.map(|groups| limit_bytes(groups, root.path()));
    assert_eq!(limits, [Some(300), Some(200), None, Some(100)]);
}
