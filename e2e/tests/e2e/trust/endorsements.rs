//! Each way in which a TPM can be vouched for, on a software TPM that is laid out to match.

use std::process::Command;

use base64::prelude::*;
use quoth_enrol::{Authorities, EnrolError};
use quoth_merkle_commit::Digest;
use quoth_receipt::enrolment_digest;
use quoth_receipt::tpm::{AttestationKey, Quote, QuoteError};
use quoth_wire::{Attester, Control, KeyCertificate, KeyToCertify};
use serde_json::Value;

use super::launch::launch;
use super::real_tpms::store;
use super::site::{MAKER, Node, Site};
use crate::enrolment::enrol_through;
use crate::support::{Dev, Finished, program};

const OURS: &str = "--ek-roots maker.pem";
const FOR_ENDORSEMENT: &str = "extendedKeyUsage = 2.23.133.8.1";
pub const SIGNS: &str =
    "fixedtpm|fixedparent|sensitivedataorigin|userwithauth|restricted|sign|noda";
pub const KEYLIME_KEY: &str = "0x81018052";

/// A node whose TPM has lost its certificates, and a maker that can issue others.
struct Bench {
    node: Node,
    site: Site,
    dev: Dev,
}

impl Bench {
    fn new() -> Self {
        let (site, dev) = (Site::new(), Dev::start(&[]));
        let bench = Self { node: site.boot_node(&dev), site, dev };
        bench.openssl(
            "req -x509 -newkey ec -pkeyopt group:P-256 -noenc -keyout maker.key -subj /CN=Maker -out maker.pem",
        );
        for index in ["0x01c00002", "0x01c00016"] {
            bench.dev.tpm2(&format!("nvundefine {index} -C p"));
        }
        bench
    }

    fn openssl(&self, arguments: &str) {
        let mut command = Command::new("openssl");
        Finished::of(command.args(arguments.split(' ')).current_dir(self.site.path("")))
            .expect(0, "");
    }

    /// Has tpm2-tools make a key, and saves it as `NAME.pem` and `NAME.der`.
    fn derive(&self, name: &str, command: &str) {
        self.dev.tpm2(&format!("{command} -c key"));
        self.dev.tpm2("readpublic -c key -f pem -o key.pem");
        self.site.write(&format!("{name}.pem"), self.dev.read("key.pem"));
        self.openssl(&format!("pkey -pubin -in {name}.pem -outform der -out {name}.der"));
    }

    /// A key of no TPM.
    fn invent(&self, name: &str) {
        self.openssl("genpkey -algorithm ec -pkeyopt group:P-256 -out private");
        self.openssl(&format!("pkey -in private -pubout -out {name}.pem"));
    }

    /// Certifies `NAME.pem` in `NAME.crt`, and returns the DER.
    fn certify(&self, name: &str, extensions: &str) -> Vec<u8> {
        self.site.write("extensions", extensions);
        self.openssl(&format!(
            "x509 -new -subj /CN=TPM -force_pubkey {name}.pem -CA maker.pem -CAkey maker.key -extfile extensions -out {name}.crt"
        ));
        self.openssl(&format!("x509 -in {name}.crt -outform der -out certificate"));
        self.site.read("certificate")
    }

    fn attester(&self) -> Attester {
        Attester(self.site.path("attester"))
    }

    fn makers(&self) -> Authorities {
        Authorities::from_pem(&self.site.read("maker.pem"), &[]).unwrap()
    }

    fn command(&self, name: &str, options: &str) -> String {
        format!(
            "node enroll {} --name {name} --platform rack --report report {options}",
            self.node.address
        )
    }

    /// Returns the node's entry in the log.
    #[track_caller]
    fn enroll(&self, options: &str) -> Value {
        self.site.ok(&self.command("n1", options));
        self.site.json("log show node --last 1")[0]["body"].clone()
    }

    #[track_caller]
    fn refuses(&self, options: &str, code: i32, cause: &str) {
        self.site.refuses(&self.command("new", options), code, cause);
    }

    fn report(&self) -> Value {
        serde_json::from_slice(&self.site.read("report")).unwrap()
    }
}

fn hash(bytes: &[u8]) -> String {
    Digest::of(bytes).to_string()
}

pub fn persist(dev: &Dev, handle: &str, attributes: &str) {
    dev.tpm2(&format!("createprimary -C e -G rsa2048:rsassa-sha256:null -a {attributes} -c key"));
    dev.tpm2(&format!("evictcontrol -c key {handle}"));
}

