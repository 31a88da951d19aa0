//! The attester as process 1 of a sealed node, where nothing else runs but its enclaves.
//!
//! If this process ends, for any reason, the kernel panics and the machine reboots.

mod dhcp;
mod interface;
mod machine;
mod pending;
mod port;

use std::net::{Ipv4Addr, TcpListener};
use std::thread;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use crate::programs::Programs;
use crate::session::Node;
use crate::signer::Signer;
use crate::{memory, tpm};

const PORT: u16 = 7879;
/// The PCRs that `quoth appliance predict` works out.
const PCRS: &str = "0,2,4,7,9,11,12,13";

/// Returns only if the node cannot go on, with the reason.
pub fn main() -> Result<()> {
    ensure!(
        rustix::process::getpid().is_init() && std::env::args().eq(["/init"]),
        "this program is the /init of a sealed image; elsewhere, run quoth-attester"
    );
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).init();
    memory::share_one_heap();

    let booted = machine::boot()?;
    let (interface, client, lease) = dhcp::configure_first(booted.interfaces)?;
    machine::seal()?;

    // The defaults are part of the measured image, like everything else here.
    let settings = tpm::Settings::parse_from(["/init", "--tcti", machine::TPM, "--pcrs", PCRS]);
    let signer = Signer::start(settings)?;
    let programs = Programs::in_folder("/enclaves").context("cannot read the enclaves")?;
    let node = Node::new(signer, programs);
    let listener = TcpListener::bind((Ipv4Addr::UNSPECIFIED, PORT))?;
    tracing::info!("sealed, and listening on {}:{PORT} of {}", lease.address, interface.name);
    thread::spawn(move || port::accept_forever(&node, &listener, &booted.event_log));
    Err(client.renew_forever(lease))
}
