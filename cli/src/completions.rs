//! `quoth completions`

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::exit::Exit;
use crate::output;

#[derive(clap::Args)]
pub struct Arguments {
    /// The shell.
    shell: Shell,
}

pub fn run(arguments: &Arguments) -> Result<Exit> {
    // The script is buffered, since the generator panics if its reader goes away.
    let mut script = Vec::new();
    clap_complete::generate(
        arguments.shell,
        &mut crate::Arguments::command(),
        "quoth",
        &mut script,
    );
    output::print(String::from_utf8(script)?.trim_end())?;
    Ok(Exit::Done)
}
