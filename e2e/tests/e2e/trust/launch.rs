//! Dynamic launch, as swtpm emulates it.

use std::process::Command;

use quoth_merkle_commit::Digest;

use super::site::{MAKER, Site};
use crate::support::{Dev, Finished};

const GET: &str = "get people 7 --json";
const KEY: &str = "0x81018053";

/// What a processor's launch instruction has the TPM do.
pub fn launch(dev: &Dev, code: &str) {
    let port: u16 = dev.tcti().rsplit_once("port=").unwrap().1.trim().parse().unwrap();
    let control = format!("127.0.0.1:{}", port + 1);
    Finished::of(Command::new("swtpm_ioctl").args(["--tcp", &control, "-h", code])).expect(0, "");
}

fn list(site: &Site, platform: &str, code: &str) {
    let (blank, code) = (Digest([0; 32]), Digest::of(code.as_bytes()));
    site.write(
        "launch.pcrs",
        format!("17={}\n18={blank}\n19={blank}", Digest::of_parts([blank, code])),
    );
    site.ok(&format!("platform add {platform} --level host --pcrs launch.pcrs"));
}

fn enroll(platform: &str) -> String {
    format!("node enroll attester --name n1 --platform {platform} {MAKER} --dynamic-launch")
}

fn publish(site: &Site) {
    site.ok("release enclave --scheme sealpir");
    site.ok("publish people.csv --name people --value name --wait");
}

#[test]
fn the_right_launch_verifies_and_another_or_none_is_refused() {
    let (site, dev) = (Site::new(), Dev::start(&[]));
    list(&site, "tboot", "right");
    let _node = site.start_node(&dev, &format!("{} --dynamic-launch", dev.tcti()));
    let _server = site.serve();
    publish(&site);
    site.refuses(&enroll("tboot"), 3, "no dynamic launch happened");
    site.refuses(GET, 3, "no dynamic launch happened");
    let check = format!("--check --dynamic-launch --tcti {}", dev.tcti());
    let report = Finished::of(&mut site.command("quoth-attester", &check)).expect(1, "");
    assert!(report.stdout.contains("lacks a dynamic launch"), "{report:?}");

    launch(&dev, "right");
    site.ok(&enroll("tboot"));
    assert!(site.ok(GET).contains(r#""level":"host""#));

    launch(&dev, "another");
    site.refuses(GET, 4, "attestation key is not in the log");
    site.refuses(&enroll("tboot"), 4, "tboot differs in PCRs [17]");

    // The key is derived, so it comes back with its launch.
    launch(&dev, "right");
    assert!(site.ok(GET).contains("Ann"));
}

#[test]
fn root_cannot_use_the_key_without_its_launch() {
    let (site, dev) = (Site::new(), Dev::start(&[]));
    launch(&dev, "right");
    drop(site.start_node(&dev, &format!("{} --dynamic-launch", dev.tcti())));
    let quote = |authorisation: &str| {
        let arguments = format!("quote -c {KEY} -l sha256:17 -q 00 -p {authorisation}");
        let mut command = Command::new("tpm2");
        Finished::of(command.args(arguments.split(' ')).env("TPM2TOOLS_TCTI", dev.tcti()))
    };
    quote("pcr:sha256:17,18,19").expect(0, "");
    assert!(quote("str:").stderr.contains("authValue or authPolicy is not available"));
    launch(&dev, "another");
    assert!(quote("pcr:sha256:17,18,19").stderr.contains("a policy check failed"));
}

#[test]
fn the_enroller_and_the_client_do_not_take_the_attesters_word() {
    let (site, dev) = (Site::new(), Dev::start(&[]));
    list(&site, "tboot", "right");
    let ordinary = site.start_node(&dev, &dev.tcti());
    site.refuses(&enroll("tboot"), 4, "PCRs 17 to 19 are not quoted");
    drop(ordinary);

    // Its key signs whatever has or has not been launched.
    let _unbound = site.start_node(&dev, &format!("{} --pcrs 17,18,19", dev.tcti()));
    site.refuses(&enroll("tboot"), 4, "no dynamic launch happened");
    launch(&dev, "right");
    site.refuses(&enroll("tboot"), 4, "not bound to the launch");

    site.ok(&enroll("tboot").replace(" --dynamic-launch", ""));
    let _server = site.serve();
    publish(&site);
    assert!(site.ok(GET).contains("Ann"));
    launch(&dev, "another");
    site.refuses(GET, 4, "match no live platform");
}

#[test]
fn a_key_that_cannot_be_derived_again_is_never_removed() {
    let (site, dev) = (Site::new(), Dev::start(&[]));
    launch(&dev, "right");
    dev.write("policy", [7; 32]);
    let attributes = "fixedtpm|fixedparent|sensitivedataorigin|restricted|sign|noda";
    dev.tpm2(&format!(
        "createprimary -C o -G ecc256:ecdsa-sha256:null -L policy -a {attributes} -c key"
    ));
    dev.tpm2(&format!("evictcontrol -c key {KEY}"));
    let before = dev.tpm2(&format!("readpublic -c {KEY}")).stdout;

    let arguments = format!("--socket attester --dynamic-launch --tcti {}", dev.tcti());
    Finished::of(&mut site.command("quoth-attester", &arguments)).expect(1, "another key is there");
    assert_eq!(dev.tpm2(&format!("readpublic -c {KEY}")).stdout, before);
}
