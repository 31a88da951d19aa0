//! Every byte that a client sends to a real server, when a circuit would need its secret key.

use std::process::{Command, Stdio};

use base64::prelude::*;
use quoth_client_core::{Config, Error, Evaluated, Event, Level, Options, Request, VerifyError};
use quoth_publish::CircuitEngine;
use serde_json::{Value, json};

use super::driver::{Driver, send, session};
use crate::circuits::{DEEP, THRESHOLD, build, keyed_lab, values};
use crate::support::{Lab, Process, eventually, http, program};

const ALLOW: &str = "allow_keyed_enclaves = true";
const CIRCUITS: [(&str, CircuitEngine); 2] =
    [(DEEP, CircuitEngine::Refresh), (THRESHOLD, CircuitEngine::Sequestered)];

struct Deployment {
    server: Process,
    lab: Lab,
}

impl Deployment {
    fn new(level: Level, (text, engine): (&str, CircuitEngine)) -> Self {
        let lab = keyed_lab(level);
        let (manifest, rows) = build(&lab, text, engine);
        quoth_store::Store::folder(lab.dev.path("store"))
            .put(manifest.shards[0].root, &rows[..])
            .unwrap();
        lab.list(&manifest);
        lab.dev.write("trust.toml", lab.config_text().split_once("[trust]").unwrap().1);
        Self { server: serve(&lab), lab }
    }

    /// Evaluates the circuit, and gives all the requests that `server` was sent.
    fn eval(
        &self,
        settings: &str,
        mut server: impl FnMut(usize, &Request) -> Event,
    ) -> (Result<Evaluated, Error>, Vec<Request>) {
        let servers = format!("[servers]\ncircuit = 'http://{}'", self.server.address());
        self.lab.dev.write(
            "client.toml",
            format!("{settings}\n{}", self.lab.config_text().replace("[servers]", &servers)),
        );
        let session = session(Config::load(&self.lab.dev.path("client.toml")).unwrap());
        let machine = session.start(Options::default(), async |it| {
            it.eval("model", &[values([("x", 2)])]).await?.result
        });
        let mut sent = Vec::new();
        let outcome = Driver::new(machine)
            .run(|number, request| Some(server(number, sent.push_mut(request.clone()))));
        (outcome, sent)
    }

    /// The client asks for the public key, and for nothing else.
    #[track_caller]
    fn assert_withholds(
        &self,
        settings: &str,
        server: impl FnMut(usize, &Request) -> Event,
        why: VerifyError,
    ) {
        let (outcome, sent) = self.eval(settings, server);
        assert!(
            matches!(&outcome, Err(Error::Unverified(cause)) if *cause == why),
            "{settings}: {outcome:?}"
        );
        let [question] = &sent[..] else { panic!("{} requests were sent", sent.len()) };
        let (mut body, query) =
            (body(question), BASE64_STANDARD.encode(quoth_keyed::PUBLIC_KEY_QUERY));
        assert_eq!(
            BASE64_STANDARD.decode(body["nonce"].take().as_str().unwrap()).unwrap().len(),
            32
        );
        assert_eq!(
            body,
            json!({ "dataset": "model", "version": "1", "nonce": null, "evaluationKeys": "", "queries": [query] })
        );
    }
}

fn serve(lab: &Lab) -> Process {
    let mut command = Command::new(program("quoth-circuit-server"));
    command.args(
        "--listen 127.0.0.1:0 --log log --trust trust.toml --store store --attester".split(' '),
    );
    command.arg(&lab.node.attester.0).arg("--enclave").arg(program("quoth-circuit-enclave"));
    let server = Process::start(command.current_dir(lab.dev.path("")).stderr(Stdio::null()));
    eventually("it serves", || {
        http(&format!("http://{}/v1/datasets", server.address()), None).1.contains("STATE_READY")
    });
    server
}

fn body(request: &Request) -> Value {
    serde_json::from_slice(request.body.as_ref().unwrap()).unwrap()
}

fn honestly(_: usize, request: &Request) -> Event {
    send(request)
}

#[test]
fn a_default_client_sends_nothing_and_one_that_allows_it_sends_its_key_only_after_a_sealed_receipt()
{
    for circuit in CIRCUITS {
        let deployment = Deployment::new(Level::Sealed, circuit);
        for settings in ["", "min_level = 'dev'\ntrust_node_root = true"] {
            let (outcome, sent) = deployment.eval(settings, honestly);
            assert!(matches!(outcome, Err(Error::BadInput(cause)) if cause.contains(ALLOW)));
            assert_eq!(sent.len(), 0);
        }

        let (outcome, sent) = deployment.eval(ALLOW, honestly);
        let proof = outcome.unwrap().proof;
        assert_eq!((proof.level, proof.key_shared), (Level::Sealed, true));
        assert!(sent.iter().map(|it| body(it)["wrappedKey"].is_string()).eq([false, true]));
        let affinity = |it: &Request| {
            it.headers.iter().find(|header| header.0 == "quoth-keys").unwrap().1.clone()
        };
        assert_eq!(affinity(&sent[0]), affinity(&sent[1]));
        assert_ne!(affinity(&sent[0]), affinity(&deployment.eval(ALLOW, honestly).1[0]));
    }
}

#[test]
fn no_client_sends_its_key_to_a_host_node() {
    for circuit in CIRCUITS {
        let deployment = Deployment::new(Level::Host, circuit);
        for more in ["", "trust_node_root = true", "min_level = 'dev'"] {
            deployment.assert_withholds(
                &format!("{ALLOW}\n{more}"),
                honestly,
                VerifyError::KeyedLevel(Level::Host),
            );
        }
        deployment.lab.list_platform(&deployment.lab.platform, Level::Dev);
        deployment.assert_withholds(
            ALLOW,
            honestly,
            VerifyError::Level { found: Level::Dev, required: Level::Host },
        );
        assert!(deployment.eval(&format!("{ALLOW}\nmin_level = 'dev'"), honestly).0.is_ok());
    }
}

#[test]
fn no_key_is_wrapped_to_a_public_key_of_the_servers_or_for_an_enclave_that_is_not_released_as_keyed()
 {
    let deployment = Deployment::new(Level::Sealed, CIRCUITS[1]);
    let with_its_own_key = |_, request: &Request| {
        let Event::Response { status, headers, body } = send(request) else { unreachable!() };
        let mut response: Value = serde_json::from_slice(&body).unwrap();
        response["replies"][0] = BASE64_STANDARD.encode([9; 32]).into();
        Event::Response { status, headers, body: response.to_string().into() }
    };
    deployment.assert_withholds(ALLOW, with_its_own_key, VerifyError::Transcript);

    let (lab, executable) =
        (&deployment.lab, std::fs::read(program("quoth-sequestered-enclave")).unwrap());
    lab.release(&lab.platform, &executable, "sequestered");
    deployment.assert_withholds(ALLOW, honestly, VerifyError::NotKeyed);
}

#[test]
fn a_call_that_reaches_another_replica_starts_again_with_a_new_key() {
    let deployment = Deployment::new(Level::Sealed, CIRCUITS[1]);
    let other = serve(&deployment.lab);
    let (outcome, sent) = deployment.eval(ALLOW, |number, request| {
        let elsewhere = request.url.replace(deployment.server.address(), other.address());
        send(&Request {
            url: if number == 0 { elsewhere } else { request.url.clone() },
            ..request.clone()
        })
    });
    assert_eq!(outcome.unwrap().outputs, [values([("y", 0)])]);
    assert!(
        sent.iter().map(|it| body(it)["wrappedKey"].is_string()).eq([false, true, false, true])
    );
}
