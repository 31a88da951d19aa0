//! Answers that carry no proof are taken only from a sealed node, unless the client trusts root.

use quoth_client_core::{Evaluation, Exchange, Level, Membership, Policy, Verifier, VerifyError};
use quoth_merkle_commit::io::now;
use quoth_publish::{Build, CircuitEngine, Content, Mode, Source};
use quoth_sets::oprf::Weights;

use crate::circuits::lab_for_circuits;
use crate::support::{Lab, ServedSet};

/// `ask` says whether the result was proven.
fn assert_needs_a_sealed_node(lab: &mut Lab, ask: impl Fn(&Lab) -> Result<bool, VerifyError>) {
    lab.policy = Policy::default();
    let refusal = ask(lab).unwrap_err();
    assert_eq!(refusal, VerifyError::Unproven(Level::Host));
    assert!(
        ["sealed", "trust_node_root = true"].iter().all(|way| refusal.to_string().contains(way))
    );

    lab.policy = Policy { trust_node_root: true, ..Policy::default() };
    assert_eq!(ask(lab), Ok(false));
    lab.policy.min_level = Level::Sealed;
    assert_eq!(ask(lab), Err(VerifyError::Level { found: Level::Host, required: Level::Sealed }));
    lab.policy = Policy { min_level: Level::Dev, ..Policy::default() };
    assert_eq!(ask(lab), Ok(false));

    lab.policy = Policy::default();
    lab.list_platform(&lab.platform, Level::Sealed);
    assert_eq!(ask(lab), Ok(false));
}

#[test]
fn a_set_in_apsis_own_layout() {
    let mut lab = Lab::new();
    let ServedSet { served, key, .. } = ServedSet::new(&lab, "apple\n", &ServedSet::cramped(1));
    assert_needs_a_sealed_node(&mut lab, |lab| {
        let blinded =
            quoth_client_core::BlindedItems::new(lab.dataset("set")?, &["apple"]).unwrap();
        let evaluated = [key.answer(&blinded.requests()[0], Weights::Rfc9497).unwrap()];
        let intersection =
            quoth_client_core::Intersection::new(blinded.verify(&evaluated)?).unwrap();
        let (responses, log) = (served.answer(intersection.exchange()), lab.verified_log());
        let matches =
            intersection.verify(responses, &Verifier::new(&log, &lab.policy, now())?)?.decrypt()?;
        assert_eq!(matches.items, [Membership::Found(None)]);
        Ok(matches.proof.proven)
    });
}

#[test]
fn a_circuit() {
    let mut lab = lab_for_circuits();
    let build = Build::circuit(
        &crate::support::repository().join("examples/circuits/product.circuit"),
        CircuitEngine::Bfv,
    )
    .unwrap();
    let served = lab.serve_build("circuit", &build);
    let circuit = lab.dataset("circuit").unwrap();
    let ones = |name: &str| (name.to_owned(), vec![1]);
    assert_needs_a_sealed_node(&mut lab, |lab| {
        let evaluation =
            <Evaluation>::new(circuit.clone(), &[["x", "y"].map(ones).into()]).unwrap();
        let (responses, log) = (served.answer(evaluation.exchange()), lab.verified_log());
        Ok(evaluation
            .verify(responses, &Verifier::new(&log, &lab.policy, now())?)?
            .decrypt()?
            .proof
            .proven)
    });
}

#[test]
fn microsofts_layout() {
    let mut lab = Lab::new();
    lab.dev.write("data", [7; 3000]);
    let content = Content::read(&lab.dev.path("data"), &Source::new(Mode::Microsoft(10))).unwrap();
    let served = lab.serve_build("data", &Lab::build_with("sealpir", &content, Default::default()));
    assert_needs_a_sealed_node(&mut lab, |lab| {
        let lookup = lab.lookup("data", &["0"]);
        let responses = served.answer(lookup.exchange());
        Ok(lab.verify(lookup, responses)?.decrypt()?.proof.proven)
    });
}

#[test]
fn replies_that_the_caller_decrypts_even_if_the_rows_have_paths() {
    let mut lab = Lab::new();
    let served = lab.serve_data();
    assert_needs_a_sealed_node(&mut lab, |lab| {
        let lookup = lab.lookup("data", &["0"]);
        let (made, log) = (lookup.exchange(), lab.verified_log());
        let queries = vec![made.calls()[0].queries[0].to_vec()];
        let exchange = Exchange::new(made.dataset().clone(), made.keys().clone(), queries).unwrap();
        let responses = served.answer(&exchange);
        Ok(exchange.verify(responses, &Verifier::new(&log, &lab.policy, now())?)?.proof().proven)
    });
}
