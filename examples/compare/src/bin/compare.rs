//! `compare DATASET BUNDLE A B [A B]…` prints `less`, `equal` or `greater` for each pair, and saves
//! the evidence. It finds `quoth.toml` through `QUOTH_CONFIG`.

use quoth_client::Client;
use quoth_compare::{BITS, PARAMETERS, SCHEME, check, read_bits, write_bits};
use quoth_enclave::Error;
use tfhe::boolean::prelude::ClientKey;
use tfhe::boolean::server_key::CompressedServerKey;

const USAGE: &str = "usage: compare DATASET BUNDLE A B [A B]…";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [name, bundle, numbers @ ..] = &arguments[..] else { return Err(USAGE.into()) };
    let numbers: Vec<u32> =
        numbers.iter().map(|number| number.parse()).collect::<Result<_, _>>()?;
    let (pairs @ [_, ..], []) = numbers.as_chunks::<2>() else { return Err(USAGE.into()) };

    let config = std::env::var_os("QUOTH_CONFIG").unwrap_or(".quoth/quoth.toml".into());
    let client = Client::from_config(config)?;
    let versions = client.versions(name).await?;
    let manifest = versions[0].manifest();
    check(manifest)?;

    let secret = ClientKey::new(&PARAMETERS);
    let keys = bincode::serialize(&CompressedServerKey::new(&secret))?;
    let bits = |number: u32| (0..BITS).map(move |bit| number >> bit & 1 == 1);
    let query = |pair: &[u32; 2]| {
        write_bits(pair.map(bits).into_iter().flatten().map(|bit| secret.encrypt(bit)))
    };
    let queries = pairs.iter().map(query).collect();

    // Replies exist only in what this returns, and it returns only once their receipts hold.
    let verified = client.exchange_in(SCHEME, name, Some(manifest.version), keys, queries).await?;
    std::fs::write(bundle, verified.bundle().to_bytes())?;
    for reply in &verified.replies()[0] {
        let answer = read_bits(reply, 2)?;
        match (secret.decrypt(&answer[0]), secret.decrypt(&answer[1])) {
            (true, _) => println!("less"),
            (_, true) => println!("equal"),
            _ => println!("greater"),
        }
    }
    let proof = verified.proof();
    eprintln!(
        "verified at level {}, from enclave {}",
        proof.level, proof.receipts[0].receipt.enclave
    );
    Ok(())
}