#[test]
fn each_standard_key_is_enrolled_by_a_stored_or_a_supplied_certificate() {
    let bench = Bench::new();
    let policy = "ca3d0a99a2b93906f7a3342414efcfb3a385d44cd1fd459089d19b5071c0b7a0";
    bench.dev.write("policy", hex::decode(policy).unwrap());
    let high = "createprimary -C e -L policy -a \
        fixedtpm|fixedparent|sensitivedataorigin|userwithauth|adminwithpolicy|restricted|decrypt -G";
    // Some TPMs reserve an index that they never fill.
    store(&bench.dev, "0x01c0000a", &[0xff; 64]);
    for (index, command) in [
        ("0x01c0001c", "createek -G rsa3072".to_owned()),
        ("0x01c00016", "createek -G ecc384".to_owned()),
        ("0x01c00014", format!("{high} ecc256:null:aes128cfb")),
        ("0x01c00012", format!("{high} rsa2048:null:aes128cfb")),
        ("0x01c00002", "createek -G rsa".to_owned()),
        ("0x01c0000a", "createek -G ecc".to_owned()),
    ] {
        bench.derive("ek", &command);
        let certificate = bench.certify("ek", FOR_ENDORSEMENT);
        let entry = bench.enroll(&format!("{OURS} --ek-certificate ek.crt"));
        assert_eq!(entry["ek_certificate_sha256"], hash(&certificate), "{command}");
        assert_eq!(entry.get("cloud"), None);
        assert_eq!(bench.report()["ek_public"], BASE64_STANDARD.encode(bench.site.read("ek.der")));

        if index == "0x01c0000a" {
            bench.dev.tpm2(&format!("nvundefine {index} -C p"));
        }
        store(&bench.dev, index, &certificate);
        bench.enroll(&format!("{OURS} --ek-sha256 {}", hash(&certificate)));
        bench.dev.tpm2(&format!("nvundefine {index} -C p"));
    }
    assert_eq!(bench.dev.tpm2("getcap handles-transient").stdout, "");
}

#[test]
fn a_file_of_many_certificates_serves_every_node_and_names_none() {
    let bench = Bench::new();
    bench.derive("ek", "createek -G ecc");
    let ours = hash(&bench.certify("ek", FOR_ENDORSEMENT));
    for other in ["a", "b"] {
        bench.invent(other);
        bench.certify(other, FOR_ENDORSEMENT);
    }
    let join = |names: &[&str]| names.iter().map(|it| bench.site.text(it)).collect::<String>();
    bench.site.write("many", join(&["a.crt", "maker.pem", "ek.crt", "b.crt"]));
    bench.site.write("others", join(&["a.crt", "b.crt"]));
    let inspect =
        |file| format!("node inspect {} {OURS} --ek-certificate {file}", bench.node.address);

    assert!(bench.site.ok(&inspect("many")).contains(&ours));
    bench.refuses(&format!("{OURS} --ek-certificate many"), 2, "say which TPM is meant");
    bench.enroll(&format!("{OURS} --ek-certificate many --ek-sha256 {ours}"));
    bench.enroll(&format!("{OURS} --ek-certificate many"));
    bench.site.refuses(&inspect("others"), 2, "none was given for it");

    bench.derive("stored", "createek -G rsa");
    let stored = bench.certify("stored", FOR_ENDORSEMENT);
    store(&bench.dev, "0x01c00002", &stored);
    assert!(bench.site.ok(&inspect("many")).contains(&ours));
    assert!(bench.site.ok(&inspect("others")).contains(&hash(&stored)));
    bench.enroll(&format!("{OURS} --ek-certificate many --ek-sha256 {}", hash(&stored)));
    // One certificate alone does name a TPM.
    bench.site.refuses(&inspect("a.crt"), 4, "another TPM answered");
    bench.refuses(&format!("{OURS} --ek-certificate a.crt"), 4, "another TPM answered");
    assert!(bench.site.ok(&inspect("a.crt --any-tpm")).contains(&hash(&stored)));
}

#[test]
fn a_firmware_tpm_without_a_certificate_is_told_where_to_download_it() {
    let bench = Bench::new();
    bench.derive("ek", "createek -G rsa");
    let key = bench.site.read("ek.der");
    let modulus = &key[key.len() - 5 - 256..][..256];
    let amd = hash(&[b"\0\0\x22\x22\0\x01\0\x01", modulus].concat()).to_uppercase();
    let intel = BASE64_URL_SAFE_NO_PAD.encode(Digest::of_parts([modulus, b"\x01\0\x01"]).0);
    for (maker, advice) in [
        ("AMD", format!("https://ftpm.amd.com/pki/aia/{} and", &amd[..32])),
        ("INTC", format!("https://ekop.intel.com/ekcertservice/{intel}%3D and")),
        ("IBM", "--ek-public".into()),
    ] {
        let outcome = enrol_through(&bench.attester(), &bench.makers(), |mut answer| {
            if let Control::Identity(identity) = &mut answer {
                assert_eq!(identity.maker, "IBM");
                identity.maker = maker.into();
            }
            answer
        });
        let said = outcome.unwrap_err().to_string();
        assert!(said.contains(&advice), "{said}");
    }
}

