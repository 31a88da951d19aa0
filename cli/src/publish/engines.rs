//! The choice between the two engines for lookups, and what `quoth plan` says of it.

use std::io;

use bytesize::ByteSize;
use clap::ValueEnum;
use quoth_publish::{Build, Content, Cost, SourceError};
use quoth_sealpir::Batch;

use super::SourceArguments;
use crate::output;

#[derive(Clone, Copy, PartialEq, ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    Sealpir,
    Stateless,
}

/// What one engine would cost for a file.
#[derive(serde::Serialize)]
pub struct Offer {
    engine: Engine,
    #[serde(flatten)]
    cost: Cost,
}

impl Engine {
    pub fn cost(
        self,
        source: &SourceArguments,
        content: &Content,
        batch: Option<Batch>,
    ) -> Result<Cost, SourceError> {
        Ok(match self {
            Self::Sealpir => content.pack_for(batch, source.sizing(), source.dimensions)?.1,
            Self::Stateless => content.pack_stateless(source.sizing())?.1,
        })
    }

    pub fn build(
        self,
        source: &SourceArguments,
        content: &Content,
        batch: Option<Batch>,
    ) -> Result<Build, SourceError> {
        match self {
            Self::Sealpir => {
                content.build(content.pack_for(batch, source.sizing(), source.dimensions)?.0)
            }
            Self::Stateless => content.build_stateless(content.pack_stateless(source.sizing())?.0),
        }
    }
}

/// Both engines, if the options leave a choice and both can hold the file. Otherwise nothing.
pub fn offers(source: &SourceArguments, content: &Content, chosen: &Cost) -> Vec<Offer> {
    if source.needs_sealpir() || source.is_set() {
        return Vec::new();
    }
    let offer = |engine: Engine| match engine == source.engine() {
        true => Some(Offer { engine, cost: chosen.clone() }),
        false => Some(Offer { engine, cost: engine.cost(source, content, None).ok()? }),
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
