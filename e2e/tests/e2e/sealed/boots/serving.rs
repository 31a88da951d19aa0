//! The genuine image at work. All traffic goes to QEMU's port on loopback.

use std::fs;
use std::io::Write;
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use quoth_merkle_commit::io::now;
use quoth_store::Store;
use quoth_wire::{Attester, Channel, Control, Handle, Launch, Nonce, RunningEnclave, WireError};

use super::machine::{GET, INTERSECT, Machine, deployment};
use crate::circuits::{DEEP, THRESHOLD};
use crate::support::{Finished, program};
use crate::trust::site::{CLIENT, Site};

/// Over twice as many as the node keeps.
const SILENT_CONNECTIONS: usize = 600;
const LONGEST_FLOOD: Duration = Duration::from_secs(240);
const LAUNCH: Launch = Launch { shard: 0, threads: 1 };

#[track_caller]
fn assert_found(finished: Finished) {
    let answer = &finished.expect(0, "").json()[0];
    assert!(answer["status"] == "found" && answer["level"] == "sealed", "{answer}");
}

fn launch(site: &Site, machine: &Machine, executable: &[u8]) -> Result<RunningEnclave, WireError> {
    let log = site.log();
    let people = log.registry(now()).unwrap().live_versions(&"people".parse().unwrap(), now());
    let signed = &people.unwrap()[0];
    let store = Store::folder(site.path(".quoth/store"));
    let rows = store.open(signed.manifest.shards[0].root).unwrap();
    Attester(machine.address.clone().into()).launch(
        LAUNCH,
        executable,
        signed.json.as_bytes(),
        rows,
    )
}

fn frame(control: &Control) -> Vec<u8> {
    let mut channel = Channel { input: std::io::empty(), output: Vec::new() };
    channel.send(control).unwrap();
    channel.output
}

fn assert_keyed_circuits_are_evaluated(site: &Site, machine: &Machine) {
    let circuits =
        [("deep", DEEP, "--refresh", 1024), ("threshold", THRESHOLD, "--engine sequestered", 0)];
    for (name, text, option, _) in circuits {
        site.write("file.circuit", text);
        site.ok(&format!("publish file.circuit --name {name} {option}"));
    }
    let _server = site.serve_through("circuit", &machine.address);
    site.write(".quoth/keyed.toml", format!("allow_keyed_enclaves = true\n{}", site.text(CLIENT)));
    for (name, _, _, y) in circuits {
        let eval =
            |config| site.once_served(&format!("--config {config} eval {name} --input x=2 --json"));
        eval(CLIENT).refused(2, "allow_keyed_enclaves");
        let line = &eval(".quoth/keyed.toml").expect(0, "").json()[0];
        assert!(
            line["outputs"]["y"] == y && line["level"] == "sealed" && line["key_shared"] == true,
            "{line}"
        );
    }
}

#[test]
fn lookups_intersections_and_keyed_circuits_verify_as_sealed_whatever_else_arrives_at_the_port() {
    let site = deployment();
    let machine = Machine::boot(&site, "image.efi");
    let _servers = ["pir", "psi"].map(|scheme| site.serve_through(scheme, &machine.address));
    assert_found(site.once_served(GET));
    assert_found(site.once_served(INTERSECT));
    assert!(site.ok(GET).contains(r#""value":"Ann""#));

    assert_keyed_circuits_are_evaluated(&site, &machine);

    let mut foreign = fs::read(program("quoth-pir-enclave")).unwrap();
    *foreign.last_mut().unwrap() ^= 1;
    for executable in [foreign, vec![0; 16 << 20]] {
        let refusal = launch(&site, &machine, &executable).err().unwrap().to_string();
        assert!(refusal.contains("launches only the enclaves in its image"), "{refusal}");
    }

    let call = |bytes: &[u8]| {
        let mut stream = TcpStream::connect(&machine.address).unwrap();
        stream.write_all(bytes).ok();
        // QEMU's own queue of connections is one long.
        std::thread::sleep(Duration::from_millis(10));
        stream
    };
    let unfinished = [
        vec![],
        vec![1, 0],
        vec![1, 0, 0, 0, 0, 1, 0, b'{'],
        [frame(&Control::Launch(LAUNCH)), vec![1, 1, 0, 0, 16, 0, 0]].concat(),
    ];
    let silent: Vec<_> =
        unfinished.iter().cycle().take(SILENT_CONNECTIONS).map(|it| call(it)).collect();
    // Loads that never finish, each asking for every thread that there is.
    let mut stalled = Channel { input: std::io::empty(), output: Vec::new() };
    stalled.send(&Control::Launch(Launch { threads: u16::MAX, ..LAUNCH })).unwrap();
    stalled.send_data(&fs::read(program("quoth-pir-enclave")).unwrap()).unwrap();
    stalled.send_data(b"{}").unwrap();
    let stalled = [(); 4].map(|()| call(&stalled.output));
    let garbage = [
        rand::random::<[u8; 2048]>().to_vec(),
        b"GET / HTTP/1.1\r\n\r\n".to_vec(),
        vec![1, 1, 0, 0xff, 0xff, 0xff, 0xff],
        frame(&Control::Ready),
        frame(&Control::Open { handle: Handle([0; 16]), nonce: Nonce([0; 32]), pcrs: [].into() }),
        frame(&Control::Identify),
        frame(&Control::Enrol { nonce: Nonce([0; 32]) }),
        frame(&Control::Activate {
            template: Default::default(),
            credential: vec![1; 64],
            encrypted_seed: vec![2; 256],
        }),
    ];
    let (sent, is_over, started) = (AtomicUsize::new(0), AtomicBool::new(false), Instant::now());
    let goes_on = || !is_over.load(Relaxed) && started.elapsed() < LONGEST_FLOOD;
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for bytes in garbage.iter().cycle().take(10_000).take_while(|_| goes_on()) {
                call(bytes);
                sent.fetch_add(1, Relaxed);
            }
        });
        // Each is asked once, and has to succeed.
        while sent.load(Relaxed) < 400 && goes_on() {
            for query in [GET, INTERSECT] {
                assert!(site.ok(query).contains(r#""level":"sealed""#));
            }
        }
        is_over.store(true, Relaxed);
    });
    assert!(sent.into_inner() >= 400, "the flood stalled");
    launch(&site, &machine, &fs::read(program("quoth-pir-enclave")).unwrap()).unwrap();
    drop((silent, stalled));
}

#[test]
fn an_enclave_that_the_kernel_kills_is_started_again() {
    let site = deployment();
    site.write("large.bin", vec![b'x'; 4 << 20]);
    site.ok("publish large.bin --name large --mode index --record-size 1024");
    let get = GET.replace("people", "large");
    let machine = Machine::boot(&site, "image.efi");
    let _server = site.serve_through("pir", &machine.address);
    assert_found(site.once_served(&get));

    // With no way in, the one way to kill it is to fill the memory with smaller ones.
    let large = site.json("list large")[0]["manifest"].as_str().unwrap().to_owned();
    let is_its_end =
        |line: &str| line.contains("enclave ended (signal: 9") && line.contains(&large);
    let (executable, mut smaller) = (fs::read(program("quoth-pir-enclave")).unwrap(), Vec::new());
    while !machine.console().lines().any(is_its_end) {
        assert!(smaller.len() < 200, "memory never ran out:\n{}", machine.console());
        smaller.push(launch(&site, &machine, &executable));
    }
    drop(smaller);
    assert_found(site.once_served(&get));
    assert!(!machine.has_rebooted());
}
