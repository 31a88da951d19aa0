//! Circuits as a publisher, a client and an auditor use them.

use quoth_client::Client;
use serde_json::json;

use super::{SCORING, values};
use crate::support::Dev;

const APPLICANTS: &str = include_str!("../../../../examples/circuits/applicants.csv");
const SCORES: &str = "score\n658\n155\n1041\n-357\n";

#[test]
fn the_scoring_example_is_published_evaluated_audited_and_replayed() {
    let dev = Dev::start(&[]);
    dev.write("scoring.circuit", SCORING);
    dev.write("applicants.csv", APPLICANTS);
    let publish = || {
        dev.quoth("publish scoring.circuit --name scoring --wait --overlap 0").expect(0, "").stdout
    };
    let scores = || dev.quoth("eval scoring applicants.csv").expect(0, "").stdout;
    assert!(publish().contains("clients may learn the server's inputs"));
    assert!(publish().starts_with("unchanged"));
    assert_eq!(scores(), SCORES);
    assert_eq!(dev.quoth("list --json").json()[0]["mode"], "circuit");
    assert!(dev.quoth("probe scoring").expect(0, "").stdout.contains("verified at level dev"));

    let saved = dev.quoth("eval scoring applicants.csv --json --explain --save bundle");
    let first = saved.expect(0, "Verified before decrypting").json().remove(0);
    assert_eq!(
        first,
        json!({ "outputs": { "score": 658 }, "version": 1, "level": "dev", "proven": false, "revealed_bits": 0, "key_shared": false })
    );
    dev.quoth("verify bundle").expect(0, "proves the exchange");
    dev.quoth("replay bundle").expect(0, "");
    dev.quoth("replay bundle --source scoring.circuit").expect(0, "");
    dev.quoth("audit scoring scoring.circuit").expect(0, "");

    for (old, new, difference) in [
        ("bias = 300", "bias = 301", "bias was published with other numbers"),
        ("add_plain", "subtract_plain", "where `score = add_plain sum1 bias` was published"),
    ] {
        dev.write("scoring.circuit", SCORING.replace(old, new));
        assert!(
            dev.quoth("audit scoring scoring.circuit").expect(4, "").stdout.contains(difference)
        );
        assert!(
            dev.quoth("diff scoring scoring.circuit").expect(0, "").stdout.contains(difference)
        );
        dev.quoth("replay bundle --source scoring.circuit").refused(2, "not the committed data");
    }
    assert!(publish().contains("version 2"));
    assert_eq!(scores(), "score\n58\n-445\n441\n-957\n");
    dev.quoth("rollback scoring --wait --overlap 0").expect(0, "");
    assert_eq!(scores(), SCORES);
}

#[test]
fn bad_circuits_are_refused_with_their_line_and_nothing_is_logged() {
    let dev = Dev::start(&[]);
    let steps = |count, step: &str| {
        (1..=count)
            .map(|i| format!("x{i} = {step}\n").replace('?', &format!("x{}", i - 1)))
            .collect::<String>()
    };
    for (text, cause) in [
        ("\r\ninput x0\r\n\r\ny = add y x0\r\n".to_owned(), "line 4: cyclic"),
        ("input x0\n# comment\ny = relinearise x0\noutput y".to_owned(), "line 3: ill-typed"),
        (
            format!("input x0\n{}output x40", steps(40, "multiply_plain ? 32768")),
            "line 26: too deep",
        ),
        (format!("input x0\n{}", steps(2000, "negate ?")), "line 1002: too large"),
    ] {
        dev.write("bad.circuit", text);
        dev.quoth("publish bad.circuit --name bad").refused(2, &format!("bad.circuit: {cause}"));
    }
    assert_eq!(dev.quoth("list --json").expect(0, "").stdout, "");

    dev.publish("data", "k,v\na,1\n", "");
    dev.write("good.circuit", SCORING);
    dev.quoth("publish good.circuit --name data").refused(2, "give --change-settings");
    dev.quoth("publish good.circuit --name good --key 1").refused(2, "not for circuits");
    dev.quoth("publish good.circuit --name good --memory 1MiB").refused(2, "over --memory");
    dev.quoth("eval data --input x=1").refused(2, "not a circuit");
}

