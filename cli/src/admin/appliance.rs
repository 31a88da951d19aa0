//! `quoth appliance`

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use quoth_boot::{EventLog, Image, Pcr, SEALED_PCRS, differing, predict};
use quoth_client::Config;
use quoth_merkle_commit::Name;
use quoth_merkle_commit::io::now;

use super::read_file;
use crate::exit::Mismatch;
use crate::output;
use crate::publisher::verified_log;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Work out and explain a sealed image's PCRs, in the form that `quoth platform add` reads.
    Predict {
        /// The file that `make appliance` made.
        image: PathBuf,
        /// The event log of a boot with the same firmware, from `quoth node inspect --event-log`.
        #[arg(long, value_name = "FILE")]
        reference: Option<PathBuf>,
        /// Also require this platform in the log to have those values.
        #[arg(long, value_name = "NAME", requires = "reference")]
        platform: Option<Name>,
    },
}

pub fn run(config: impl Fn() -> Result<Config>, command: Command) -> Result<()> {
    let Command::Predict { image, reference, platform } = command;
    let (image, reference) = (read_file(&image)?, reference.as_deref().map(read_file).transpose()?);
    let reference = reference.as_deref().map(EventLog::parse).transpose()?;
    let pcrs = predict(&Image::parse(&image)?, reference.as_ref())?;
    if let Some(name) = platform {
        check(&config()?, &name, &pcrs)?;
    }
    for (index, purpose) in SEALED_PCRS {
        let Pcr { value, measurements } = &pcrs[&index];
        output::print(&format!("# PCR {index}: {purpose}"))?;
        for (digest, what) in measurements {
            output::print(&format!("#   {digest} {what}"))?;
        }
        // Any system can reproduce the image's own PCRs, so a list without the firmware's must not
        // be usable as a platform.
        let value = value.map_or("needs --reference".into(), |value| value.to_string());
        output::print(&format!("{index}={value}"))?;
    }
    Ok(())
}

fn check(config: &Config, name: &Name, predicted: &BTreeMap<u8, Pcr>) -> Result<()> {
    let log = verified_log(config)?;
    let listed = log.registry(now())?.platform(name, now());
    let listed = listed.map_err(|lapse| anyhow!("the platform {name} {lapse}"))?;
    let predicted = predicted.iter().filter_map(|(&index, pcr)| Some((index, pcr.value?)));
    let wrong = differing(&listed.entry.sha256_pcrs, &predicted.collect());
    let mismatch = format!("the platform {name} differs from this image in PCRs {wrong:?}");
    ensure!(wrong.is_empty(), Mismatch(mismatch));
    Ok(())
}
