//! A child process that a test owns.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};

pub struct Process {
    child: Child,
    /// The first line that it printed.
    pub greeting: String,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut greeting = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut greeting).unwrap();
        Self { child, greeting }
    }

    /// For a program that does not greet.
    pub fn spawn(command: &mut Command) -> Self {
        Self { child: command.spawn().unwrap(), greeting: String::new() }
    }

    /// For a program that greets with `listening on ADDRESS`.
    pub fn address(&self) -> &str {
        self.greeting.strip_prefix("listening on ").expect("the program did not start").trim()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn stop(&mut self, signal: Signal) -> ExitStatus {
        if self.child.try_wait().unwrap().is_none() {
            Self::signal(self.id(), signal);
        }
        self.child.wait().unwrap()
    }

    pub fn signal(id: u32, signal: Signal) {
        kill_process(Pid::from_raw(id as i32).unwrap(), signal).unwrap();
    }

    pub fn signal_if_running(id: u32, signal: Signal) {
        kill_process(Pid::from_raw(id as i32).unwrap(), signal).ok();
    }

    pub fn children_of(parent: u32) -> Vec<u32> {
        let ids = std::fs::read_dir("/proc")
            .unwrap()
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        ids.filter(|&id| Self::status(id, "PPid") == Some(parent.to_string())).collect()
    }

    pub fn is_running(id: u32) -> bool {
        Self::status(id, "State").is_some_and(|state| !state.starts_with('Z'))
    }

    pub fn status(id: u32, field: &str) -> Option<String> {
        let status = std::fs::read_to_string(format!("/proc/{id}/status")).ok()?;
        status
            .lines()
            .find_map(|line| Some(line.strip_prefix(field)?.strip_prefix(':')?.trim().to_owned()))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop(Signal::TERM);
    }
}
