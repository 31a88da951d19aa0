//! No result wraps around silently, through the real programs.

use quoth_client::{Client, Error};
use quoth_client_core::{Evaluation, Verifier};
use quoth_merkle_commit::io::now;
use quoth_publish::{Build, Rows};
use serde_json::json;

use super::{SCORING, lab_for_circuits, values};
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
    let refusal = "the output score could fall outside -8503296 to 8503296";
    score(3_000_000).refused(2, refusal);
    dev.write(
        "table",
        "age,income,debt,years_employed,late_payments\n1,1,1,1,1\n40,3000000,0,0,0\n",
    );
    dev.quoth("eval scoring table").refused(2, "line 3: with these inputs the output score");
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
    assert!(matches!(refusal, Err(Error::BadInput(cause)) if cause.contains("the output y could")));
    assert!(dev.quoth("probe distance").expect(0, "").stdout.contains("version 1 verified"));
    assert!(published.contains("refuse even zeros"), "{published}");
}

fn build(lab: &Lab, text: &str) -> Build {
    lab.dev.write("text", text);
    Build::circuit(&lab.dev.path("text")).unwrap()
}

#[test]
fn an_enclave_refuses_inputs_that_are_over_their_published_bound() {
    let lab = lab_for_circuits();
    let build = build(&lab, WEIGHTED);
    let [Rows::InMemory(rows)] = &build.shards[..] else { panic!("a circuit has one shard") };
    let mut manifest = build.manifest(Lab::name("model"), 1);
    manifest.parameters["bounds"] = json!([44]);
    let refusal = lab.launch(&manifest, 0, rows).err().unwrap().to_string();
    assert!(refusal.contains("w is over the bound"), "{refusal}");
}

#[test]
fn which_versions_are_asked_does_not_depend_on_the_inputs() {
    let lab = Lab::new();
    for (version, weight) in (1..).zip(["3", "500", "45"]) {
        let build = build(&lab, &WEIGHTED.replace("45", weight));
        let mut manifest = build.manifest(Lab::name("model"), version);
        (manifest.published_at, manifest.overlap_seconds) = (now(), 3600);
        lab.list(&manifest);
    }
    let log = lab.verified_log();
    let verifier = Verifier::new(&log, &lab.policy, now()).unwrap();
    let live = verifier.live_versions(&Lab::name("model")).unwrap();
    assert_eq!(live.len(), 3);
    // Version 2 would take 1 and refuse 512, and a server could see which.
    assert!(Evaluation::versions_to_ask(live).iter().map(|it| it.manifest().version).eq([3, 1]));
}
