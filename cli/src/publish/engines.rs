//! What `quoth plan` says of the choice between engines.

use std::io;

use bytesize::ByteSize;
use quoth_publish::{Content, Cost, Options};
use quoth_registry::Engines;

use crate::output;

/// What one engine would cost for a file.
#[derive(serde::Serialize)]
pub struct Offer {
    engine: &'static str,
    #[serde(skip)]
    advice: String,
    #[serde(flatten)]
    cost: Cost,
}

/// The engines that suit the options and can hold the file, or nothing if that leaves no choice.
pub fn offers(source: &Options, content: &Content, chosen: &Cost) -> Vec<Offer> {
    let offers = Engines::BUILT_IN.iter().filter(|it| source.suit(it)).filter_map(|engine| {
        let cost = match engine.scheme == source.engine().scheme {
            true => chosen.clone(),
            false => source.cost(engine, content).ok()?,
        };
        let advice = match engine.lookup {
            Some(engine) => engine.advice.to_owned(),
            None => format!(
                "{} asks up to {} items in a query, for the same cost as one.",
                engine.scheme, cost.batch
            ),
        };
        Some(Offer { engine: engine.scheme, advice, cost })
    });
    Some(offers.collect::<Vec<_>>()).filter(|offers| offers.len() > 1).unwrap_or_default()
}

pub fn print_trade(offers: &[Offer], partitions: u32) -> io::Result<()> {
    if offers.is_empty() {
        return Ok(());
    }
    let line = |[engine, cells @ ..]: [String; 7]| {
        output::print(&format!("{engine:<10}{}", cells.map(|cell| format!("{cell:>12}")).concat()))
    };
    output::print("\nwith each --engine, for one key and all shards together:")?;
    line(["", "shards", "memory", "keys, once", "up", "down", "one core"].map(String::from))?;
    for Offer { engine, cost, .. } in offers {
        let in_all = |bytes: usize| ByteSize((cost.shards * bytes) as u64).to_string();
        line([
            engine.to_string(),
            cost.shards.to_string(),
            ByteSize(cost.shards as u64 * cost.memory_for(partitions)).to_string(),
            ByteSize(cost.keys_bytes as u64).to_string(),
            in_all(cost.query_bytes),
            in_all(cost.reply_bytes),
            format!("{:.0} ms", (cost.shards as f64 * cost.seconds * 1000.0).ceil()),
        ])?;
    }
    offers.iter().try_for_each(|offer| output::print(&offer.advice))
}
