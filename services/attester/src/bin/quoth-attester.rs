//! The attester of an ordinary node.

fn main() -> anyhow::Result<()> {
    quoth_attester::sidecar::main()
}
