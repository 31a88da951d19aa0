//! Bad files and bad flags are named, and nothing is served or overwritten.

use std::fs;
use std::net::TcpListener;

use super::site::{Site, note_key};

#[test]
fn each_damaged_file_is_named() {
    let site = Site::new();
    site.append_to_folder(0..260);
    site.adopt(&[]);
    let flip_a_bit: fn(&mut Vec<u8>) = |bytes| bytes[40] ^= 1;
    let cut_short: fn(&mut Vec<u8>) = |bytes| bytes.truncate(bytes.len() - 3);
    let add_one: fn(&mut Vec<u8>) = |bytes| bytes[0] += 1;
    // The first digit of the root's base64, in `{"size":260,"root":"`.
    let swap_root: fn(&mut Vec<u8>) =
        |bytes| bytes[20] = if bytes[20] == b'A' { b'B' } else { b'A' };

    for (file, damage, code, cause) in [
        ("log/tile/entries/000", flip_a_bit, 4, ": this entry bundle was altered"),
        ("log/tile/entries/001.p/4", flip_a_bit, 4, ": this entry bundle was altered"),
        ("log/tile/entries/000", cut_short, 4, ": this entry bundle does not hold 256"),
        ("log/tile/0/000", flip_a_bit, 4, ": this tile does not match"),
        ("log/tile/1/000.p/1", cut_short, 4, ": this tile does not match"),
        ("log/checkpoint", flip_a_bit, 4, ": this is not a checkpoint"),
        ("log/.state/treeState", cut_short, 4, ": this is not a tree state"),
        ("log/.state/treeState", swap_root, 4, ": the entries do not hash to this root"),
        ("log/.state/version", add_one, 4, ": this is unreadable, or from a later release"),
        ("log.key", cut_short, 2, " is damaged"),
        ("log.key", flip_a_bit, 2, " is damaged"),
    ] {
        let good = fs::read(site.path(file)).unwrap();
        let mut bad = good.clone();
        damage(&mut bad);
        fs::write(site.path(file), &bad).unwrap();
        site.fails("serve", &[], code, &format!("{file}{cause}"));
        assert_eq!(fs::read(site.path(file)).unwrap(), bad);
        fs::write(site.path(file), good).unwrap();
    }
    for (file, what) in [("log/tile/entries/000", "entry bundle"), ("log/.state/treeState", "file")]
    {
        fs::rename(site.path(file), site.path("aside")).unwrap();
        site.fails("serve", &[], 4, &format!("{file}: this {what} is missing"));
        fs::rename(site.path("aside"), site.path(file)).unwrap();
    }

    // Tiles of hashes follow from the entries.
    fs::remove_dir_all(site.path("log/tile/0")).unwrap();
    let server = site.serve(&[]);
    assert_eq!(server.add(&site.release(260)), 260);
    assert_eq!(site.read_with_tessera(&server.url, &[]).0, 261);
}

#[test]
fn the_wrong_keys_are_refused() {
    let site = Site::new();
    site.serve(&[]).add(&site.grant());
    let other_root = format!("--root-key={}", note_key("root").public());
    site.fails("serve", &[&other_root], 2, "entry 0 does not replay, so the root key is wrong");
    fs::write(site.path("other.key"), note_key(&site.trust().origin).to_secret_text()).unwrap();
    site.fails("serve", &["--key=other.key"], 4, "signed by the key");
    fs::write(site.path("other.key"), site.folder_log.witness.key.to_secret_text()).unwrap();
    site.fails("serve", &["--key=other.key"], 2, "signature type 4");
    site.fails("serve", &["--key=absent.key"], 2, "cannot read the key file");
}

#[test]
fn bad_flags_are_refused_before_anything_is_written() {
    let site = Site::new();
    let witness = &site.witness.key;
    for (flag, cause) in [
        ("--witness-quorum=2", "cannot be met by 1"),
        (&site.witness.flag(), "the key or the URL of an earlier one"),
        (&format!("--witness={witness}"), "then a URL"),
        (&format!("--witness={witness}=127.0.0.1"), "http or https"),
        (&format!("--witness={}=http://127.0.0.1", site.root.public()), "signature type 1"),
        ("--refresh=2h", "less than --max-age"),
        ("--add-timeout=0s", "above zero"),
        ("--listen=127.0.0.1", "--listen"),
        ("--root-key=root", "--root-key"),
        ("--dir=", "--dir is empty"),
        ("--invention", "not defined"),
        ("stray", "is not a flag"),
    ] {
        site.fails("serve", &[flag], 2, cause);
    }
    site.fails("adopt", &[], 2, "holds no log");
    assert!(!site.path("log").exists());
}

#[test]
fn a_folder_or_a_port_in_use_is_unavailable() {
    let site = Site::new();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let listen = format!("--listen={}", taken.local_addr().unwrap());
    site.fails("serve", &[&listen], 3, "address already in use");
    let _server = site.serve(&[]);
    site.fails("serve", &[], 3, "another quoth-log is using the folder");
}
