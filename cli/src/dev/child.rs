//! The processes that `quoth dev` runs. None outlives it.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::process::{Pid, Signal, kill_process};

use crate::exit::unavailable;

const STOP_TIMEOUT: Duration = Duration::from_secs(5);

/// Dropping this stops the processes in reverse order, so that none loses one that it depends on.
#[derive(Default)]
pub struct Children(Vec<(&'static str, Child)>);

/// A command that is told to stop even if this process is killed outright.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("setpriv");
    // In a process group of its own, the child is not stopped out of turn by Ctrl-C.
    command.args(["--pdeathsig", "TERM", "--"]).arg(program).stdin(Stdio::null()).process_group(0);
    command
}

/// A command for one of Quoth's own programs, which are all in one folder.
pub fn sibling(name: &str) -> Result<Command> {
    sibling_path(name).map(command)
}

pub fn sibling_path(name: &str) -> Result<PathBuf> {
    let path = std::env::current_exe()?.with_file_name(name);
    if !path.is_file() {
        return Err(unavailable(format!(
            "{} is missing; `make build` puts every program in bin/",
            path.display()
        )));
    }
    Ok(path)
}

impl Children {
    pub fn adopt(&mut self, name: &'static str, child: Child) {
        self.0.push((name, child));
    }

    /// Starts a program, waits for it to print `listening on ADDRESS`, and returns the address.
    pub fn start_listener(&mut self, name: &'static str, mut command: Command) -> Result<String> {
        let spawned = command.stdout(Stdio::piped()).spawn();
        let mut child =
            spawned.map_err(|error| unavailable(format!("cannot start {name}: {error}")))?;
        let line =
            child.stdout.take().and_then(|stdout| BufReader::new(stdout).lines().next()?.ok());
        self.adopt(name, child);
        let address = line.as_deref().and_then(|line| line.strip_prefix("listening on "));
        address.map(str::to_owned).ok_or_else(|| unavailable(format!("{name} did not start")))
    }

    pub fn ensure_running(&mut self) -> Result<()> {
        for (name, child) in &mut self.0 {
            if let Some(status) = child.try_wait()? {
                return Err(unavailable(format!("{name} stopped ({status})")));
            }
        }
        Ok(())
    }
}

impl Drop for Children {
    fn drop(&mut self) {
        for (_, child) in self.0.iter_mut().rev() {
            let (pid, deadline) = (Pid::from_child(child), Instant::now() + STOP_TIMEOUT);
            let mut is_running = || matches!(child.try_wait(), Ok(None));
            // Once a child has been reaped, its id may be someone else's.
            if is_running() {
                kill_process(pid, Signal::TERM).ok();
            }
            while is_running() && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(10));
            }
            child.kill().and_then(|()| child.wait()).ok();
        }
    }
}
