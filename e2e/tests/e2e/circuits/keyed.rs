//! Refreshes and the sequestered engine, through the real programs.

use quoth_client::{Client, Error, Number, Protocol};
use rustix::process::Signal;
use serde_json::json;

use super::values;
use crate::support::{Dev, Process, eventually, repository};

pub const DEEP: &str =
    "arithmetic modular\ninput x\ny = x\nfor i from 1 to 9\ny = y * x\nend\noutput y";
pub const THRESHOLD: &str = "input x from 0 to 99\nplain limit = 50\ny = x > limit\noutput y";
const ALLOW: [&str; 1] = ["--allow-keyed-enclaves"];

fn example(name: &str) -> String {
    std::fs::read_to_string(repository().join("examples/circuits").join(name)).unwrap()
}

#[test]
fn the_loan_example_is_published_evaluated_verified_and_audited_but_not_replayed() {
    let dev = Dev::start(&ALLOW);
    dev.write("loan.circuit", example("loan.circuit"));
    dev.write("loans.csv", example("loans.csv"));
    dev.quoth("publish loan.circuit --name loan")
        .refused(2, "line 13: a comparison or a choice needs `--engine sequestered`");
    dev.quoth("publish loan.circuit --name loan --engine sequestered --refresh")
        .refused(2, "takes no --refresh");
    let published = dev
        .quoth("publish loan.circuit --name loan --engine sequestered --wait")
        .expect(0, "")
        .stdout;
    assert!(published.contains("clients that set allow_keyed_enclaves"), "{published}");
    assert!(
        dev.quoth("publish loan.circuit --name loan")
            .expect(0, "--engine sequestered")
            .stdout
            .starts_with("unchanged")
    );

    let table = dev
        .quoth("eval loan loans.csv --keep id")
        .expect(0, "the secret key went to an attested enclave")
        .stdout;
    let expected =
        ["id\tapproved\tscore\tlimit", "L-001\t1\t29.1500\t21.75", "L-002\t0\t-36.7000\t0.00"];
    assert_eq!(table.lines().take(3).collect::<Vec<_>>(), expected);
    let saved = dev.quoth("eval loan loans.csv --keep id --json --explain --save bundle");
    assert_eq!(
        saved.expect(0, "released keyed enclave").json()[4],
        json!({
            "kept": { "id": "L-005" }, "outputs": { "approved": 1, "score": 12.5, "limit": 15.0 },
            "version": 1, "level": "dev", "proven": false, "revealed_bits": 0, "key_shared": true,
        })
    );
    dev.quoth("verify bundle").expect(0, "proves the exchange");
    dev.quoth("replay bundle").refused(2, "cannot be replayed");
    dev.quoth("exchange loan --scheme sequestered --query loans.csv --reply reply")
        .refused(2, "only a client's own evaluations");
    dev.quoth("audit loan loan.circuit").expect(0, "");
    dev.write("other", example("loan.circuit").replace("= 12.5", "= 12.6"));
    assert!(
        dev.quoth("audit loan other")
            .expect(4, "")
            .stdout
            .contains("threshold was published with other numbers")
    );

    for (row, cause) in [
        ("500.1;0.5", "line 2: the input income has a number that is not from 0.0 to 500.0"),
        ("50;0.255", "line 2: the input debt_ratio takes only numbers with 2 decimal places"),
        ("50;0,25", "line 2: the input debt_ratio has a comma"),
        ("50;25%", "line 2: the input debt_ratio is not numbers with 2 decimal places"),
        ("72.500;0.25", "line 2: the input income has three digits after a point"),
    ] {
        dev.write("table", format!("income;debt_ratio;years_employed;late_payments\n{row};1;1\n"));
        dev.quoth("eval loan table").refused(2, cause);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hundred_products_go_through_refreshes_under_one_chain_of_receipts() {
    let dev = Dev::start(&ALLOW);
    let text = DEEP.replace("to 9", "to 100");
    dev.write("deep.circuit", &text);
    dev.quoth("publish deep.circuit --name power").refused(2, "`--refresh` lifts this limit");
    let published = dev.publish("power", &text, "--mode circuit --refresh").stdout;
    assert!(published.contains("degree 8192 with 5 primes, in 34 stages"), "{published}");
    assert!(
        dev.quoth("publish deep.circuit --name power")
            .expect(0, "--refresh")
            .stdout
            .starts_with("unchanged")
    );
    dev.quoth("audit power deep.circuit").expect(0, "");

    let mut config = dev.config();
    config.protocol = Protocol::Rest;
    let client = Client::new(config).unwrap();
    let saved =
        client.eval_and_save("power", &[values([("x", 3)]), values([("x", -1)])]).await.unwrap();
    let evaluated = saved.outcome.unwrap();
    let power = (0..101).fold(1, |power, _| power * 3 % 65537);
    assert_eq!(
        evaluated.outputs,
        [values([("y", power - 65537 * i64::from(power > 32768))]), values([("y", -1)])]
    );
    assert!(evaluated.proof.key_shared);
    assert!(
        evaluated.proof.receipts.iter().map(|it| it.is_keyed).eq((0..67).map(|it| it % 2 == 1))
    );
    assert_eq!(client.verify(saved.bundle).unwrap().proof().receipts.len(), 67);

    // Clients that have not allowed keyed enclaves would stop working, or start to.
    dev.write("deep.circuit", DEEP.replace("to 9", "to 2"));
    dev.quoth("publish deep.circuit --name power")
        .refused(2, "was circuit with a keyed enclave, and would be circuit");
}

#[tokio::test(flavor = "multi_thread")]
async fn many_clients_share_the_pool_and_each_gets_its_own_answers() {
    let dev = Dev::start(&[ALLOW[0], "--threads=2"]);
    dev.publish("deep", DEEP, "--mode circuit --refresh");
    let client = Client::new(dev.config()).unwrap();
    let ask =
        async |x: i64| client.eval("deep", &[values([("x", x)])]).await.unwrap().outputs[0]["y"][0];
    let answers = futures_util::future::join_all([-2, -1, 0, 1, 2, 2, -2, 0].map(ask)).await;
    assert_eq!(answers, [1024, 1, 0, 1, 1024, 1024, 1024, 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn whole_numbers_are_not_asked_of_a_circuit_that_gives_decimals() {
    let dev = Dev::start(&[]);
    dev.publish("half", "input x\ny = x / 2\noutput y", "--mode circuit");
    let client = Client::new(dev.config()).unwrap();
    let refusal = client.eval("half", &[values([("x", 3)])]).await;
    assert!(matches!(refusal, Err(Error::BadInput(cause)) if cause.contains("eval_numbers")));
    let evaluated =
        client.eval_numbers("half", &[Number::of_values(&values([("x", 3)]))]).await.unwrap();
    assert_eq!(
        (&evaluated.outputs[0]["y"][..], evaluated.proof.key_shared),
        (&[Number::Real(1.5)][..], false)
    );
}

#[test]
fn a_keyed_enclave_that_dies_is_started_again() {
    let dev = Dev::start(&ALLOW);
    dev.publish("deep", DEEP, "--mode circuit --refresh");
    // The enclaves are the attester's children, and the one that refreshes is launched second.
    let enclaves =
        Process::children_of(dev.process.id()).into_iter().flat_map(Process::children_of);
    let [_, refresher] = Vec::from_iter(enclaves)[..] else { panic!("there are not two enclaves") };
    Process::signal(refresher, Signal::KILL);
    eventually("it answers again", || dev.quoth("eval deep --input x=2").stdout == "y\n1024\n");
}
