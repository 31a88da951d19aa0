//! The log server's rules, in a process of their own.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use quoth_merkle_commit::Digest;
use quoth_merkle_commit::log::Limits;

use crate::history::{NOW, ORIGIN, root};

const SOURCE: &str = "./server/internal/rules/rules-oracle";

pub struct Oracle {
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl Oracle {
    pub fn start() -> Self {
        // Built as the Makefile builds Go, so that its compiled packages are used.
        let mut go = Command::new("go");
        go.args(["run", "-trimpath", SOURCE]).env("CGO_ENABLED", "0");
        let process = go.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut process = process.expect("Go must be on the PATH");
        Self { answers: BufReader::new(process.stdout.take().unwrap()), process }
    }

    /// Starts an empty log.
    pub fn begin(&mut self, Limits { budget, log }: Limits) {
        let limits = format!("{} {} {} {}", budget.entries, budget.bytes, log.entries, log.bytes);
        assert_eq!(self.ask(format!("start {ORIGIN} {} {limits}\n", root())), "ok");
    }

    pub fn admit(&mut self, signed: &[u8]) -> String {
        self.ask(format!("admit {NOW} {}\n", hex::encode(signed)))
    }

    pub fn replay(&mut self, signed: &[u8]) -> String {
        self.ask(format!("replay {}\n", hex::encode(signed)))
    }

    pub fn state_root(&mut self) -> Digest {
        self.ask("state\n".into()).parse().unwrap()
    }

    /// Has it carry on from a snapshot, as a witness does.
    pub fn restart(&mut self) {
        assert_eq!(self.ask("restart\n".into()), "ok");
    }

    fn ask(&mut self, line: String) -> String {
        self.process.stdin.as_mut().unwrap().write_all(line.as_bytes()).unwrap();
        let answer = self.answers.by_ref().lines().next();
        answer.unwrap_or_else(|| panic!("the oracle died of {line}")).unwrap()
    }
}

impl Drop for Oracle {
    /// Waiting closes its input, which ends it.
    fn drop(&mut self) {
        self.process.wait().ok();
    }
}
