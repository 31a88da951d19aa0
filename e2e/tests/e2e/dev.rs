//! The life of `quoth dev`.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use crate::support::{Dev, Process, eventually};

fn descendants(id: u32) -> Vec<u32> {
    Process::children_of(id)
        .into_iter()
        .flat_map(|child| [vec![child], descendants(child)].concat())
        .collect()
}

#[test]
fn it_takes_its_children_with_it_and_starts_again_with_all_that_was_published() {
    let mut dev = Dev::start(&["--threads", "2"]);
    dev.publish("data", "k,v\nsecret-key,secret-value\n", "--value v");
    for signal in [Signal::TERM, Signal::KILL] {
        assert_eq!(
            dev.quoth("get data secret-key --explain").expect(0, " 11 entries").stdout,
            "secret-key\tsecret-value\n"
        );
        let family = descendants(dev.process.id());
        assert_eq!(family.len(), 6, "a TPM, an attester, an enclave and three servers");
        assert_eq!(dev.process.stop(signal).success(), signal == Signal::TERM);
        eventually("every child ended", || !family.iter().any(|&id| Process::is_running(id)));
        assert!(!String::from_utf8(dev.read("dev.log")).unwrap().contains("secret"));
        dev.quoth("get data secret-key").refused(3, "cannot reach the server");
        dev.start_again();
    }
    dev.quoth("get data secret-key").expect(0, "");
}

#[test]
fn it_keeps_its_ports_unless_one_is_taken() {
    // The kernel hands out no port in this range, and another run of the tests starts elsewhere.
    let bind = |port: u16| TcpListener::bind(("127.0.0.1", port));
    let mut candidates = (20_000..30_000).step_by(4).skip(std::process::id() as usize % 2000);
    let port = candidates.find(|&first| (first..first + 4).all(|it| bind(it).is_ok())).unwrap();
    let mut dev = Dev::start(&["--port", &port.to_string()]);
    let greeting = dev.process.greeting.clone();
    assert!(greeting.contains(&format!("at http://127.0.0.1:{port}/")), "{greeting}");
    assert_eq!(dev.url(), format!("http://127.0.0.1:{}", port + 1));
    dev.quoth(&format!("dev --dir other --port {port}")).refused(3, "give another --port");
    dev.quoth("dev --dir other --port 65535").refused(2, "no room");

    dev.process.stop(Signal::TERM);
    let (old_url, _taken) = (dev.url(), bind(port + 1).unwrap());
    dev.start_again();
    assert!(String::from_utf8(dev.read("dev.log")).unwrap().contains("`pir` moves to a new port"));
    assert_ne!(dev.url(), old_url);
    assert_eq!(dev.process.greeting, greeting.replace(&old_url, &dev.url()));
}

#[test]
fn its_folder_has_one_owner_and_private_keys() {
    let dev = Dev::start(&[]);
    dev.quoth_with(&["dev", "--dir", dev.dir().to_str().unwrap()])
        .refused(2, "another `quoth dev` is running");
    let keys: Vec<_> = fs::read_dir(dev.dir().join("keys")).unwrap().flatten().collect();
    assert_eq!(keys.len(), 5);
    assert!(keys.iter().all(|key| key.metadata().unwrap().permissions().mode() & 0o777 == 0o600));
}

#[test]
fn a_shard_altered_on_disk_is_not_served_until_it_is_mended() {
    let mut dev = Dev::start(&[]);
    dev.publish("data", "k,v\na,1\n", "");
    dev.process.stop(Signal::TERM);
    let shard =
        dev.dir().join(format!("store/{}.shard", dev.latest_manifest("data").shards[0].root));
    let genuine = fs::read(&shard).unwrap();
    fs::write(&shard, [&genuine[..genuine.len() - 1], &[1]].concat()).unwrap();

    dev.start_again();
    dev.quoth("get data a").refused(3, "does not hash to the root in its manifest");
    fs::write(&shard, genuine).unwrap();
    eventually("it was served again", || dev.quoth("get data a").code == 0);
}
