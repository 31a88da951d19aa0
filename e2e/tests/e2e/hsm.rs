//! Keys that stay in SoftHSM. OpenSC's tools look at the token, and record the calls to it.

use std::env::consts::ARCH;
use std::fs::{self, File};
use std::io::Write;
use std::process::{Command, Stdio};

use crate::support::{Finished, repository};
use crate::trust::site::{CLIENT, Site, release};

const MODULE: &str = "/usr/lib/softhsm/libsofthsm2.so";
const PIN: &str = "pin-of-the-test";
const INIT: &str = "init --origin log.example/hsm";
const ROLES: [&str; 3] = ["root", "publisher", "platform"];

/// A deployment with its keys on disk, and beside it an empty token named `test`.
struct Hsm(Site);

impl Hsm {
    fn new() -> Self {
        let hsm = Self(Site::new());
        let tokens = hsm.0.path("tokens");
        fs::create_dir(&tokens).unwrap();
        hsm.0.write("softhsm2.conf", format!("directories.tokendir = {}\n", tokens.display()));
        hsm.add_token("test");
        hsm
    }

    fn without_deployment() -> Self {
        let hsm = Self::new();
        fs::remove_dir_all(hsm.0.path(".quoth")).unwrap();
        hsm
    }

    fn add_token(&self, label: &str) {
        let arguments = format!("--init-token --free --label {label} --pin {PIN} --so-pin {PIN}");
        self.run("softhsm2-util", &arguments);
    }

    fn run(&self, tool: &str, arguments: &str) -> String {
        let mut command = Command::new(tool);
        command.args(arguments.split(' ')).env("SOFTHSM2_CONF", self.0.path("softhsm2.conf"));
        Finished::of(command.current_dir(self.0.path(""))).expect(0, "").stdout
    }

    fn tool(&self, arguments: &str) -> String {
        let token = format!("--module {MODULE} --token-label test --pin {PIN}");
        self.run("pkcs11-tool", &format!("{token} {arguments}"))
    }

    fn generate(&self, names: &str) {
        self.tool(&format!("--keypairgen --key-type EC:edwards25519 {names}"));
    }

    /// What the token says of each private key's protection.
    fn protections(&self) -> Vec<String> {
        let listed = self.tool("--list-objects --type privkey");
        let lines = listed.lines().filter_map(|line| line.trim().strip_prefix("Access:"));
        lines.map(|access| access.trim().to_owned()).collect()
    }

    fn command(&self, pin: &str, arguments: &str) -> Command {
        let mut command = self.0.command("quoth", arguments);
        command.env("SOFTHSM2_CONF", self.0.path("softhsm2.conf")).env("QUOTH_PKCS11_PIN", pin);
        command.env("PKCS11SPY", MODULE).env("PKCS11SPY_OUTPUT", self.0.path("calls"));
        command
    }

    fn with_pin(&self, pin: &str, arguments: &str) -> Finished {
        Finished::of(&mut self.command(pin, arguments))
    }

    fn quoth(&self, arguments: &str) -> Finished {
        self.with_pin(PIN, arguments)
    }

    #[track_caller]
    fn ok(&self, arguments: &str) -> String {
        self.quoth(arguments).expect(0, "").stdout.trim_end().to_owned()
    }

    /// The files under `.quoth` that hold this text.
    fn files_with(&self, text: &str) -> Vec<String> {
        let mut grep = Command::new("grep");
        let found = Finished::of(grep.args(["-rlF", text, ".quoth"]).current_dir(self.0.path("")));
        let mut files: Vec<_> = found.stdout.lines().map(String::from).collect();
        files.sort();
        files
    }
}

/// `key` is empty, or attributes that each start with a semicolon.
fn uri(key: &str) -> String {
    format!("pkcs11:token=test{key}?module-path={MODULE}")
}

/// The same token, through a module that writes each call to the file `calls`.
fn recorded_uri() -> String {
    uri("").replace(MODULE, &format!("/usr/lib/{ARCH}-linux-gnu/pkcs11-spy.so"))
}

