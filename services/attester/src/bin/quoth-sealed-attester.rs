//! The attester as the first and only service of a sealed node.

fn main() -> anyhow::Result<()> {
    quoth_attester::sealed::main()
}
