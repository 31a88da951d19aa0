//! What the boot loader started, and which PCRs would change if it started something else.

use quoth_merkle_commit::Digest;

use crate::{Event, Evidence};

/// The kernel, its initramfs or its command line.
pub struct Part {
    /// Its path or its text, if a digest vouches for that.
    pub text: Option<String>,
    /// Any one of these covers it.
    pub pcrs: &'static [u8],
}

pub struct Started {
    pub kernel: Part,
    pub initramfs: Part,
    pub command_line: Part,
    /// Whether the command line's text is known to be all of it.
    pub is_line_whole: bool,
}

impl Started {
    /// `None` unless the log shows the work of systemd's boot stub, GRUB or systemd-boot.
    pub fn of(boot: &Evidence) -> Option<Self> {
        Self::by_stub(boot).or_else(|| Self::by_grub(boot)).or_else(|| Self::by_systemd_boot(boot))
    }

    pub fn parts(&self) -> [&Part; 3] {
        [&self.kernel, &self.initramfs, &self.command_line]
    }

    /// A unified kernel image holds all three, but PCR 12 has what replaces or adds to its command line.
    fn by_stub(boot: &Evidence) -> Option<Self> {
        let has =
            |section| boot.events(11).any(|it| it.digest == Digest::of_parts([section, "\0"]));
        has(".linux").then(|| Self {
            kernel: Part { text: None, pcrs: &[11] },
            initramfs: Part { text: None, pcrs: if has(".initrd") { &[11] } else { &[9] } },
            command_line: Part { text: given_to_systemd(boot), pcrs: &[12] },
            is_line_whole: is_all_text(boot) && !has(".cmdline"),
        })
    }

    fn by_grub(boot: &Evidence) -> Option<Self> {
        // Any event that cannot be read might have loaded another kernel.
        let texts: Vec<_> = boot.events(8).map(Event::text).collect::<Option<_>>()?;
        let last = texts.iter().rposition(|text| arguments(text, "linux").is_some())?;
        let (command, later) = texts[last..].split_first()?;
        let given = arguments(command, "linux")?;
        let path = given.split(' ').next()?;
        // GRUB next measures the line as the kernel gets it, with its quotes.
        let line = later.first().and_then(|text| text.strip_prefix(path));
        let line = line.unwrap_or(&given[path.len()..]).trim();
        let initramfs = later.iter().rev().find_map(|text| arguments(text, "initrd"));

        // Only Secure Boot makes GRUB have shim or the firmware check the kernel, which measures it.
        // It is then a program besides GRUB, and besides shim if that has used PCR 14.
        let loaders = 1 + usize::from(boot.is_used(14));
        let is_a_program = boot.secure_boot() == "on" && boot.programs().count() > loaders;
        Some(Self {
            kernel: Part {
                text: Some(path.into()),
                pcrs: if is_a_program { &[4, 9] } else { &[9] },
            },
            initramfs: match initramfs {
                Some(paths) => Part { text: Some(paths.into()), pcrs: &[9] },
                None => Part { text: Some("none was loaded".into()), pcrs: &[8, 9] },
            },
            command_line: Part { text: Some(line.into()), pcrs: &[8] },
            is_line_whole: true,
        })
    }

    /// The firmware loads the kernel, which measures its own initramfs if it is new enough.
    fn by_systemd_boot(boot: &Evidence) -> Option<Self> {
        // With a unified kernel image, PCR 12 may hold only a part of the command line. With PCR 8
        // in use, GRUB may have come next.
        let text = given_to_systemd(boot).filter(|_| !boot.is_used(11) && !boot.is_used(8))?;
        Some(Self {
            kernel: Part { text: None, pcrs: &[4] },
            initramfs: Part { text: None, pcrs: if boot.is_used(9) { &[9] } else { &[] } },
            command_line: Part { text: Some(text), pcrs: &[12] },
            is_line_whole: is_all_text(boot),
        })
    }
}

/// The arguments of GRUB's command, under any of its names.
fn arguments<'a>(text: &'a str, command: &str) -> Option<&'a str> {
    let (name, arguments) = text.split_once(' ')?;
    matches!(name.strip_prefix(command)?, "" | "efi" | "16").then_some(arguments)
}

fn given_to_systemd(boot: &Evidence) -> Option<String> {
    let mut texts: Vec<_> = boot.events(12).filter_map(Event::text).collect();
    // systemd-boot and the stub may both measure the same line.
    texts.dedup();
    (!texts.is_empty()).then(|| texts.join(" "))
}

/// An event in PCR 12 that cannot be read might be a part of the command line.
fn is_all_text(boot: &Evidence) -> bool {
    boot.events(12).all(|event| event.text().is_some())
}
