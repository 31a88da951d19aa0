//! `quoth eval`

mod inputs;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use quoth_client::{Client, Config, Evaluated, Level, Proof};
use quoth_client_json::Outputs;
use quoth_language::{Field, Kind};
use quoth_printable::escape;
use quoth_registry::CircuitPlan;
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
    /// Write a bundle of the exchange, for `quoth verify` and `quoth replay`. It holds no input and no output.
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
}

#[derive(Serialize)]
struct Line<'a> {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    kept: BTreeMap<&'a String, &'a String>,
    outputs: Outputs<'a>,
    version: u64,
    level: Level,
    proven: bool,
    revealed_bits: u32,
    key_shared: bool,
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
    let inputs::Table { inputs, kept } = match &arguments.file {
        Some(file) => inputs::read(file, plan.circuit(), &arguments.table)
            .with_context(|| file.display().to_string())?,
        None => inputs::from_arguments(plan.circuit(), &arguments.input)?,
    };
    let Evaluated { outputs, proof, .. } = match &arguments.save {
        Some(path) => evidence::save(path, client.eval_numbers_and_save(name, &inputs)),
        None => block_on(client.eval_numbers(name, &inputs)),
    }?;

    // An earlier version may have answered.
    let plan = proof.dataset.circuit().context("the version that answered is not a circuit")?;
    let (keep, Proof { level, proven, revealed_bits, key_shared, .. }) =
        (&arguments.table.keep, &proof);
    let row = |kept: &[String], cell: &dyn Fn(&Field) -> String| {
        let kept = kept.iter().map(|text| escape(text));
        kept.chain(plan.circuit().program.output_fields().map(cell)).collect::<Vec<_>>().join("\t")
    };
    if !arguments.json {
        output::print(&row(keep, &|field| field.name.clone()))?;
    }
    for (numbers, kept) in outputs.iter().zip(&kept) {
        let cell = |field: &Field| {
            numbers[&field.name]
                .iter()
                .map(|&it| field.kind.format(it))
                .collect::<Vec<_>>()
                .join(" ")
        };
        output::print(&match arguments.json {
            true => output::json(&Line {
                kept: keep.iter().zip(kept).collect(),
                outputs: Outputs(&proof, numbers),
                version: proof.version(),
                level: *level,
                proven: *proven,
                revealed_bits: *revealed_bits,
                key_shared: *key_shared,
            }),
            false => row(kept, &cell),
        })?;
    }
    if arguments.explain {
        output::explain(output::BEFORE_DECRYPTING, &proof);
    } else if *key_shared && !arguments.json {
        eprintln!("{}", output::KEY_SHARED);
    }
    Ok(())
}

/// Its inputs and outputs, and for BFV all that it takes to make a query with other software.
fn description(plan: &CircuitPlan, version: u64) -> serde_json::Value {
    let (circuit, program) = (plan.circuit(), &plan.circuit().program);
    let field = |it: &Field| {
        let decimals = if let Kind::Fixed(places) = it.kind { Some(places) } else { None };
        json!({ "name": it.name, "length": it.length, "decimals": decimals, "range": it.range })
    };
    let mut description = json!({
        "version": version,
        "engine": plan.scheme_and_shards().0,
        "keyed": plan.is_keyed(),
        "circuit": circuit.text,
        "inputs": program.input_fields().map(field).collect::<Vec<_>>(),
        "outputs": program.output_fields().map(field).collect::<Vec<_>>(),
        "modular": program.modular.is_some(),
        "bounds": circuit.bounds().collect::<BTreeMap<_, _>>(),
        "evaluations_per_query": plan.cost().batch,
        "queries_per_call": plan.sizes().queries_per_call,
    });
    let Some(bfv) = plan.bfv() else { return description };
    for (name, value) in [
        ("degree", json!(bfv.settings().degree)),
        ("primes", json!(bfv.settings().primes)),
        ("plain_modulus", json!(bfv.parameters().plain_modulus())),
        ("stages", json!(bfv.stages())),
        ("slots", json!(bfv.slots())),
        ("stride", json!(bfv.stride())),
        ("relinearises", json!(bfv.relinearises())),
        ("galois_elements", json!(bfv.galois_elements())),
    ] {
        description[name] = value;
    }
    for (index, (first_slot, digits)) in bfv.output_places().enumerate() {
        description["outputs"][index]["first_slot"] = first_slot.into();
        description["outputs"][index]["digits_to_round"] = digits.into();
    }
    description
}
