//! Looks up a port's service and checks two passwords, in private. See `examples/README.md`.

use std::time::Duration;

use quoth_client::{Client, Error, Value, within};

#[tokio::main]
async fn main() -> Result<(), Error> {
    let config = std::env::var_os("QUOTH_CONFIG").unwrap_or(".quoth/quoth.toml".into());
    let client = Client::from_config(config)?;

    let answer = within(Duration::from_secs(30), client.get("ports", "443")).await?;
    match &answer.value {
        Some(Value::Text(service)) => println!("port 443 is {service}"),
        Some(other) => println!("port 443 is {other:?}"),
        None => println!("port 443 is not listed"),
    }
    let (proof, node) = (&answer.proof, &answer.proof.receipts[0].node);
    println!("verified: version {}, level {}, node {node}", proof.version(), proof.level);

    let passwords = ["letmein", "correct horse battery staple"];
    let matches = client.intersect("breached", &passwords).await?;
    for (password, membership) in passwords.iter().zip(matches.items) {
        println!("{password}: {}", membership.status());
    }
    Ok(())
}
