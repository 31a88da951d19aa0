//! Keys, grants, and the files that hold them.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::site::{ADMIN, CLIENT, Site, release};
use crate::support::eventually;

#[test]
fn init_keeps_secrets_private_and_replaces_nothing() {
    let site = Site::new();
    site.ok("key new extra.key --name extra");
    let keys = fs::read_dir(site.path(".quoth/keys")).unwrap().map(|entry| entry.unwrap().path());
    let modes = keys.chain([site.path("extra.key")]).map(|path| fs::metadata(path).unwrap());
    assert_eq!(modes.map(|it| it.permissions().mode() & 0o777).collect::<Vec<_>>(), [0o600; 6]);
    assert!(!site.text(CLIENT).contains("[publish]"));

    let (root, extra) = (site.read(".quoth/keys/root.key"), site.read("extra.key"));
    site.refuses("init --origin other", 2, "is not an empty folder");
    site.refuses("key new extra.key --name extra", 2, "cannot create extra.key");
    assert_eq!((site.read(".quoth/keys/root.key"), site.read("extra.key")), (root, extra));

    site.refuses("init --dir second --origin a+b", 2, "without spaces or '+'");
    site.ok("init --dir second --origin b --level dev --log-url https://log.example");
    let shipped = site.text("second/client.toml");
    assert!(shipped.contains("log = \"https://log.example\"") && shipped.contains("\"dev\""));
}

#[test]
fn a_key_signs_only_what_it_was_granted() {
    let site = Site::new();
    let key = site.ok("key new k.key --name k");
    assert_eq!(site.ok("key show k.key"), key);
    let (release, unauthorised) = (format!("{} --sign k.key", release(1)), "may speak for");
    site.refuses(&release, 2, unauthorised);
    site.refuses(&format!("grant auditor {key} --sign .quoth/keys/platform.key"), 2, unauthorised);

    site.ok(&format!("grant platform {key} --duty platform"));
    site.refuses(&release, 2, unauthorised);
    site.write("pcrs", format!("7={:064x}", 1));
    let add = |level| format!("platform add p --pcrs pcrs --sign k.key --level {level}");
    site.refuses(&add("sealed"), 2, "no level above host");
    site.ok(&add("host"));

    let narrow = format!("grant publisher {key} --dataset mine");
    site.refuses(&narrow, 2, "--replace");
    site.ok(&format!("{narrow} --replace"));
    assert_eq!(site.standing("platform/p"), "was signed by a key whose grant was withdrawn");
    site.edit(ADMIN, "keys/publisher.key", "../k.key");
    site.refuses("publish people.csv --name other", 2, unauthorised);
    site.ok("publish people.csv --name mine");
}

#[test]
fn what_an_expired_key_signed_lapses_until_the_key_is_renewed() {
    let site = Site::new();
    site.release(1);
    site.ok("key renew platform --valid-for 1s");
    eventually("the grant expired", || site.standing("key/platform") == "has expired");
    assert_eq!(site.standing("enclave/"), "was signed by a key whose grant has expired");
    site.refuses(&release(2), 2, "grant has expired");
    site.ok("key renew platform");
    assert_eq!(site.standing("enclave/"), "live");
}

#[test]
fn a_successor_adopts_at_the_same_level_and_never_from_a_revoked_key() {
    let site = Site::new();
    site.release(1);
    for (name, level) in [("peer", "host"), ("higher", "sealed")] {
        let key = site.ok(&format!("key new {name}.key --name {name}"));
        site.ok(&format!("grant platform {key} --max-level {level}"));
    }
    site.refuses("key adopt platform --sign higher.key", 2, "at the same level");
    assert!(site.ok("key adopt platform --sign peer.key").contains("adopted 1 entries"));
    site.ok("revoke key platform");
    assert_eq!(site.standing("enclave/"), "live");

    site.ok("revoke key peer");
    site.refuses("key adopt peer --sign higher.key", 2, "or it was revoked");
    site.refuses("key rotate peer.key", 2, "or it was revoked");
    assert_eq!(site.standing("enclave/"), "was signed by a key whose grant was withdrawn");
    for pinned in ["root", "log", "witness"] {
        site.refuses(&format!("key rotate .quoth/keys/{pinned}.key"), 2, "clients pin");
    }
}

#[test]
fn a_rotation_that_was_cut_short_is_finished_by_running_it_again() {
    let (site, file) = (Site::new(), ".quoth/keys/platform.key");
    let (rotate, next, old) =
        (format!("key rotate {file}"), format!("{file}.next"), site.read(file));
    site.release(1);
    site.refuses(&format!("{rotate} --sign .quoth/keys/publisher.key"), 2, "run this again");
    let successor = site.read(&next);
    site.ok(&rotate);
    assert_eq!(site.read(file), successor);

    // As if it had died after the log took everything, and before the file was replaced.
    let size = site.log().checkpoint().size;
    site.write(file, old);
    site.write(&next, &successor);
    site.ok(&rotate);
    assert_eq!((site.read(file), site.log().checkpoint().size), (successor, size));
    assert_eq!(site.standing("enclave/"), "live");
    site.refuses("revoke key platform", 2, "several keys have that name");
}

#[test]
fn bad_arguments_and_damaged_files_are_named() {
    let site = Site::new();
    site.refuses("revoke dataset nothing", 2, "lists no such dataset");
    site.refuses("revoke enclave nothing", 2, "neither a SHA-256 nor a file");
    let secret = site.text(".quoth/keys/publisher.key");
    let refusal = site.command("quoth", &format!("grant auditor {secret}")).output().unwrap();
    let said = String::from_utf8(refusal.stderr).unwrap();
    assert!(said.contains("give the public key") && !said.contains(&secret[secret.len() - 20..]));
    for (pcrs, cause) in [
        (String::new(), "no PCRs"),
        ("# fine\n7=abc".into(), "line 2 is not INDEX=SHA256"),
        (format!("16={:064x}", 1), "any process can reset PCR 16"),
        (format!("7={0:064x}\n7={0:064x}", 1), "repeats PCR 7"),
        (format!("7={:064x}", 0), "nothing was measured"),
    ] {
        site.write("pcrs", pcrs);
        site.refuses("platform add p --pcrs pcrs --level host", 2, cause);
    }

    site.ok("key new other.key --name other");
    let bundle = "log/tile/entries/000.p/2";
    let flipped = |name: &str| {
        let mut bytes = site.read(&format!(".quoth/{name}"));
        let position = bytes.len() - 9;
        bytes[position] ^= 0x80;
        bytes
    };
    for (name, content, code, cause) in [
        ("keys/platform.key", flipped("keys/platform.key"), 2, "platform.key is damaged"),
        ("keys/log.key", Vec::new(), 2, "log.key is damaged"),
        ("keys/log.key", site.read("other.key"), 2, "log.key is not trust.log_key"),
        ("keys/witness.key", site.read("other.key"), 2, "not one of trust.witnesses"),
        ("witness.state", flipped("witness.state"), 2, "witness.state: the witness's state is"),
        ("log/.head", flipped("log/.head"), 4, "checkpoint is malformed"),
        (bundle, flipped(bundle), 4, "tile/entries/000.p/2 is damaged"),
        (bundle, vec![9], 4, "tile/entries/000.p/2 is damaged"),
    ] {
        let name = format!(".quoth/{name}");
        let sound = site.read(&name);
        site.write(&name, content);
        site.refuses(&release(1), code, cause);
        site.write(&name, sound);
    }
    site.release(1);
}