#[test]
fn inputs_come_from_tables_or_arguments_and_bad_ones_are_named() {
    let dev = Dev::start(&[]);
    let circuit = "slots 2\ninput x\ninput k = a, b\ny = multiply x k\noutput y\noutput k[1]";
    dev.publish("times", circuit, "--mode circuit");
    let eval = |table: &str, options: &str| {
        dev.write("table", table);
        dev.quoth(format!("eval times table {options}").trim())
    };
    let expected = "y\tk\n10 -40\t10\n";
    for (table, options) in [
        ("x,a,b\n\"1,-2\",10,20\n", ""),
        ("\u{feff}Title of it\r\n\r\nB;id;X;a\r\n20.0;z;1 -2; 10\r\n;;;\r\n", ""),
        ("1 -2\t10\t20", "--no-header"),
        ("x,a,b\n1 -2,1.000000e+01,2.0E1\n", ""),
        (r#"{"x": [1, -2], "a": 10, "b": 20}"#, ""),
    ] {
        assert_eq!(eval(table, options).expect(0, "").stdout, expected, "{table}");
    }
    assert_eq!(
        dev.quoth("eval times --input x=1,-2 --input a=10 --input b=20").expect(0, "").stdout,
        expected
    );

    for (table, cause) in [
        ("x,a\n1 2,3\n", "\"b\""),
        ("x,a,b\n1 2,3,4\n1,3,4\n", "line 3: the input x has 1 numbers in place of 2"),
        ("x,a,b\n1 2,\"1,000\",4\n", "line 2: the input a has a comma"),
        ("x,a,b\n1 2,1.000,4\n", "line 2: the input a has three digits after a point"),
        ("x,a,b\n1 2,1.2E+03,4\n", "line 2: the input a has an exponent"),
        ("x,a,b\n1 2,$3,4\n", "line 2: the input a is not whole numbers"),
        ("id,x,a,b\nann,,,\nbob,1 2,3,4\n", "line 2: the input"),
        ("x,a,b\n1 2,,4\n", "line 2: the input a has 0 numbers"),
        (
            "x,a,b\n1 2,3,40000\n",
            "line 2: the input b has a number that is not from -32768 to 32768",
        ),
    ] {
        eval(table, "").refused(2, cause);
    }
    for (table, options, kept) in [
        ("x,Id,a,b\n1 -2,007,10,20\n", "--keep id --keep a", "id\ta\ty\tk\n007\t10\t"),
        ("x,id,a,b\n1 -2,\"one\ttwo\n=3\",10,20\n", "--keep id", "id\ty\tk\none\\ttwo\\n=3\t"),
        ("x,A,a,b\n1 -2,z,10,20\n", "--keep A", "A\ty\tk\nz\t"),
        ("x,A,b\n1 -2,10,20\n", "--keep A", "A\ty\tk\n10\t"),
        ("x,id,a,b\n1 -2,,10,20\n", "--keep id", "id\ty\tk\n\t"),
        ("1 -2\tZoë\t10\t20", "--no-header --keep 2", "2\ty\tk\nZoë\t"),
        (
            r#"{"x": [1, -2], "a": 10, "b": 20, "id": 12345678901234567890}"#,
            "--keep id",
            "id\ty\tk\n12345678901234567890\t",
        ),
    ] {
        assert_eq!(
            eval(table, options).expect(0, "").stdout,
            format!("{kept}10 -40\t10\n"),
            "{table}"
        );
    }
    eval("x,a,b\n1 2,3,4\n", "--keep id").refused(2, "\"id\"");
    eval("1 2,3,4\n", "--no-header --keep id").refused(2, "takes a column's number");
    dev.quoth("eval times --input x=1,2 --input a=1").refused(2, "the input b is missing");
    dev.quoth("get times 1").refused(2, "is a circuit");
    dev.quoth("intersect times table").refused(2, "is a circuit");
    dev.quoth("exchange times --scheme circuit --query table --reply reply")
        .refused(2, "bad query");
}

#[tokio::test(flavor = "multi_thread")]
async fn many_evaluations_go_under_one_receipt() {
    let dev = Dev::start(&["--threads", "2"]);
    dev.publish("double", "input x\ny = add x x\noutput y", "--mode circuit");
    let inputs: Vec<_> = (-15_000..15_000).map(|x| values([("x", x)])).collect();
    let evaluated = Client::new(dev.config()).unwrap().eval("double", &inputs).await.unwrap();
    assert!(evaluated.outputs.into_iter().eq((-15_000..15_000).map(|x| values([("y", 2 * x)]))));
    assert_eq!(evaluated.proof.dataset.plan().cost().batch, 4096);
    assert_eq!(evaluated.proof.receipts.len(), 1);

    // Behind a gateway, one URL serves every scheme.
    let mut config = dev.config();
    config.servers.pir = config.servers.circuit.take();
    let evaluated = Client::new(config).unwrap().eval("double", &inputs[..1]).await.unwrap();
    assert_eq!(evaluated.outputs, [values([("y", -30_000)])]);
}
