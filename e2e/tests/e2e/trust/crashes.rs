//! Writers of a folder log that die at any moment.

use std::process::Stdio;
use std::time::Duration;

use quoth_merkle_commit::Digest;
use quoth_merkle_commit::io::{LogSource, now};
use quoth_merkle_commit::log::Reader;

use super::site::{Site, release};

const APPENDS: u32 = 200;

#[test]
fn after_kill_9_every_acknowledged_entry_is_there_and_no_two_checkpoints_conflict() {
    let site = Site::new();
    let (trust, source) = (site.config().trust, LogSource::new(".quoth/log", &site.path("")));
    let mut reader = Reader::new(trust.clone());
    let (mut acknowledged, mut signed, mut window) = (vec![], vec![], Duration::from_millis(20));
    for number in 0..APPENDS {
        let mut command = site.command("quoth", &release(number));
        let mut writer = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let share = f64::from(Digest::of(&number.to_be_bytes()).0[0]) / 255.0;
        std::thread::sleep(window.mul_f64(share));
        writer.kill().unwrap();
        let output = writer.wait_with_output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        // The window follows this machine's speed, so that about a third of the writers finish.
        if output.stdout.is_empty() {
            window = window.mul_f64(1.05).min(Duration::from_secs(1));
        } else {
            window = window.mul_f64(0.9);
            acknowledged.push(format!("{number:064x}").parse::<Digest>().unwrap());
        }
        let log = source.sync(&mut reader, now()).unwrap();
        let registry = log.registry(now()).unwrap();
        assert!(acknowledged.iter().all(|&enclave| registry.release(enclave, now()).is_ok()));
        signed.extend(["checkpoint", ".head"].map(|file| site.read(&format!(".quoth/log/{file}"))));
    }

    site.release(APPENDS);
    let log = site.log();
    assert!(signed.iter().all(|signed| log.passed_through(&trust.open(signed).unwrap())));
    source.check_tiles(&log).unwrap();
    let (logged, acknowledged) = (log.checkpoint().size - 3, acknowledged.len());
    println!("of {APPENDS} appends, {acknowledged} were acknowledged and {logged} logged");
    assert!((1..APPENDS as usize).contains(&acknowledged));
}
