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
        })
    }

    fn by_grub(boot: &Evidence) -> Option<Self> {
        // Any event that cannot be read might have loaded another kernel.
        let texts = boot.placed(8).map(|(place, event)| Some((place, event.text()?)));
        let texts: Vec<_> = texts.collect::<Option<_>>()?;
        let last = texts.iter().rposition(|(_, text)| arguments(text, "linux").is_some())?;
        let ((loaded_at, command), later) = texts[last..].split_first()?;
        let given = arguments(command, "linux")?;
        let path = given.split(' ').next()?;
        // GRUB next measures the line as the kernel gets it, with its quotes.
        let line = later.first().and_then(|(_, text)| text.strip_prefix(path));
        let line = line.unwrap_or(&given[path.len()..]).trim();
        let initramfs = later.iter().rev().find_map(|(_, text)| arguments(text, "initrd"));

        // PCR 4 has the kernel only if shim checked it, or the firmware loaded it. It then follows
        // GRUB, and shim too if that has used PCR 14.
        let mut after_loaders = boot.programs().skip(1 + usize::from(boot.is_used(14)));
        let is_a_program = after_loaders.any(|(place, _)| place > *loaded_at);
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
        })
    }

    /// The firmware loads the kernel, which measures its own initramfs if it is new enough.
    fn by_systemd_boot(boot: &Evidence) -> Option<Self> {
        // With a unified kernel image, PCR 12 may hold only a part of the command line.
        let text = given_to_systemd(boot).filter(|_| !boot.is_used(11))?;
        Some(Self {
            kernel: Part { text: None, pcrs: &[4] },
            initramfs: Part { text: None, pcrs: if boot.is_used(9) { &[9] } else { &[] } },
            command_line: Part { text: Some(text), pcrs: &[12] },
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
