use super::Weights::{Rfc9497, WholeBatch};
use super::client::ELEMENTS_PER_REQUEST;
use super::*;

fn inputs(count: u32) -> Vec<Input> {
    (0..count).map(|number| Input::item(&number.to_be_bytes())).collect()
}

fn finish_after(key: &Key, alter: impl FnOnce(&mut Vec<u8>)) -> Option<OprfError> {
    let blinded = Blinded::new(inputs(3));
    let mut response = key.answer(&blinded.requests()[0], WholeBatch).unwrap();
    alter(&mut response);
    blinded.finish(&[response], key.public(), WholeBatch).err()
}

#[test]
fn a_client_gets_the_publishers_outputs_across_several_requests() {
    let (key, inputs) = (Key::generate(), inputs(ELEMENTS_PER_REQUEST as u32 + 2));
    let blinded = Blinded::new(inputs.clone());
    let responses: Vec<_> =
        blinded.requests().iter().map(|r| key.answer(r, WholeBatch).unwrap()).collect();
    assert_eq!(responses.len(), 2);
    let reread = key.public().secret_from_text(&key.to_secret_text()).unwrap();
    let outputs = blinded.finish(&responses, key.public(), WholeBatch).unwrap();
    assert!(outputs.into_iter().eq(inputs.iter().map(|input| reread.evaluate(input))));
}

#[test]
fn a_response_that_was_changed_in_any_way_is_refused() {
    let key = Key::generate();
    assert_eq!(finish_after(&key, |_| {}), None);
    assert_eq!(finish_after(&key, |r| r[32..64].fill(0)), Some(OprfError::Element));
    assert_eq!(finish_after(&key, |r| r.copy_within(..32, 32)), Some(OprfError::Proof));
    assert_eq!(finish_after(&key, |r| r[..64].rotate_left(32)), Some(OprfError::Proof));
    assert_eq!(finish_after(&key, |r| r[100] ^= 1), Some(OprfError::Proof));
    assert_eq!(finish_after(&key, |r| r.push(0)), Some(OprfError::ResponseSize));
    assert_eq!(
        Blinded::new(inputs(1)).finish(&[], key.public(), WholeBatch).err(),
        Some(OprfError::ResponseSize)
    );
}

#[test]
fn every_weight_depends_on_every_element_and_the_rfcs_proof_is_no_substitute() {
    let (key, blinded) = (Key::generate(), Blinded::new(inputs(4)));
    let request = blinded.requests()[0].clone();
    let (elements, other) = (request.as_chunks().0, [key.public().0]);
    let changed = [&elements[..3], &other].concat();
    let unchanged = |weights: Weights, [c, d]: [&[[u8; 32]]; 2]| {
        let before = weights.of(key.public(), elements, elements);
        before.iter().zip(weights.of(key.public(), c, d)).filter(|(a, b)| *a == b).count()
    };
    for batch in [[&changed, elements], [elements, &changed]] {
        assert_eq!([WholeBatch, Rfc9497].map(|it| unchanged(it, batch)), [0, 3]);
    }

    let weaker = [key.answer(&request, Rfc9497).unwrap()];
    assert_eq!(blinded.evidence(&weaker)[0].verify(key.public()).err(), Some(OprfError::Proof));
    assert_eq!(blinded.finish(&weaker, key.public(), WholeBatch).err(), Some(OprfError::Proof));
}

#[test]
fn evidence_proves_its_own_inputs_and_no_others() {
    let (key, blinded) = (Key::generate(), Blinded::new(inputs(2)));
    let responses = [key.answer(&blinded.requests()[0], WholeBatch).unwrap()];
    let verdict = |alter: fn(&mut Vec<u8>)| {
        let mut evidence = blinded.evidence(&responses).remove(0);
        alter(&mut evidence.blinded_inputs);
        evidence
            .verify(key.public())
            .map(|it| it.iter().all(|(input, output)| key.evaluate(input) == *output))
    };
    assert_eq!(verdict(|_| {}), Ok(true));
    assert_eq!(verdict(|pairs| pairs[0] ^= 1), Err(OprfError::Proof));
    assert_eq!(verdict(|pairs| pairs[32] ^= 1), Err(OprfError::Proof));
    assert_eq!(verdict(|pairs| pairs[32..64].fill(0)), Err(OprfError::Element));
    assert_eq!(verdict(Vec::clear), Err(OprfError::RequestSize));
}

#[test]
fn malformed_requests_and_keys_are_refused() {
    let key = Key::generate();
    let valid = key.public().0;
    for (request, refusal) in [
        (Vec::new(), OprfError::RequestSize),
        (valid[1..].to_vec(), OprfError::RequestSize),
        (valid.repeat(MAX_ELEMENTS + 1), OprfError::RequestSize),
        ([valid, [0; 32]].concat(), OprfError::Element),
        ([valid, [0xff; 32]].concat(), OprfError::Element),
    ] {
        assert_eq!(key.answer(&request, WholeBatch), Err(refusal));
    }
    for digits in ["", "zz", &"01".repeat(32), &"00".repeat(32), &"ff".repeat(32)] {
        assert!(key.public().secret_from_text(&format!("{KEY_FILE_HEADER}{digits}")).is_err());
    }
}

#[test]
#[ignore = "needs the folder QUOTH_VECTORS"]
fn the_rfcs_vectors_pass() {
    let file = concat!(env!("QUOTH_VECTORS"), "/voprf/ristretto255-sha512.json");
    let file = std::fs::read(file).unwrap();
    let suite: serde_json::Value = serde_json::from_slice(&file).unwrap();
    let list = |field: &serde_json::Value| -> Vec<Vec<u8>> {
        field.as_str().unwrap().split(',').map(|digits| hex::decode(digits).unwrap()).collect()
    };
    let array = |bytes: &[u8]| <[u8; 32]>::try_from(bytes).unwrap();
    let scalar = |bytes: &[u8]| Scalar::from_canonical_bytes(array(bytes)).unwrap();
    let key = Key::from_bytes(&array(&list(&suite["skSm"])[0])).unwrap();
    assert_eq!(key.public().to_string(), suite["pkSm"]);

    let vectors = suite["vectors"].as_array().unwrap();
    assert!(vectors.iter().any(|vector| vector["Batch"] == 2));
    for vector in vectors {
        let (inputs, blinds) = (list(&vector["Input"]), list(&vector["Blind"]));
        let blinded =
            inputs.iter().zip(&blinds).map(|(it, blind)| client::blinded(it, &array(blind)));
        let request = blinded.collect::<Vec<_>>().concat();
        assert_eq!(request, list(&vector["BlindedElement"]).concat());

        let nonce = scalar(&list(&vector["Proof"]["r"])[0]);
        let response = proof::evaluate(&key, &request, Rfc9497, &nonce).unwrap();
        let expected = [&vector["EvaluationElement"], &vector["Proof"]["proof"]].map(list);
        assert_eq!(response, expected.concat().concat());

        let evaluated = proof::verify(key.public(), &request, &response, Rfc9497).unwrap();
        for (i, expected) in list(&vector["Output"]).iter().enumerate() {
            let output = client::output(&inputs[i], &blinds[i], &evaluated[i]).unwrap();
            assert!(output == Output::from_rfc(expected));
        }
    }
}
