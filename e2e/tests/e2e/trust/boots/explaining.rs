//! `quoth node inspect`, and the file that it makes for `quoth platform add`.

use std::fs::File;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::{Boot, LOADER, SEPARATOR, VARIABLE, assert_says, pinned, utf16};
use crate::support::{Dev, Finished};
use crate::trust::endorsements::{KEYLIME_KEY, SIGNS, persist};
use crate::trust::site::{MAKER, Site, extend};

const ALL: [u8; 10] = [0, 2, 4, 7, 8, 9, 11, 12, 13, 14];

fn without(left_out: &[u8]) -> Vec<u8> {
    ALL.into_iter().filter(|pcr| !left_out.contains(pcr)).collect()
}

fn offline(site: &Site, boot: &Boot) -> String {
    site.write("saved.log", boot.log());
    site.exits("node inspect saved.log", 0, "UNVERIFIED")
}

/// The report's `not_covered` and `lacks_event_log`.
fn gaps(site: &Site) -> Value {
    site.ok(&format!("node inspect attester {MAKER} --report report"));
    let report: Value = serde_json::from_slice(&site.read("report")).unwrap();
    json!([report["not_covered"], report["lacks_event_log"]])
}

#[test]
#[ignore = "needs the folder QUOTH_VECTORS"]
fn the_real_logs_of_ubuntu_and_fedora_coreos_are_explained() {
    let site = Site::new();
    let explained = |name: &str| {
        let source = Path::new(env!("QUOTH_VECTORS")).join(format!("tpm/{name}.eventlog"));
        std::fs::copy(&source, site.path(name)).unwrap();
        let listing = site.exits(&format!("node inspect {name}"), 0, "Any kernel would pass");
        assert_eq!(pinned(&listing), without(&[8, 9]));
        assert_says(
            &listing,
            &[
                "# UNVERIFIED",
                "# Boot chain: 2 in PCR 4",
                "# Secure Boot: off",
                "# Kernel: NOT covered, since PCR 9 is not pinned",
                "# Command line: NOT covered, since PCR 8 is not pinned",
                "# Root filesystem: NOT covered",
            ],
        );
        let theirs = Finished::of(Command::new("tpm2_eventlog").arg(source)).expect(0, "").stdout;
        for pcr in [0, 2, 4, 7, 8, 9, 14] {
            let mut lines = listing.lines().map(|line| line.trim_start_matches("# "));
            let value = lines.find_map(|line| line.strip_prefix(&format!("{pcr}="))).unwrap();
            assert_says(&theirs, &[&format!("{pcr:<2} : 0x{value}")]);
        }
        listing
    };
    assert_says(
        &explained("ubuntu"),
        &[
            " \\EFI\\ubuntu\\shimx64.efi\n",
            " \\EFI\\ubuntu\\grubx64.efi\n",
            "#   /boot/vmlinuz-5.11.0-1006-gcp\n",
            "#   none was loaded\n",
            "#   root=PARTUUID=6443a6ae-e5e9-4df7-9a06-d1329e50f33c ro console=ttyS0 panic=-1\n",
            "PCR 9 is not pinned: GRUB reads grubenv, which boots rewrite; the boot names a disk",
        ],
    );
    assert_says(
        &explained("coreos"),
        &[
            " \\EFI\\fedora\\shimx64.efi\n",
            " \\EFI\\fedora\\grubx64.efi\n",
            "/vmlinuz-5.18.13-200.fc36.x86_64\n# Initramfs: NOT covered, since PCR 9",
            "/initramfs-5.18.13-200.fc36.x86_64.img\n",
            "#   mitigations=auto,nosmt console=tty0 console=ttyS0,115200n8 ignition.firstboot ostree=",
            "PCR 9 is not pinned: GRUB reads grubenv, which boots rewrite; a first boot",
        ],
    );

    let compared = site.ok("node inspect ubuntu --compare coreos");
    assert_eq!(pinned(&compared), without(&[8, 9, 14]));
    assert_says(
        &compared,
        &[
            "PCR 4 differs in the other log, so that boot needs a platform of its own",
            "what the log calls \"MokListTrusted\"",
            "the text \"source /ignition.firstboot\"",
        ],
    );
    assert!(!compared.contains("PCR 2 differs"), "{compared}");
}

