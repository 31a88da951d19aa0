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
    let arguments = split(command_line);
    let words: Vec<_> = arguments.iter().map(String::as_str).collect();
    let value = |name: &str| words.iter().rev().find_map(|word| word.strip_prefix(name));
    let has_hash = |name| value(name).is_some_and(is_hash);
    let is_off = |name| matches!(value(name), Some("0" | "no" | "false" | "off"));
    let systemd_checks = !is_off("systemd.verity=") && !is_off("rd.systemd.verity=");
    let is_lax = words.iter().any(|it| it.replace('-', "_").contains("ignore_corruption"));

    let root = value("root=");
    // A question mark before a composefs digest makes the check optional.
    let composefs = value("composefs.digest=").filter(|it| !it.starts_with('?'));
    let composefs = composefs.and_then(|it| it.rsplit(':').next()).or(value("composefs="));

    if is_lax {
        None
    } else if root.is_some_and(|root| is_verified_table(&words, root))
        || (systemd_checks
            && has_hash("roothash=")
            && root.is_none_or(|it| it == "/dev/mapper/root"))
        || composefs.is_some_and(is_hash)
    {
        Some(Verified::Root)
    } else {
        let usr = (systemd_checks && has_hash("usrhash=")) || has_hash("verity.usrhash=");
        usr.then_some(Verified::Usr)
    }
}

/// Double quotes keep an argument's spaces, and where they go differs from loader to loader.
fn split(command_line: &str) -> Vec<String> {
    let mut is_quoted = false;
    let arguments = command_line.split(|c| {
        is_quoted ^= c == '"';
        !is_quoted && matches!(c, ' ' | '\t')
    });
    arguments.map(|it| it.replace(['"', '\''], "")).collect()
}

/// Whether the kernel makes the device `root` from a table that is one dm-verity target with a hash.
fn is_verified_table(arguments: &[&str], root: &str) -> bool {
    let settings = arguments.iter().filter_map(|it| it.split_once('='));
    let tables = settings.filter(|it| matches!(it.0, "dm-mod.create" | "dm_mod.create" | "dm"));
    let [(option, devices)] = tables.collect::<Vec<_>>()[..] else { return false };
    let is_alone = !devices.contains(';');
    let mut devices = devices.split(';').map(|it| it.split(',').collect::<Vec<_>>());
    devices.any(|fields| {
        let (name, minor, target) = match (option, &fields[..]) {
            // ChromeOS may write the number of devices before the name.
            ("dm", &[head, target]) => {
                (head.trim_start_matches("1 ").split(' ').next().unwrap_or_default(), "", target)
            }
            (_, &[name, _uuid, minor, _flags, target]) if option != "dm" => (name, minor, target),
            _ => return false,
        };
        let words: Vec<_> = target.split_whitespace().collect();
        let has_hash = words.windows(2).any(|pair| {
            (pair[0].starts_with("sha") && is_hash(pair[1]))
                || pair[1].strip_prefix("root_hexdigest=").is_some_and(is_hash)
        });
        let is_root = root.strip_prefix("/dev/mapper/") == Some(name.trim())
            || (root == "/dev/dm-0" && is_alone && matches!(minor, "" | "0"));
        is_root && words.get(2) == Some(&"verity") && has_hash
    })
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
    let plain = "plain,,,rw,0 8 linear /dev/c 0";
    for (line, expected) in [
        ("ro roothash=HASH", Some(Root)),
        ("roothash=HASH root=/dev/sda1", None),
        ("roothash=HASH rd.systemd.verity=no", None),
        ("roothash=HASH systemd.verity_root_options=ignore-corruption", None),
        ("roothash=abcd", None),
        ("roothash=HASH root=/dev/mapper/root", Some(Root)),
        ("roothash=HASH root=/dev/mapper/vg-plain", None),
        ("roothash=HASH root=/dev/dm-0", None),
        (&format!("root=/dev/mapper/root \"dm-mod.create={table}\""), Some(Root)),
        (&format!("root=/dev/mapper/other dm-mod.create=\"{table}\""), None),
        (&format!("root=/dev/dm-1 dm-mod.create=\"{table}\""), None),
        (&format!("root=/dev/dm-0 dm-mod.create=\"{}\"", table.replace(",,,", ",,1,")), None),
        (&format!("root=/dev/dm-0 dm-mod.create=\"{plain};{table}\""), None),
        (&format!("root=/dev/mapper/plain dm-mod.create=\"{plain};{table}\""), None),
        (&format!("root=/dev/mapper/root dm-mod.create=\"{plain};{table}\""), Some(Root)),
        (&format!("root=/dev/dm-0 dm-mod.create=\"{table},8 8 linear /dev/c 0\""), None),
        (&format!("root=/dev/dm-0 dm-mod.create=\"{table}\" dm-mod.create=\"{plain}\""), None),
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
