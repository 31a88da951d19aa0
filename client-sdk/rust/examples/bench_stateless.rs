//! `bench_stateless CONFIG DATASET FILE CLIENTS`: clients that keep a stateless dataset's server busy.
//!
//! Making a query takes longer than answering it, so all are made first. It then prints `ready`,
//! waits for a line, sends them, prints how many it sent, and checks every record against `FILE`.

use std::error::Error;
use std::fs::File;
use std::os::unix::fs::FileExt;

use futures_util::future::try_join_all;
use quoth_client::{Client, Config};
use quoth_registry::Plan;

const QUERIES: u64 = 32;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [config, dataset, file, clients] = &arguments[..] else {
        return Err("usage: bench_stateless CONFIG DATASET FILE CLIENTS".into());
    };
    let mut config = Config::load(config.as_ref())?;
    // This keeps the connection, so that the server's time is that of the queries alone.
    config.reuse_keys = true;
    let (client, file) = (Client::new(config)?, File::open(file)?);
    let Plan::Lookup(plan) = client.versions(dataset).await?[0].plan().clone() else {
        return Err("the dataset is not one for lookups".into());
    };
    let (table, scheme, (key, _)) = (plan.table(), plan.engine().scheme, plan.generate_key(None)?);
    let mut lookups = Vec::new();
    for index in (1..=QUERIES).map(|nth| nth * table.records() / QUERIES - 1) {
        let keys = [index.to_be_bytes().to_vec()];
        let query = plan.query(&key, plan.schedule(&key, &keys).queries[0])?;
        lookups.push((index, query, table.locate(&keys[0])));
    }
    println!("ready");
    std::io::stdin().read_line(&mut String::new())?;

    let ask_in_turn = async |share: &[(_, (Vec<u8>, _), _)]| {
        let mut verified = Vec::new();
        for (_, (query, _), _) in share {
            verified.push(
                client.exchange_in(scheme, dataset, None, Vec::new(), vec![query.clone()]).await?,
            );
        }
        Ok::<_, quoth_client::Error>(verified)
    };
    let shares = lookups.chunks(lookups.len() / clients.parse::<usize>()?);
    let verified = try_join_all(shares.map(ask_in_turn)).await?;
    println!("{QUERIES}");

    let mut record = vec![0; (file.metadata()?.len() / table.records()) as usize];
    for ((index, (_, secrets), location), verified) in lookups.iter().zip(verified.iter().flatten())
    {
        let opening =
            plan.open(&key, secrets, location.shard, &verified.replies()[location.shard][0])?;
        let start = index * record.len() as u64;
        file.read_exact_at(&mut record, start)?;
        if table.extract(location, &opening.rows).as_ref() != Some(&record) {
            return Err(format!("record {index} came back wrong").into());
        }
    }
    Ok(())
}
