//! A deployment with one sealed node, and that node's machine.

use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use crate::support::{Finished, Process, program, repository};
use crate::trust::site::{CLIENT, Site};

pub const MAKER: &str =
    "--ek-roots machine/maker/root.pem --ek-intermediates machine/maker/issuer.pem";
/// The one key with a grant for `sealed`.
pub const OUTSIDE: &str = "--sign outside.key";
pub const GET: &str = "--config .quoth/client.toml get people 7 --json";
pub const INTERSECT: &str = "--config .quoth/client.toml intersect members asked.txt --json";

pub struct Machine {
    pub address: String,
    console: PathBuf,
    qemu: Process,
}

pub fn image() -> PathBuf {
    let path = repository().join("dist/quoth-appliance.efi");
    assert!(path.exists(), "the image is not built; run `make test-sealed`");
    path
}

pub fn script(site: &Site, path: &str) -> Command {
    let mut command = Command::new(repository().join(path));
    command.current_dir(site.path(""));
    command
}

/// A copy of the deployment and of the node's TPM, whose clients demand `sealed`. Its machine is off.
pub fn deployment() -> Site {
    static ARCHIVE: OnceLock<Vec<u8>> = OnceLock::new();
    let site = Site::new();
    site.write("site.tar", ARCHIVE.get_or_init(set_up));
    fs::remove_dir_all(site.path(".quoth")).unwrap();
    Finished::of(Command::new("tar").args(["-xf", "site.tar"]).current_dir(site.path("")))
        .expect(0, "");
    std::os::unix::fs::symlink(image(), site.path("image.efi")).unwrap();
    site
}

/// The steps of the guide.
fn set_up() -> Vec<u8> {
    let site = Site::new();
    Finished::of(script(&site, "e2e/sealed/machine.sh").args(["make", "machine"])).expect(0, "");
    fs::copy(image(), site.path("image.efi")).unwrap();
    let machine = Machine::boot(&site, "image.efi");

    let key = site.ok("key new outside.key --name outside");
    site.ok(&format!("grant platform {key} --max-level sealed"));
    for (name, scheme) in [
        ("pir", "sealpir"),
        ("psi", "apsi"),
        ("circuit", "circuit"),
        ("refresh", "circuit --keyed"),
        ("sequestered", "sequestered --keyed"),
    ] {
        fs::copy(program(&format!("quoth-{name}-enclave")), site.path("enclave")).unwrap();
        site.ok(&format!("release enclave --scheme {scheme} {OUTSIDE}"));
    }
    let measured = machine.inspect(&site, "--event-log reference.log");
    site.write("measured.pcrs", &measured);
    site.write("image.pcrs", site.ok("appliance predict image.efi --reference reference.log"));
    site.ok(&format!("platform add image --level sealed --pcrs image.pcrs {OUTSIDE}"));
    let certificate = &measured.split_once("certificate ").unwrap().1[..64];
    let node =
        format!("{} --name vault --platform image --ek-sha256 {certificate}", machine.address);
    site.ok(&format!("node enroll {node} {MAKER} {OUTSIDE}"));
    drop(machine);

    site.ok("publish people.csv --name people --value name");
    site.write("members.txt", "ann\nbob\n");
    site.write("asked.txt", "bob\n");
    site.ok("publish members.txt --name members --mode set --batch 1");
    site.edit(CLIENT, r#"min_level = "host""#, r#"min_level = "sealed""#);
    site.edit(CLIENT, site.path(".quoth/log").to_str().unwrap(), "log");
    let kept = ["-c", "--exclude=*.efi", "--exclude=*.EFI", "--exclude=*.socket", "."];
    let archive = Command::new("tar").args(kept).current_dir(site.path("")).output().unwrap();
    assert!(archive.status.success());
    archive.stdout
}

/// Each `PCR=SHA256` of a file of PCRs, pinned or not.
pub fn values(pcrs: &str) -> Vec<&str> {
    let is_value = |line: &&str| line.split_once('=').is_some_and(|it| it.0.parse::<u8>().is_ok());
    pcrs.lines().map(|line| line.trim_start_matches("# ")).filter(is_value).collect()
}

/// The measurements that a prediction explains, each as `PCR=SHA256`.
pub fn measurements(prediction: &str) -> Vec<String> {
    let mut pcr = "";
    let measurement = |line: &'_ str| line.strip_prefix("#   ").map(|rest| rest[..64].to_owned());
    let mut found = Vec::new();
    for line in prediction.lines() {
        pcr = line.strip_prefix("# PCR ").map_or(pcr, |rest| rest.split_once(':').unwrap().0);
        found.extend(measurement(line).map(|digest| format!("{pcr}={digest}")));
    }
    found
}

impl Machine {
    pub fn boot(site: &Site, image: &str) -> Self {
        let machine = Self::switch_on(site, image, |command| command);
        machine.await_console("listening on");
        machine
    }

    pub fn switch_on(
        site: &Site,
        image: &str,
        adjust: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let console = site.path("machine/console");
        fs::write(&console, "").unwrap();
        let mut command = script(site, "e2e/sealed/machine.sh");
        let qemu = Process::spawn(adjust(command.args(["boot", "machine", &address, image])));
        Self { address, console, qemu }
    }

    pub fn inspect(&self, site: &Site, options: &str) -> String {
        site.ok(format!("node inspect {} {MAKER} {options}", self.address).trim())
    }

    pub fn console(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.console).unwrap()).into_owned()
    }

    /// QEMU is told to end where the machine would reboot.
    pub fn has_rebooted(&self) -> bool {
        !Process::is_running(self.qemu.id())
    }

    #[track_caller]
    pub fn await_console(&self, text: &str) {
        let deadline = Instant::now() + Duration::from_secs(600);
        loop {
            let is_over = self.has_rebooted() || Instant::now() > deadline;
            if self.console().contains(text) {
                return;
            }
            assert!(!is_over, "the console never said {text:?}:\n{}", self.console());
            std::thread::sleep(Duration::from_millis(200));
        }
    }
}
