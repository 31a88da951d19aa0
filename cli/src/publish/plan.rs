//! `quoth plan`

use std::io;

use anyhow::Result;
use bytesize::ByteSize;
use quoth_client::Config;
use quoth_language::{Circuit, Kind};
use quoth_publish::{Build, Cost, Files, Options, Plan};
use quoth_registry::CircuitPlan;

use super::engines::{self, Offer};
use super::partitioning::{self, Estimate, Partitioning};
use super::reporting::Counts;
use crate::output;
use crate::progress::Stderr;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Options,
    /// Ignored, so that a `publish` command can be tried as it is.
    #[arg(long, hide = true)]
    name: Option<String>,
    /// Print one JSON object.
    #[arg(long)]
    json: bool,
}

#[derive(serde::Serialize)]
struct Report {
    #[serde(flatten)]
    counts: Counts,
    #[serde(flatten)]
    partitioning: Partitioning,
    /// That of one partition, if there are several.
    #[serde(flatten)]
    cost: Cost,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    by_partitions: Vec<Estimate>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    engines: Vec<Offer>,
}

/// It needs no configuration, but fetches a URL under the `ca_file` of one that exists.
pub fn run(config: impl FnOnce() -> Option<Result<Config>>, arguments: Arguments) -> Result<()> {
    let Arguments { mut source, json, .. } = arguments;
    if source.files.iter().any(|file| Files::is_url(file))
        && let Some(config) = config()
    {
        source.roots = config?.tls_roots()?;
    }
    let print_json = |counts, cost, by_partitions, engines| {
        let partitioning = Partitioning::new(source.partitions());
        Ok(output::print(&output::json(&Report {
            counts,
            partitioning,
            cost,
            by_partitions,
            engines,
        }))?)
    };
    if let Some(Build { plan, .. }) = source.build_whole()? {
        if json {
            return print_json(Counts::Only { records: 0 }, plan.cost(), Vec::new(), Vec::new());
        }
        output::print(&whole_contents(&plan))?;
        return Ok(print_plan(&plan)?);
    }
    let (content, cost) = source.estimate(&Stderr)?;
    let engines = engines::offers(&source, &content, &cost);
    let estimates: Vec<_> =
        source.cost_by_partitions(&content, &cost).into_iter().map(Estimate::new).collect();
    if json {
        return print_json(Counts::Read(content.contents()), cost, estimates, engines);
    }
    output::print(&content.summary())?;
    output::print(&output::first_record(&content))?;
    Partitioning::new(source.partitions()).print()?;
    print_cost(&cost)?;
    engines::print_trade(&engines, source.partitions())?;
    Ok(partitioning::print_trade(&estimates)?)
}

/// What a dataset that has no records holds, in words.
pub(super) fn whole_contents(plan: &Plan) -> String {
    match (plan, plan.cost()) {
        (Plan::Circuit(plan), _) => {
            format!("a circuit of {} steps", plan.circuit().program.step_count())
        }
        (_, Cost { rows, row_bytes, .. }) => format!("{rows} rows of {row_bytes} bytes"),
    }
}

pub(super) fn print_plan(plan: &Plan) -> io::Result<()> {
    match plan {
        Plan::Outside(_) => return Ok(()),
        Plan::Circuit(plan) => print_circuit(plan)?,
        Plan::Lookup(_) | Plan::Set(_) => {}
    }
    print_cost(&plan.cost())
}

fn print_circuit(plan: &CircuitPlan) -> io::Result<()> {
    let circuit = plan.circuit();
    if let Some(bfv) = plan.bfv() {
        let stages =
            if bfv.stages() > 1 { format!(", in {} stages", bfv.stages()) } else { String::new() };
        output::print(&format!(
            "degree {} with {} primes{stages}; at worst {:.0} bits of noise budget are left",
            bfv.settings().degree,
            bfv.settings().primes.len(),
            bfv.noise_budgets().fold(f64::INFINITY, f64::min).floor()
        ))?;
    }
    output::print(&range(circuit))?;
    if plan.is_keyed() {
        output::print(
            "an enclave holds each client's key, so it needs sealed nodes, and clients that set allow_keyed_enclaves",
        )?;
    }
    if !circuit.program.plains.is_empty() {
        output::print("clients may learn the server's inputs: they are committed, not hidden")?;
    }
    for (name, bound) in circuit.bounds() {
        output::print(&format!("the log shows that {name} is from -{bound} to {bound}"))?;
    }
    Ok(())
}

fn range(circuit: &Circuit) -> String {
    let (program, largest) = (&circuit.program, circuit.largest_units());
    let has_decimals = program.nodes.iter().any(|node| matches!(node.kind, Kind::Fixed(1..)));
    let units = if has_decimals { " units of their last decimal place" } else { "" };
    let numbers = format!("numbers run from -{largest} to {largest}{units}");
    if program.modular.is_some() {
        return format!("{numbers}, and wrap around");
    }
    if program.has_ranges() {
        return "no result can wrap around, for any inputs within their ranges".into();
    }
    let taken = match circuit.safe_units() {
        Some(safe) => format!("Inputs from -{safe} to {safe}{units} always pass"),
        None => "They may refuse even zeros; declare the inputs' ranges to see why".to_owned(),
    };
    format!("{numbers}, and clients refuse inputs for which a result could wrap around. {taken}")
}

fn print_cost(cost: &Cost) -> io::Result<()> {
    let Cost { shards, rows, row_bytes, batch, .. } = *cost;
    let to_all = |bytes: usize| ByteSize((shards * bytes) as u64);
    output::print(&format!(
        "shards: {shards}, each with {rows} rows of {row_bytes} bytes, in about {} of memory",
        ByteSize(cost.memory_bytes)
    ))?;
    output::print(&format!(
        "a query for {batch}: {} up, after {} of keys; {} down; roughly {:.0} ms of one core for each shard",
        to_all(cost.query_bytes),
        ByteSize(cost.keys_bytes as u64),
        to_all(cost.reply_bytes),
        (cost.seconds * 1000.0).ceil()
    ))
}