#[test]
fn a_bare_key_from_a_cloud_names_the_tpm_and_marks_the_node() {
    let bench = Bench::new();
    for (algorithm, cloud) in [("rsa", "gcp"), ("ecc384", "aws")] {
        bench.derive("ek", &format!("createek -G {algorithm}"));
        let der = bench.site.read("ek.der");
        bench.site.write("ek.txt", BASE64_STANDARD.encode(&der) + "\n");
        for file in ["ek.pem", "ek.der", "ek.txt"] {
            let entry = bench.enroll(&format!("--ek-public {file} --cloud {cloud}"));
            assert_eq!(entry["ek_certificate_sha256"], hash(&der));
            assert_eq!([&entry["cloud"], &bench.report()["cloud"]], [cloud; 2]);
        }
        bench.enroll(&format!("--ek-public ek.pem --cloud {cloud} --ek-sha256 {}", hash(&der)));
        assert!(
            bench.site.ok("log status").contains(&format!("n1, with a virtual TPM of {cloud},"))
        );
    }
    bench.invent("other");
    bench.refuses("--ek-public other.pem --cloud aws", 4, "it lacks the key in --ek-public");
    bench.refuses(
        &format!("--ek-public ek.pem --cloud aws --ek-sha256 {:064x}", 1),
        4,
        "another TPM",
    );
    bench.refuses("--ek-public ek.pem", 2, "--cloud");
    bench.refuses("--ek-public ek.pem --cloud aws --ek-certificate maker.pem", 2, "cannot be used");
    bench.refuses("--ek-public ek.pem --cloud mine", 2, "aws, gcp");
    bench.refuses("--ek-public maker.pem --cloud aws", 2, "maker.pem: it is not one RSA");
}

#[test]
fn a_certificate_says_whether_its_tpm_is_a_clouds() {
    let bench = Bench::new();
    bench.derive("ek", "createek -G ecc");
    let made_by = |maker: &str, model| {
        let maker = hex::encode_upper(maker);
        format!(
            "subjectAltName = dirName:tpm\n[tpm]\n0.2.23.133.2.1 = id:{maker}\n0.2.23.133.2.2 = {model}"
        )
    };
    // The chips come first, since a renewal keeps a cloud's mark.
    for (extensions, cloud) in [
        (made_by("MSFT", "Pluton.TPM.A"), None),
        (made_by("NTC\0", "NPCT75x"), None),
        (made_by("GOOG", "vTPM"), Some("gcp")),
        (made_by("AMZN", "NitroTPM"), Some("aws")),
        ("1.3.6.1.4.1.11129.2.1.21 = DER:3000".into(), Some("gcp")),
        (made_by("MSFT", "vTPM"), Some("azure")),
    ] {
        bench.certify("ek", &extensions);
        let entry = bench.enroll(&format!("{OURS} --ek-certificate ek.crt"));
        assert_eq!(entry["cloud"].as_str(), cloud, "{extensions}");
    }
}

/// Checks that an answer is refused if it is old, or if any of its parts is changed.
fn assert_forgeries_fail(
    attester: &Attester,
    makers: &Authorities,
    key: KeyToCertify,
    is_refusal: fn(&EnrolError) -> bool,
) {
    let old = attester.certify(key, [0; 32]).unwrap();
    let forgeries: [&(dyn Fn(&mut KeyCertificate) + Sync); 3] =
        [&|it| *it = old.clone(), &|it| it.other_key[100] ^= 1, &|it| it.signature[10] ^= 1];
    for forge in forgeries {
        let outcome = enrol_through(attester, makers, |mut answer| {
            if let Control::Certified(certificate) = &mut answer {
                forge(certificate);
            }
            answer
        });
        assert!(outcome.as_ref().is_err_and(is_refusal), "{outcome:?}");
    }
}

