//! Nodes that lie to the enroller, by standing between it and a real attester.

use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::atomic::{AtomicBool, Ordering};

use quoth_enrol::{Authorities, EnrolError, Enrolment, enrol};
use quoth_merkle_commit::Digest;
use quoth_merkle_commit::io::now;
use quoth_wire::{Attester, Channel, Control, Identity};

use crate::support::{Dev, Lab, NodeProcess};

/// Enrols a node, with `alter` changing each of its answers.
pub fn enrol_through(
    attester: &Attester,
    authorities: &Authorities,
    alter: impl Fn(Control) -> Control + Sync,
) -> Result<Enrolment, EnrolError> {
    let folder = tempfile::tempdir().unwrap();
    let (path, finished) = (folder.path().join("socket"), AtomicBool::new(false));
    let listener = UnixListener::bind(&path).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for stream in
                listener.incoming().flatten().take_while(|_| !finished.load(Ordering::SeqCst))
            {
                let upstream = UnixStream::connect(&attester.0).unwrap();
                let [mut enroller, mut node] =
                    [&stream, &upstream].map(|end| Channel { input: end, output: end });
                node.send(&enroller.receive_control().unwrap()).unwrap();
                let answer = node
                    .receive_control()
                    .unwrap_or_else(|error| Control::Refused(error.to_string()));
                enroller.send(&alter(answer)).unwrap();
            }
        });
        let outcome = enrol(&Attester(path.clone()), authorities, &[], now());
        finished.store(true, Ordering::SeqCst);
        UnixStream::connect(&path).unwrap();
        outcome
    })
}

#[test]
fn a_node_must_prove_its_certificate_its_key_and_its_pcrs() {
    let (lab, other) = (Lab::new(), Dev::start(&[]));
    let others = NodeProcess::start(&other, "attester", &[]).attester.identify().unwrap();
    let (ours, theirs) = (lab.dev.authorities(), other.authorities());
    let with_identity = |authorities, change: &(dyn Fn(&mut Identity) + Sync)| {
        enrol_through(&lab.node.attester, authorities, |mut answer| {
            if let Control::Identity(identity) = &mut answer {
                change(identity);
            }
            answer
        })
    };

    let padded =
        with_identity(&ours, &|identity| identity.ek_certificate.extend([0xff; 100])).unwrap();
    assert_eq!(padded.endorsement.sha256(), lab.enrolment.endorsement.sha256());

    // Both makers have the same names, so only the signatures tell them apart.
    let unrooted =
        Authorities { roots: theirs.roots.clone(), intermediates: ours.intermediates.clone() };
    assert!(matches!(with_identity(&theirs, &|_| {}), Err(EnrolError::UntrustedChain(_))));
    assert!(matches!(with_identity(&unrooted, &|_| {}), Err(EnrolError::UntrustedChain(_))));
    assert!(matches!(
        enrol(&lab.node.attester, &ours, &[], 1_000_000),
        Err(EnrolError::UntrustedChain(_))
    ));
    assert!(matches!(
        with_identity(&ours, &|id| id.ek_certificate.truncate(99)),
        Err(EnrolError::MalformedCertificate)
    ));
    assert!(matches!(
        with_identity(&ours, &|id| id.ek_certificate = ours.intermediates[0].clone()),
        Err(EnrolError::NotAnEndorsementKey)
    ));

    let anothers_certificate =
        with_identity(&theirs, &|id| id.ek_certificate = others.ek_certificate.clone());
    assert!(matches!(anothers_certificate, Err(EnrolError::Activation)));
    let anothers_key =
        with_identity(&ours, &|id| id.attestation_key = others.attestation_key.clone());
    assert!(matches!(anothers_key, Err(EnrolError::Activation)));

    let skipped = enrol_through(&lab.node.attester, &ours, |answer| match answer {
        Control::Activated(_) => Control::Activated(vec![0; 32]),
        other => other,
    });
    assert!(matches!(skipped, Err(EnrolError::Activation)));

    let busy = enrol_through(&lab.node.attester, &ours, |answer| match answer {
        Control::Activated(_) => Control::Refused("too many enrollers are waiting".into()),
        other => other,
    });
    assert!(matches!(busy, Err(EnrolError::Attester(_))), "a busy node has failed no proof");

    let old_quote = lab.node.attester.enrolment_quote([0; 32]).unwrap();
    for replay in [true, false] {
        let outcome = enrol_through(&lab.node.attester, &ours, |answer| match answer {
            Control::Quoted(_) if replay => Control::Quoted(old_quote.clone()),
            Control::Quoted(mut quote) => {
                quote.pcrs.insert(4, Digest([1; 32]));
                Control::Quoted(quote)
            }
            other => other,
        });
        assert!(matches!(outcome, Err(EnrolError::UnrelatedQuote)));
    }
}
