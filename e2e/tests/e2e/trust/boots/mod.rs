//! Boots as `quoth node inspect` explains them, and as servers follow them.

mod explaining;
mod serving;

use std::process::Command;

use quoth_merkle_commit::Digest;

use super::site::{Node, Site};
use crate::support::{Dev, Finished};

const SEPARATOR: u32 = 0x4;
const TAGGED: u32 = 0x6;
const LOADER: u32 = 0xd;
const VARIABLE: u32 = 0x8000_0001;
const APPLICATION: u32 = 0x8000_0003;

/// The events of an invented boot: each one's PCR, type, digest and description.
#[derive(Clone, Default)]
struct Boot(Vec<(u32, u32, Digest, Vec<u8>)>);

impl Boot {
    fn firmware(secure_boot: bool) -> Self {
        let sizes = [10, 1].map(u64::to_le_bytes).concat();
        let variable = [&[0; 16][..], &sizes, &utf16("SecureBoot"), &[secure_boot.into()]].concat();
        let boot = Self::default().with(7, VARIABLE, &variable, &variable);
        [0, 2, 4, 7].iter().fold(boot, |boot, &pcr| boot.with(pcr, SEPARATOR, &[0; 4], &[0; 4]))
    }

    /// Secure Boot is on, so shim measures the kernel that it checks for GRUB.
    fn grub(grubenv: &str, kernel: &str, line: &str) -> Self {
        Self::firmware(true)
            .program("shim")
            .with(14, LOADER, b"keys", b"MokList\0")
            .program("grub")
            .grub_says("grub_cmd", "load_env")
            .with(9, LOADER, grubenv.as_bytes(), b"/grub/grubenv\0")
            .grub_says("grub_cmd", &format!("linux /vmlinuz {line}"))
            .with(9, LOADER, kernel.as_bytes(), b"/vmlinuz\0")
            .program(kernel)
            .grub_says("kernel_cmdline", &format!("/vmlinuz {line}"))
    }

    fn unified_image() -> Self {
        let section = |boot: Self, name: &str| {
            let label = utf16(&format!("{name}\0"));
            let boot = boot.with(11, LOADER, format!("{name}\0").as_bytes(), &label);
            boot.with(11, LOADER, b"content", &label)
        };
        let boot = Self::firmware(true).program("image");
        let boot = [".linux", ".cmdline", ".initrd"].into_iter().fold(boot, section);
        boot.with(9, TAGGED, b"content", b"\0\0\0\0\0\0\0\0Linux initrd\0")
    }

    fn with(mut self, pcr: u32, kind: u32, measured: &[u8], description: &[u8]) -> Self {
        self.0.push((pcr, kind, Digest::of(measured), description.to_vec()));
        self
    }

    fn program(self, code: &str) -> Self {
        self.with(4, APPLICATION, code.as_bytes(), &[0; 32])
    }

    fn grub_says(self, label: &str, text: &str) -> Self {
        self.with(8, LOADER, text.as_bytes(), format!("{label}: {text}\0").as_bytes())
    }

    fn log(&self) -> Vec<u8> {
        let sized = |bytes: &[u8]| [&(bytes.len() as u32).to_le_bytes(), bytes].concat();
        let banks = [&b"Spec ID Event03\0"[..], &[0; 8], &[1, 0, 0, 0, 0xb, 0, 32, 0, 0]].concat();
        let mut log = [vec![0; 28], sized(&banks)].concat();
        for (pcr, kind, digest, description) in &self.0 {
            let head = [*pcr, *kind, 1].map(u32::to_le_bytes).concat();
            log.extend([&head[..], &[0xb, 0], &digest.0, &sized(description)].concat());
        }
        log
    }

    /// Resets the TPM, measures this boot into it, and starts an attester.
    fn run(&self, site: &Site, dev: &Dev) -> Node {
        let port: u16 = dev.tcti().rsplit_once("port=").unwrap().1.trim().parse().unwrap();
        let control = format!("127.0.0.1:{}", port + 1);
        dev.tpm2("shutdown -c");
        Finished::of(Command::new("swtpm_ioctl").args(["--tcp", &control, "-i"])).expect(0, "");
        dev.tpm2("startup -c");
        let each = self.0.iter().map(|(pcr, _, digest, _)| format!(" {pcr}:sha256={digest}"));
        dev.tpm2(&format!("pcrextend{}", each.collect::<String>()));
        site.write("firmware.log", self.log());
        site.start_node(dev, &format!("{} --event-log firmware.log", dev.tcti()))
    }
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn pinned(listing: &str) -> Vec<u8> {
    let values = listing.lines().filter(|line| !line.starts_with('#'));
    values.map(|line| line.split_once('=').unwrap().0.parse().unwrap()).collect()
}

#[track_caller]
fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is not in\n{text}");
    }
}
