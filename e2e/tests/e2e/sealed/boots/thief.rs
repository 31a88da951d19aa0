//! Someone with an ordinary node, and all that a cluster keeps: a platform key that is capped at
//! `host`, the log's key and its witness's, the OPRF keys, the store and the servers.

use quoth_merkle_commit::io::{FolderLog, LocalWitness, now};
use quoth_merkle_commit::log::{
    Grant, Level, Platform, PlatformDuty, Refusal, Role, Statement, Subject,
};
use serde_json::json;

use super::machine::{GET, INTERSECT, OUTSIDE, deployment, measurements, values};
use crate::support::Dev;
use crate::trust::site::{MAKER, Site};

const TOO_LOW: &str = "holds at level host, and this client requires sealed";

fn assert_host_and_no_more(site: &Site) {
    let _servers = ["pir", "psi"].map(|scheme| site.serve_through(scheme, "attester"));
    for query in [GET, INTERSECT] {
        site.once_served(query).refused(4, TOO_LOW);
    }
    assert_eq!(site.json("get people 7")[0]["level"], "host");
}

#[test]
fn a_host_node_is_refused() {
    let (site, dev) = (deployment(), Dev::start(&[]));
    let _node = site.boot_node(&dev);
    site.ok(&format!("node enroll attester --name n1 --platform rack {MAKER}"));
    assert_host_and_no_more(&site);
}

#[test]
fn the_clusters_keys_make_no_sealed_receipt_even_from_the_very_same_pcrs() {
    let (site, dev) = (deployment(), Dev::start(&[]));
    for measurement in measurements(&site.text("image.pcrs")) {
        dev.tpm2(&format!("pcrextend {}", measurement.replace('=', ":sha256=")));
    }
    let _node = site.start_node(&dev, &format!("{} --pcrs 0,2,4,7,9,11,12,13", dev.tcti()));
    let forged = site.ok(&format!("node inspect attester {MAKER}"));
    assert_eq!(values(&forged), values(&site.text("measured.pcrs")));

    // The commands would refuse to write these. A writer that takes the stolen key for root's does not.
    let stolen = site.key("platform");
    let writer = FolderLog {
        folder: site.path(".quoth/log"),
        origin: site.config().trust.origin,
        key: site.key("log"),
        root: stolen.public().clone(),
        witness: LocalWitness {
            key: site.key("witness"),
            state: site.path(".quoth/witness.state"),
        },
    };
    let log = site.log();
    let image = log.registry(now()).unwrap().platform(&"image".parse().unwrap(), now()).unwrap();
    let role = Role::Platform { duties: PlatformDuty::ALL.into(), max_level: Level::Sealed };
    let grant = Grant { key: stolen.public().clone(), role, expires_at: u64::MAX };
    let platform = |name: &str| Subject::Platform(name.parse().unwrap());
    let other_boot = Platform { sha256_pcrs: [].into(), ..image.entry.clone() };
    for (subject, statement) in [
        (Subject::Key(stolen.public().label()), Statement::Grant(grant)),
        (platform("image"), Statement::Platform(other_boot)),
        (platform("mine"), Statement::Platform(image.entry.clone())),
    ] {
        writer.open().unwrap().append(&stolen, subject, &statement, now()).unwrap();
    }
    let unauthorised = json!(Refusal::Unauthorised.to_string());
    let refusals = site.json("log show --last 3").into_iter().map(|entry| entry["refusal"].clone());
    assert_eq!(refusals.collect::<Vec<_>>(), [unauthorised.clone(), unauthorised, json!(null)]);
    site.refuses("revoke node vault", 2, "not signed by a key that may speak");

    let enroll =
        format!("node enroll attester --name vault --platform image --platform mine {MAKER}");
    site.ok(&enroll);
    assert_host_and_no_more(&site);

    // The enroller's key is all that was lacking, which is why it must know whose TPM it enrols.
    site.ok(&format!("{enroll} {OUTSIDE}"));
    let _server = site.serve_through("pir", "attester");
    assert_eq!(site.once_served(GET).expect(0, "").json()[0]["level"], "sealed");
}
