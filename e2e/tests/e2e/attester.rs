//! The attester as its server sees it.

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::process::Command;

use quoth_client_core::Level;
use quoth_merkle_commit::io::now;
use quoth_receipt::Receipt;
use quoth_receipt::tpm::{AttestationKey, Quote};
use quoth_wire::{Channel, Control, Handle, Nonce};
use rustix::process::Signal;

use crate::support::{Dev, Lab, NodeProcess, Process, eventually, program};

#[test]
fn garbage_is_refused_and_disturbs_nobody() {
    let lab = Lab::new();
    let served = lab.serve_data();
    let refusal = |talk: &dyn Fn(&mut Channel<&UnixStream, &UnixStream>)| {
        let stream = UnixStream::connect(&lab.node.attester.0).unwrap();
        let mut channel = Channel { input: &stream, output: &stream };
        talk(&mut channel);
        channel.receive().unwrap_err().to_string()
    };
    assert!(
        refusal(&|c| c.output.write_all(b"GET / HTTP/1.1\r\n").unwrap()).contains("version 71")
    );
    assert!(
        refusal(&|c| c.output.write_all(&[1, 0, 0, 255, 255, 255, 255]).unwrap())
            .contains("size limit")
    );
    assert!(refusal(&|c| c.send(&Control::Ready).unwrap()).contains("out of turn"));
    let unknown_enclave =
        Control::Open { handle: Handle([0; 16]), nonce: Nonce([0; 32]), pcrs: [].into() };
    assert!(refusal(&|c| c.send(&unknown_enclave).unwrap()).contains("no such enclave"));
    assert!(lab.node.attester.activate(Default::default(), vec![1; 68], vec![2; 256]).is_err());

    let _silent = UnixStream::connect(&lab.node.attester.0).unwrap();
    assert_eq!(lab.verdict(|exchange| served.answer(exchange)), Ok(Level::Host));
}

#[test]
fn exchanges_that_finish_together_each_quote_the_pcrs_that_they_named() {
    let mut lab = Lab::new();
    lab.node = NodeProcess::start(&lab.dev, "slow", &["--tpm-delay", "200"]);
    let served = lab.serve_data();
    let key = AttestationKey::parse(&lab.enrolment.attestation_key).unwrap();
    let exchange = |named: &[u8]| {
        let enclave = lab.launch(&served.manifest, 0, &served.rows[0]).unwrap();
        enclave.select_pcrs(named.iter().copied().collect());
        move || enclave.exchange(&Default::default(), [0; 32], [])
    };
    let selections = [&[][..], &[0, 4], &[7], &[0, 4]];
    let running = selections.map(exchange).map(std::thread::spawn);
    for (named, running) in selections.into_iter().zip(running) {
        let receipt = Receipt::parse(&running.join().unwrap().unwrap().1.receipt).unwrap();
        let mut pcrs = lab.enrolment.sha256_pcrs.clone();
        pcrs.retain(|index, _| named.is_empty() || named.contains(index));
        assert!(Quote::verify(&key, &receipt.attest, &receipt.signature).unwrap().attests(&pcrs));
    }
    let refusal = exchange(&[0, 16])().unwrap_err().to_string();
    assert!(refusal.contains("not among the attester's --pcrs"), "{refusal}");
}

#[test]
fn an_enclave_ends_with_its_server_and_with_its_attester() {
    let mut lab = Lab::new();
    let enclaves = |lab: &Lab| Process::children_of(lab.node.process.id());
    let served = lab.serve_data();
    assert_eq!(enclaves(&lab).len(), 1);
    drop(served);
    eventually("the enclave ended", || enclaves(&lab).is_empty());

    let served = lab.serve("data", 2, Lab::build(8, 1));
    let enclave = enclaves(&lab)[0];
    assert!(served.enclaves[0].is_alive());
    lab.node.process.stop(Signal::KILL);
    eventually("the enclave ended", || {
        !Process::is_running(enclave) && !served.enclaves[0].is_alive()
    });
}

#[test]
fn restarts_keep_the_key_and_leak_nothing_in_the_tpm() {
    let lab = Lab::new();
    for _ in 0..6 {
        let mut node = NodeProcess::start(&lab.dev, "restarted", &[]);
        let enrolment =
            quoth_enrol::enrol(&node.attester, &lab.dev.authorities(), &[], now()).unwrap();
        assert_eq!(enrolment.key_name, lab.enrolment.key_name);
        assert!(node.attester.activate(Default::default(), vec![1; 68], vec![2; 256]).is_err());
        node.process.stop(Signal::KILL);
    }
    for kind in ["transient", "loaded-session"] {
        assert_eq!(lab.dev.tpm2(&format!("getcap handles-{kind}")).stdout, "");
    }
}

#[test]
fn a_tpm_that_cannot_be_used_is_named_at_start() {
    let dev = Dev::start(&[]);
    let (missing, tcti) = (dev.path("no-such-device").display().to_string(), dev.tcti());
    for (options, cause) in [
        (vec!["--tcti", &missing], "cannot open the TPM at"),
        (vec!["--tcti", "swtpm:path=/socket"], "by host and port"),
        (vec!["--tcti", &tcti, "--key-handle", "0x81010001"], "another key is there"),
    ] {
        let output = Command::new(program("quoth-attester"))
            .arg("--socket")
            .arg(dev.path("socket"))
            .args(options)
            .output()
            .unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && stderr.contains(cause), "{stderr}");
    }
}