#[test]
fn a_deployment_runs_with_its_three_keys_on_a_token() {
    let hsm = Hsm::without_deployment();
    let site = &hsm.0;
    hsm.ok(&format!("{INIT} --pkcs11 {}", uri("")));
    let auditor = hsm.ok(&format!("key new auditor.key --name auditor --pkcs11 {}", uri("")));
    hsm.ok(&format!("grant auditor {auditor}"));
    hsm.ok(&release(1));
    site.write("rack.pcrs", format!("7={:064x}\n", 1));
    hsm.ok("platform add rack --level host --pcrs rack.pcrs");
    hsm.ok("publish people.csv --name people --value name");
    hsm.ok("audit people people.csv --sign auditor.key");

    for role in ["publisher", "platform"] {
        let file = format!(".quoth/keys/{role}.key");
        site.copy(&file, "old.key");
        hsm.ok(&format!("key rotate {file}"));
        // `Site` gives its commands neither the token nor the PIN.
        let [old, new] = ["old.key", &file].map(|file| site.ok(&format!("key show {file}")));
        let standing = |key: &str| {
            let label = key.splitn(3, '+').take(2).collect::<Vec<_>>().join("+");
            site.standing(&format!("key/{label}"))
        };
        assert_eq!([standing(&old), standing(&new)], ["was revoked", "live"]);
    }
    for subject in ["dataset", "enclave", "platform", "audit"] {
        assert_eq!(site.standing(subject), "live");
    }
    assert!(site.ok(&format!("--config {CLIENT} list")).contains("people"));
    let log = site.log();
    assert!((0..log.checkpoint().size).all(|index| log.record(index).unwrap().outcome.is_ok()));
    for (subject, id) in [("platform", "rack"), ("dataset", "people")] {
        hsm.ok(&format!("revoke {subject} {id}"));
        assert_eq!(site.standing(subject), "was revoked");
    }

    assert_eq!(hsm.files_with("PRIVATE+KEY"), [".quoth/keys/log.key", ".quoth/keys/witness.key"]);
    assert_eq!(hsm.files_with(PIN), [""; 0]);
    assert_eq!(hsm.protections(), ["sensitive, always sensitive, never extractable, local"; 6]);
}

#[test]
fn keys_that_the_tokens_own_tools_made_are_adopted() {
    let hsm = Hsm::without_deployment();
    for (id, role) in (1..).zip(ROLES) {
        hsm.generate(&format!("--label prod-{role} --id 0{id} --extractable"));
    }
    hsm.0.write("pin", format!("{PIN}\n"));
    let pin = format!("&pin-source=file:{}", hsm.0.path("pin").display());
    // The file comes before the environment.
    let init = hsm.with_pin("wrong", &format!("{INIT} --pkcs11 {}{pin}", uri(";object=prod")));
    assert_eq!(init.expect(0, "").stderr.matches("adopted the existing key").count(), 3);
    hsm.with_pin("", &release(1)).expect(0, "");
    let root = hsm.ok(&format!("key new again.key --name root --pkcs11 {}", uri(";id=%01")));
    assert_eq!(root, hsm.0.config().trust.root_key.to_string());

    let rotate =
        |key| hsm.quoth(&format!("key rotate .quoth/keys/platform.key --pkcs11 {}", uri(key)));
    rotate(";id=%03").refused(2, "names the key that is to be replaced");
    hsm.generate("--label next --id 04");
    rotate(";object=next").expect(0, "adopted");
    assert_eq!(hsm.0.standing("enclave"), "live");
    assert_eq!(hsm.protections().len(), 4);
}

#[test]
fn a_rotation_moves_a_key_onto_a_token_and_never_back() {
    let (hsm, file) = (Hsm::new(), ".quoth/keys/publisher.key");
    let (site, next, rotate) = (&hsm.0, format!("{file}.next"), format!("key rotate {file}"));
    let refuses_a_successor_on_disk = |arguments: &str| {
        site.ok(&format!("key new {next} --name publisher"));
        hsm.quoth(arguments).refused(2, "is not on the token");
        fs::remove_file(site.path(&next)).unwrap();
    };
    site.ok("publish people.csv --name people --value name");
    let onto_token = format!("{rotate} --pkcs11 {}", uri(""));
    refuses_a_successor_on_disk(&onto_token);
    // A run that the log refuses keeps its key, and the next run uses that one.
    hsm.quoth(&format!("{onto_token} --sign {file}")).refused(2, "run this again");
    hsm.ok(&onto_token);
    assert_eq!(hsm.protections().len(), 1);

    let before = site.text(file);
    refuses_a_successor_on_disk(&rotate);
    hsm.with_pin("", &rotate).refused(2, "needs a PIN");
    hsm.run("softhsm2-util", "--delete-token --token test");
    hsm.quoth(&rotate).refused(3, "no token matches");
    assert!(site.text(file) == before && !site.path(&next).exists());

    // The old key signs nothing, so a spare token can take over from a lost one.
    hsm.add_token("spare");
    hsm.ok(&onto_token.replace("token=test", "token=spare"));
    assert_eq!(site.standing("dataset"), "live");
    assert_eq!(hsm.files_with("PRIVATE+KEY+publisher"), [""; 0]);
}

