//! What can be told from the image's file.

use std::fs;
use std::process::Command;

use quoth_merkle_commit::Digest;

use super::machine::{OUTSIDE, deployment, image, script, values};
use crate::support::{Finished, program};
use crate::trust::site::{CLIENT, Site};

#[test]
fn the_predicted_pcrs_are_the_measured_ones_and_every_event_is_explained() {
    let site = deployment();
    let (predicted, measured) = (site.text("image.pcrs"), site.text("measured.pcrs"));
    assert_eq!(values(&predicted), values(&measured));
    assert_eq!(values(&predicted).len(), 8);
    assert!(predicted.contains(r#"the variable "SecureBoot""#), "{predicted}");
    assert!(!predicted.contains("cannot be explained"), "{predicted}");
    let check = "appliance predict image.efi --reference reference.log --platform image";
    site.ok(&format!("--config {CLIENT} {check}"));

    let from_the_file = site.ok("appliance predict image.efi");
    assert_eq!(values(&from_the_file)[4..], values(&measured)[4..]);
    site.write("partial.pcrs", from_the_file);
    let list = format!("platform add partial --level sealed --pcrs partial.pcrs {OUTSIDE}");
    site.refuses(&list, 2, "is not INDEX=SHA256");
}

#[test]
fn a_damaged_image_or_a_forged_reference_gives_no_prediction() {
    let site = deployment();
    let (log, whole) = (site.read("reference.log"), site.read("image.efi"));
    let refuses_log = |bytes: &[u8], cause| {
        site.write("bad.log", bytes);
        site.refuses("appliance predict image.efi --reference bad.log", 2, cause);
    };
    refuses_log(&[], "not that of a TPM 2.0");
    refuses_log(&log[..log.len() - 1], "is truncated");
    let event = |kind: u32, words: &[u8]| {
        let (loader, length) = (Digest::of(b"a loader"), (words.len() as u32).to_le_bytes());
        [
            &log[..],
            &[4, 0, 0, 0],
            &kind.to_le_bytes(),
            &[1, 0, 0, 0, 0xb, 0],
            &loader.0,
            &length,
            words,
        ]
        .concat()
    };
    refuses_log(&event(0x8000_0003, b""), "more than two programs");
    refuses_log(
        &event(0x8000_0007, b"Calling EFI Application from Boot Option"),
        "cannot be explained",
    );

    let refuses_image = |bytes: &[u8], cause| {
        site.write("bad.efi", bytes);
        site.refuses("appliance predict bad.efi", 2, cause);
    };
    for length in [0, 64, 1024, whole.len() / 16 * 8, whole.len() - 1] {
        refuses_image(&whole[..length], "not a unified kernel image");
    }
    let mut twice = whole.clone();
    for name in [b".reloc\0\0", b".sbat\0\0\0"] {
        let header = twice.windows(8).position(|text| text == name).unwrap();
        twice[header..][..8].copy_from_slice(b".dtb\0\0\0\0");
    }
    refuses_image(&twice, "it has the section .dtb");
    let version = whole.windows(16).position(|text| text == b"systemd-stub 252").unwrap();
    refuses_image(
        &[&whole[..version], b"systemd-stub 999", &whole[version + 16..]].concat(),
        "version 252",
    );
}

/// `make reproducible-appliance` also compiles the programs a second time.
#[test]
fn a_second_build_elsewhere_gives_the_same_image() {
    let site = Site::new();
    let programs = [
        "sealed-attester",
        "stateless-enclave",
        "psi-enclave",
        "pir-enclave",
        "circuit-enclave",
        "refresh-enclave",
        "sequestered-enclave",
    ];
    for name in programs {
        fs::copy(program(&format!("quoth-{name}")), site.path(name)).unwrap();
    }
    let build = script(&site, "appliance/build.sh");
    let mut command = Command::new("sh");
    command.args(["-c", r#"umask 077; exec "$0" "$@""#]).arg(build.get_program());
    command.arg("second.efi").args(programs).env("TZ", "Asia/Tokyo").env("TMPDIR", site.path(""));
    Finished::of(command.current_dir(site.path(""))).expect(0, "");
    assert_eq!(Digest::of(&site.read("second.efi")), Digest::of(&fs::read(image()).unwrap()));

    let inputs = site.text("second.efi.inputs");
    let files = inputs.lines().filter_map(|line| Some(line.split_once("  ./")?.1));
    let is_code_of_others = |file: &&str| file.contains(".so.") || file.ends_with(".ko");
    let ours: Vec<_> =
        files.filter(|file| !is_code_of_others(file) && !file.starts_with("enclaves/")).collect();
    assert_eq!(ours, ["cmdline", "init", "modules/order"]);
}
