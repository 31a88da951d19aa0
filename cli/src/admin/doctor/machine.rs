//! The kernel, the programs, the TPM and the attester.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use quoth_enrol::{Endorsement, certificates};
use quoth_wire::{Attester, WireError};
use rustix::fs::{Access, access};

use super::Finding;
use crate::admin::challenge::MAKERS;

const OLDEST_KERNEL: (u32, u32) = (5, 11);
const ATTESTER: &str = "quoth-attester";

/// Checks the kernel and the programs. Only a node needs them all.
pub fn machine(is_node: bool) -> Vec<Finding> {
    let setting = |path| fs::read_to_string(format!("/proc/sys/{path}")).unwrap_or_default();
    let release = setting("kernel/osrelease");
    let mut numbers =
        release.split(|c: char| !c.is_ascii_digit()).map(|it| it.parse().unwrap_or(0));
    let version = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let needs = [
        (version >= OLDEST_KERNEL, "Linux 5.11 or later, for the attester"),
        (status.contains("\nSeccomp_filters:"), "seccomp filters, to confine enclaves"),
        (setting("vm/memfd_noexec").trim() != "2", "vm.memfd_noexec below 2, to launch enclaves"),
        (sibling(ATTESTER).is_file(), "quoth-attester beside this program"),
    ];
    let path = env::var_os("PATH").unwrap_or_default();
    let is_installed = |name| env::split_paths(&path).any(|folder| folder.join(name).is_file());
    let wishes = [
        (
            sibling(MAKERS).is_file(),
            "tpm-makers.pem beside this program, to enrol without --ek-roots",
        ),
        (has_fast_kernels(), "AVX2 and FMA, without which enclaves are slower"),
        (
            ["swtpm", "swtpm_setup", "setpriv"].into_iter().all(is_installed),
            "swtpm, swtpm_setup and setpriv, for `quoth dev`",
        ),
    ];
    let wish = |(holds, what): (bool, &str)| match holds {
        true => Finding::Ok(what.into()),
        false => Finding::Note(format!("missing: {what}")),
    };
    let need =
        |(holds, what)| if is_node { Finding::require(holds, what) } else { wish((holds, what)) };
    needs.into_iter().map(need).chain(wishes.map(wish)).collect()
}

/// Has the attester check the TPM, since no other program opens one.
pub fn tpm(tcti: Option<&str>) -> Vec<Finding> {
    let Some(tcti) = tcti else {
        return vec![Finding::Note("not checked; on a node, give --tpm /dev/tpmrm0".into())];
    };
    let device = Path::new(tcti.strip_prefix("device:").unwrap_or(tcti));
    if device.is_absolute()
        && let Err(error) = access(device, Access::READ_OK | Access::WRITE_OK)
    {
        let remedy = match device.exists() {
            true => "join the group that owns it, usually tss",
            false => "enable the TPM in the firmware, or give the container the device",
        };
        return vec![Finding::Lacks(format!("access to {}: {error}; {remedy}", device.display()))];
    }
    let output =
        Command::new(sibling(ATTESTER)).arg("--check").arg(format!("--tcti={tcti}")).output();
    let printed =
        output.map(|it| String::from_utf8_lossy(&it.stdout).into_owned()).unwrap_or_default();
    if printed.is_empty() {
        return vec![Finding::Lacks("a quoth-attester that runs, to check the TPM with".into())];
    }
    let finding = |line: &str| match line.split_once(' ') {
        Some(("ok", said)) => Finding::Ok(said.into()),
        Some(("note", said)) => Finding::Note(said.into()),
        _ => Finding::Lacks(line.trim_start_matches("lacks ").into()),
    };
    printed.lines().map(finding).collect()
}

pub fn attester(attester: &Attester) -> Vec<Finding> {
    let identity = match attester.identify() {
        Ok(identity) => identity,
        Err(WireError::Unexpected) => {
            return vec![Finding::Lacks("an attester at that address".into())];
        }
        Err(error) => return vec![Finding::Lacks(format!("an attester that answers: {error}"))],
    };
    let Ok(Some(endorsement)) = Endorsement::stored(&identity) else {
        return vec![Finding::Note(
            "it has no usable endorsement certificate; `quoth node inspect` says what to give instead".into(),
        )];
    };
    let (issuer, stored) = (endorsement.issuer(), certificates(&identity.ek_chain));
    let said = [
        Some(format!("enrol it with --ek-sha256 {}", endorsement.sha256())),
        issuer.map(|issuer| format!("its certificate was issued by {issuer}")),
        Some(format!(
            "intermediate certificates stored on the TPM: {}",
            stored.map_or(0, |it| it.len())
        )),
        endorsement.cloud.map(|cloud| format!("it is a virtual TPM, which {cloud} runs")),
    ];
    said.into_iter().flatten().map(Finding::Ok).collect()
}

fn sibling(name: &str) -> PathBuf {
    env::current_exe().unwrap_or_else(|_| "/".into()).with_file_name(name)
}

fn has_fast_kernels() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    false
}
