//! A server that departs from a circuit's stages, or takes a wrapped key elsewhere.

use quoth_client_core::{
    Evaluation, Exchange, KeyRequest, Level, Link, Response, Values, Verifier, VerifyError,
};
use quoth_merkle_commit::io::now;
use quoth_merkle_commit::{Digest, Manifest};
use quoth_publish::CircuitEngine;
use quoth_wire::{Launch, Outcome, RunningEnclave, kind};

use super::keyed::{DEEP, THRESHOLD};
use super::{build, keyed_lab, values};
use crate::support::{Lab, NodeProcess, Served, program};

/// What a server can do next with a call's ciphertexts.
#[derive(Clone, Copy, Debug)]
enum Step {
    Stage(u32),
    Refresh,
}
use Step::{Refresh, Stage};

/// The second and the third of these take and give ciphertexts of the same shapes.
const HONEST: [u32; 4] = [0, 1, 2, 3];

struct Chain {
    lab: Lab,
    stages: RunningEnclave,
    refresher: RunningEnclave,
}

fn publish(lab: &Lab, text: &str, engine: CircuitEngine) -> (Manifest, Vec<u8>) {
    let (manifest, rows) = build(lab, text, engine);
    lab.list(&manifest);
    (manifest, rows)
}

fn launch(
    node: &NodeProcess,
    name: &str,
    (manifest, rows): &(Manifest, Vec<u8>),
) -> RunningEnclave {
    let executable = std::fs::read(program(&format!("quoth-{name}-enclave"))).unwrap();
    node.attester
        .launch(
            Launch { shard: 0, threads: 1 },
            &executable,
            manifest.to_json().as_bytes(),
            &rows[..],
        )
        .unwrap()
}

/// An evaluation of x = 2, whose key is wrapped for this enclave.
fn evaluation(lab: &Lab, keyed: &RunningEnclave) -> Evaluation {
    let request = KeyRequest::new(lab.dataset("model").unwrap(), &lab.policy).unwrap();
    let response = Served::answer_with(keyed, request.exchange(), &request.exchange().calls()[0]);
    let attested = request
        .verify(vec![response], &Verifier::new(&lab.verified_log(), &lab.policy, now()).unwrap());
    Evaluation::keyed(&attested.unwrap(), &[values([("x", 2)])]).unwrap()
}

fn verdict(
    lab: &Lab,
    evaluation: Evaluation,
    response: Response,
) -> Result<Vec<Values>, VerifyError> {
    let verified = evaluation
        .verify(vec![response], &Verifier::new(&lab.verified_log(), &lab.policy, now())?)?;
    Ok(verified.decrypt()?.outputs)
}

impl Chain {
    fn new() -> Self {
        let lab = keyed_lab(Level::Sealed);
        let published = publish(&lab, &DEEP.replace("to 9", "to 12"), CircuitEngine::Refresh);
        let [stages, refresher] =
            ["circuit", "refresh"].map(|name| launch(&lab.node, name, &published));
        Self { lab, stages, refresher }
    }

    /// Genuine enclaves evaluate these stages, with a refresh between each two, and every receipt is shown.
    fn run(&self, exchange: &Exchange, stages: &[u32]) -> Response {
        let call = &exchange.calls()[0];
        let (mut query, mut links, mut last) =
            (call.queries[0].to_vec(), Vec::new(), None::<Response>);
        for step in stages.iter().flat_map(|&it| [Refresh, Stage(it)]).skip(1) {
            let (enclave, keys, second) = match step {
                Stage(number) => (
                    &self.stages,
                    exchange.keys().bytes().to_vec(),
                    (kind::STAGE, number.to_be_bytes().to_vec()),
                ),
                Refresh => (
                    &self.refresher,
                    Vec::new(),
                    (kind::WRAPPED_KEY, exchange.wrapped_key().unwrap().to_vec()),
                ),
            };
            let response = Served::relay(
                enclave,
                call.nonce,
                &[(kind::KEYS, keys), second, (kind::QUERY, query)],
            );
            query = response
                .replies
                .first()
                .unwrap_or_else(|| panic!("{step:?} of {stages:?} was rejected"))
                .clone();
            let earlier = last.replace(response);
            links.extend(
                earlier.map(|it| Link {
                    replies: vec![Digest::of(&it.replies[0])],
                    receipt: it.receipt,
                }),
            );
        }
        Response { links, ..last.unwrap() }
    }

    fn verdict(
        &self,
        stages: &[u32],
        alter: impl FnOnce(&Exchange, &mut Response),
    ) -> Result<Vec<Values>, VerifyError> {
        let evaluation = evaluation(&self.lab, &self.refresher);
        let mut response = self.run(evaluation.exchange(), stages);
        alter(evaluation.exchange(), &mut response);
        verdict(&self.lab, evaluation, response)
    }
}

