//! In each fault no answer is wrong, nothing acknowledged is lost, and service comes back.

use std::fs::{self, File};
use std::process::Stdio;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant, SystemTime};

use quoth_client::Config;
use quoth_merkle_commit::io::now;
use quoth_store::Store;
use rustix::process::Signal;

use super::engine::Engine;
use super::load::{Load, file};
use super::rig::{Part, Rig};
use crate::support::{Finished, eventually};
use crate::trust::site::{CLIENT, release};

/// Longer than a client keeps trying.
const FAULT: Duration = Duration::from_secs(5);
const RECOVERY: Duration = Duration::from_secs(30);

struct Trial {
    load: Load,
    rig: Rig,
}

impl Trial {
    fn new() -> Self {
        Self::on(Rig::new(Engine::chosen(), false))
    }

    fn on(rig: Rig) -> Self {
        rig.site.write("1.csv", file(1));
        rig.site.ok(&(rig.engine.publish("1.csv") + " --wait"));
        let config = Config::load(&rig.site.path(CLIENT)).unwrap();
        let (load, start) = (Load::start(rig.engine, config), Instant::now());
        eventually("the load began", || load.tally().is_served(1, start));
        Self { load, rig }
    }

    /// `keep_up` is called throughout the fault, while a publisher and an administrator write too.
    /// Returns how many lookups and writes failed.
    fn run(&mut self, name: &str, keep_up: impl Fn(&mut Rig), end: impl FnOnce(&mut Rig)) -> u64 {
        let (Self { load, rig }, start) = (self, Instant::now());
        keep_up(rig);
        let writers = ["publish people.csv --name people", &release(1)].map(|arguments| {
            let mut command = rig.site.command("quoth", arguments);
            command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
        });
        while start.elapsed() < FAULT {
            keep_up(rig);
            std::thread::sleep(Duration::from_millis(20));
        }
        end(rig);

        let ended = Instant::now();
        let served = |rig: &mut Rig, version| {
            eventually("service returned", || {
                rig.revive();
                load.tally().is_served(version, ended)
            });
            ended.elapsed()
        };
        let answers_after = served(rig, 1);
        rig.site.write("2.csv", file(2));
        rig.site.ok(&rig.engine.publish("2.csv"));
        let new_version_after = served(rig, 2);

        let [published, released] = writers.map(|mut writer| writer.wait().unwrap().success());
        assert!(!published || rig.site.standing("dataset/people") == "live");
        assert!(!released || rig.site.standing(&format!("enclave/{:064x}", 1)) == "live");
        assert_every_live_shard_is_whole(rig);
        let tally = load.tally();
        println!(
            "{:?}, {name}: answers after {answers_after:.1?}, a new version after \
            {new_version_after:.1?}; {} good answers, {} unavailable",
            rig.engine, tally.good, tally.unavailable
        );
        assert_eq!(tally.wrong, [""; 0]);
        assert!(new_version_after < RECOVERY);
        tally.unavailable + u64::from(!published) + u64::from(!released)
    }

    /// Someone must fail meanwhile, or the fault was none.
    fn survives(&mut self, name: &str, keep_up: impl Fn(&mut Rig), end: impl FnOnce(&mut Rig)) {
        assert!(self.run(name, keep_up, end) > 0, "nobody noticed");
    }
}

fn assert_every_live_shard_is_whole(rig: &Rig) {
    let (log, store) = (rig.site.log(), Store::folder(rig.site.path("disk/store")));
    let registry = log.registry(now()).unwrap();
    for name in registry.dataset_names() {
        for version in registry.live_versions(name, now()).unwrap() {
            store.read(&version.manifest).unwrap();
        }
    }
}

fn killed(part: Part) {
    Trial::new().survives(&format!("kill -9 the {part:?}"), |rig| rig.kill(part), |_| {});
}

/// Its port takes connections, and nothing comes back.
fn stalled(part: Part, also: impl Fn(&Rig)) {
    let stall = |rig: &mut Rig| {
        rig.signal(part, Signal::STOP);
        also(rig);
    };
    Trial::new()
        .survives(&format!("the {part:?} stalls"), stall, |it| it.signal(part, Signal::CONT));
}

