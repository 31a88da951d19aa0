use std::sync::Arc;

use quoth_client_core::{Exchange, Keys, Level, Lookup, Response, VerifyError};
use quoth_merkle_commit::Digest;
use quoth_receipt::Receipt;
use quoth_wire::kind;

use crate::support::{Lab, NodeProcess, Served};

const REFUSED: Result<Level, VerifyError> = Err(VerifyError::Transcript);

type Request = Vec<(u8, Vec<u8>)>;

/// The attester signs, truthfully, a request that is not the client's.
fn relaying(
    lab: &Lab,
    served: &Served,
    alter: impl FnOnce(&mut Request),
) -> Result<Level, VerifyError> {
    lab.verdict(|exchange| {
        let call = &exchange.calls()[0];
        let mut request = Served::request(exchange, call);
        alter(&mut request);
        vec![Served::relay(&served.enclaves[0], call.nonce, &request)]
    })
}

#[test]
fn a_receipt_for_another_exchange_is_refused() {
    let lab = Lab::new();
    let served = lab.serve_data();

    let dataset = lab.dataset("data").unwrap();
    let keys = Arc::new(Keys::generate(&dataset).unwrap());
    let [earlier, later] =
        [(); 2].map(|()| Lookup::new(dataset.clone(), keys.clone(), &["5"]).unwrap());
    let replayed = served.answer(earlier.exchange());
    assert_eq!(lab.verify(later, replayed.clone()).err(), Some(VerifyError::Transcript));
    assert!(lab.verify(earlier, replayed.clone()).is_ok());

    assert_eq!(
        lab.verdict_after(&served, |response| response.receipt = replayed[0].receipt.clone()),
        REFUSED,
        "another client's"
    );

    let another_nonce = lab.verdict(|exchange| {
        vec![Served::relay(
            &served.enclaves[0],
            [0; 32],
            &Served::request(exchange, &exchange.calls()[0]),
        )]
    });
    assert_eq!(another_nonce, REFUSED);
}

#[test]
fn a_quote_of_anything_but_the_batch_is_refused() {
    let lab = Lab::new();
    let served = lab.serve_data();
    let unrelated = |receipt: &mut Receipt| {
        lab.sign_as_root(receipt, &Lab::quote_command(Lab::KEY, Lab::PCRS, &[9; 32]))
    };
    assert_eq!(lab.verdict_with_receipt(&served, unrelated), REFUSED);

    // The server asks the attester to enrol with the very value that a receipt would need.
    let enrolment_quote = lab.verdict_with_receipt(&served, |receipt| {
        let wanted = super::quotes::qualifying_data(&lab, receipt).try_into().unwrap();
        let quoted = lab.node.attester.enrolment_quote(wanted).unwrap();
        (receipt.attest, receipt.signature) = (quoted.attest, quoted.signature);
    });
    assert_eq!(enrolment_quote, REFUSED);
}

#[test]
fn an_altered_request_is_refused() {
    let lab = Lab::new();
    let served = lab.serve_data();
    let stranger = lab.lookup("data", &["1"]);
    let strangers = Served::request(stranger.exchange(), &stranger.exchange().calls()[0]);

    assert_eq!(relaying(&lab, &served, |_| {}), Ok(Level::Host));
    assert_eq!(
        relaying(&lab, &served, |request| request[0] = strangers[0].clone()),
        REFUSED,
        "keys"
    );
    assert_eq!(
        relaying(&lab, &served, |request| request[1] = strangers[1].clone()),
        REFUSED,
        "query"
    );
    assert_eq!(relaying(&lab, &served, |request| request.truncate(2)), REFUSED, "dropped");
    assert_eq!(
        relaying(&lab, &served, |request| request.push(strangers[1].clone())),
        REFUSED,
        "added"
    );
    assert_eq!(relaying(&lab, &served, |request| request.swap(1, 2)), REFUSED, "reordered");
}

