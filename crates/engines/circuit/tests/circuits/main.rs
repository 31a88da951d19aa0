//! The language on both engines, the checks on manifests and rows, and the bound on noise.

mod agreement;
mod expressions;
mod language;
mod manifests;
mod noise;
mod random;
mod stages;
mod wrap;

use quoth_circuit::{Built, Client, Evaluator};
use quoth_language::{Circuit, CircuitError, InputError, Inputs, Number, Numbers, Source, Values};
use quoth_refresh::Refresher;

/// Statements are separated by semicolons here, to keep the cases short.
fn source(text: &str) -> Result<Source, CircuitError> {
    Source::parse(&text.replace("; ", "\n"))
}

fn try_build(text: &str, may_refresh: bool) -> Result<Built, CircuitError> {
    Built::new(&source(text)?, may_refresh)
}

#[track_caller]
fn build(text: &str) -> Built {
    try_build(text, false).unwrap()
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T, CircuitError>, line: u64, cause: &str) {
    let error =
        outcome.err().unwrap_or_else(|| panic!("it was accepted, and not refused as {cause}"));
    assert!(
        error.line == line && error.cause.contains(cause),
        "{error}, and not line {line}: {cause}"
    );
}

/// Squares and relinearises `x0` this many times, on two lines each after the first.
fn squarings(count: usize) -> String {
    let steps = (1..=count).map(|i| format!("s{i} = square x{}; x{i} = relinearise s{i}; ", i - 1));
    format!("input x0; {}output x{count}", steps.collect::<String>())
}

fn check(circuit: &Circuit, values: &Values) -> Result<(), InputError> {
    circuit.check_inputs(&Number::of_values(values)).map(drop)
}

#[track_caller]
fn checked(circuit: &Circuit, inputs: &[Numbers]) -> Vec<Inputs> {
    inputs.iter().map(|numbers| circuit.check_inputs(numbers).unwrap()).collect()
}

/// Takes a query through every stage and refresh, as a server would.
fn answer(Built { plan, rows, .. }: &Built, client: &Client, mut query: Vec<u8>) -> Vec<u8> {
    let (evaluator, keys) =
        (Evaluator::new(plan.clone(), rows).unwrap(), client.evaluation_keys().unwrap());
    let refresher = Refresher::new(plan.parameters().clone()).unwrap();
    for number in 0..plan.stages() {
        if number > 0 {
            query = refresher.answer(&client.secret(), &[&query]).unwrap().remove(0);
        }
        let stage = evaluator.stage(number).unwrap();
        query = stage
            .answer(&stage.parse_keys(&keys).unwrap(), vec![stage.parse_query(&query).unwrap()])
            .remove(0);
    }
    query
}

#[track_caller]
fn evaluate(built: &Built, inputs: &[Numbers]) -> Vec<Numbers> {
    let client = Client::generate(built.plan.clone()).unwrap();
    let query = client.query(&checked(built.plan.circuit(), inputs)).unwrap();
    client.open(&answer(built, &client, query), inputs.len()).unwrap()
}

#[track_caller]
fn evaluate_whole(built: &Built, inputs: &[Values]) -> Vec<Values> {
    let outputs = evaluate(built, &Vec::from_iter(inputs.iter().map(Number::of_values)));
    outputs.into_iter().map(|numbers| Number::to_values(numbers).unwrap()).collect()
}

type Sequestered = (quoth_sequestered::Plan, Vec<u8>);

fn try_sequester(text: &str) -> Result<Sequestered, CircuitError> {
    quoth_sequestered::Plan::build(&source(text)?)
}

#[track_caller]
fn evaluate_sequestered((plan, rows): &Sequestered, inputs: &[Numbers]) -> Vec<Numbers> {
    let client = quoth_sequestered::Client::generate(plan.clone()).unwrap();
    let evaluator = quoth_sequestered::Evaluator::new(plan.clone(), rows).unwrap();
    let query = client.query(&checked(plan.circuit(), inputs)).unwrap();
    client.open(&evaluator.answer(&client.secret(), &[&query]).unwrap()[0], inputs.len()).unwrap()
}
