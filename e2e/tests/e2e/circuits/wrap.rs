//! No result wraps around silently, through the real programs.

use quoth_client::{Client, Error};
use quoth_client_core::{Verifier, versions_to_ask};
use quoth_merkle_commit::io::now;
use quoth_publish::CircuitEngine;
use serde_json::json;

use super::{SCORING, build, lab_for_circuits, values};
use crate::support::{Dev, Lab, http};

const APPLICANT: &str =
    "--input age=40 --input debt=0 --input years_employed=0 --input late_payments=0";
const WEIGHTED: &str = "input x\nplain w = 45\ny = multiply_plain x w\noutput y";

#[test]
fn inputs_for_which_a_result_could_wrap_are_refused_before_anything_is_sent() {
    let dev = Dev::start(&[]);
    let published = dev.publish("scoring", SCORING, "--mode circuit").stdout;
    let score = |income| dev.quoth(&format!("eval scoring {APPLICANT} --input income={income}"));
    let metrics = format!("{}/metrics", dev.config().servers.circuit.unwrap());
    let has_answered =
        |count| http(&metrics, None).1.contains(&format!("quoth_quote_batch_size_count {count}\n"));

    assert_eq!(score(100_000).expect(0, "").stdout, "score\n300380\n");
    let refusal = "score could fall outside -8503296 to 8503296";
    score(3_000_000).refused(2, refusal);
    dev.write(
        "table",
        "age,income,debt,years_employed,late_payments\n1,1,1,1,1\n40,3000000,0,0,0\n",
    );
    dev.quoth("eval scoring table").refused(2, "line 3: with these inputs score");
    assert!(has_answered(1));
    assert!(published.contains("weights is from -64 to 64"), "{published}");

    dev.publish("scoring", SCORING.replace("bits 24", "bits 29"), "--mode circuit");
    assert_eq!(score(3_000_000).expect(0, "").stdout, "score\n9000380\n");
    dev.publish("scoring", format!("{SCORING}arithmetic modular"), "--mode circuit --overlap 0");
    assert_eq!(score(3_000_000).expect(0, "").stdout, "score\n-8006213\n");

    dev.publish("weighted", WEIGHTED, "--mode circuit");
    dev.write("heavier", WEIGHTED.replace("45", "65"));
    let audit = dev.quoth("audit weighted heavier").expect(4, "").stdout;
    assert!(audit.contains("the bound on w differs: the file gives 128 where 64"), "{audit}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_circuit_that_takes_no_inputs_at_all_says_so_and_can_still_be_probed() {
    let dev = Dev::start(&[]);
    let text = "input x\nplain w = 200\nd = subtract_plain x w\ny = square d\noutput y";
    let published = dev.publish("distance", text, "--mode circuit").stdout;
    let refusal = Client::new(dev.config()).unwrap().eval("distance", &[values([("x", 0)])]).await;
    assert!(matches!(refusal, Err(Error::BadInput(cause)) if cause.contains("y could")));
    assert!(dev.quoth("probe distance").expect(0, "").stdout.contains("version 1 verified"));
    assert!(published.contains("refuse even zeros"), "{published}");
}

#[test]
fn an_enclave_refuses_inputs_that_are_over_their_published_bound() {
    let lab = lab_for_circuits();
    let (mut manifest, rows) = build(&lab, WEIGHTED, CircuitEngine::Bfv);
    manifest.parameters["bounds"] = json!([44]);
    let refusal = lab.launch(&manifest, 0, &rows).err().unwrap().to_string();
    assert!(refusal.contains("w is over the bound"), "{refusal}");
}

#[test]
fn which_versions_are_asked_does_not_depend_on_the_inputs() {
    let lab = Lab::new();
    for (version, weight) in (1..).zip(["3", "500", "45"]) {
        let (mut manifest, _) = build(&lab, &WEIGHTED.replace("45", weight), CircuitEngine::Bfv);
        (manifest.version, manifest.published_at, manifest.overlap_seconds) =
            (version, now(), 3600);
        lab.list(&manifest);
    }
    let log = lab.verified_log();
    let verifier = Verifier::new(&log, &lab.policy, now()).unwrap();
    let live = verifier.live_versions(&Lab::name("model")).unwrap();
    assert_eq!(live.len(), 3);
    // Version 2 would take 1 and refuse 512, and a server could see which.
    assert!(versions_to_ask(live).iter().map(|it| it.manifest().version).eq([3, 1]));
}

#[test]
fn a_server_cannot_obtain_a_key_by_disowning_a_version_that_needs_none() {
    let (lab, text) = (Lab::new(), "arithmetic modular\ninput x\ny = x ^ 64\noutput y");
    for (version, degree) in [(1, "degree 4096"), (2, "")] {
        let (mut manifest, _) = build(&lab, &format!("{degree}\n{text}"), CircuitEngine::Refresh);
        (manifest.version, manifest.published_at, manifest.overlap_seconds) =
            (version, now(), 3600);
        lab.list(&manifest);
    }
    let log = lab.verified_log();
    let live = Verifier::new(&log, &lab.policy, now())
        .unwrap()
        .live_versions(&Lab::name("model"))
        .unwrap();
    assert!(live.iter().map(|it| it.is_keyed()).eq([false, true]));
    assert_eq!(versions_to_ask(live).len(), 1);
}