#[test]
fn azures_certified_key_vouches_for_ours() {
    const INDEX: &str = "0x01c101d0";
    const FOR_ATTESTATION: &str = "extendedKeyUsage = 2.23.133.8.3";
    let bench = Bench::new();
    persist(&bench.dev, "0x81000003", SIGNS);
    assert!(bench.attester().certify(KeyToCertify::Attestation, [0; 32]).is_err());
    bench.derive("ak", &format!("createprimary -C e -G rsa2048:rsassa-sha256:null -a {SIGNS}"));
    let replace = |name, extensions| {
        bench.dev.tpm2(&format!("nvundefine {INDEX} -C p"));
        store(&bench.dev, INDEX, &[bench.certify(name, extensions), vec![0; 99]].concat());
    };
    store(&bench.dev, INDEX, &bench.certify("ak", FOR_ATTESTATION));

    let key = hash(&bench.site.read("ak.der"));
    let pinned = format!("{OURS} --ek-sha256 {key}");
    let told = bench.site.ok("--config none doctor --attester attester");
    assert!(told.contains(&key) && told.contains("which azure runs"), "{told}");
    assert_eq!(bench.enroll(&pinned)["cloud"], "azure");
    bench.refuses(&format!("{MAKER} --ek-sha256 {key}"), 4, "\"CN=Maker\" is missing");
    assert_forgeries_fail(&bench.attester(), &bench.makers(), KeyToCertify::Attestation, |error| {
        matches!(error, EnrolError::AzureCertification)
    });

    // A new certificate for the same key leaves the log's pin good.
    replace("ak", FOR_ATTESTATION);
    bench.enroll(OURS);
    replace("ak", "keyUsage = digitalSignature");
    bench.refuses(&pinned, 4, "not that of an attestation key");
    bench.derive("other", "createek -G rsa");
    replace("other", FOR_ATTESTATION);
    bench.refuses(&pinned, 4, "the key which Azure certified");
}

#[test]
fn the_key_for_keylime_is_certified_and_no_receipt_comes_of_it() {
    let (site, dev) = (Site::new(), Dev::start(&[]));
    let (attester, makers) = (Attester(site.path("attester")), dev.authorities());
    let enrol = || enrol_through(&attester, &makers, |answer| answer);
    let mut node = site.start_node(&dev, &dev.tcti());
    assert_eq!(enrol().unwrap().keylime_key, None);
    assert!(attester.certify(KeyToCertify::Keylime, [0; 32]).is_err());

    persist(&dev, KEYLIME_KEY, SIGNS);
    dev.tpm2(&format!("readpublic -c {KEYLIME_KEY} -o public"));
    let enrolment = enrol().unwrap();
    assert_eq!(enrolment.keylime_key, Some(dev.read("public")));
    site.ok(&format!("node inspect attester {MAKER} --report report"));
    let report: Value = serde_json::from_slice(&site.read("report")).unwrap();
    assert_eq!(report["keylime_key"], BASE64_STANDARD.encode(dev.read("public")));
    assert_forgeries_fail(&attester, &makers, KeyToCertify::Keylime, |error| {
        matches!(error, EnrolError::KeylimeCertification)
    });

    let ours = AttestationKey::parse(&enrolment.attestation_key).unwrap();
    let KeyCertificate { other_key, attest, signature } =
        attester.certify(KeyToCertify::Keylime, [7; 32]).unwrap();
    let keylimes = AttestationKey::parse(&other_key).unwrap();
    assert_eq!(Quote::verify(&ours, &attest, &signature).err(), Some(QuoteError::NotAQuote));
    assert!(ours.has_certified(&keylimes, enrolment_digest(&[7; 32]), &attest, &signature));

    drop(node);
    launch(&dev, "code");
    node = site.start_node(&dev, &format!("{} --dynamic-launch", dev.tcti()));
    assert_eq!(enrol().unwrap().keylime_key, Some(dev.read("public")));

    dev.tpm2(&format!("evictcontrol -c {KEYLIME_KEY}"));
    persist(&dev, KEYLIME_KEY, &SIGNS.replace("restricted|", ""));
    site.refuses(
        &format!("node inspect {} {MAKER}", node.address),
        4,
        "lacks the attribute restricted",
    );
}

#[test]
fn the_default_makers_do_not_vouch_for_a_software_tpm() {
    let (site, dev) = (Site::new(), Dev::start(&[]));
    let _node = site.start_node(&dev, &dev.tcti());
    site.refuses("node inspect attester", 4, "\"CN=swtpm-localca\" is missing");
    site.write("chain.pem", site.text("issuer.pem") + &site.text("root.pem"));
    site.refuses("node inspect attester --ek-intermediates chain.pem", 4, "is not trusted");

    // The file beside the program decides, unless --ek-roots is given.
    Finished::of(Command::new("cp").args([program("quoth"), site.path("quoth")])).expect(0, "");
    let inspect = |options: &[&str]| {
        let mut command = Command::new(site.path("quoth"));
        Finished::of(
            command.args(["node", "inspect", "attester"]).args(options).current_dir(site.path("")),
        )
    };
    inspect(&[]).expect(2, "give --ek-roots");
    site.write("tpm-makers.pem", site.text("chain.pem"));
    inspect(&[]).expect(0, "");
    inspect(&["--ek-roots", program("tpm-makers.pem").to_str().unwrap()]).expect(4, "is missing");
}
