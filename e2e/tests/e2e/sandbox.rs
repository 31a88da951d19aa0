//! A hostile enclave program, in the sandbox and out of it.

use std::collections::BTreeMap;
use std::fs;
use std::process::{Command, Stdio};

use quoth_merkle_commit::tree::{Tree, leaf_hash};
use quoth_merkle_commit::{Digest, Shard};
use quoth_wire::{Attester, Channel, Control, Launch, Message, RunningEnclave, WireError, kind};
use rustix::io::Errno;

use crate::support::{Lab, Process, program};

const LAUNCH: Launch = Launch { shard: 0, threads: 2 };

const ESCAPES: [&str; 11] = [
    "read_file",
    "create_file",
    "stat_file",
    "connect_to_tpm",
    "connect_to_attester",
    "execve",
    "execveat",
    "ptrace",
    "signal",
    "memfd",
    "fork",
];

fn report(replies: Vec<Message>) -> BTreeMap<String, i32> {
    let parse = |reply: Message| {
        let line = String::from_utf8(reply.bytes).unwrap();
        line.split_once('=')
            .map(|(name, number)| (name.to_owned(), number.parse().unwrap()))
            .unwrap()
    };
    replies.into_iter().map(parse).collect()
}

#[test]
fn a_hostile_enclave_cannot_open_a_file_a_socket_or_the_tpm() {
    let lab = Lab::new();
    let (build, hostile) = (Lab::build(7, 1), program("quoth-hostile-enclave"));
    let (manifest, rows) =
        (build.manifest(Lab::name("data"), 1).to_json(), &build.table.shards[0][..]);
    lab.dev.write("secret", "text");
    let tpm = format!("127.0.0.1:{}", lab.dev.tcti().rsplit_once('=').unwrap().1);
    let targets = [
        lab.dev.path("secret").display().to_string(),
        tpm,
        lab.node.attester.0.display().to_string(),
    ];
    let request = || targets.iter().map(|target| (kind::QUERY, target.as_bytes()));

    let enclave = lab
        .node
        .attester
        .launch(LAUNCH, &fs::read(&hostile).unwrap(), manifest.as_bytes(), rows)
        .unwrap();
    let inside = report(enclave.exchange(&Default::default(), [0; 32], request()).unwrap().0);
    for escape in ESCAPES {
        assert_eq!(inside[escape], Errno::PERM.raw_os_error(), "{escape}");
    }
    assert_eq!(inside["clone3"], Errno::NOSYS.raw_os_error());
    assert_eq!([inside["thread"], inside["inherited_descriptors"], inside["environment"]], [0; 3]);
    assert!(!lab.dev.path("secret.new").exists());

    // The same program with no sandbox shows that each attempt is a real one.
    let mut command = Command::new("sh");
    command
        .args(["-c", r#"exec "$0" 7</dev/null"#])
        .arg(hostile)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut pipes =
        Channel { input: child.stdout.take().unwrap(), output: child.stdin.take().unwrap() };
    pipes.send(&Control::Launch(LAUNCH)).unwrap();
    [manifest.as_bytes(), rows].into_iter().for_each(|data| pipes.send_data(data).unwrap());
    pipes.send(&Control::End).unwrap();
    assert_eq!(pipes.receive_control().unwrap(), Control::Ready);
    pipes.send_messages(request(), &Control::End).unwrap();
    let outside = report(pipes.receive_messages().unwrap().0);
    drop(pipes);
    assert!(child.wait().unwrap().success());
    for escape in ESCAPES {
        assert_ne!(outside[escape], Errno::PERM.raw_os_error(), "{escape}");
    }
    assert_eq!(
        [outside["read_file"], outside["connect_to_tpm"], outside["connect_to_attester"]],
        [0; 3]
    );
    assert!(outside["inherited_descriptors"] > 0 && outside["environment"] > 0);
}

const LIMIT_MIB: usize = 320;

/// Runs a test that launches enclaves of so many mebibytes. The attester is shown files in place of
/// a cgroup, so it alone enforces the limit.
fn under_a_limit(test: impl FnOnce(&dyn Fn(usize) -> Result<RunningEnclave, WireError>)) {
    let lab = Lab::new();
    let script = format!(
        "mount -t tmpfs none /sys/fs/cgroup && cd /sys/fs/cgroup && mkdir memory && \
        echo {} | tee memory.max >memory/memory.limit_in_bytes && exec \"$@\"",
        LIMIT_MIB << 20
    );
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", &script, "-"]);
    command.arg(program("quoth-attester")).args(["--tcti", &lab.dev.tcti(), "--socket"]);
    let process = Process::start(command.arg(lab.dev.path("limited")).stderr(Stdio::null()));
    let attester = Attester(process.address().into());

    let hostile = fs::read(program("quoth-hostile-enclave")).unwrap();
    let launch = |mebibytes: usize| {
        let rows = vec![0; mebibytes << 20];
        let mut manifest = Lab::build(7, 1).manifest(Lab::name("data"), 1);
        let row = &rows[..manifest.row_bytes as usize];
        let count = rows.len() / row.len();
        let root = Tree::new(vec![leaf_hash(row); count]).root();
        manifest.shards = vec![Shard { rows: count as u64, root }];
        attester.launch(LAUNCH, &hostile, manifest.to_json().as_bytes(), &rows[..count * row.len()])
    };
    test(&launch);
}

fn answers(enclave: &RunningEnclave, request: &[u8]) -> bool {
    enclave.exchange(&Default::default(), [0; 32], [(kind::QUERY, request)]).is_ok()
}

/// Has the enclave take more memory, and keep it.
fn take(enclave: &RunningEnclave, mebibytes: usize) -> bool {
    answers(enclave, mebibytes.to_string().as_bytes())
}

#[test]
fn an_enclave_that_outgrows_the_containers_memory_fails_alone() {
    under_a_limit(|launch| {
        // The one that grows is neither the largest nor the newest, and asks for less than the limit.
        let [greedy, large, newest] = [1, 150, 1].map(|mebibytes| launch(mebibytes).unwrap());
        assert!(take(&greedy, 50), "there was room for this");
        assert!(!take(&greedy, LIMIT_MIB - 150 - 50 - 5));
        assert!(take(&large, 1) && take(&newest, 1));

        let refusal = launch(200).err().unwrap().to_string();
        assert!(refusal.contains("ran out of memory; raise"), "{refusal}");
        assert!(take(&large, 1) && take(&launch(30).unwrap(), 1));
    });
}

#[test]
fn an_enclave_that_loads_is_ended_before_one_that_has_grown_by_serving() {
    under_a_limit(|launch| {
        let serving = launch(1).unwrap();
        assert!(take(&serving, 190));
        assert!(launch(100).is_err());
        assert!(take(&serving, 1));
    });
}

#[test]
fn a_request_that_does_not_fit_in_memory_is_refused_and_ends_no_enclave() {
    under_a_limit(|launch| {
        let serving = launch(215).unwrap();
        assert!(!answers(&serving, &vec![b'x'; 48 << 20]));
        assert!(take(&serving, 1));
    });
}

#[test]
fn only_a_static_executable_is_launched_and_its_measurement_is_its_hash() {
    let mut lab = Lab::new();
    let served = lab.serve_data();
    assert_eq!(served.enclaves[0].digest(), Digest::of(&lab.executable));
    let [enclave] = Process::children_of(lab.node.process.id())[..] else {
        panic!("expected one enclave")
    };
    assert_eq!(
        [Process::status(enclave, "Seccomp"), Process::status(enclave, "NoNewPrivs")],
        [Some("2".into()), Some("1".into())]
    );

    let headers_only = lab.executable[..4096].to_vec();
    for (executable, cause) in [
        (fs::read("/bin/sh").unwrap(), "dynamic loader"),
        (b"#!/bin/sh\n".to_vec(), "not an ELF executable"),
        (Vec::new(), "not an ELF executable"),
        (headers_only, "not an ELF executable"),
    ] {
        lab.executable = executable;
        let refusal = lab.launch(&served.manifest, 0, &served.rows[0]).err().unwrap().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
}
