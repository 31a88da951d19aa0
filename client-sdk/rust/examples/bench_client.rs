//! The Rust client of `bench/sdk.py`.

use quoth_client::{Client, Membership, Value};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let client = Client::from_config(std::env::args().nth(1).ok_or("give a quoth.toml")?)?;
    println!("ready");
    for line in std::io::stdin().lines() {
        match line?.split(' ').collect::<Vec<_>>()[..] {
            ["intersect", ref items @ ..] => {
                let matches = client.intersect("set", items).await?.items;
                println!(
                    "{}",
                    matches.iter().filter(|it| matches!(it, Membership::Found(_))).count()
                );
            }
            ["get", key] => {
                let Some(Value::Raw(record)) = client.get("records", key).await?.value else {
                    return Err("there is no such record".into());
                };
                println!("{}", record.iter().map(u8::to_string).collect::<Vec<_>>().join(" "));
            }
            _ => return Err("a line is `get KEY` or `intersect ITEM…`".into()),
        }
    }
    Ok(())
}
