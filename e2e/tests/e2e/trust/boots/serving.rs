//! One server, while its node reboots.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use super::{Boot, assert_says};
use crate::support::{Dev, eventually, http};
use crate::trust::site::{MAKER, Site, extend};

const GET: &str = "get people 7";

#[test]
fn a_reboot_is_survived_and_another_kernel_is_out_of_service_until_it_is_listed() {
    let (site, dev) = (Site::new(), Dev::start(&[]));
    let boot = |grubenv, kernel| Boot::grub(grubenv, kernel, "ro").run(&site, &dev);
    let list = |name: &str| {
        site.write("boot.pcrs", site.ok(&format!("node inspect attester {MAKER}")));
        site.ok(&format!("platform add {name} --level host --pcrs boot.pcrs"));
    };
    let enroll =
        |platforms| format!("node enroll attester --name n1 {MAKER} --platform {platforms}");
    fs::remove_file(site.path(".quoth/keys/root.key")).unwrap();

    let node = boot("first", "kernel 1");
    let server = site.serve();
    let readiness = || http(&format!("http://{}/readyz", server.address()), None);
    let await_answers = || {
        eventually("it was ready", || readiness().0 == 200);
        assert_says(&site.once_served(GET).expect(0, "").stdout, &["Ann"]);
    };
    let await_refusals = |cause| {
        eventually("it named the cause", || readiness().1.contains(cause));
        assert_eq!(readiness().0, 503);
        assert_says(&readiness().1, &["node n1", "quoth node inspect", "quoth platform add"]);
        site.once_served(GET).refused(4, "match no live platform");
    };
    eventually("a node that is not enrolled was ready", || readiness().0 == 200);
    list("old");
    site.ok(&enroll("old"));
    site.ok("release enclave --scheme sealpir");
    site.ok("publish people.csv --name people --value name");
    await_answers();

    drop(node);
    let node = boot("second", "kernel 1");
    await_answers();

    drop(node);
    let _node = boot("third", "kernel 2");
    await_refusals("old differs in PCRs [4]");
    site.refuses(&enroll("old"), 4, "quoth platform add");
    list("new");
    site.ok(&enroll("old --platform new"));
    await_answers();

    // Neither the log nor the attester changes here.
    dev.tpm2(&extend(14));
    await_refusals("new differs in PCRs [14]");
    list("new");
    await_answers();
}

#[test]
fn a_node_whose_enrolment_has_lapsed_is_not_ready() {
    let (site, dev) = (Site::new(), Dev::start(&[]));
    let (_node, server) = (site.boot_node(&dev), site.serve());
    let readiness = || http(&format!("http://{}/readyz", server.address()), None);
    let await_status = |status, cause| {
        eventually(
            cause,
            || matches!(readiness(), (it, text) if it == status && text.contains(cause)),
        )
    };
    let enroll = format!("node enroll attester --name n1 --platform rack {MAKER}");
    site.ok(&enroll);
    site.ok("node retire n1");
    await_status(503, "enrolment has expired");

    // A log that cannot be read may hold a renewal.
    site.ok(&format!("{enroll} --valid-for 6s"));
    await_status(200, "");
    fs::rename(site.path(".quoth/log"), site.path("away")).unwrap();
    sleep(Duration::from_secs(7));
    assert_eq!(readiness().0, 200);
    fs::rename(site.path("away"), site.path(".quoth/log")).unwrap();
    await_status(503, "enrolment has expired");

    site.ok(&enroll);
    site.ok("revoke node n1");
    await_status(503, "enrolment was revoked");
    site.ok("reset node n1");
    await_status(200, "");
}

#[test]
fn of_the_platforms_that_match_the_highest_and_then_the_fullest_is_chosen() {
    let (site, dev) = (Site::new(), Dev::start(&[]));
    let (_node, _server) = (site.boot_node(&dev), site.serve());
    site.ok("platform add weak --level dev --pcrs rack.pcrs");
    for (name, pcrs) in [("few", &["7="][..]), ("more", &["4=", "7="]), ("same", &["7="])] {
        let all = site.text("rack.pcrs");
        let lines = all.lines().filter(|line| pcrs.iter().any(|it| line.starts_with(it)));
        site.write("some.pcrs", lines.collect::<Vec<_>>().join("\n"));
        site.ok(&format!("platform add {name} --level host --pcrs some.pcrs"));
    }
    let platforms = "--platform weak --platform few --platform more --platform same";
    let enrolled = site.ok(&format!("node enroll attester --name n1 {MAKER} {platforms}"));
    assert_says(&enrolled, &["booted as more"]);
    site.ok("release enclave --scheme sealpir");
    site.ok("publish people.csv --name people --value name");
    // The client asks for the level host.
    assert_says(&site.once_served(GET).expect(0, "").stdout, &["Ann"]);
}

#[test]
fn a_sealed_platform_must_pin_every_quoted_pcr() {
    let (site, dev) = (Site::new(), Dev::start(&[]));
    let _node = Boot::grub("saved", "kernel", "ro").run(&site, &dev);
    let key = site.ok("key new outside.key --name outside");
    site.ok(&format!("grant platform {key} --max-level sealed"));
    site.write("some.pcrs", site.ok(&format!("node inspect attester {MAKER}")));
    site.ok("platform add some --level sealed --pcrs some.pcrs --sign outside.key");
    let enroll = format!("node enroll attester --name n1 --platform some {MAKER}");
    site.refuses(&enroll, 4, "some differs in PCRs [8, 9]");
}
