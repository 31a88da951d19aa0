//! An error that an administrator can mend names the command, and that command mends it.

use std::fs;

use rustix::process::Signal;

use crate::support::{Dev, NodeProcess, eventually, http, program};

#[test]
fn what_the_log_lacks_is_reported_with_the_command_that_adds_it() {
    let dev = Dev::start(&[]);
    dev.publish("data", "k,v\na,1\n", "--engine sealpir");
    let node = NodeProcess::start(&dev, "attester", &[]);
    fs::copy(program("quoth-pir-enclave"), dev.path("enclave")).unwrap();
    let maker = ["swtpm-localca-rootca-cert.pem", "issuercert.pem"];
    let maker = maker.map(|name| fs::read(dev.dir().join("tpm/ca").join(name)).unwrap());
    dev.write("maker.pem", maker.concat());
    let challenge = format!("{} --ek-roots maker.pem", node.attester.0.display());
    dev.write("pcrs", dev.quoth(&format!("node inspect {challenge}")).expect(0, "").stdout);
    let status = dev.quoth("log status").stdout;
    let id = |kind: &str| {
        let subject = status.lines().find_map(|line| line.strip_prefix(kind)).unwrap();
        subject.split('\t').next().unwrap().to_owned()
    };
    let (platform, key) = (id("platform/"), id("node/"));
    let enrol = format!("node enroll {challenge} --name again --platform {platform}");

    for (subject, remedy) in [
        ("enclave enclave".to_owned(), "release enclave --scheme sealpir".to_owned()),
        (
            format!("platform {platform}"),
            format!("platform add {platform} --level dev --pcrs pcrs"),
        ),
        (format!("node {key}"), enrol.clone()),
    ] {
        for verb in ["revoke", "reset"] {
            dev.quoth(&format!("{verb} {subject}")).expect(0, "");
        }
        let named = format!("`quoth {}", remedy.split(' ').next().unwrap());
        let refusal = dev.quoth("get data a");
        assert!(refusal.code >= 3 && refusal.stderr.contains(&named), "{refusal:?}");
        assert!(dev.quoth("doctor").stdout.contains(&named));
        dev.quoth(&remedy).expect(0, "");
        eventually("it was mended", || dev.quoth("get data a").code == 0);
    }
    dev.quoth(&format!("{enrol} --platform other")).refused(2, "`quoth platform add other");

    let publisher = dev.key("publisher").public().label();
    dev.quoth(&format!("key renew {publisher} --valid-for 1s")).expect(0, "");
    eventually("the grant expired", || dev.quoth("get data a").stderr.contains("`quoth key renew"));
    dev.write("new.csv", "k,v\na,2\n");
    dev.quoth("publish new.csv --name new").refused(2, "`quoth key renew");
    dev.quoth(&format!("key renew {publisher}")).expect(0, "");
    eventually("it was mended", || dev.quoth("get data a").code == 0);

    dev.write_config("dev, here/strict.toml", "max_age_seconds = 3600", "max_age_seconds = 1");
    let strict = |command| dev.quoth_with(&[command, "--config", "dev, here/strict.toml"]);
    eventually("the log was stale", || strict("list").stderr.contains("`quoth log refresh`"));
    assert!(strict("doctor").stdout.contains("`quoth log refresh`"));
}

#[test]
fn a_server_says_how_to_give_it_an_oprf_key_and_an_attester() {
    let dev = Dev::start(&[]);
    dev.publish("set", "item\n", "--mode set --batch 3");
    let mut node = NodeProcess::start(&dev, "attester", &[]);
    let server = dev.replica("psi", &node, &["--oprf-keys=../keys"]);
    let says =
        |words| http(&format!("http://{}/v1/datasets", server.address()), None).1.contains(words);
    eventually("it missed the key", || says("copy it from the publisher's"));

    node.process.stop(Signal::TERM);
    fs::rename(dev.dir().join("oprf/keys"), dev.path("keys")).unwrap();
    eventually("it missed the attester", || says("systemctl start quoth-attester"));
    let doctor = dev.quoth(&format!("doctor --attester {}", node.attester.0.display()));
    assert!(doctor.expect(3, "").stdout.contains("systemctl start quoth-attester"));
}