#[test]
fn altered_replies_are_refused() {
    let lab = Lab::new();
    let served = lab.serve_data();
    let verdict = |alter: fn(&mut Vec<Vec<u8>>)| {
        lab.verdict_after(&served, |response| alter(&mut response.replies))
    };

    assert_eq!(verdict(|replies| replies[0][113] ^= 1), REFUSED, "a bit that would still decrypt");
    assert_eq!(verdict(|replies| replies[1] = replies[0].clone()), REFUSED, "replaced");
    assert_eq!(verdict(|replies| replies.truncate(1)), REFUSED, "dropped");
    assert_eq!(verdict(|replies| replies.swap(0, 1)), REFUSED, "reordered");
    let split_differently = verdict(|replies| {
        let byte = replies[1].remove(0);
        replies[0].push(byte);
    });
    assert_eq!(split_differently, REFUSED);
}

#[test]
fn a_rejection_passed_off_as_success_is_refused() {
    let lab = Lab::new();
    let served = lab.serve_data();
    // The client's own bytes are rejected, so its transcript differs in the status alone.
    let keys = quoth_client_core::EvaluationKeys::new(b"not keys".to_vec());
    let exchange =
        Exchange::new(lab.dataset("data").unwrap(), keys, vec![b"not a query".to_vec()]).unwrap();
    let responses = served.answer(&exchange);
    assert!(responses[0].replies.is_empty());
    assert_eq!(lab.verify_exchange(exchange, responses), Some(VerifyError::Transcript));

    assert_eq!(
        relaying(&lab, &served, |request| request[1].0 = kind::REPLY),
        REFUSED,
        "a wrong kind"
    );
}

#[test]
fn a_wrong_place_in_the_batch_is_refused() {
    let mut lab = Lab::new();
    lab.node = NodeProcess::start(&lab.dev, "slow", &["--tpm-delay", "300"]);
    let served = lab.serve_data();

    // Asks many times at once, until one answer is the first of a batch of at least three.
    let batched = |exchange: &Exchange| -> (Response, Receipt) {
        let rounds = (0..20).flat_map(|_| {
            std::thread::scope(|scope| {
                let ask =
                    || Served::answer_with(&served.enclaves[0], exchange, &exchange.calls()[0]);
                [(); 6].map(|()| scope.spawn(ask)).map(|thread| thread.join().unwrap())
            })
        });
        let mut parsed =
            rounds.map(|response| (response.clone(), Receipt::parse(&response.receipt).unwrap()));
        parsed
            .find(|(_, receipt)| receipt.count >= 3 && receipt.index == 0)
            .expect("no batch formed")
    };
    let verdict = |alter: fn(&mut Receipt)| {
        lab.verdict(|exchange| {
            let (response, mut receipt) = batched(exchange);
            alter(&mut receipt);
            vec![Response { receipt: receipt.to_bytes(), ..response }]
        })
    };
    assert_eq!(verdict(|_| {}), Ok(Level::Host));
    assert_eq!(verdict(|receipt| receipt.index = receipt.count), Err(VerifyError::BatchPath));
    assert_eq!(verdict(|receipt| receipt.path[1] = Digest([0; 32])), REFUSED);
    assert_eq!(verdict(|receipt| receipt.path.truncate(1)), Err(VerifyError::BatchPath));
    // Another count with the same path and the same root, which only the quoted count rules out.
    assert_eq!(
        verdict(|receipt| receipt.count = if receipt.count == 4 { 3 } else { receipt.count + 1 }),
        REFUSED
    );
    // The inner node above two leaves, offered as a leaf's sibling in a smaller tree.
    assert_eq!(
        verdict(|receipt| (receipt.count, receipt.path) =
            (2, receipt.path.split_off(receipt.path.len() - 1))),
        REFUSED
    );
}

#[test]
fn a_right_leaf_at_a_wrong_index_is_refused() {
    let lab = Lab::new();
    let served = lab.serve_data();
    // Root builds a batch of two whose leaves differ, with the client's on the left.
    let verdict = |index| {
        lab.verdict(|exchange| {
            let replies = served.answer(exchange).remove(0).replies;
            let mut response =
                lab.forge(exchange, &exchange.calls()[0], replies, vec![Digest([1; 32])]);
            response.receipt =
                Receipt { index, ..Receipt::parse(&response.receipt).unwrap() }.to_bytes();
            vec![response]
        })
    };
    assert_eq!(verdict(0), Ok(Level::Host));
    assert_eq!(verdict(1), REFUSED);
}
