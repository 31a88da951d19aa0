//! The rules on what may depend on what, from `docs/design/architecture.md`.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use quoth_registry::{Engine, Engines};
use serde_json::Value;

use crate::support::{Finished, repository};

/// What the code above the engines uses of them. It reaches lookup engines through the registry alone.
const SEAM: &str = "registry scheme rows sets apsi circuit language sequestered";

/// Each folder, and the crates that it may use beside `printable`. `*` stands for [`SEAM`].
const MAY_USE: &[(&str, &str)] = &[
    ("crates/printable", ""),
    ("crates/engines/lattice", ""),
    ("crates/spool", ""),
    ("crates/values", ""),
    ("crates/records", "values"),
    ("merkle-commit", ""),
    ("proto", ""),
    ("crates/pkcs11", "merkle-commit"),
    ("crates/language", "merkle-commit"),
    ("crates/rows", "merkle-commit spool values"),
    ("crates/scheme", "merkle-commit rows"),
    ("crates/sets", "merkle-commit scheme spool"),
    ("crates/engines/apsi", "lattice merkle-commit rows scheme sets"),
    ("crates/engines/circuit", "language lattice merkle-commit refresh scheme"),
    ("crates/engines/refresh", "lattice merkle-commit"),
    ("crates/engines/sequestered", "language merkle-commit scheme"),
    ("crates/engines", "lattice merkle-commit rows scheme"),
    ("crates/registry", "apsi circuit language merkle-commit records rows scheme sequestered sets"),
    ("crates/attestation/boot", "merkle-commit"),
    ("crates/attestation/receipt", "merkle-commit"),
    ("crates/serving/http", "proto"),
    ("crates/serving/store", "merkle-commit"),
    ("crates/serving/wire", "merkle-commit"),
    ("crates/publishing/ingest", "merkle-commit records"),
    ("crates/serving/enclave", "merkle-commit wire"),
    ("crates/serving/keyed", "merkle-commit wire"),
    ("crates/attestation/enrol", "merkle-commit receipt wire"),
    ("crates/serving/server", "boot http merkle-commit proto store wire"),
    ("crates/publishing/publish", "* ingest merkle-commit records spool store"),
    ("services/attester", "merkle-commit receipt wire"),
    ("services/pir-server", "enclave merkle-commit registry scheme server"),
    ("services/psi-server/enclave", "apsi enclave sets"),
    ("services/psi-server", "merkle-commit registry server sets"),
    ("services/circuit-server/enclave", "circuit enclave"),
    ("services/circuit-server/refresh-enclave", "enclave keyed refresh"),
    ("services/circuit-server/sequestered-enclave", "enclave keyed scheme sequestered"),
    ("services/circuit-server", "circuit merkle-commit registry server"),
    ("client-sdk/core", "* keyed merkle-commit proto receipt records wire"),
    ("client-sdk/proxy", "client client-json http merkle-commit proto"),
    ("client-sdk", "* client client-core client-json merkle-commit proto records"),
    (
        "cli",
        "* boot client client-json enrol http ingest merkle-commit pkcs11 proxy publish receipt records store wire",
    ),
];

/// These may use any library, but no service.
const FREE: [&str; 3] = ["e2e", "examples", "fuzz"];

const NETWORK: [&str; 9] =
    ["tokio", "mio", "futures-core", "hyper", "ureq", "rustls", "openssl", "tonic", "quoth-server"];

fn cargo(arguments: &str) -> String {
    let mut command = Command::new(env!("CARGO"));
    command.args(arguments.split(' ')).arg("--frozen").current_dir(repository());
    Finished::of(&mut command).expect(0, "").stdout
}

/// Each crate's name and folder, and the workspace's crates that it uses outside its tests.
fn workspace() -> Vec<(String, String, Vec<String>)> {
    let listed: Value =
        serde_json::from_str(&cargo("metadata --format-version 1 --no-deps")).unwrap();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let root = text(&listed["workspace_root"]);
    let describe = |package: &Value| {
        let used = package["dependencies"].as_array().unwrap().iter();
        let used = used.filter(|it| it["path"].is_string() && it["kind"] != "dev");
        let folder = text(&package["manifest_path"])[root.len() + 1..].replace("Cargo.toml", "");
        (text(&package["name"]), folder, used.map(|it| text(&it["name"])).collect())
    };
    listed["packages"].as_array().unwrap().iter().map(describe).collect()
}

/// Every crate that a package links, itself included.
fn linked_by(package: &str) -> BTreeSet<String> {
    let tree = cargo(&format!("tree --package {package} --edges normal --prefix none"));
    tree.lines().filter_map(|line| line.split(' ').next()).map(String::from).collect()
}

fn network_code_in(package: &str) -> Vec<&'static str> {
    let linked = linked_by(package);
    NETWORK.into_iter().filter(|name| linked.contains(*name)).collect()
}

