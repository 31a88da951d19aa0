//! A software TPM with an endorsement certificate from a maker of its own.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use quoth_enrol::Authorities;

use super::child::{self, Children};
use crate::exit::unavailable;

/// Each command to a software TPM leaves a port in TIME_WAIT, so after a busy minute few pairs are free.
const PORT_DRAWS: usize = 10_000;
const START_ATTEMPTS: usize = 20;
const START_POLLS: usize = 1000;
const PID_FILE: &str = "pid";

/// The settings with which `swtpm_setup` makes a certificate authority and has it certify the TPM.
const SETUP: &str = "create_certs_tool=swtpm_localca\ncreate_certs_tool_config=localca.conf\n\
    create_certs_tool_options=localca.options\n";
const LOCAL_CA: &str =
    "statedir=ca\nsigningkey=ca/signkey.pem\nissuercert=ca/issuercert.pem\ncertserial=ca/serial\n";
const LOCAL_CA_OPTIONS: &str =
    "--platform-manufacturer Quoth\n--platform-version 1\n--platform-model dev\n";

pub struct SoftwareTpm {
    pub tcti: String,
    pub authorities: Authorities,
}

pub fn start(children: &mut Children, dir: &Path) -> Result<SoftwareTpm> {
    if !dir.exists() {
        manufacture(dir)?;
    }
    let read = |name: &str| {
        fs::read(dir.join(name)).with_context(|| format!("cannot read {name} in {}", dir.display()))
    };
    let authorities = Authorities::from_pem(
        &read("ca/swtpm-localca-rootca-cert.pem")?,
        &read("ca/issuercert.pem")?,
    )?;
    // Another program may take a port between our finding it free and swtpm's binding it.
    for port in (0..PORT_DRAWS).filter_map(|_| free_port_pair()).take(START_ATTEMPTS) {
        if listen(children, dir, port)? {
            let tcti = format!("swtpm:host=127.0.0.1,port={port}");
            fs::write(dir.join("tcti"), &tcti)?;
            return Ok(SoftwareTpm { tcti, authorities });
        }
    }
    Err(unavailable(format!("swtpm did not start; see {}", dir.join("swtpm.log").display())))
}

/// Works in a scratch folder, so that an interrupted run leaves no half-made TPM. All paths are
/// relative, since swtpm's options cannot hold a comma or a space.
fn manufacture(dir: &Path) -> Result<()> {
    let scratch = tempfile::tempdir_in(dir.parent().unwrap_or(dir))?;
    fs::write(scratch.path().join("localca.conf"), LOCAL_CA)?;
    fs::write(scratch.path().join("localca.options"), LOCAL_CA_OPTIONS)?;
    fs::write(scratch.path().join("setup.conf"), SETUP)?;
    for folder in ["ca", "state"] {
        fs::create_dir(scratch.path().join(folder))?;
    }
    let output = Command::new("swtpm_setup")
        .args(["--tpm2", "--tpmstate", "state", "--config", "setup.conf"])
        .args(["--create-ek-cert", "--pcr-banks", "sha256"])
        .current_dir(scratch.path())
        .output()
        .map_err(|error| {
            unavailable(format!("cannot run swtpm_setup ({error}); install swtpm and swtpm-tools"))
        })?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        return Err(unavailable(format!("swtpm_setup failed:\n{said}")));
    }
    Ok(fs::rename(scratch.keep(), dir)?)
}

/// swtpm's clients expect its control port right after its command port.
fn free_port_pair() -> Option<u16> {
    let first = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).ok()?;
    let port = first.local_addr().ok()?.port();
    TcpListener::bind((Ipv4Addr::LOCALHOST, port.checked_add(1)?)).ok().map(|_| port)
}

fn listen(children: &mut Children, dir: &Path, port: u16) -> Result<bool> {
    let socket = |port| format!("type=tcp,bindaddr=127.0.0.1,port={port}");
    fs::remove_file(dir.join(PID_FILE)).ok();
    let mut swtpm = child::command("swtpm")
        .args(["socket", "--tpm2", "--tpmstate", "dir=state"])
        .args(["--flags", "not-need-init,startup-clear", "--pid", &format!("file={PID_FILE}")])
        .args(["--server", &socket(port), "--ctrl", &socket(port + 1)])
        .current_dir(dir)
        .stdout(Stdio::null())
        .stderr(fs::File::create(dir.join("swtpm.log"))?)
        .spawn()
        .map_err(|error| {
            unavailable(format!("cannot run setpriv ({error}); install util-linux"))
        })?;
    // swtpm writes that file once it holds both ports, so whatever answers on them is ours.
    for _ in 0..START_POLLS {
        if swtpm.try_wait()?.is_some() {
            return Ok(false);
        }
        if dir.join(PID_FILE).exists() {
            break;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    children.adopt("swtpm", swtpm);
    Ok(true)
}
