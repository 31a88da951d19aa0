//! The rules of replay and of admission, against the vectors that the log server's tests read too.
//! The first lines of each file in `vectors` explain its format.
#![cfg(feature = "log")]

use std::collections::BTreeMap;

use quoth_merkle_commit::Digest;
use quoth_merkle_commit::log::{
    Lapse, Limits, Objection, Refusal, Registry, Role, Room, SigningKey, Statement,
};

const REPLAY: &str = include_str!("vectors/rules.txt");
const ADMISSION: &str = include_str!("vectors/admission.txt");
const NOW: u64 = 1000;

// A new statement or role stops this compiling until it has vectors, which the server must then pass.
const _: fn(Statement) = |statement| {
    use Statement::*;
    match statement {
        Grant(grant) => match grant.role {
            Role::PublisherOf(_) | Role::PublisherOfAll | Role::Auditor | Role::Platform { .. } => {
            }
        },
        Manifest(_) | Retirement(_) | Audit(_) | Release(_) | Platform(_) | Node(_)
        | Revocation(_) | Reset(_) => {}
    }
};

#[test]
fn clients_replay_entries_as_the_log_server_admits_them() {
    let (prelude, cases) = prelude_and_cases(REPLAY);
    run_cases(prelude, cases, false);
}

#[test]
fn writers_admit_entries_as_the_log_server_does() {
    let ((prelude, _), (more, cases)) = (prelude_and_cases(REPLAY), prelude_and_cases(ADMISSION));
    run_cases(&[prelude, more].concat(), cases, true);
}

fn prelude_and_cases(file: &str) -> (&str, &str) {
    file.strip_prefix("quoth/v1/rule-vectors\n").unwrap().split_once("\ncase ").unwrap()
}

fn run_cases(prelude: &str, cases: &str, is_writer: bool) {
    for case in cases.split("\ncase ") {
        let (title, steps) = case.split_once('\n').unwrap();
        let mut script = Script { is_writer, ..Script::default() };
        for line in prelude.lines().chain(steps.lines()) {
            if !line.is_empty() && !line.starts_with('#') {
                script.run(line).unwrap_or_else(|found| panic!("{title}:\n{line}\ngave {found}"));
            }
        }
    }
}

#[derive(Default)]
struct Script {
    is_writer: bool,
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
            "repeat" => {
                let [times, text] = words(rest);
                self.define(name, text.repeat(times.parse().unwrap()));
            }
            "limits" => {
                let [a, b, c, d] = words(rest).map(|number| number.parse().unwrap());
                let (budget, log) = (Room { entries: a, bytes: b }, Room { entries: c, bytes: d });
                let limits = Limits { budget, log };
                assert!(name != "default" || limits == Limits::default());
                self.registry = Some(self.empty(limits));
                self.last_hashes.clear();
            }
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

    fn empty(&self, limits: Limits) -> Registry {
        let (origin, root) = (self.values["origin"].clone(), self.keys["root"].public().clone());
        Registry::with_limits(origin, root, limits)
    }

    /// Works on a copy, since an entry that the server refuses never reaches a client.
    fn replay(&mut self, signed: &str, expected: &str) -> Result<(), &'static str> {
        let mut registry = self.registry.clone().unwrap_or_else(|| self.empty(Limits::default()));
        let verdict = if self.is_writer && !matches!(expected, "logged" | "skipped") {
            registry.admit(signed.as_bytes(), NOW)
        } else {
            registry.apply(signed.as_bytes()).map_err(Objection::Refused)
        };
        match (expected, outcome(verdict)) {
            ("ok" | "logged", "ok") | ("skipped", "malformed") => {
                let (text, _) = signed.split_once("\n—").unwrap();
                let subject = text.lines().nth(3).unwrap().to_owned();
                self.last_hashes.insert(subject, Digest::of(text.as_bytes()).to_string());
                self.define("body", Digest::of(text.lines().last().unwrap().as_bytes()));
                self.registry = Some(registry);
                Ok(())
            }
            ("strict", found) if found == if self.is_writer { "padded" } else { "ok" } => Ok(()),
            ("disabled", "malformed") => Ok(()),
            (_, found) => (found == expected).then_some(()).ok_or(found),
        }
    }
}

fn outcome(result: Result<(), Objection>) -> &'static str {
    use {Lapse::*, Objection::*, Refusal::*};
    match result {
        Ok(()) => "ok",
        Err(Refused(Malformed | RootNotUnderstood | Subject(NotUnderstood))) => "malformed",
        Err(Refused(OtherLog)) => "other-log",
        Err(Refused(Unauthorised)) => "unauthorised",
        Err(Refused(Subject(Revoked))) => "revoked",
        Err(Refused(Subject(Unlisted))) => "unlisted",
        Err(Refused(Replayed | Subject(BrokenHistory))) => "out-of-sequence",
        Err(Refused(RetiresLatest)) => "retires-latest",
        Err(Refused(_)) => "a refusal that the vectors have no name for",
        Err(GrantExpired) => "expired",
        Err(Padded(_)) => "padded",
        Err(UnknownManifest) => "unknown-manifest",
        Err(Repeated) => "repeated",
        Err(BudgetSpent(_)) => "spent",
        Err(LogFull) => "full",
    }
}

/// The last word is the rest of the line.
fn words<const N: usize>(line: &str) -> [&str; N] {
    line.splitn(N, ' ').collect::<Vec<_>>().try_into().unwrap()
}
