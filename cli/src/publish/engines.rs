//! What `quoth plan` says of the choice between the engines for lookups.

use std::io;

use bytesize::ByteSize;
use clap::ValueEnum;
use quoth_publish::{Content, Cost, Engine, Options};

use crate::output;

/// What one engine would cost for a file.
#[derive(serde::Serialize)]
pub struct Offer {
    engine: Engine,
    #[serde(flatten)]
    cost: Cost,
}

/// Both engines, if the options leave a choice and both can hold the file. Otherwise nothing.
pub fn offers(source: &Options, content: &Content, chosen: &Cost) -> Vec<Offer> {
    if source.needs_sealpir() || source.is_set() {
        return Vec::new();
    }
    let offer = |engine: Engine| match engine == source.engine() {
        true => Some(Offer { engine, cost: chosen.clone() }),
        false => Some(Offer { engine, cost: source.lookup_cost(engine, content).ok()? }),
    };
    [Engine::Sealpir, Engine::Stateless]
        .map(offer)
        .into_iter()
        .collect::<Option<_>>()
        .unwrap_or_default()
}

pub fn print_trade(offers: &[Offer]) -> io::Result<()> {
    if offers.is_empty() {
        return Ok(());
    }
    let line = |[engine, cells @ ..]: [String; 7]| {
        output::print(&format!("{engine:<10}{}", cells.map(|cell| format!("{cell:>12}")).concat()))
    };
    output::print("\nwith either --engine, for one key and all shards together:")?;
    line(["", "shards", "memory", "keys, once", "up", "down", "one core"].map(String::from))?;
    for Offer { engine, cost } in offers {
        let in_all = |bytes: usize| ByteSize((cost.shards * bytes) as u64).to_string();
        line([
            engine.to_possible_value().map(|it| it.get_name().to_owned()).unwrap_or_default(),
            cost.shards.to_string(),
            ByteSize(cost.shards as u64 * cost.memory_bytes).to_string(),
            in_all(cost.keys_bytes),
            in_all(cost.query_bytes),
            in_all(cost.reply_bytes),
            format!("{:.0} ms", (cost.shards as f64 * cost.seconds * 1000.0).ceil()),
        ])?;
    }
    output::print(
        "sealpir, the default, has the standard's 128-bit parameters, and its clients work less.\n\
         stateless rests on its authors' conditional estimate: 131 bits in one cost model, 103 in another.\n\
         Its bound on failed decryption depends on the data, so a server checks it when it loads a shard.",
    )
}
