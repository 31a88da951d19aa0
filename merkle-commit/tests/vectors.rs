//! The rules of replay, against the vectors that the log server's tests read too.
//! The first lines of `vectors/rules.txt` explain its format.
#![cfg(feature = "log")]

use std::collections::BTreeMap;

use quoth_merkle_commit::Digest;
use quoth_merkle_commit::log::{Lapse, Refusal, Registry, Role, SigningKey, Statement};

const VECTORS: &str = include_str!("vectors/rules.txt");

// A new statement or role stops this compiling until it has vectors, which the server must then pass.
const _: fn(Statement) = |statement| {
    use Statement::*;
    match statement {
        Grant(grant) => match grant.role {
            Role::PublisherOf(_) | Role::PublisherOfAll | Role::Auditor | Role::Platform { .. } => {
            }
        },
        Manifest(_) | Audit(_) | Release(_) | Platform(_) | Node(_) | Revocation(_) | Reset(_) => {}
    }
};

#[test]
fn clients_replay_entries_as_the_log_server_admits_them() {
    let text = VECTORS.strip_prefix("quoth/v1/rule-vectors\n").unwrap();
    let (prelude, cases) = text.split_once("\ncase ").unwrap();
    for case in cases.split("\ncase ") {
        let (title, steps) = case.split_once('\n').unwrap();
        let mut script = Script::default();
        for line in prelude.lines().chain(steps.lines()) {
            if !line.is_empty() && !line.starts_with('#') {
                script.run(line).unwrap_or_else(|found| panic!("{title}:\n{line}\ngave {found}"));
            }
        }
    }
}

#[derive(Default)]
struct Script {
    values: BTreeMap<String, String>,
    keys: BTreeMap<String, SigningKey>,
    last_hashes: BTreeMap<String, String>,
    registry: Option<Registry>,
}

impl Script {
    fn run(&mut self, line: &str) -> Result<(), &'static str> {
        let line = self.expand(line);
        let [verb, name, rest] = words(&line);
        match verb {
            "let" => self.define(name, rest),
            "key" => {
                let key: SigningKey = rest.parse().unwrap();
                self.define(name, key.public().label());
                self.define(&format!("{name}.key"), key.public());
                self.keys.insert(name.to_owned(), key);
            }
            expected => return self.replay(&self.entry(name, rest), expected),
        }
        Ok(())
    }

    fn define(&mut self, name: &str, value: impl ToString) {
        self.values.insert(name.to_owned(), value.to_string());
    }

    fn expand(&self, line: &str) -> String {
        let Some((before, rest)) = line.split_once("${") else { return line.to_owned() };
        let (name, after) = rest.split_once('}').unwrap();
        [before, &self.values[name], &self.expand(after)].concat()
    }

    fn entry(&self, signer: &str, rest: &str) -> String {
        if signer == "raw" {
            return serde_json::from_str(rest).unwrap();
        }
        let [kind, subject, place, body] = words(rest);
        let last = self.last_hashes.get(subject).map_or("none", String::as_str);
        let (sequence, predecessor) = place.split_once('/').unwrap_or((place, last));
        let origin = &self.values["origin"];
        let lines = ["quoth/v1/entry", origin, kind, subject, sequence, predecessor, body, ""];
        String::from_utf8(self.keys[signer].sign_note(&lines.join("\n")).unwrap()).unwrap()
    }

    /// Works on a copy, since an entry that the server refuses never reaches a client.
    fn replay(&mut self, signed: &str, expected: &str) -> Result<(), &'static str> {
        let empty =
            || Registry::new(self.values["origin"].clone(), self.keys["root"].public().clone());
        let mut registry = self.registry.clone().unwrap_or_else(empty);
        match (expected, outcome(registry.apply(signed.as_bytes()))) {
            ("ok", "ok") => {
                let (text, _) = signed.split_once("\n—").unwrap();
                let subject = text.lines().nth(3).unwrap().to_owned();
                self.last_hashes.insert(subject, Digest::of(text.as_bytes()).to_string());
                self.registry = Some(registry);
                Ok(())
            }
            ("strict", "ok") => Ok(()),
            (_, found) => (found == expected).then_some(()).ok_or(found),
        }
    }
}

fn outcome(result: Result<(), Refusal>) -> &'static str {
    use {Lapse::*, Refusal::*};
    match result {
        Ok(()) => "ok",
        Err(Malformed | RootNotUnderstood | Subject(NotUnderstood)) => "malformed",
        Err(OtherLog) => "other-log",
        Err(Unauthorised) => "unauthorised",
        Err(Subject(Revoked)) => "revoked",
        Err(Subject(Unlisted)) => "unlisted",
        Err(Replayed | Subject(BrokenHistory)) => "out-of-sequence",
        Err(_) => "a refusal that the vectors have no name for",
    }
}

/// The last word is the rest of the line.
fn words<const N: usize>(line: &str) -> [&str; N] {
    line.splitn(N, ' ').collect::<Vec<_>>().try_into().unwrap()
}
