//! Serves private lookups. All the cryptography is in the enclave, and none of this is trusted.

#[derive(clap::Args)]
struct Pir {}

impl quoth_host::Scheme for Pir {
    const NAME: &str = quoth_pir::SCHEME;
}

fn main() -> anyhow::Result<()> {
    quoth_host::main::<Pir>()
}
