//! The lab, serving a set.

use quoth_apsi::tags::ApsiFile;
use quoth_client_core::{
    BlindedItems, Exchange, Intersection, Matches, Response, VerifiedIntersection, Verifier,
    VerifyError,
};
use quoth_merkle_commit::io::now;
use quoth_merkle_commit::tree::Tree;
use quoth_merkle_commit::{Digest, Manifest};
use quoth_publish::{
    Content, Mode, OprfFolder, Plan, SetBuilder, SetEngine, SetOptions, SetPlan, Silent, Source,
};
use quoth_registry::{BucketEngine, Engines};
use quoth_scheme::lookup::LookupEngine;
use quoth_sets::oprf::{Input, Key};
use quoth_sets::{Buckets, Membership};
use sha3::Shake128;
use sha3::digest::ExtendableOutput;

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

/// What someone who holds the OPRF key can make a bucket say of an item.
#[derive(Clone, Copy, Debug)]
pub enum Lie {
    Found,
    Absent,
    Label,
}

/// A shard's rows, of which one bucket was altered.
pub struct AlteredShard {
    pub shard: usize,
    pub rows: Vec<u8>,
    /// That bucket as it was, and as it is now.
    pub bucket: [Vec<u8>; 2],
}

impl<'a> ServedSet<'a> {
    pub fn apsi(batch: usize) -> SetOptions {
        SetOptions { batch: Some(batch), ..SetOptions::default() }
    }

    pub fn stateless() -> SetOptions {
        let engine = Engines::BUILT_IN.get(quoth_stateless::SCHEME).unwrap().lookup.unwrap();
        SetOptions { engine: SetEngine::Lookup(engine), ..SetOptions::default() }
    }

    /// APSI's own layout, whose answers carry no proof.
    pub fn cramped(batch: usize) -> SetOptions {
        let engine = SetEngine::File(ApsiFile::parse(CRAMPED_TABLE.as_bytes()).unwrap());
        SetOptions { engine, ..Self::apsi(batch) }
    }

    pub fn new(lab: &'a Lab, file: &str, options: &SetOptions) -> Self {
        Self::with_key(lab, Key::generate(), file, 1, options)
    }

    pub fn with_key(
        lab: &'a Lab,
        key: Key,
        file: &str,
        version: u64,
        options: &SetOptions,
    ) -> Self {
        let (manifest, rows) = Self::build(&key, file, version, options);
        lab.release(&lab.platform, lab.executable_for(&manifest), manifest.scheme.as_str());
        Self { lab, served: lab.serve_rows(manifest, rows), key }
    }

    pub fn build(
        key: &Key,
        file: &str,
        version: u64,
        options: &SetOptions,
    ) -> (Manifest, Vec<Vec<u8>>) {
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        std::fs::write(&path, file).unwrap();
        let content = Content::read(&path, &Source::new(Mode::Set)).unwrap();
        let no_cache = OprfFolder(path.with_extension("oprf"));
        let outputs = content.apply_oprf(key, &no_cache, None, &Silent).unwrap();
        let builder = SetBuilder::new(content, key.clone(), outputs, options.clone(), version);
        let build = builder.unwrap().build(0).unwrap();
        (build.manifest(Lab::name("set"), version), Lab::rows_of(&build))
    }

    pub fn blind(&self, items: &[&str]) -> BlindedItems {
        BlindedItems::new(self.lab.dataset("set").unwrap(), items).unwrap()
    }

    pub fn oprf(&self, blinded: &BlindedItems) -> Vec<Vec<u8>> {
        let Plan::Set(plan) = blinded.dataset().plan() else { panic!("it is a set") };
        let answer = |request: &Vec<u8>| self.key.answer(request, plan.oprf_weights()).unwrap();
        blinded.requests().iter().map(answer).collect()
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

    pub fn buckets(&self) -> (Buckets, BucketEngine) {
        let Ok(Plan::Set(SetPlan::Buckets(buckets, engine))) =
            Plan::from_manifest(&self.served.manifest)
        else {
            panic!("the set has no buckets")
        };
        (buckets, engine)
    }

    /// Alters an item's bucket so that it tells a lie. An entry is made as `docs/design/sets.md` says.
    pub fn alter(&self, item: &str, lie: Lie) -> AlteredShard {
        let ((buckets, engine), output) =
            (self.buckets(), self.key.evaluate(&Input::item(item.as_bytes())));
        let salt: Digest =
            self.served.manifest.records["set"]["salt"].as_str().unwrap().parse().unwrap();
        let tag = &Digest::tagged("bucket", &[&salt.0, &output.0]).0[8..16];
        let at = engine.table().locate(&buckets.key_of(&output));
        let honest = engine.table().read(&at, &self.served.rows).unwrap();
        let (mut bucket, entry) = (honest.clone(), honest.windows(8).position(|it| it == tag));
        match lie {
            Lie::Found => {
                let mut label = vec![0; buckets.shape().label_bytes];
                Shake128::digest_xof(Digest::tagged("label", &[&salt.0, &output.0]), &mut label);
                label.iter_mut().take(1).for_each(|first| *first ^= 0x80);
                bucket[..8 + label.len()].copy_from_slice(&[tag, &label].concat());
            }
            Lie::Absent => bucket[entry.unwrap()] ^= 1,
            Lie::Label => bucket[entry.unwrap() + 8] ^= 1,
        }
        let said = [&honest, &bucket].map(|it| buckets.find(&output, it));
        assert_ne!(said[0], said[1]);
        assert_eq!(said[1] == Membership::Absent, matches!(lie, Lie::Absent));

        let mut rows = self.served.rows[at.shard].clone();
        let start = rows.windows(honest.len()).position(|it| it == honest).unwrap();
        rows[start..][..bucket.len()].copy_from_slice(&bucket);
        AlteredShard { shard: at.shard, rows, bucket: [honest, bucket] }
    }

    /// Root answers from an altered shard, with paths from the tree over `committed`, and has the TPM sign.
    pub fn answer_as_root(
        &self,
        exchange: &Exchange,
        altered: &AlteredShard,
        committed: &[u8],
    ) -> Vec<Response> {
        let manifest = &self.served.manifest;
        let (rows, tree) = (&altered.rows, Tree::of_rows(committed, manifest.row_bytes as usize));
        let (mut responses, call) =
            (self.served.answer(exchange), &exchange.calls()[altered.shard]);
        let queries = call.queries.iter();
        let replies = match self.buckets().1 {
            BucketEngine::Apsi(plan) => {
                let database = quoth_apsi::buckets::Database::new(*plan, rows, &tree).unwrap();
                queries.map(|it| database.answer(database.parse_query(it).unwrap())).collect()
            }
            BucketEngine::Lookup(_) => {
                let plan = quoth_stateless::Plan::from_manifest(manifest).unwrap();
                let database = quoth_stateless::Database::new(plan, rows, &tree).unwrap();
                queries
                    .flat_map(|it| database.answer(&[&database.parse_query(it).unwrap()]))
                    .collect()
            }
        };
        responses[altered.shard] = self.lab.forge(exchange, call, replies, vec![]);
        responses
    }
}
