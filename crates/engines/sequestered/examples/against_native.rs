//! Times the example circuits against the same functions in ordinary Rust, for `bench/keyed.py`.
//!
//! `against_native FOLDER` prints each one's name, and the seconds that an evaluation takes in the
//! engine and natively. The engine's time includes decrypting the inputs and encrypting the outputs.

use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};

use quoth_language::{Field, Kind, Number, Source};
use quoth_sequestered::{Client, Evaluator, Plan};

/// Enough different inputs that the native code's branches cannot be learnt.
const QUERIES: usize = 16;
/// A shared machine's speed drifts, so the two sides take turns.
const TURNS: u32 = 50;

/// From one evaluation's inputs to its outputs, all in units.
type Native = fn(&[i64], &mut [i64]);

fn loan(inputs: &[i64], outputs: &mut [i64]) {
    let &[income, debt_ratio, years, late] = inputs else { unreachable!() };
    let score = 350 * income - 4250 * debt_ratio + 12_000 * years - 77_500 * late;
    let approved = score >= 125_000 && late < 5;
    outputs.copy_from_slice(&[
        approved.into(),
        score,
        if approved { (3 * income).min(5000) } else { 0 },
    ]);
}

/// Of the plain ways to write it that were tried, this is the quickest.
fn edit_distance(inputs: &[i64], outputs: &mut [i64]) {
    let [a, b] = inputs.as_chunks::<16>().0 else { unreachable!() };
    let mut row: [i32; 17] = std::array::from_fn(|j| j as i32);
    for (i, a) in (1..).zip(a) {
        let from_above: [i32; 16] =
            std::array::from_fn(|j| (row[j] + i32::from(*a != b[j])).min(row[j + 1] + 1));
        row[0] = i;
        for j in 0..16 {
            row[j + 1] = from_above[j].min(row[j] + 1);
        }
    }
    outputs[0] = row[16].into();
}

fn sort(inputs: &[i64], outputs: &mut [i64]) {
    outputs.copy_from_slice(inputs);
    outputs.sort_unstable();
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = std::env::args().nth(1).ok_or("usage: against_native FOLDER")?;
    for (name, native) in
        [("loan", loan as Native), ("edit-distance", edit_distance), ("sort", sort)]
    {
        let (engine, natively) =
            time(&std::fs::read_to_string(format!("{folder}/{name}.circuit"))?, native)?;
        println!("{name} {engine} {natively}");
    }
    Ok(())
}

fn time(text: &str, native: Native) -> Result<(f64, f64), Box<dyn Error>> {
    let (plan, rows) = Plan::build(&Source::parse(text)?)?;
    let (client, evaluator) =
        (Client::generate(plan.clone())?, Evaluator::new(plan.clone(), &rows)?);
    let (program, count, key) =
        (&plan.circuit().program, plan.evaluations_per_query(), client.secret());
    let draw = |_| plan.circuit().check_inputs(&program.input_fields().map(random).collect());
    let inputs = (0..QUERIES * count).map(draw).collect::<Result<Vec<_>, _>>()?;
    let queries = inputs.chunks(count).map(|it| client.query(it)).collect::<Result<Vec<_>, _>>()?;
    let words = inputs.iter().flat_map(|it| it.words().concat()).collect::<Vec<_>>();
    let output_words: usize = program.output_fields().map(|field| field.length).sum();

    let (mut outputs, mut replies) = (vec![0; inputs.len() * output_words], Vec::new());
    let (mut engine, mut natively) = (Duration::ZERO, Duration::ZERO);
    for _ in 0..TURNS {
        let began = Instant::now();
        replies = queries
            .iter()
            .map(|query| evaluator.answer(&key, &[query]))
            .collect::<Result<_, _>>()?;
        engine += began.elapsed();
        let began = Instant::now();
        for (inputs, outputs) in
            words.chunks(words.len() / inputs.len()).zip(outputs.chunks_mut(output_words))
        {
            black_box(native)(inputs, outputs);
        }
        natively += began.elapsed();
    }
    let opened = replies
        .concat()
        .iter()
        .map(|reply| client.open(reply, count))
        .collect::<Result<Vec<_>, _>>()?;
    let mut expected = outputs.into_iter();
    if opened
        .concat()
        .iter()
        .any(|it| *it != plan.circuit().outputs(|_, _| expected.next().unwrap_or(0)))
    {
        return Err("the engine and the native code disagree".into());
    }
    let each = |total: Duration| (total / TURNS).as_secs_f64() / inputs.len() as f64;
    Ok((each(engine), each(natively)))
}

fn random(field: &Field) -> (String, Vec<Number>) {
    let (Kind::Fixed(places), Some(range)) = (field.kind, field.range) else {
        unreachable!("the examples have ranges")
    };
    let [least, most] =
        range.map(|limit| (limit.to_f64() * 10f64.powi(places.into())).round() as i64);
    (
        field.name.clone(),
        (0..field.length).map(|_| field.kind.number(rand::random_range(least..=most))).collect(),
    )
}
