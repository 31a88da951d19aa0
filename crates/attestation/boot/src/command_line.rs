//! What a kernel's command line says about the root filesystem and the machine.

/// Parts of arguments, and of GRUB's commands, that name one disk or one machine.
const IDENTIFIERS: [&str; 7] =
    ["UUID=", "uuid=", "fs-uuid", "fs_uuid", "machine_id=", "hostname=", "BOOTIF="];
/// The hexadecimal digits of SHA-256. A shorter hash is not counted.
const HASH_DIGITS: usize = 64;

/// What the kernel or its initramfs checks against a hash on the command line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verified {
    Root,
    Usr,
}

/// Knows the arguments of systemd, Flatcar and composefs, and the kernel's own dm-verity tables.
pub fn verified(command_line: &str) -> Option<Verified> {
    // A table is one argument with spaces in it, and its quotes differ from loader to loader.
    let words: Vec<_> = command_line.split([' ', '\t', '"', '\'']).collect();
    let value = |name: &str| words.iter().rev().find_map(|word| word.strip_prefix(name));
    let has_hash = |name| value(name).is_some_and(is_hash);
    let is_off = |name| matches!(value(name), Some("0" | "no" | "false" | "off"));
    let systemd_checks = !is_off("systemd.verity=") && !is_off("rd.systemd.verity=");
    let is_lax = words.iter().any(|it| it.replace('-', "_").contains("ignore_corruption"));

    let mapped =
        value("root=").map(|it| it.starts_with("/dev/dm-") || it.starts_with("/dev/mapper/"));
    let table_has_hash = words.contains(&"verity")
        && (has_hash("root_hexdigest=")
            || words.windows(2).any(|pair| pair[0].starts_with("sha") && is_hash(pair[1])));
    // A question mark before a composefs digest makes the check optional.
    let composefs = value("composefs.digest=").filter(|it| !it.starts_with('?'));
    let composefs = composefs.and_then(|it| it.rsplit(':').next()).or(value("composefs="));

    if is_lax {
        None
    } else if (table_has_hash && mapped == Some(true))
        || (systemd_checks && has_hash("roothash=") && mapped != Some(false))
        || composefs.is_some_and(is_hash)
    {
        Some(Verified::Root)
    } else {
        let usr = (systemd_checks && has_hash("usrhash=")) || has_hash("verity.usrhash=");
        usr.then_some(Verified::Usr)
    }
}

pub fn names_a_machine(text: &str) -> bool {
    let is_address = |word: &str| {
        word.strip_prefix("ip=")
            .is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit() || c == '['))
    };
    IDENTIFIERS.iter().any(|it| text.contains(it)) || text.split(' ').any(is_address)
}

/// Ignition's and Flatcar's marks, which are gone from the second boot.
pub fn marks_a_first_boot(text: &str) -> bool {
    ["ignition.firstboot", "flatcar.first_boot"].iter().any(|mark| text.contains(mark))
}

fn is_hash(text: &str) -> bool {
    text.len() >= HASH_DIGITS && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[test]
fn only_a_hash_that_is_enforced_on_the_root_counts() {
    use Verified::{Root, Usr};
    let table = "root,,,ro,0 8 verity 1 /dev/a /dev/b 4096 4096 1 1 sha256 HASH 00";
    for (line, expected) in [
        ("ro roothash=HASH", Some(Root)),
        ("roothash=HASH root=/dev/sda1", None),
        ("roothash=HASH rd.systemd.verity=no", None),
        ("roothash=HASH systemd.verity_root_options=ignore-corruption", None),
        ("roothash=abcd", None),
        (&format!("root=/dev/dm-0 dm-mod.create=\"{table}\""), Some(Root)),
        (&format!("root=/dev/dm-0 dm-mod.create=\"{table}\" root=/dev/sda1"), None),
        ("root=/dev/dm-0 dm=\"1 vroot none ro 1,0 8 verity root_hexdigest=HASH\"", Some(Root)),
        ("root=UUID=1 composefs=HASH", Some(Root)),
        ("composefs=?HASH", None),
        ("composefs.digest=v1-sha256-12:HASH", Some(Root)),
        ("composefs.digest=?v1-sha256-12:HASH", None),
        ("root=LABEL=ROOT verity.usrhash=HASH", Some(Usr)),
        ("usrhash=HASH", Some(Usr)),
        ("ostree=/ostree/boot.1/os/HASH/0", None),
    ] {
        assert_eq!(verified(&line.replace("HASH", &"ab".repeat(32))), expected, "{line}");
    }
}