#[test]
fn a_key_that_cannot_be_made_names_the_cause_and_leaves_nothing() {
    let hsm = Hsm::without_deployment();
    hsm.tool("--keypairgen --key-type EC:prime256v1 --label prod-platform --id 01");
    hsm.generate("--label twin --id 02");
    hsm.generate("--label twin --id 03");
    // This private key is left with the public half of another.
    hsm.generate("--label odd --id 04");
    hsm.tool("--delete-object --type pubkey --id 04");
    hsm.generate("--label odd --id 05");
    hsm.tool("--delete-object --type privkey --id 05");
    hsm.add_token("other");
    let objects = || hsm.tool("--list-objects").matches("Key Object").count();
    assert_eq!(objects(), 8);

    for (uri, code, cause) in [
        ("pkcs11:token=test".into(), 2, "must end with ?module-path="),
        (uri("").replace("softhsm2", "absent"), 2, "cannot load the PKCS#11 module"),
        (uri("").replace("=test", "=typo"), 3, "no token matches"),
        (uri("").replace("token=test", ""), 2, "all match the URI"),
        (uri("") + "&pin-source=/absent", 2, "cannot read the PIN from /absent"),
        (uri("") + "&pin-source=/dev/null", 2, "must hold the PIN alone"),
        (uri("") + "&pin-value=" + PIN, 2, "must not hold pin-value"),
        (uri(";object=prod-platform"), 2, "not an Ed25519 key"),
        (uri(";object=twin"), 2, "2 keys on the token match"),
        (uri(";object=twin;id=%09"), 2, "another object has its label or its id"),
        (uri(";object=odd"), 2, "are not a pair"),
        (uri(";id=%04"), 2, "no public key"),
    ] {
        let refused = hsm.quoth(&format!("key new a.key --name a --pkcs11 {uri}"));
        assert!(!refused.stderr.contains(PIN) && !hsm.0.path("a.key").exists());
        refused.refused(code, cause);
    }
    hsm.quoth(&format!("key new a.key --name a+b --pkcs11 {}", uri(""))).refused(2, "a key's name");
    // The last two fail only after keys have been generated.
    for (options, cause) in [
        (uri(";id=%07"), "cannot have id="),
        (uri(";object=prod"), "not an Ed25519 key"),
        (uri("") + " --ca-file absent.pem", "absent.pem"),
    ] {
        hsm.quoth(&format!("{INIT} --pkcs11 {options}")).refused(2, cause);
        assert!(!hsm.0.path(".quoth").exists());
    }
    assert_eq!(objects(), 8);
}

#[test]
fn a_wrong_pin_is_tried_once_and_the_doctor_tries_none() {
    let hsm = Hsm::without_deployment();
    let init = format!("{INIT} --pkcs11 {}", recorded_uri());
    let logins = |pin, arguments: &str| {
        hsm.0.write("calls", "");
        let finished = hsm.with_pin(pin, arguments);
        (finished, hsm.0.text("calls").matches("C_Login").count())
    };
    let tries_once = |arguments: &str| {
        for (pin, cause, expected) in [("wrong", "refused the PIN", 1), ("", "needs a PIN", 0)] {
            let (finished, tries) = logins(pin, arguments);
            finished.refused(2, cause);
            assert_eq!(tries, expected, "{arguments}");
        }
    };
    tries_once(&init);
    hsm.ok(&init);
    tries_once("publish people.csv --name people");
    tries_once("key rotate .quoth/keys/publisher.key");

    let (doctor, tries) = logins("wrong", "doctor");
    assert_eq!((doctor.stdout.matches("whose token is present").count(), tries), (3, 0));
    hsm.run("softhsm2-util", "--delete-token --token test");
    let told = hsm.quoth("doctor").stdout;
    let count = |start| told.matches(start).count();
    assert_eq!(
        [count("LACKS  the token for"), count("note   the token for root")],
        [2, 1],
        "{told}"
    );
}