#[test]
fn what_covers_a_verified_root_stays_pinned() {
    let (site, line) = (Site::new(), format!("roothash={}", "ab".repeat(32)));
    let bare = Boot::grub("saved", "kernel", &line);
    let listing = offline(&site, &bare);
    assert_eq!(pinned(&listing), without(&[9]));
    assert_says(
        &listing,
        &[
            "Secure Boot: on",
            "Kernel: covered by PCR 4",
            "Root filesystem: covered",
            "PCR 8 is pinned for the sake of the root hash, but may vary",
        ],
    );

    // An initramfs could ignore the hash.
    let listing = offline(&site, &bare.clone().grub_says("grub_cmd", "initrd /initrd"));
    assert_eq!(pinned(&listing), ALL);
    assert_says(&listing, &["Initramfs: covered by PCR 9", "Root filesystem: covered"]);

    // So could a module of GRUB's, without Secure Boot.
    let mut open = bare.clone();
    open.0[0] = Boot::firmware(false).0.remove(0);
    assert_eq!(pinned(&offline(&site, &open)), ALL);

    let mut forged = Boot::grub("saved", "kernel", "root=/dev/sda1");
    forged.0.iter_mut().zip(bare.0).for_each(|(event, claimed)| event.3 = claimed.3);
    let listing = offline(&site, &forged);
    assert_says(&listing, &["root filesystem: not known to be covered"]);
    assert!(!listing.contains("roothash"), "{listing}");
}

#[test]
fn a_log_cannot_make_pcr_4_cover_a_kernel_by_its_order_or_its_descriptions() {
    let site = Site::new();
    let linux = |secure_boot| {
        let loaders = Boot::firmware(secure_boot).program("shim").program("grub");
        loaders.with(14, LOADER, b"keys", b"MokList\0").grub_says("grub_cmd", "linux /vmlinuz ro")
    };
    let note = b"Calling EFI Application from Boot Option";
    for (boot, programs, pcr) in [
        (linux(true).program("kernel"), 3, 4),
        // A tool that ran before GRUB is moved to after its command.
        (linux(false).program("tool"), 3, 9),
        (linux(true).with(4, LOADER, note, b"?").with(4, SEPARATOR, &[0; 4], b"?"), 2, 9),
        (linux(true).with(7, VARIABLE, b"MokSBState", b"?").program("tool"), 3, 9),
    ] {
        let said = [format!("Boot chain: {programs} in"), format!("Kernel: covered by PCR {pcr}")];
        assert_says(&offline(&site, &boot), &[&said[0], &said[1]]);
    }
}

#[test]
fn a_root_hash_counts_only_on_a_command_line_that_is_shown_whole() {
    let (site, line) = (Site::new(), utf16(&format!("roothash={}\0", "ab".repeat(32))));
    let boot = Boot::firmware(true).program("kernel").with(9, LOADER, b"initrd", b"initrd\0");
    let boot = boot.with(12, LOADER, &line, &line);
    assert_says(&offline(&site, &boot), &["Root filesystem: covered"]);
    for partial in [
        boot.with(12, LOADER, &utf16("root=/dev/sda1\0"), b"?"),
        Boot::unified_image().with(12, LOADER, &line, &line),
    ] {
        assert_says(&offline(&site, &partial), &["Root filesystem: not known"]);
    }
}

#[test]
fn a_report_names_what_is_not_covered_and_whether_a_log_would_have_helped() {
    let (site, dev) = (Site::new(), Dev::start(&[]));
    let all = ["kernel", "initramfs", "command line", "root filesystem"];
    let verified = format!("roothash={}", "ab".repeat(32));
    for (boot, not_covered, needs_a_log) in [
        (Boot::grub("saved", "kernel", &verified), &all[4..], true),
        (Boot::grub("saved", "kernel", "ro"), &all[1..], true),
        (Boot::firmware(true), &all[..], false),
    ] {
        let node = boot.run(&site, &dev);
        assert_eq!(gaps(&site), json!([not_covered, false]));
        drop(node);
        site.write("another.log", Boot::default().program("another").log());
        for log in ["missing", "people.csv", "another.log"] {
            let _node = site.start_node(&dev, &format!("{} --event-log {log}", dev.tcti()));
            assert_eq!(gaps(&site), json!([all, needs_a_log]), "{log}");
        }
    }
}

#[test]
fn a_comparison_names_the_events_that_differ_and_unpins_their_pcrs() {
    let site = Site::new();
    let given = |line: &str| {
        let line = utf16(&format!("{line}\0"));
        Boot::firmware(false).program("loader").program("kernel").with(12, LOADER, &line, &line)
    };
    let listing = offline(&site, &given("rack=1"));
    assert_eq!(pinned(&listing), ALL);
    assert_says(&listing, &["Command line: covered by PCR 12\n#   rack=1\n", "Secure Boot: off"]);
    assert_says(&site.ok("node inspect saved.log --compare saved.log"), &["differs in none"]);

    site.write("other.log", given("rack=2").log());
    let listing = site.ok("node inspect saved.log --compare other.log");
    assert_eq!(pinned(&listing), without(&[12]));
    let only: Vec<_> = listing.lines().filter(|line| line.starts_with("#   only")).collect();
    assert!(matches!(only[..], [a, b] if a.ends_with("\"rack=1\"") && b.ends_with("\"rack=2\"")));
    assert_says(&listing, &["Command line: NOT covered"]);

    site.refuses("node inspect people.csv", 2, "people.csv: the event log is not that of a TPM");
    site.refuses("node inspect saved.log --compare people.csv", 2, "people.csv: the event log");
    site.refuses("node inspect saved.log --report report", 2, "need a node");
}

