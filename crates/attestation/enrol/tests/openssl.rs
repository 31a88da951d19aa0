//! Certificates and files as OpenSSL makes them.

use std::process::Command;
use std::time::{SystemTime, UNIX_EPOCH};

use quoth_enrol::{Authorities, EnrolError, certificates};
use tempfile::TempDir;

const DAY: u64 = 24 * 3600;
const P256: &str = "ec -pkeyopt group:P-256";

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Makes a key and its certificate, in which OpenSSL calls every subject an authority.
    fn issue(&self, name: &str, key: &str, options: &str) -> Vec<u8> {
        let arguments = format!(
            "req -x509 -newkey {key} -noenc -keyout {name}.key -subj /CN={name} -out {name}.pem {options}"
        );
        let mut openssl = Command::new("openssl");
        let output =
            openssl.args(arguments.split_whitespace()).current_dir(&self.0).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        certificates(self.pem(name).as_bytes()).unwrap().remove(0)
    }

    fn pem(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(format!("{name}.pem"))).unwrap()
    }
}

fn by(issuer: &str) -> String {
    format!("-CA {issuer}.pem -CAkey {issuer}.key")
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs()
}

#[test]
fn every_curve_and_padding_is_verified_with_every_hash() {
    let folder = Folder::new();
    let pss = "-sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:";
    for (key, paddings) in [
        (P256, vec![String::new()]),
        ("ec -pkeyopt group:P-384", vec![String::new()]),
        ("ec -pkeyopt group:P-521", vec![String::new()]),
        ("rsa:2048", vec![String::new(), format!("{pss}digest"), format!("{pss}max")]),
    ] {
        let makers =
            Authorities { roots: vec![folder.issue("root", key, "")], intermediates: vec![] };
        for padding in paddings {
            for hash in ["sha1", "sha256", "sha384", "sha512"] {
                let options = format!("{} -{hash} {padding}", by("root"));
                let mut certificate = folder.issue("tpm", P256, &options);
                assert!(makers.verify(&certificate, now()).is_ok(), "{key} {options}");
                // This byte is in the serial number.
                certificate[20] ^= 1;
                let refusal = makers.verify(&certificate, now()).unwrap_err().to_string();
                assert!(refusal.contains("the signature does not hold"), "{key} {options}");
            }
        }
    }
}

#[test]
fn a_refusal_names_the_certificate_at_fault() {
    let folder = Folder::new();
    let root = folder.issue("root", P256, "-days 9");
    let factory = folder.issue("factory", P256, &format!("{} -days 1", by("root")));
    let access =
        "-addext authorityInfoAccess=OCSP;URI:http://a.example,caIssuers;URI:http://b.example";
    let tpm = folder.issue("tpm", P256, &format!("{} -days 5 {access}", by("factory")));
    let (root, factory) = (&root, &factory);
    for (roots, intermediates, time, cause) in [
        (
            vec![root],
            vec![],
            now(),
            "\"CN=factory\" is missing, and is said to be at http://b.example;",
        ),
        (vec![], vec![factory], now(), "\"CN=root\" is missing;"),
        (vec![], vec![factory, root], now(), "its root \"CN=root\" is not trusted"),
        (
            vec![root],
            vec![factory],
            now() + 2 * DAY,
            "the certificate of \"CN=factory\" expired on",
        ),
        (vec![root], vec![factory], now() + 6 * DAY, ": it expired on"),
        (vec![root], vec![factory], now() - DAY, ": it is not valid until"),
    ] {
        let [roots, intermediates] =
            [roots, intermediates].map(|it| it.into_iter().cloned().collect());
        let refusal = Authorities { roots, intermediates }.verify(&tpm, time).unwrap_err();
        assert!(refusal.to_string().contains(cause), "{refusal}");
    }
}

#[test]
fn joined_files_load_whole_or_not_at_all() {
    let folder = Folder::new();
    let ders = ["a", "b", "c"].map(|name| folder.issue(name, P256, ""));
    let [a, b, c] = ["a", "b", "c"].map(|name| folder.pem(name).trim_end().to_owned());
    let load = |middle: &str| certificates(format!("{a}{middle}{c}").as_bytes());
    for middle in [b.clone(), format!("Some text\n{b}\n"), b.replace('\n', "\r\n")] {
        assert_eq!(load(&middle).unwrap(), ders);
    }
    assert_eq!(certificates(&[&ders[0], b.as_bytes(), c.as_bytes()].concat()).unwrap(), ders);

    let lines: Vec<_> = b.lines().collect();
    let without = |lost| [&lines[..lost], &lines[lost + 1..]].concat().join("\n");
    for damaged in (0..lines.len()).map(without).chain([b.replacen("MII", "M!I", 1)]) {
        assert!(matches!(load(&damaged), Err(EnrolError::DamagedPem(2))), "{damaged}");
    }
}
