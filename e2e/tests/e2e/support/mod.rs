mod dev;
mod forgery;
mod lab;
mod process;
mod served;
mod sets;
#[path = "../../../../crates/engines/sealpir/tests/table/mod.rs"]
mod table;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use dev::{Dev, Finished};
pub use lab::{Built, Lab, NodeProcess};
pub use process::Process;
pub use served::Served;
pub use sets::{CRAMPED_TABLE, Lie, ServedSet};
pub use table::Table;

/// Generous, since it only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(60);

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().to_owned()
}

/// Panics unless the program was built from the sources as they are now.
pub fn program(name: &str) -> PathBuf {
    static FRESHNESS: LazyLock<Finished> = LazyLock::new(|| {
        Finished::of(Command::new(repository().join("scripts/fresh-bin.sh")).arg("check"))
    });
    assert_eq!(FRESHNESS.code, 0, "{}", FRESHNESS.stderr);
    let path = ["bin", "bin/support"].map(|folder| repository().join(folder).join(name));
    path.into_iter()
        .find(|path| path.exists())
        .unwrap_or_else(|| panic!("{name} is not built; run `make test-programs`"))
}

pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A GET, or a POST if there is a body.
pub fn http(url: &str, body: Option<&[u8]>) -> (u16, String) {
    let agent: ureq::Agent =
        ureq::Agent::config_builder().http_status_as_error(false).build().into();
    let mut response =
        body.map_or_else(|| agent.get(url).call(), |body| agent.post(url).send(body)).unwrap();
    (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
}