#[test]
fn nothing_is_logged_if_the_token_signs_with_another_key() {
    let hsm = Hsm::without_deployment();
    let (site, file) = (&hsm.0, ".quoth/keys/platform.key");
    hsm.ok(&format!("{INIT} --pkcs11 {}", uri(";object=prod")));
    let size = site.log().checkpoint().size;
    site.edit(file, "prod-platform", "prod-root");
    hsm.quoth(&release(1)).refused(2, "the token's signature is not by platform+");
    site.edit(file, "prod-root", "deleted");
    hsm.quoth(&release(1)).refused(2, "no private key that matches");
    assert_eq!(site.log().checkpoint().size, size);
}

#[test]
fn a_long_publication_reconnects_to_its_token_or_says_that_it_is_gone() {
    let hsm = Hsm::without_deployment();
    let site = &hsm.0;
    hsm.ok(&format!("{INIT} --pkcs11 {}", recorded_uri()));
    hsm.run("mkfifo", "pipe");
    let publish = |name: &str, meanwhile: &dyn Fn()| {
        site.write("calls", "");
        let mut command = hsm.command(PIN, &format!("publish pipe --name {name} --format csv"));
        let running = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // Opening a pipe waits for its reader, which has logged in by then.
        let mut pipe = File::options().write(true).open(site.path("pipe")).unwrap();
        meanwhile();
        pipe.write_all(&site.read("people.csv")).unwrap();
        drop(pipe);
        Finished::from(running.wait_with_output().unwrap())
    };
    // SoftHSM takes a renamed file for another object, so the handle to the key goes stale.
    let rename = || {
        for file in hsm.run("find", "tokens -name *-*.object").lines() {
            fs::rename(site.path(file), site.path(&file.replace(".object", "x.object"))).unwrap();
        }
        hsm.generate("--label unrelated");
    };
    publish("first", &rename).expect(0, "");
    assert_eq!(site.text("calls").matches("C_Login").count(), 2);
    let remove = || fs::remove_dir_all(site.path("tokens")).unwrap();
    publish("second", &remove).expect(3, "the token was removed");
    assert_eq!(site.standing("dataset"), "live");
}

#[test]
fn the_manuals_example_works() {
    let (site, page) = (Site::new(), repository().join("docs/platform/hsm.md"));
    fs::remove_dir_all(site.path(".quoth")).unwrap();
    let page = fs::read_to_string(page).unwrap();
    let example = page.split("```").find_map(|block| block.strip_prefix("sh\n")).unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-ec", &format!("PATH=$0:$PATH\n{example}")]).arg(repository().join("bin"));
    let printed = Finished::of(shell.env_remove("QUOTH_CONFIG").current_dir(site.path("")));
    assert_eq!(printed.expect(0, "").stderr.matches("generated the key").count(), 5);
}

#[test]
fn version_1_of_a_tokens_key_file_still_opens_and_is_written_alike() {
    let hsm = Hsm::new();
    let (site, fixture) = (&hsm.0, repository().join("e2e/tests/fixtures/v1-pkcs11/stored.key"));
    let stored = fs::read_to_string(fixture).unwrap();
    site.write("stored.key", &stored);
    let public = site.ok("key show stored.key");
    assert_eq!(stored.lines().nth(1), Some(&*public));
    // It gets as far as the token, which has never had this key.
    hsm.quoth(&format!("{} --sign stored.key", release(1))).refused(2, "no private key");

    let names = uri(";object=stored%20key;id=%00%FF");
    let new = hsm.ok(&format!("key new new.key --name stored --pkcs11 {names}"));
    assert_eq!(site.text("new.key"), stored.replace(&public, &new));
    site.edit("stored.key", "quoth/v1/", "quoth/v2/");
    site.refuses("key show stored.key", 2, "a later format");
}
