//! Appending through a log server that is busy, overtaken or lying.

use std::net::TcpListener;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use quoth_merkle_commit::io::{self, AppendError, Draft, LogServer, now};
use quoth_merkle_commit::log::tiles::encode_bundle;

use crate::checkpoints::Log;
use crate::*;

/// What the server does with a submission: it may change its entries, and gives a status and a body.
type Reaction = Box<dyn Fn(&mut Vec<Vec<u8>>, &[u8]) -> (u16, &'static str) + Send>;

fn says(status: u16, body: &'static str) -> Reaction {
    Box::new(move |_, _| (status, body))
}

fn logs_and_says(status: u16, body: &'static str) -> Reaction {
    Box::new(move |entries, entry| {
        entries.push(entry.to_vec());
        (status, body)
    })
}

struct Fixture {
    log: Arc<Log>,
    publisher: SigningKey,
}

impl Fixture {
    fn new() -> Self {
        Self { log: Arc::new(Log::new()), publisher: key("publisher") }
    }

    fn first_entry(&self, signer: &SigningKey, about: (Subject, Statement)) -> Vec<u8> {
        let empty = Registry::new(ORIGIN.into(), self.log.root.public().clone());
        empty.draft(about.0, &about.1).sign(signer).unwrap()
    }

    /// Publishes the next version to a server that has granted the key and reacts in this order.
    /// Returns the outcome, and all that was submitted.
    fn publish(
        &self,
        patience: Duration,
        reactions: Vec<Reaction>,
    ) -> (Result<(), AppendError>, Vec<Vec<u8>>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (log, (submit, submitted)) = (self.log.clone(), mpsc::channel());
        let grant = grant(&self.publisher, Role::PublisherOfAll, u64::MAX);
        let (mut entries, mut reactions) =
            (vec![self.first_entry(&log.root, grant)], reactions.into_iter());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                http::answer(stream, |path, body| match path {
                    "/add" => {
                        let (status, said) = reactions.next().unwrap()(&mut entries, &body);
                        submit.send(body).unwrap();
                        (status, said.into())
                    }
                    "/checkpoint" => {
                        (200, log.sign(&Log::text(ORIGIN, &entries), &[(0, now()), (1, now())]))
                    }
                    _ => (200, encode_bundle(&entries)),
                });
            }
        });
        let mut server =
            LogServer::with_roots(&url, Reader::new(self.log.trust()), &Default::default());
        server.patience = patience;
        let outcome = io::Log::from(server).append(|registry, _| {
            let (subject, statement) = manifest("data", registry.next_version(&name("data")), 0);
            Ok(vec![Draft { signer: &self.publisher, subject, statement }])
        });
        (outcome, submitted.try_iter().collect())
    }
}

const PATIENT: Duration = Duration::from_secs(60);

#[test]
fn the_same_bytes_are_sent_again_even_if_the_write_failed_yet_persisted() {
    let reactions = vec![says(503, "no witness\n"), logs_and_says(0, ""), says(200, "1\n")];
    let (outcome, submitted) = Fixture::new().publish(PATIENT, reactions);
    outcome.unwrap();
    assert_eq!(submitted, vec![submitted[0].clone(); 3]);
}

#[test]
fn an_entry_that_was_overtaken_is_drafted_again() {
    let fixture = Fixture::new();
    let rival = fixture.first_entry(&fixture.publisher, manifest("data", 1, 9));
    let overtakes: Reaction = Box::new(move |entries, _| {
        entries.push(rival.clone());
        (409, "taken\n")
    });
    let (outcome, submitted) = fixture.publish(PATIENT, vec![overtakes, logs_and_says(200, "2\n")]);
    outcome.unwrap();
    assert!(String::from_utf8_lossy(&submitted[1]).contains("\"version\":2"));
}

#[test]
fn a_refusal_or_a_false_acknowledgement_is_never_success() {
    let error = |reaction| {
        let (outcome, submitted) = Fixture::new().publish(Duration::ZERO, vec![reaction]);
        assert_eq!(submitted.len(), 1);
        outcome.unwrap_err()
    };
    assert_eq!(
        error(says(403, "no\x1b grant\nmore")).to_string(),
        r"the log server refused the entry (403): no\u001b grant"
    );
    assert!(matches!(error(says(200, "0\n")), AppendError::BrokenPromise(0)));
    for reaction in [says(503, "busy"), says(409, "taken"), says(200, "1\n"), says(200, "<html>")] {
        assert!(matches!(error(reaction), AppendError::Unconfirmed(_)));
    }
}
