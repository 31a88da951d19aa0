//! The lab, serving a set.

use quoth_apsi::oprf::Key;
use quoth_apsi::{Options, Table};
use quoth_client_core::{
    BlindedItems, Intersection, Matches, Response, VerifiedIntersection, Verifier, VerifyError,
};
use quoth_merkle_commit::Manifest;
use quoth_merkle_commit::io::now;
use quoth_publish::{Content, Mode, Plan, Rows, Source};

use super::{Lab, Served};

/// APSI parameters with four bins and one hash function, so that items compete for room.
pub const CRAMPED_TABLE: &str = r#"{
    "table_params": {"hash_func_count": 1, "table_size": 4, "max_items_per_bin": 4},
    "item_params": {"felts_per_item": 5},
    "query_params": {"ps_low_degree": 0, "query_powers": [1, 2, 3, 4]},
    "seal_params": {"plain_modulus": 65537, "poly_modulus_degree": 2048, "coeff_modulus_bits": [48]}
}"#;

/// The dataset `set`.
pub struct ServedSet<'a> {
    pub lab: &'a Lab,
    pub served: Served,
    pub key: Key,
}

impl<'a> ServedSet<'a> {
    pub fn new(lab: &'a Lab, file: &str, options: &Options) -> Self {
        lab.release(&lab.platform, &lab.set_executable, quoth_apsi::SCHEME);
        let key = Key::generate();
        let (manifest, Table { shards, .. }) = Self::build(&key, file, options);
        Self { lab, served: lab.serve_rows(manifest, shards), key }
    }

    pub fn build(key: &Key, file: &str, options: &Options) -> (Manifest, Table) {
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        std::fs::write(&path, file).unwrap();
        let content = Content::read(&path, &Source::new(Mode::Set)).unwrap();
        let outputs: Vec<_> = content.inputs().iter().map(|input| key.evaluate(input)).collect();
        let build = content.build_set(key.public(), &outputs, 1, options).unwrap();
        let manifest = build.manifest(Lab::name("set"), 1);
        let Plan::Set(plan) = build.plan else { panic!("a set has a set's plan") };
        let shards = build.shards.into_iter().map(|rows| match rows {
            Rows::InMemory(rows) => rows,
            Rows::OnDisk(_) => panic!("a set is built in memory"),
        });
        (manifest, Table { plan, shards: shards.collect() })
    }

    pub fn blind(&self, items: &[&str]) -> BlindedItems {
        BlindedItems::new(self.lab.dataset("set").unwrap(), items).unwrap()
    }

    pub fn oprf(&self, blinded: &BlindedItems) -> Vec<Vec<u8>> {
        blinded.requests().iter().map(|request| self.key.answer(request).unwrap()).collect()
    }

    pub fn intersection(&self, items: &[&str]) -> Intersection {
        let blinded = self.blind(items);
        let responses = self.oprf(&blinded);
        Intersection::new(blinded.verify(&responses).unwrap()).unwrap()
    }

    pub fn verify(
        &self,
        intersection: Intersection,
        responses: Vec<Response>,
    ) -> Result<VerifiedIntersection, VerifyError> {
        intersection
            .verify(responses, &Verifier::new(&self.lab.verified_log(), &self.lab.policy, now())?)
    }

    pub fn answer(&self, intersection: Intersection) -> Matches {
        let responses = self.served.answer(intersection.exchange());
        self.verify(intersection, responses).unwrap().decrypt().unwrap()
    }
}
