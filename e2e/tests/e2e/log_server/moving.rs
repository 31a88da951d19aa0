//! A folder log is a log that others can read, and that the server can take over.

use std::fs;
use std::process::{Command, Stdio};

use quoth_merkle_commit::io::{LogSource, now};
use quoth_merkle_commit::log::{Reader, SigningKey};

use super::site::{Server, Site};
use super::witness::{Witness, run};
use crate::support::{Dev, Process, eventually, program};

#[test]
fn tesseras_client_reads_a_folder_log() {
    let site = Site::new();
    let mut earlier = Vec::new();
    for numbers in [0..1, 1..255, 255..256, 256..257, 257..520] {
        site.append_to_folder(numbers);
        earlier.push(fs::read(site.path("log/checkpoint")).unwrap());
    }
    let source = LogSource::new("log", &site.path(""));
    let root = source.sync(&mut Reader::new(site.trust()), now()).unwrap().checkpoint().root;
    assert_eq!(site.read_with_tessera("log", &earlier), (520, root));
}

#[test]
fn a_folder_log_carries_on_in_the_server_and_only_there() {
    let site = Site::new();
    site.append_to_folder(0..254);
    let mut reader = Reader::new(site.trust());
    LogSource::new("log", &site.path("")).sync(&mut reader, now()).unwrap();
    let before = fs::read(site.path("log/checkpoint")).unwrap();
    site.fails("serve", &[], 2, "run `quoth-log adopt`");
    site.append_to_folder(254..255);

    for _ in 0..2 {
        let adopted = site.adopt(&["--witness-state=witness.state"]);
        assert_eq!(adopted, "adopted log.example/test, with 255 entries\n");
    }
    assert!(site.folder_log.open().is_err());
    let server = site.serve(&[]);
    assert!(site.folder_log.open().is_err());
    assert_eq!([1, 255, 256].map(|number| server.add(&site.release(number))), [1, 255, 256]);
    let root = server.sync(&mut reader).unwrap().checkpoint().root;
    assert_eq!(site.read_with_tessera(&server.url, &[before]), (257, root));

    // A writer that knows nothing of Tessera's folder is stopped too.
    drop(server);
    fs::remove_dir_all(site.path("log/.state")).unwrap();
    assert!(site.folder_log.open().is_err());
}

#[test]
fn an_append_that_a_crash_left_unpublished_moves_too() {
    let site = Site::new();
    site.append_to_folder(0..2);
    site.copy("log/checkpoint", "old");
    site.append_to_folder(2..3);
    site.copy("old", "log/checkpoint");
    site.adopt(&["--witness-state=witness.state"]);
    assert_eq!(site.serve(&[]).add(&site.release(3)), 3);
}

#[test]
fn a_stale_copy_is_not_adopted() {
    let site = Site::new();
    site.append_to_folder(0..2);
    site.copy("log", "stale");
    site.append_to_folder(2..3);
    site.fails("adopt", &["--dir=stale", "--witness-state=witness.state"], 4, "stale copy");
    assert!(!site.path("stale/.state").exists());
}

#[test]
fn clients_do_not_notice_the_move_and_publishers_carry_on() {
    let dev = Dev::start(&[]);
    dev.publish("people", "id,name\n1,Ada\n", "--key id --value name");
    let publisher_key = dev.dir().join("keys/publisher.key");
    let rotate = || dev.quoth_with(&["key", "rotate", publisher_key.to_str().unwrap()]);
    rotate().expect(0, "");
    let answer = dev.quoth("get people 1").expect(0, "").stdout;

    let (dir, trust) = (dev.dir(), dev.config().trust);
    let witness_key: SigningKey =
        fs::read_to_string(dir.join("keys/witness.key")).unwrap().parse().unwrap();
    let witness = Witness::replaying(&witness_key, &trust);
    let quoth_log = |subcommand| {
        let mut command = Command::new(program("quoth-log"));
        command.current_dir(&dir).args([subcommand, "--dir=log", "--key=keys/log.key"]);
        command.arg(format!("--root-key={}", trust.root_key));
        command
    };
    run(quoth_log("adopt").arg("--witness-state=witness.state"), &dir);
    rotate().refused(2, "moved into a log server");
    let flags = ["--listen=127.0.0.1:0", &witness.flag()];
    let server = Server::from(Process::start(quoth_log("serve").args(flags).stderr(Stdio::null())));

    let config = fs::read_to_string(dir.join("quoth.toml")).unwrap();
    let moved = config.replace(dir.join("log").to_str().unwrap(), &server.url);
    assert_ne!(config, moved);
    fs::write(dir.join("quoth.toml"), moved).unwrap();
    assert_eq!(dev.quoth("get people 1").expect(0, "").stdout, answer);
    assert!(server.metric(r#"quoth_log_requests_total{code="200",route="checkpoint"}"#) > 0.0);
    // The client's saved state still holds, so it fetched nothing again.
    let fetched = |route| {
        server.metric(&format!(r#"quoth_log_requests_total{{code="200",route="{route}"}}"#))
    };
    assert_eq!(["tile", "state"].map(fetched), [0.0; 2]);

    // Publishers now need neither the log's key nor the witness's.
    for key in ["keys/log.key", "keys/witness.key"] {
        fs::remove_file(dir.join(key)).unwrap();
    }
    rotate().expect(0, "");
    dev.publish("people", "id,name\n1,Grace\n", "--key id --value name");
    assert_eq!(dev.quoth("get people 1").expect(0, "").stdout, answer.replace("Ada", "Grace"));
    eventually("a client read by proof", || {
        dev.quoth("get people 1 --save proven.bundle").expect(0, "");
        String::from_utf8_lossy(&dev.read("proven.bundle")).contains("quoth/v1/log-excerpt")
    });
    assert!(fetched("state") > 0.0);
    dev.quoth("revoke dataset people").expect(0, "");
    assert!(dev.quoth("get people 1").stderr.contains("revoked"));
}
