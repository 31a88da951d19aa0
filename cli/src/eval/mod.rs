//! `quoth eval`

mod inputs;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use quoth_circuit::{Field, Plan};
use quoth_client::{Client, Config, Evaluated, Level};
use quoth_client_json::Outputs;
use serde::Serialize;
use serde_json::json;

use crate::{block_on, evidence, output};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("task").args(["file", "input", "describe"]).required(true))]
pub struct Arguments {
    /// The circuit.
    name: String,
    /// A row for each evaluation and a column for each input: CSV, JSON Lines, Parquet or xlsx; `-` is standard input.
    file: Option<PathBuf>,
    /// An input of a single evaluation, such as age=41 or x=1,2,3.
    #[arg(long, value_name = "NAME=NUMBERS")]
    input: Vec<String>,
    /// Evaluate nothing, and print the circuit and its parameters as JSON.
    #[arg(long, conflicts_with_all = ["save", "explain"])]
    describe: bool,
    #[command(flatten)]
    table: inputs::TableOptions,
    /// Print one JSON object for each evaluation.
    #[arg(long)]
    json: bool,
    /// Say what the receipts proved, on standard error.
    #[arg(long)]
    explain: bool,
    /// Write a bundle of the exchange, for `quoth replay`. It holds no input and no output.
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
}

#[derive(Serialize)]
struct Line<'a> {
    outputs: Outputs<'a>,
    version: u64,
    level: Level,
    proven: bool,
    revealed_bits: u32,
}

pub fn run(config: Config, arguments: &Arguments) -> Result<()> {
    let (client, name) = (Client::new(config)?, &arguments.name);
    let versions = block_on(client.versions(name))?;
    let latest = versions.first().context("no version is live")?;
    let plan = latest.circuit().with_context(|| format!("{name} is not a circuit"))?;
    if arguments.describe {
        output::print(&output::json(&description(plan, latest.manifest().version)))?;
        return Ok(());
    }
    let inputs = match &arguments.file {
        Some(file) => inputs::read(file, plan, &arguments.table)
            .with_context(|| file.display().to_string())?,
        None => vec![inputs::from_arguments(&arguments.input)?],
    };
    let Evaluated { outputs, proof, .. } = match &arguments.save {
        Some(path) => evidence::save(path, client.eval_and_save(name, &inputs)),
        None => block_on(client.eval(name, &inputs)),
    }?;

    // An earlier version may have answered.
    let plan = proof.dataset.circuit().context("the version that answered is not a circuit")?;
    let (version, level, proven) = (proof.version(), proof.level, proof.proven);
    let row = |cell: &dyn Fn(&Field) -> String| {
        plan.circuit().outputs().map(cell).collect::<Vec<_>>().join("\t")
    };
    if !arguments.json {
        output::print(&row(&|field| field.name.clone()))?;
    }
    for values in &outputs {
        let cell = |field: &Field| {
            values[&field.name].iter().map(i64::to_string).collect::<Vec<_>>().join(" ")
        };
        output::print(&match arguments.json {
            true => output::json(&Line {
                outputs: Outputs(&proof, values),
                version,
                level,
                proven,
                revealed_bits: proof.revealed_bits,
            }),
            false => row(&cell),
        })?;
    }
    if arguments.explain {
        output::explain(output::BEFORE_DECRYPTING, &proof);
    }
    Ok(())
}

/// All that it takes to make a query with other software.
fn description(plan: &Plan, version: u64) -> serde_json::Value {
    let (circuit, field) =
        (plan.circuit(), |it: &Field| json!({ "name": it.name, "length": it.length }));
    json!({
        "version": version,
        "circuit": circuit.text,
        "inputs": circuit.inputs().map(field).collect::<Vec<_>>(),
        "outputs": circuit.outputs().map(field).collect::<Vec<_>>(),
        "degree": plan.settings().degree,
        "primes": plan.settings().primes,
        "plain_modulus": circuit.modulus,
        "modular": circuit.is_modular,
        "bounds": plan.bounds().collect::<BTreeMap<_, _>>(),
        "slots": circuit.slots,
        "stride": plan.stride(),
        "relinearises": plan.relinearises(),
        "galois_elements": plan.galois_elements(),
        "evaluations_per_query": plan.evaluations_per_query(),
        "queries_per_call": plan.queries_per_call(),
    })
}
