//! A lookup engine that nothing in Quoth has heard of, from `e2e/toy-engine`. It has a crate, an
//! enclave and one line of the registry, and the publisher, the server and the client do the rest.

use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};

use quoth_client::{Client, Error, Value, VerifyError};
use quoth_insecure_toy_server::{ENGINES, TOY};
use quoth_merkle_commit::Manifest;
use quoth_publish::{Content, Mode, OprfFolder, Options, Plan, Publisher, Request, Silent, Source};
use quoth_scheme::{PlanError, ReplyError};
use quoth_store::Store;

use crate::support::{Dev, NodeProcess, Process, program};

fn cities() -> String {
    (0..500).fold("name,city\n".to_owned(), |file, i| file + &format!("person {i},city {i}\n"))
}

fn publish(dev: &Dev) -> Manifest {
    let publisher = Publisher {
        key: dev.key("publisher"),
        log: dev.folder_log().into(),
        store: Store::folder(dev.dir().join("store")),
        oprf: OprfFolder(dev.path("oprf")),
    };
    dev.write("people", cities());
    let mut options = Options::new(dev.path("people"));
    (options.engine, options.shards) = (Some(TOY), Some(2));
    let request = Request::new("people".parse().unwrap(), options);
    publisher.prepare(request, &Silent).unwrap().commit(0).unwrap()
}

/// The server is told only of the default enclave, and finds the toy's by its name in the registry.
fn serve(dev: &Dev, node: &NodeProcess) -> Process {
    for enclave in ["quoth-pir-enclave", TOY.enclave] {
        symlink(program(enclave), dev.path(enclave)).unwrap();
    }
    dev.quoth_with(&["release", TOY.enclave, "--scheme", TOY.scheme]).expect(0, "");
    let mut command = Command::new(program("quoth-insecure-toy-server"));
    command.args(["--listen", "127.0.0.1:0", "--enclave-memory", "64"]);
    command.args(["--log", "log", "--trust", "trust.toml", "--store", "store"]);
    command.arg("--enclave").arg(dev.path("quoth-pir-enclave")).stderr(Stdio::null());
    Process::start(command.arg("--attester").arg(&node.attester.0).current_dir(dev.dir()))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_toy_engine_needs_only_its_crate_its_enclave_and_one_line_of_the_registry() {
    let dev = Dev::start(&[]);
    let (manifest, node) = (publish(&dev), NodeProcess::start(&dev, "attester", &[]));
    assert_eq!((manifest.scheme.as_str(), manifest.shards.len()), ("insecure-toy", 2));
    let (server, mut config) = (serve(&dev, &node), dev.config());
    config.servers.pir = Some(format!("http://{}", server.address()));
    let client = Client::new(config).unwrap().with_engines(ENGINES.clone());

    let keys = ["person 7", "nobody", "person 499"];
    let saved = client.get_many_and_save("people", &keys).await.unwrap();
    let city = |name: &str| Some(Value::Fields(vec![("city".into(), name.into())]));
    let (answers, expected) = (saved.outcome.unwrap(), [city("city 7"), None, city("city 499")]);
    assert_eq!(answers.values, expected);
    // The engine takes two queries in a call, so each shard signed two.
    assert_eq!(answers.proof.receipts.len(), 4);
    let proven = client.verify(saved.bundle).unwrap().answers;
    assert!(proven.into_iter().map(|(_, value)| value).eq(expected.map(Into::into)));

    // An auditor's file gives the same commitment, and any other gives another.
    let plan = answers.proof.dataset.plan();
    for (file, is_the_same) in [(cities(), true), (cities().replace("city 7\n", "Oslo\n"), false)] {
        dev.write("copy", file);
        let content = Content::read(&dev.path("copy"), &Source::new(Mode::Keyword)).unwrap();
        let mismatches = content.rebuild(plan, None).unwrap().mismatches(&manifest);
        assert_eq!(mismatches.is_empty(), is_the_same, "{mismatches:?}");
    }

    // The toy checks no path itself, and still a row that root altered is refused.
    let Plan::Lookup(plan) = plan else { panic!("it is a dataset for lookups") };
    let (key, _) = plan.generate_key(None).unwrap();
    let wanted = plan.schedule(&key, &[b"person 7".into()]).queries[0];
    let (query, pending) = plan.query(&key, wanted).unwrap();
    let verified = client.exchange_in(TOY.scheme, "people", None, Vec::new(), vec![query]).await;
    let mut reply = verified.unwrap().replies()[0][0].clone();
    assert!(plan.open(&key, &pending, 0, &reply).is_ok());
    reply[100] ^= 1;
    assert_eq!(plan.open(&key, &pending, 0, &reply).err(), Some(ReplyError::Path));

    // Without that line, a client sends nothing.
    let refusal = Client::new(dev.config()).unwrap().get("people", "person 7").await.err();
    let unknown = VerifyError::Parameters(PlanError::UnknownScheme(manifest.scheme));
    assert!(matches!(refusal, Some(Error::Unverified(cause)) if cause == unknown));
}
