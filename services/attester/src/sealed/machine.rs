//! The steps from the kernel's hand-over to a machine that nobody can administer.

use std::fs::{self, File};
use std::os::unix::fs::chown;

use anyhow::{Context, Result, ensure};
use rustix::mount::{MountFlags, UnmountFlags, mount, unmount};
use rustix::process::{
    DumpableBehavior, Gid, Resource, Rlimit, Uid, set_dumpable_behavior, setrlimit,
};
use rustix::thread::{set_no_new_privs, set_thread_res_gid, set_thread_res_uid};

use super::interface::Interface;

pub const TPM: &str = "/dev/tpmrm0";

const NOBODY: u32 = 65534;
const MAX_DESCRIPTORS: u64 = 1 << 16;

/// The first two cannot be undone, even by root. The last leaves memory as the only limit on threads.
const KERNEL_SETTINGS: [(&str, &str); 4] = [
    ("modules_disabled", "1"),
    ("kexec_load_disabled", "1"),
    ("sysrq", "0"),
    ("pid_max", "4194304"),
];

/// What has to be read while `/sys` is there.
pub struct Booted {
    pub interfaces: Vec<Interface>,
    pub event_log: Vec<u8>,
}

/// Refuses a machine that is weaker than its PCRs would suggest, and loads the image's drivers.
pub fn boot() -> Result<Booted> {
    let filesystems = [
        ("proc", "/proc"),
        ("sysfs", "/sys"),
        ("securityfs", "/sys/kernel/security"),
        ("devtmpfs", "/dev"),
    ];
    for (kind, folder) in filesystems {
        mount(kind, folder, kind, MountFlags::NOSUID | MountFlags::NOEXEC, None)
            .with_context(|| format!("cannot mount {folder}"))?;
    }
    // Without Secure Boot the firmware can pass another command line. That shows in PCRs 9 and 12
    // as well.
    ensure!(
        text("/proc/cmdline")?.trim() == text("/cmdline")?.trim(),
        "the kernel's command line is not the image's"
    );
    ensure!(
        text("/sys/kernel/security/lockdown")?.contains("[confidentiality]"),
        "the kernel is not locked down"
    );
    // No pinned PCR says whether the firmware's settings allow an IOMMU.
    ensure!(
        fs::read_dir("/sys/class/iommu")?.next().is_some(),
        "there is no IOMMU, so any device could rewrite memory; turn it on in the firmware"
    );

    for path in text("/modules/order")?.lines() {
        // A driver for hardware that is not there may refuse to load.
        if let Err(error) = rustix::system::finit_module(File::open(path)?, c"", 0) {
            tracing::warn!("cannot load {path}: {error}");
        }
    }
    for (name, value) in KERNEL_SETTINGS {
        fs::write(format!("/proc/sys/kernel/{name}"), value).context(name)?;
    }
    let event_log = fs::read("/sys/kernel/security/tpm0/binary_bios_measurements")
        .context("there is no TPM 2.0, or the firmware kept no log of the boot")?;
    Ok(Booted { interfaces: Interface::all()?, event_log })
}

/// Gives up root for good. With it go swap, suspend and every other way to change the kernel's state.
///
/// Credentials belong to a thread, so this must run before a second thread starts.
pub fn seal() -> Result<()> {
    ensure!(fs::read_dir("/proc/self/task")?.count() == 1, "another thread would remain root");
    chown(TPM, Some(NOBODY), None).with_context(|| format!("cannot take {TPM}"))?;
    for folder in ["/sys", "/proc"] {
        unmount(folder, UnmountFlags::DETACH)?;
    }
    let descriptors = Some(MAX_DESCRIPTORS);
    setrlimit(Resource::Nofile, Rlimit { current: descriptors, maximum: descriptors })?;
    // Enclaves run as the same user, and could use up the attester's share.
    setrlimit(Resource::Nproc, Rlimit { current: None, maximum: None })?;

    let (user, group) = (Uid::from_raw(NOBODY), Gid::from_raw(NOBODY));
    set_thread_res_gid(group, group, group)?;
    set_thread_res_uid(user, user, user)?;
    set_no_new_privs(true)?;
    Ok(set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
}

fn text(path: &str) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {path}"))
}
