//! Serves private lookups. All the cryptography is in the enclave, and none of this is trusted.

fn main() -> anyhow::Result<()> {
    quoth_host::main(quoth_pir::SCHEME)
}
