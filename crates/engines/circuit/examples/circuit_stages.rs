//! Repeats one stage of an enclave's work on request, so that `bench/circuit.py` can time it.
//!
//! `circuit_stages CIRCUIT` reads lines of `parse|evaluate|write COUNT`, and answers each.

use std::error::Error;
use std::hint::black_box;

use quoth_circuit::{Client, Evaluator, Source};

/// The enclave's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<(), Box<dyn Error>> {
    let circuit = std::env::args().nth(1).ok_or("usage: circuit_stages CIRCUIT")?;
    let built = Source::parse(&std::fs::read_to_string(circuit)?)?.build();
    let client = Client::generate(built.plan.clone())?;
    let (evaluator, bytes) = (Evaluator::new(built.plan, &built.rows)?, client.query(&[])?);
    let keys = evaluator.parse_keys(&client.evaluation_keys()?)?;
    let query = evaluator.parse_query(&bytes)?;
    let reply = evaluator.evaluate(&keys, query.clone());
    for line in std::io::stdin().lines() {
        let line = line?;
        let (stage, count) = line.split_once(' ').ok_or("a line is a stage and a count")?;
        for _ in 0..count.parse()? {
            match stage {
                "parse" => drop(black_box(evaluator.parse_query(&bytes)?)),
                "evaluate" => drop(black_box(evaluator.evaluate(&keys, query.clone()))),
                "write" => drop(black_box(evaluator.write(&reply))),
                _ => return Err("no such stage".into()),
            }
        }
        println!("done");
    }
    Ok(())
}
