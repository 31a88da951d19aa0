//! A scheme that nothing in Quoth has heard of, from `examples/xor-rows`.

use quoth_client::{Client, Error, VerifyError};
use quoth_merkle_commit::log::Lapse;

use crate::support::{Dev, program};

const OPTIONS: &str = "--scheme xor-rows --record-size 4 --reply-size 4 --batch 2";

#[tokio::test(flavor = "multi_thread")]
async fn an_outside_scheme_is_published_served_verified_audited_and_replayed() {
    let enclave = program("quoth-xor-rows-enclave").display().to_string();
    let dev = Dev::start(&["--enclave", &format!("xor-rows={enclave}")]);
    dev.publish("fruit", "pearplumlime", OPTIONS);
    assert_eq!(dev.quoth("list --json").json()[0]["scheme"], "xor-rows");

    let client = Client::new(dev.config()).unwrap();
    let ask = || {
        client.exchange_in(
            "xor-rows",
            "fruit",
            Some(1),
            Vec::new(),
            vec![vec![0b101], vec![0b111], vec![0b100]],
        )
    };
    let verified = ask().await.unwrap();
    let [a, b, lime] = &verified.replies()[0][..] else { panic!("there were three queries") };
    assert!(a.iter().zip(b).map(|(a, b)| a ^ b).eq(*b"plum") && lime == b"lime");
    assert_eq!(verified.proof().receipts.len(), 2);

    dev.write("bundle", verified.bundle().to_bytes());
    dev.quoth_with(&["replay", "bundle", "--enclave", &enclave]).expect(0, "");
    dev.quoth("audit fruit fruit").expect(0, "");
    dev.write("other", "pearplumkiwi");
    dev.quoth("audit fruit other").expect(4, "");

    dev.write("first", [0b001]);
    dev.write("second", [0b010]);
    // Its replies are the publisher's own bytes, which a SealPIR client must never be handed.
    dev.quoth("exchange fruit --query first --reply reply")
        .refused(2, "these queries are for sealpir");
    dev.quoth("exchange fruit --scheme xor-rows --query first --query second --reply reply")
        .expect(0, "verified");
    assert_eq!(dev.read("reply"), b"pearplum");
    dev.quoth("exchange fruit --scheme xor-rows --query other --reply reply")
        .refused(2, "it must have 1 bytes");
    dev.quoth("get fruit 0").refused(2, "a scheme of its own");
    dev.quoth("probe fruit").refused(2, "a scheme of its own");
    dev.quoth("publish fruit --name odd --scheme xor-rows --record-size 5 --reply-size 5")
        .refused(2, "whole number of rows");
    dev.quoth("publish fruit --name own --scheme circuit --reply-size 4")
        .refused(2, "one of Quoth's own");

    dev.write("parameters", r#"{"mask": 1}"#);
    dev.quoth(&format!("publish fruit --name masked --wait --params parameters {OPTIONS}"))
        .expect(3, "takes no parameters");

    dev.quoth_with(&["revoke", "enclave", &enclave]).expect(0, "");
    assert!(matches!(ask().await, Err(Error::Unverified(VerifyError::Enclave(Lapse::Revoked)))));
}
