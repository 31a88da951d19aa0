//! What the machine's owner might boot instead, on the same TPM.

use super::machine::{GET, Machine, deployment, image, measurements, script, values};
use crate::support::{Finished, eventually, program};
use crate::trust::site::Site;

const IMPOSTOR: &str = "e2e/sealed/impostor.sh";

/// It serves, and signs with the enrolled key. Returns the PCRs that give it away.
fn refused(site: &Site, machine: &Machine) -> Vec<String> {
    let _server = site.serve_through("pir", &machine.address);
    site.once_served(GET).refused(4, "match no live platform");

    let (genuine, measured) = (site.text("measured.pcrs"), machine.inspect(site, ""));
    assert_eq!(genuine.lines().next(), measured.lines().next(), "it is another key");
    let changed = values(&measured).into_iter().filter(|line| !values(&genuine).contains(line));
    changed.map(|line| line.split_once('=').unwrap().0.to_owned()).collect()
}

#[test]
fn an_image_with_one_byte_changed_is_refused() {
    let site = deployment();
    let mut changed = site.read("image.efi");
    // In a sentence that is never shown, and in no section.
    let place = changed.windows(8).position(|text| text == b"DOS mode").unwrap();
    changed[place] ^= 1;
    site.write("changed.efi", changed);
    assert_eq!(refused(&site, &Machine::boot(&site, "changed.efi")), ["4"]);
}

#[test]
fn an_image_with_a_shell_added_is_refused() {
    let site = deployment();
    Finished::of(script(&site, IMPOSTOR).args(["shell", "image.efi", "shell.efi"])).expect(0, "");
    let machine = Machine::boot(&site, "shell.efi");
    assert_eq!(refused(&site, &machine), ["4", "9", "11"]);

    // Either image's boot will do as the reference for the other.
    let measured = machine.inspect(&site, "--event-log shell.log");
    site.ok("appliance predict image.efi --reference shell.log --platform image");
    let predict = "appliance predict shell.efi --reference reference.log";
    assert_eq!(values(&site.ok(predict)), values(&measured));
    site.refuses(&format!("{predict} --platform image"), 4, "in PCRs [4, 9, 11]");
}

#[test]
fn another_system_cannot_measure_its_way_to_the_images_pcrs() {
    let site = deployment();
    let mut build = script(&site, IMPOSTOR);
    build.arg("system").arg(program("quoth-attester")).arg("other");
    Finished::of(build.args(measurements(&site.ok("appliance predict image.efi")))).expect(0, "");
    let [kernel, files] = ["other", "other.initrd"].map(|name| site.path(name));
    let machine = Machine::switch_on(&site, "other", |qemu| {
        qemu.arg("-kernel")
            .arg(kernel)
            .arg("-initrd")
            .arg(files)
            .args(["-append", "console=ttyS0 quiet panic=1"])
    });
    machine.await_console("listening on");
    // PCR 11 is forged. The firmware measured this system before it could do anything.
    assert_eq!(refused(&site, &machine), ["4", "9"]);
}

#[test]
fn the_images_attester_touches_nothing_outside_it() {
    Finished::of(&mut Site::new().command("quoth-sealed-attester", ""))
        .expect(1, "run quoth-attester");
}

fn assert_reboots(machine: &Machine, cause: &str) {
    machine.await_console(cause);
    machine.await_console("Attempted to kill init");
    eventually("the machine rebooted", || machine.has_rebooted());
    assert!(!machine.console().contains("listening on"));
}

#[test]
fn the_attester_ends_on_another_command_line_and_the_node_reboots() {
    let site = deployment();
    let machine = Machine::switch_on(&site, "image.efi", |qemu| {
        qemu.arg("-kernel")
            .arg(image())
            .args(["-append", "console=ttyS0 quiet panic=1 lockdown=none"])
    });
    assert_reboots(&machine, "command line is not the image's");
}

#[test]
fn the_attester_ends_without_an_iommu_and_the_node_reboots() {
    let site = deployment();
    let machine = Machine::switch_on(&site, "image.efi", |qemu| qemu.env("IOMMU", "off"));
    assert_reboots(&machine, "there is no IOMMU");
}
