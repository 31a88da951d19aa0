//! A software TPM, made to behave as chips do.

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex, mpsc};

use quoth_wire::Attester;

use super::site::{MAKER, Site, extend};
use crate::support::Dev;

const CERTIFICATE_INDEX: &str = "0x01c00002";
const QUOTE: [u8; 4] = [0, 0, 1, 0x58];
const CREATE_PRIMARY: [u8; 4] = [0, 0, 1, 0x31];
const RETRY: u16 = 0x922;
const YIELDED: u16 = 0x908;
const TESTING: u16 = 0x90a;

pub fn store(dev: &Dev, index: &str, content: &[u8]) {
    dev.write("content", content);
    let attributes = "ppwrite|authread|no_da|platformcreate";
    dev.tpm2(&format!("nvdefine {index} -C p -s {} -a {attributes}", content.len()));
    dev.tpm2(&format!("nvwrite {index} -C p -i content"));
}

#[test]
fn certificates_are_found_wherever_a_maker_leaves_them() {
    let (site, dev) = (Site::new(), Dev::start(&[]));
    let node = site.start_node(&dev, &dev.tcti());
    let inspect = format!("node inspect {} --ek-roots root.pem", node.address);
    let expected = site.ok(&format!("{inspect} --ek-intermediates issuer.pem"));
    let identity = Attester(node.address.into()).identify().unwrap();

    site.refuses(&inspect, 4, "the issuer \"CN=swtpm-localca\" is missing");
    let chain = [&dev.authorities().intermediates[0][..], &[0xff; 30]].concat();
    store(&dev, "0x01c00100", &chain[..500]);
    store(&dev, "0x01c00101", &chain[500..]);
    assert_eq!(site.ok(&inspect), expected);

    dev.tpm2(&format!("nvundefine {CERTIFICATE_INDEX} -C p"));
    // swtpm's maker has certified a key on P-384 too.
    assert_ne!(site.ok(&inspect), expected);
    dev.tpm2("nvundefine 0x01c00016 -C p");
    site.refuses(&inspect, 2, "stores no endorsement certificate");
    site.write("ek.der", &identity.ek_certificate);
    assert_eq!(site.ok(&format!("{inspect} --ek-certificate ek.der")), expected);

    let header = [0x10, 0x01, 0x00, 0x04, 0x30, 0x10, 0x02];
    store(&dev, CERTIFICATE_INDEX, &[&header[..], &identity.ek_certificate, &[0; 99]].concat());
    assert_eq!(site.ok(&inspect), expected);

    const NO_DA: u8 = 1 << 2;
    assert_ne!(identity.attestation_key[6] & NO_DA, 0, "power cycles could lock the key out");
}

#[derive(Clone, Copy)]
enum Mishap {
    Answer(u16),
    PcrChanges,
}

/// Stands between an attester and the TPM, and may answer a command in its place. Returns its TCTI.
fn interpose(tcti: &str, intercept: impl Fn(&[u8]) -> Option<Vec<u8>> + Send + 'static) -> String {
    let (prefix, upstream) = tcti.rsplit_once('=').unwrap();
    let upstream: u16 = upstream.parse().unwrap();
    let (port, commands, control) =
        std::iter::repeat_with(|| TcpListener::bind("127.0.0.1:0").unwrap())
            .find_map(|first| {
                let port = first.local_addr().unwrap().port();
                Some((port, first, TcpListener::bind(("127.0.0.1", port.checked_add(1)?)).ok()?))
            })
            .unwrap();
    relay(control, upstream + 1, |_| None);
    relay(commands, upstream, intercept);
    format!("{prefix}={port}")
}

/// Gives each quote the next mishap.
fn with_mishaps(tcti: String, mishaps: Arc<Mutex<VecDeque<Mishap>>>) -> String {
    interpose(&tcti.clone(), move |command| {
        match (command.get(6..10) == Some(&QUOTE))
            .then(|| mishaps.lock().unwrap().pop_front())??
        {
            Mishap::Answer(code) => {
                Some([&[0x80, 1, 0, 0, 0, 10, 0, 0][..], &code.to_be_bytes()].concat())
            }
            Mishap::PcrChanges => {
                let mut tpm2 = Command::new("tpm2");
                tpm2.args(extend(9).split(' ')).env("TPM2TOOLS_TCTI", &tcti);
                assert!(tpm2.status().unwrap().success());
                None
            }
        }
    })
}

/// tpm2-tss opens a connection for each command, and both ends write a message in one piece.
fn relay(
    listener: TcpListener,
    upstream: u16,
    intercept: impl Fn(&[u8]) -> Option<Vec<u8>> + Send + 'static,
) {
    let receive = |mut stream: &TcpStream| {
        let mut message = [0; 8192];
        let length = stream.read(&mut message).unwrap_or(0);
        message[..length].to_vec()
    };
    std::thread::spawn(move || {
        for mut caller in listener.incoming().flatten() {
            let request = receive(&caller);
            if !request.is_empty() {
                let answer = intercept(&request).unwrap_or_else(|| {
                    let mut tpm = TcpStream::connect(("127.0.0.1", upstream)).unwrap();
                    tpm.write_all(&request).unwrap();
                    receive(&tpm)
                });
                caller.write_all(&answer).unwrap();
            }
        }
    });
}

#[test]
fn a_busy_tpm_and_a_changing_pcr_are_tried_again_but_not_for_ever() {
    let (site, dev, mishaps) = (Site::new(), Dev::start(&[]), Arc::default());
    let node = site.start_node(&dev, &with_mishaps(dev.tcti(), Arc::clone(&mishaps)));
    let inspect = format!("node inspect {} {MAKER}", node.address);
    let left_after = |planned: Vec<Mishap>, code, cause| {
        *mishaps.lock().unwrap() = planned.into();
        let printed = site.exits(&inspect, code, cause);
        (mishaps.lock().unwrap().len(), printed)
    };
    let calm = site.ok(&inspect);

    // More than tpm2-tss bears by itself.
    let busy = [RETRY, YIELDED, TESTING].map(Mishap::Answer).repeat(4);
    assert_eq!(left_after(busy, 0, ""), (0, calm.clone()));
    let (left, changed) = left_after(vec![Mishap::PcrChanges; 2], 0, "");
    assert_eq!((left, &changed), (0, &site.ok(&inspect)));
    assert_ne!(changed, calm);

    assert!(left_after(vec![Mishap::Answer(RETRY); 100], 3, "cannot talk to the attester").0 > 0);
    assert!(left_after(vec![Mishap::PcrChanges; 100], 3, "a PCR changed").0 > 0);
    assert_eq!(left_after(Vec::new(), 0, "").0, 0);
}

#[test]
fn one_endorsement_key_is_derived_and_only_once() {
    let (site, dev, (derived, derivations)) = (Site::new(), Dev::start(&[]), mpsc::channel());
    let counting = interpose(&dev.tcti(), move |command| {
        if command.get(6..10) == Some(&CREATE_PRIMARY) {
            derived.send(()).unwrap();
        }
        None
    });
    let node = site.start_node(&dev, &counting);
    site.write("ek.der", Attester(node.address.into()).identify().unwrap().ek_certificate);
    assert_eq!(derivations.try_iter().count(), 0);
    for options in [" --ek-certificate ek.der", "", ""] {
        site.ok(&format!("node inspect attester {MAKER}{options}"));
    }
    assert_eq!(derivations.try_iter().count(), 1);
}