#[test]
fn only_pcrs_that_replay_are_explained_and_systemds_next_boot_is_foreseen() {
    let (site, dev) = (Site::new(), Dev::start(&[]));
    let node = Boot::unified_image().run(&site, &dev);
    let inspect = format!("node inspect {} {MAKER}", node.address);
    let listing = site.ok(&inspect);
    assert_eq!(pinned(&listing), ALL);
    assert_says(&listing, &["Kernel: covered by PCR 11", "Root filesystem: not known"]);

    for pcr in [9, 11] {
        dev.tpm2(&extend(pcr));
    }
    let listing = site.ok(&format!("{inspect} --event-log saved.log"));
    assert_eq!(site.read("saved.log"), site.read("firmware.log"));
    assert_eq!(pinned(&listing), without(&[9, 12]));
    assert_says(&listing, &["PCRs [9, 11] do not replay", "PCR 12 is not pinned: systemd may"]);
    assert!(!listing.contains("Kernel: covered"), "{listing}");

    dev.tpm2(&extend(7));
    assert_says(&site.ok(&inspect), &["Secure Boot: not known"]);
    site.refuses(&format!("{inspect} --event-log bad.log"), 4, "does not give PCRs [7]");

    drop(node);
    for (file, cause) in [("missing", "gave no event log"), ("people.csv", "not that of a TPM")] {
        let _node = site.start_node(&dev, &format!("{} --event-log {file}", dev.tcti()));
        let listing = site.exits(&format!("node inspect attester {MAKER}"), 0, cause);
        assert_eq!(pinned(&listing), without(&[9, 12]));
        assert_says(&listing, &["PCR 9 is not pinned: without an event log"]);
    }

    let label = utf16("Global credentials initrd\0");
    let second = offline(&site, &Boot::unified_image().with(12, LOADER, b"a secret", &label));
    assert_eq!(pinned(&second), without(&[9, 12]));
}

#[test]
fn a_nodes_words_stay_text_and_its_report_stays_short() {
    let (site, dev) = (Site::new(), Dev::start(&[]));
    let line = format!("ro\n5={:064x}\r\x1b[2J\u{202e} {}", 1, "\"".repeat(4000));
    let _node = Boot::grub("saved", "kernel", &line).run(&site, &dev);
    persist(&dev, KEYLIME_KEY, SIGNS);
    site.write("report", "x".repeat(5000));
    let listing = site.ok(&format!("node inspect attester {MAKER} --report report"));
    assert_eq!(pinned(&listing), without(&[8, 9]));
    assert!(listing.chars().all(|it| matches!(it, '\n' | ' '..='~')), "{listing:?}");

    assert!(site.read("report").len() < 4000);
    let report: Value = serde_json::from_slice(&site.read("report")).unwrap();
    let text = |name: &str| report[name].as_str().unwrap();
    let heading = format!(
        "# {}\n# endorsement certificate {}\n",
        text("subject"),
        text("ek_certificate_sha256")
    );
    assert!(listing.starts_with(&heading) && text("boot").starts_with(&heading));
    assert_eq!(report["format"], 1);
    assert!(!text("keylime_key").is_empty());
    assert_eq!(report["sha256_pcrs"].as_object().unwrap().len(), ALL.len());
    assert_says(text("boot"), &["Kernel: covered by PCR 4\n#   /vmlinuz", "PCR 9 is not pinned"]);

    let windows = format!("\u{feff}{listing}\n").replace('\n', "\r\n");
    for file in [text("boot").into(), utf16(&windows), windows.into_bytes()] {
        site.write("given", file);
        let mut add = site.command("quoth", "platform add rack --level host --pcrs -");
        Finished::of(add.stdin(File::open(site.path("given")).unwrap())).expect(0, "");
        let mut expected = report["sha256_pcrs"].as_object().unwrap().clone();
        expected.retain(|index, _| !["8", "9"].contains(&index.as_str()));
        let listed = site.json("log show platform/rack --last 1").remove(0);
        assert_eq!(listed["body"]["sha256_pcrs"], Value::Object(expected));
    }
}
