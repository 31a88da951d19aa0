use super::*;

fn inputs(count: u32) -> Vec<Input> {
    (0..count).map(|number| Input::item(&number.to_be_bytes())).collect()
}

fn finish_after(key: &Key, alter: impl FnOnce(&mut Vec<u8>)) -> Option<OprfError> {
    let blinded = Blinded::new(inputs(3));
    let mut response = key.answer(&blinded.requests()[0]).unwrap();
    alter(&mut response);
    blinded.finish(&[response], key.public()).err()
}

#[test]
fn a_client_gets_the_publishers_outputs_across_several_requests() {
    let (key, inputs) = (Key::generate(), inputs(ELEMENTS_PER_REQUEST as u32 + 2));
    let blinded = Blinded::new(inputs.clone());
    let responses: Vec<_> = blinded.requests().iter().map(|r| key.answer(r).unwrap()).collect();
    assert_eq!(responses.len(), 2);
    let reread = key.public().secret_from_text(&key.to_secret_text()).unwrap();
    let outputs = blinded.finish(&responses, key.public()).unwrap();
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
        Blinded::new(inputs(1)).finish(&[], key.public()).err(),
        Some(OprfError::ResponseSize)
    );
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
        assert_eq!(key.answer(&request), Err(refusal));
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
        let inputs = list(&vector["Input"]);
        let blinded = inputs.iter().zip(list(&vector["Blind"])).map(|(input, blind)| {
            let blinded =
                VoprfClient::deterministic_blind_unchecked(input, scalar(&blind)).unwrap();
            (blinded.state, blinded.message.serialize().to_vec())
        });
        let (blinds, request): (Vec<_>, Vec<_>) = blinded.unzip();
        assert_eq!(request, list(&vector["BlindedElement"]));

        let nonce = scalar(&list(&vector["Proof"]["r"])[0]);
        let response = evaluate::with_proof(&key, &request.concat(), &nonce).unwrap();
        let expected = [&vector["EvaluationElement"], &vector["Proof"]["proof"]].map(list);
        assert_eq!(response, expected.concat().concat());

        let inputs = inputs.iter().map(Vec::as_slice).collect();
        let outputs = unblind(&inputs, &blinds, &response, key.public().point().unwrap()).unwrap();
        assert!(
            outputs.into_iter().eq(list(&vector["Output"]).iter().map(|o| Output::from_rfc(o)))
        );
    }
}