#[test]
fn each_engines_enclave_is_killed() {
    for engine in Engine::ALL {
        let mut trial = Trial::on(Rig::new(engine, false));
        trial.survives("kill -9 the enclave", |rig| rig.kill_enclaves(), |_| {});
    }
}

#[test]
fn the_attester_is_killed() {
    killed(Part::Attester);
}

#[test]
fn the_server_is_killed() {
    killed(Part::Server);
}

#[test]
fn the_tpm_is_killed() {
    killed(Part::Tpm);
}

#[test]
fn the_log_is_killed() {
    killed(Part::Log);
}

#[test]
fn the_tpm_stalls() {
    stalled(Part::Tpm, |_| {});
}

#[test]
fn the_log_stalls() {
    stalled(Part::Log, |_| {});
}

#[test]
fn the_store_stalls_when_a_shard_is_needed() {
    stalled(Part::Store, Rig::kill_enclaves);
}

#[test]
fn the_store_is_gone_when_a_shard_is_needed() {
    let fault = |rig: &mut Rig| {
        rig.kill(Part::Store);
        rig.kill_enclaves();
    };
    Trial::new().survives("the Store is gone", fault, |_| {});
}

#[test]
fn the_tpm_answers_retry() {
    let busy = |is_busy| move |rig: &mut Rig| rig.tpm_is_busy.store(is_busy, Ordering::Relaxed);
    Trial::new().survives("the Tpm answers RETRY", busy(true), busy(false));
}

#[test]
fn the_disk_of_log_and_store_is_full() {
    let mut trial = Trial::new();
    let filler = trial.rig.site.path("disk/filler");
    assert!(fs::write(&filler, vec![0; 17 << 20]).is_err());
    trial.survives("a full disk", |_| {}, |_| fs::remove_file(filler).unwrap());
    assert!(trial.rig.messages(Part::Log).contains("no space left"));
}

#[test]
fn a_shard_is_damaged_and_then_restored() {
    let mut trial = Trial::new();
    let files = fs::read_dir(trial.rig.site.path("disk/store")).unwrap().flatten();
    let files: Vec<_> = files.map(|file| file.path()).collect();
    let flip = || {
        for file in &files {
            let mut bytes = fs::read(file).unwrap();
            *bytes.last_mut().unwrap() ^= 1;
            fs::write(file, bytes).unwrap();
        }
    };
    flip();
    trial.rig.kill_enclaves();
    trial.survives("a damaged shard", |_| {}, |_| flip());
    assert!(trial.rig.messages(Part::Server).contains("the enclave refused"));
}

/// A client whose own clock is wrong refuses the log, and others are served throughout.
#[test]
fn clocks_jump_and_come_back() {
    let mut trial = Trial::on(Rig::new(Engine::chosen(), true));
    let set_clock = |rig: &Rig, offset| {
        rig.site.write("clock.new", offset);
        fs::rename(rig.site.path("clock.new"), rig.site.path("clock")).unwrap();
    };
    trial.rig.site.write("seven", "7\n");
    let get = |rig: &Rig| {
        let ask = if rig.engine == Engine::Apsi { "intersect data seven" } else { "get data 7" };
        let mut command = rig.site.command("quoth", &format!("--config {CLIENT} {ask}"));
        rig.use_own_clock(&mut command);
        Finished::of(&mut command)
    };
    for (offset, cause) in [("+1d", "went stale"), ("-1d", "dated in the future")] {
        set_clock(&trial.rig, offset);
        get(&trial.rig).refused(4, cause);
        eventually("the server noticed", || trial.rig.messages(Part::Server).contains(cause));
        set_clock(&trial.rig, "+0");
        assert_eq!(get(&trial.rig).expect(0, "").stdout, "7\t7 of 1\n");
        // The server warns again only once it has read the log in between.
        std::thread::sleep(Duration::from_millis(2500));
    }
    // Go reads the time past the C library, so the log gets what such a jump would leave behind.
    let date_checkpoint = |rig: &mut Rig| {
        let checkpoint = File::open(rig.site.path("disk/log/checkpoint")).unwrap();
        checkpoint.set_modified(SystemTime::now() + Duration::from_hours(24)).unwrap();
        set_clock(rig, "+0");
    };
    assert_eq!(trial.run("clocks jump", |rig| set_clock(rig, "+1d"), date_checkpoint), 0);
}