fn crate_of(engine: &Engine) -> String {
    format!("quoth-{}", engine.scheme)
}

#[test]
fn each_crate_uses_only_what_its_place_allows() {
    let workspace = workspace();
    let is_service =
        |name: &String| workspace.iter().any(|it| it.0 == *name && it.1.starts_with("services/"));
    // The next test says who may use a lookup engine.
    let lookup_engines = Engines::BUILT_IN.iter().filter(|engine| engine.lookup.is_some());
    let unlisted: Vec<_> = lookup_engines.map(crate_of).chain(["quoth-printable".into()]).collect();
    for (name, folder, used) in &workspace {
        assert!(!used.iter().any(is_service), "{name} imports a service");
        let holds = |place: &str| folder.starts_with(&format!("{place}/"));
        if FREE.into_iter().any(holds) {
            continue;
        }
        let rule = MAY_USE.iter().find(|(place, _)| holds(place));
        let allowed = rule.unwrap_or_else(|| panic!("{folder} has no rule")).1.replace('*', SEAM);
        for used in used.iter().filter(|used| !unlisted.contains(used)) {
            assert!(
                allowed.split(' ').any(|it| format!("quoth-{it}") == *used),
                "{name} uses {used}"
            );
        }
    }
}

#[test]
fn only_the_registry_and_its_own_enclave_use_a_lookup_engine() {
    let workspace = workspace();
    let shipped = workspace.iter().filter(|it| !FREE.iter().any(|free| it.1.starts_with(free)));
    for engine in Engines::BUILT_IN.iter().filter(|engine| engine.lookup.is_some()) {
        let users = shipped.clone().filter(|(.., used)| used.contains(&crate_of(engine)));
        let users: BTreeSet<_> = users.map(|(name, ..)| name.as_str()).collect();
        assert_eq!(users, ["quoth-registry", engine.enclave].into());
    }
}

#[test]
fn each_engine_has_its_programs_and_its_enclave_links_no_other_engine() {
    let workspace = workspace();
    for engine in Engines::BUILT_IN.iter() {
        assert!(workspace.iter().any(|(name, ..)| name == engine.kind.server()));
        let linked = linked_by(engine.enclave);
        let engines = Engines::BUILT_IN.iter().map(crate_of).filter(|it| linked.contains(it));
        assert_eq!(engines.collect::<Vec<_>>(), [crate_of(engine)]);
        assert!(!linked.contains("quoth-registry"), "{}", engine.enclave);
        for (program, is_keyed) in engine.programs() {
            assert_eq!(linked_by(program).contains("hpke"), is_keyed, "{program}");
        }
    }
}

#[test]
fn no_enclave_nor_the_attester_nor_the_clients_core_links_a_network_library() {
    let names = workspace().into_iter().map(|(name, ..)| name);
    let enclaves = names.filter(|name| name.ends_with("-enclave"));
    for package in enclaves.chain(["quoth-attester", "quoth-client-core"].map(String::from)) {
        assert_eq!(network_code_in(&package), [""; 0], "{package}");
    }
    assert!(network_code_in("quoth-pir-server").contains(&"tokio"));
}

#[test]
fn only_the_command_line_can_load_a_pkcs11_module() {
    let users = cargo("tree --workspace --invert cryptoki --edges normal --prefix none");
    let users: BTreeSet<_> = users.lines().filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(users, ["cryptoki", "quoth-cli", "quoth-pkcs11"].into());
}

#[test]
fn unsafe_code_stays_in_the_kernels_the_attesters_calls_to_libc_and_the_sdks_exports() {
    let mut search = Command::new("grep");
    search.args(["-rl", "--include=*.rs", "--exclude-dir=target", "unsafe_code"]);
    let workspace = workspace();
    search.args(
        workspace
            .iter()
            .map(|(_, folder, _)| format!("{folder}src"))
            .filter(|it| !it.starts_with("e2e/")),
    );
    let found = Finished::of(search.current_dir(repository())).expect(0, "").stdout;
    let expected = [
        "client-sdk/jvm/native/src/lib.rs",
        "client-sdk/wasi/src/lib.rs",
        "crates/engines/lattice/src/kernels/cells.rs",
        "crates/engines/lattice/src/kernels/mod.rs",
        "crates/engines/stateless/src/scan/mod.rs",
        "services/attester/src/memory.rs",
        "services/attester/src/sandbox/mod.rs",
    ];
    assert_eq!(found.lines().collect::<BTreeSet<_>>(), expected.into());
    for (name, folder, _) in workspace {
        let manifest = fs::read_to_string(repository().join(folder).join("Cargo.toml")).unwrap();
        assert!(manifest.contains("[lints]\nworkspace = true"), "{name} escapes the lints");
    }
}