#[test]
fn a_stage_that_is_skipped_repeated_or_swapped_is_refused() {
    let chain = Chain::new();
    assert_eq!(chain.verdict(&HONEST, |_, _| {}), Ok(vec![values([("y", 8192)])]));

    let (skipped, repeated) = ([0, 1, 3], [0, 1, 1, 2, 3]);
    for stages in [&skipped[..], &repeated, &HONEST[..3]] {
        let found = 2 * stages.len() - 1;
        assert_eq!(
            chain.verdict(stages, |_, _| {}),
            Err(VerifyError::Chain { found, expected: 7 })
        );
    }
    for stages in [[0, 2, 1, 3], [0, 1, 1, 3], [0, 1, 2, 2]] {
        assert_eq!(chain.verdict(&stages, |_, _| {}), Err(VerifyError::Transcript));
    }

    // The right number of genuine receipts, which do not join up.
    let hidden = |_: &Exchange, it: &mut Response| drop(it.links.drain(2..4));
    assert_eq!(chain.verdict(&repeated, hidden), Err(VerifyError::Transcript));
    let padded = |exchange: &Exchange, it: &mut Response| {
        it.links.extend(chain.run(exchange, &HONEST).links.drain(4..))
    };
    assert_eq!(chain.verdict(&skipped, padded), Err(VerifyError::Transcript));
    assert_eq!(chain.verdict(&HONEST, |_, it| it.links.swap(0, 2)), Err(VerifyError::Transcript));
    assert_eq!(chain.verdict(&HONEST, |_, it| it.links.swap(1, 3)), Err(VerifyError::Transcript));
    assert_eq!(chain.verdict(&HONEST, |_, it| it.links.swap(0, 1)), Err(VerifyError::Keyed));
    assert_eq!(
        chain.verdict(&HONEST, |_, it| it.links[1] = it.links[0].clone()),
        Err(VerifyError::NotKeyed)
    );
    assert_eq!(
        chain.verdict(&HONEST, |_, it| it.links[1].replies[0].0[0] ^= 1),
        Err(VerifyError::Transcript)
    );
    assert_eq!(
        chain.verdict(&HONEST, |_, it| it.replies[0][200] ^= 1),
        Err(VerifyError::Transcript)
    );
}

#[test]
fn a_key_that_was_wrapped_for_another_enclave_manifest_or_boot_is_refused() {
    let lab = keyed_lab(Level::Sealed);
    let published = publish(&lab, THRESHOLD, CircuitEngine::Sequestered);
    let enclave = launch(&lab.node, "sequestered", &published);
    let evaluation = evaluation(&lab, &enclave);
    let (exchange, call) = (evaluation.exchange(), &evaluation.exchange().calls()[0]);

    let other_manifest = build(&lab, &THRESHOLD.replace("50", "1"), CircuitEngine::Sequestered);
    let rebooted = NodeProcess::start(&lab.dev, "rebooted", &[]);
    for other in [
        launch(&lab.node, "sequestered", &published),
        launch(&lab.node, "sequestered", &other_manifest),
        launch(&lab.node, "refresh", &build(&lab, DEEP, CircuitEngine::Refresh)),
        launch(&rebooted, "sequestered", &published),
    ] {
        let (replies, attestation) =
            other.exchange(&Default::default(), call.nonce, exchange.messages(call)).unwrap();
        let refusal =
            Outcome::Rejected("the key was wrapped for another enclave, manifest or boot".into());
        assert_eq!((replies.len(), attestation.outcome), (0, refusal));
    }

    // The right public key does not help with a key that was wrapped under another manifest.
    let question =
        [(kind::KEYS, Vec::new()), (kind::QUERY, quoth_keyed::PUBLIC_KEY_QUERY.to_vec())];
    let public_key = Served::relay(&enclave, [0; 32], &question).replies.remove(0);
    let refusal_under = |manifest| {
        let wrapped = quoth_keyed::wrap(&public_key, manifest, &[0; 32]).unwrap();
        let request =
            [(kind::KEYS, &[][..]), (kind::WRAPPED_KEY, &wrapped), (kind::QUERY, &call.queries[0])];
        format!("{:?}", enclave.exchange(&Default::default(), [0; 32], request).unwrap().1.outcome)
    };
    assert!(refusal_under(Digest::of(b"another")).contains("wrapped for another"));
    assert!(refusal_under(exchange.dataset().digest()).contains("not encrypted under this key"));

    let response = Served::answer_with(&enclave, exchange, call);
    assert_eq!(verdict(&lab, evaluation, response), Ok(vec![values([("y", 0)])]));
}
