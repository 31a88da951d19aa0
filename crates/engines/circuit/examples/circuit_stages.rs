//! Repeats one part of an enclave's work on request, so that `bench/circuit.py` can time it.
//!
//! `circuit_stages CIRCUIT` reads lines of `parse|evaluate|write COUNT`, and answers each.

use std::error::Error;
use std::hint::black_box;

use quoth_circuit::{Built, Client, Evaluator};
use quoth_language::Source;

/// The enclave's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<(), Box<dyn Error>> {
    let circuit = std::env::args().nth(1).ok_or("usage: circuit_stages CIRCUIT")?;
    let built = Built::new(&Source::parse(&std::fs::read_to_string(circuit)?)?, false)?;
    let client = Client::generate(built.plan.clone())?;
    let (evaluator, bytes) = (Evaluator::new(built.plan, &built.rows)?, client.query(&[])?);
    let stage = evaluator.stage(0).expect("a circuit has a stage");
    let keys = stage.parse_keys(&client.evaluation_keys()?)?;
    let query = stage.parse_query(&bytes)?;
    let reply = stage.evaluate(&keys, query.clone());
    for line in std::io::stdin().lines() {
        let line = line?;
        let (part, count) = line.split_once(' ').ok_or("a line is a part and a count")?;
        for _ in 0..count.parse()? {
            match part {
                "parse" => drop(black_box(stage.parse_query(&bytes)?)),
                "evaluate" => drop(black_box(stage.evaluate(&keys, query.clone()))),
                "write" => drop(black_box(stage.write(&reply))),
                _ => return Err("no such part".into()),
            }
        }
        println!("done");
    }
    Ok(())
}
