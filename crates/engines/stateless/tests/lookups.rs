//! Both sides, without the enclave around them, and `ipir-sp`'s own server as the reference.

use std::io::Write;

use inspiring::TopKeyImages;
use ipir_sp::serialize::{deserialize_packing_keys, serialized_packing_keys_len};
use ipir_sp::server::{build_pack_preprocessed_blocks_with_top, published_c1_rows};
use ipir_sp::{IPIRClient, IPIRServer, ProductionSimplePirParams, SimplePirProfile};
use quoth_merkle_commit::tree::Tree;
use quoth_merkle_commit::{Digest, Manifest, Shard};
use quoth_rows::{BuildError, Records};
use quoth_scheme::lookup::{self, LookupEngine, Options, Wanted};
use quoth_scheme::{Plan as _, PlanError, ReplyError};
use quoth_stateless::{Database, Plan, QueryError, SCHEME};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::json;

struct Built {
    plan: Plan,
    rows: Vec<u8>,
    tree: Tree,
}

impl Built {
    fn new(records: Records, data: &[u8], blocks: Option<usize>) -> Self {
        let options = Options { entry_bytes: blocks.map(|it| 4096 * it), ..Options::default() };
        let ((mut plan, packing), mut rows) = (Plan::pack(records, options).unwrap(), Vec::new());
        let read = |start: u64, buffer: &mut [u8]| {
            buffer.copy_from_slice(&data[start as usize..][..buffer.len()]);
            Ok(())
        };
        let mut write = |row: &[u8]| rows.write_all(row);
        let root = match records {
            Records::Keyed(keyed) => packing.write_keyed(keyed, |_, row| write(row)).unwrap()[0],
            Records::Fixed { .. } => packing.write_shard(0, read, write).unwrap(),
        };
        plan.commit(&[root]);
        let tree = Tree::of_rows(&rows, plan.table().row_bytes());
        Self { plan, rows, tree }
    }

    fn fixed(data: &[u8], record_bytes: usize, blocks: Option<usize>) -> Self {
        Self::new(Records::Fixed { bytes: data.len() as u64, record_bytes }, data, blocks)
    }

    /// The client's side, as the code above an engine sees it.
    fn client(&self) -> (&dyn lookup::LookupPlan, lookup::SecretKey) {
        let client: &dyn lookup::LookupPlan = &self.plan;
        (client, client.generate_key(None).unwrap().0)
    }

    fn load(&self) -> Database {
        Database::new(self.plan.clone(), &self.rows, &self.tree).unwrap()
    }

    fn manifest(&self) -> Manifest {
        Manifest {
            format: Manifest::FORMAT,
            name: "data".parse().unwrap(),
            version: 1,
            published_at: 0,
            overlap_seconds: 0,
            scheme: SCHEME.parse().unwrap(),
            parameters: self.plan.to_parameters(),
            records: json!({}),
            source_sha256: None,
            partitions: None,
            row_bytes: self.plan.table().row_bytes() as u32,
            shards: vec![Shard { rows: self.tree.size(), root: self.tree.root() }],
        }
    }

    /// What `ipir-sp` publishes and replies, in the format of `docs/design/stateless.md`.
    fn replies_as_shipped(&self, queries: &[Vec<u8>]) -> Vec<Vec<u8>> {
        let (table, line_bytes) = (self.plan.table(), 4096 * self.plan.blocks());
        let (rows, bits) = (table.rows() as u64, 8 * line_bytes as u64);
        let profile = ProductionSimplePirParams::new(rows, bits, SimplePirProfile::P16Q49).unwrap();
        let mut lines = vec![0; profile.ypir().db_rows * line_bytes];
        for (index, row) in self.rows.chunks(table.row_bytes()).enumerate() {
            let path = self.tree.inclusion_path(index as u64).flat_map(|sibling| sibling.0);
            let line: Vec<u8> = row.iter().copied().chain(path).collect();
            lines[index * line_bytes..][..line.len()].copy_from_slice(&line);
        }
        let words = lines.as_chunks().0.iter().map(|&word| u16::from_le_bytes(word));
        let (server, ring) =
            (IPIRServer::from_profile(&profile, words, false, true), profile.rlwe());
        let masks = IPIRClient::new(&profile)
            .generate_public_query_setup_simplepir_from_seed(self.plan.seed().0);
        let hint = server.perform_offline_precomputation_simplepir(ring, masks.polys());
        let top = TopKeyImages::build(ring);
        let blocks = build_pack_preprocessed_blocks_with_top(ring, &hint.crs_blocks, &top).unwrap();
        let body = |selection: &[u8]| {
            let (keys, selector) = selection.split_at(serialized_packing_keys_len(ring));
            let keys = deserialize_packing_keys(ring, keys).unwrap();
            let answered = server.perform_full_online_computation_simplepir_measured(
                ring, selector, &keys, &top, &blocks,
            );
            answered.unwrap().0
        };
        let reply = |query: &Vec<u8>| {
            let bodies = query[1..].chunks(query.len() / table.span()).flat_map(body);
            [1].into_iter().chain(published_c1_rows(&blocks, ring.q)).chain(bodies).collect()
        };
        queries.iter().map(reply).collect()
    }
}

fn random_bytes(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    StdRng::seed_from_u64(1).fill_bytes(&mut bytes);
    bytes
}

fn answer(database: &Database, queries: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let parsed: Vec<_> = queries.iter().map(|query| database.parse_query(query).unwrap()).collect();
    database.answer(&parsed.iter().collect::<Vec<_>>())
}

#[test]
fn replies_are_those_of_ipir_sp_alone_or_together_and_open_to_the_records() {
    // Two blocks, two rows for a record, and more lines than one polynomial selects.
    const RECORD_BYTES: usize = 9001;
    let data = random_bytes(1100 * RECORD_BYTES);
    let built = Built::fixed(&data, RECORD_BYTES, Some(2));
    let (table, database, (client, key)) = (built.plan.table(), built.load(), built.client());
    assert_eq!((table.rows(), table.span()), (2200, 2));

    let wanted = [0_u64, 1023, 1024, 1099, 1100];
    let locations = wanted.map(|index| table.locate(&index.to_be_bytes()));
    let (queries, secrets): (Vec<_>, Vec<_>) = locations
        .iter()
        .map(|location| client.query(&key, Wanted::alone(location.home)).unwrap())
        .unzip();
    let replies = answer(&database, &queries);
    assert!(replies == built.replies_as_shipped(&queries));
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    assert!(one_thread.install(|| answer(&database, &queries[3..4])) == replies[3..4]);
    for (nth, index) in wanted.into_iter().enumerate() {
        assert_eq!(queries[nth].len(), built.plan.sizes().query_bytes);
        let opening = client.open(&key, &secrets[nth], 0, &replies[nth]).unwrap();
        let value = table.extract(&locations[nth], &opening.rows);
        assert_eq!(value.as_deref(), data.chunks(RECORD_BYTES).nth(index as usize));
    }

    let refusal = |alter: &dyn Fn(&mut Vec<u8>)| {
        let mut reply = replies[3].clone();
        alter(&mut reply);
        client.open(&key, &secrets[3], 0, &reply).err()
    };
    // In c1, in a row, and in the padding after this row's short path.
    for byte in [7, 1 + 2 * 14_336 + 1, replies[3].len() - 1] {
        assert_eq!(refusal(&|reply| reply[byte] ^= 0x40), Some(ReplyError::Path), "byte {byte}");
    }
    assert_eq!(refusal(&|reply| reply.clone_from(&replies[2])), Some(ReplyError::Path));
    for alter in
        [|it: &mut Vec<u8>| it.push(0), |it: &mut Vec<u8>| it.clear(), |it: &mut Vec<u8>| it[0] = 2]
    {
        assert!(matches!(refusal(&alter), Some(ReplyError::Malformed(_))));
    }

    let (mut query, expected) = (queries[0].clone(), built.plan.sizes().query_bytes);
    let rejection = |query: &[u8]| database.parse_query(query).err();
    assert_eq!(rejection(&[]), Some(QueryError::Size { found: 0, expected }));
    assert_eq!(rejection(&query[..9]), Some(QueryError::Size { found: 9, expected }));
    query[1..8].fill(0xff);
    assert_eq!(rejection(&query), Some(QueryError::Keys));
    query[0] = 2;
    assert_eq!(rejection(&query), Some(QueryError::Format(2)));
}

#[test]
fn the_most_rows_of_the_largest_words_are_certified_and_decrypt() {
    const ROW_BYTES: usize = 4096 - 15 * 32;
    let built = Built::fixed(&vec![0xff; ROW_BYTES << 15], ROW_BYTES, None);
    assert_eq!((built.plan.table().rows(), built.plan.blocks()), (1 << 15, 1));
    let (database, (client, key)) = (built.load(), built.client());
    // With weights of zero it would be 146.
    assert!((120..140).contains(&database.failure_bits()), "{}", database.failure_bits());
    let (query, secret) = client.query(&key, Wanted::alone((1 << 15) - 1)).unwrap();
    let opening = client.open(&key, &secret, 0, &answer(&database, &[query])[0]).unwrap();
    assert_eq!(*opening.rows, [0xff; ROW_BYTES]);
}

#[test]
fn keyword_rows_hold_every_record_and_lines_widen_to_keep_the_span_short() {
    for (count, length, blocks, span) in [(5, 0, 1, 1), (50_000, 40, 1, 1), (1, 1 << 20, 13, 20)] {
        let data = random_bytes(count * length);
        let key = |number: usize| Digest::of(&number.to_be_bytes());
        let mut records: Vec<_> =
            (0..count).map(|it| (key(it), &data[it * length..][..length])).collect();
        records.sort_unstable();
        let built = Built::new(Records::Keyed(&records), &data, None);
        let table = built.plan.table();
        assert_eq!((built.plan.blocks(), table.span()), (blocks, span), "{count} records");
        assert_eq!(Plan::from_manifest(&built.manifest()).as_ref(), Ok(&built.plan));
        for number in 0..=count {
            let location = table.locate(&number.to_be_bytes());
            let rows = &built.rows[location.home * table.row_bytes()..][..span * table.row_bytes()];
            let value = (number < count).then(|| &data[number * length..][..length]);
            assert_eq!(table.extract(&location, rows).as_deref(), value);
        }
    }
    let large = Records::Fixed { bytes: 2 << 30, record_bytes: 128 };
    assert!(matches!(Plan::pack(large, Options::default()), Err(BuildError::TooLarge(_))));
    assert!(Plan::pack(large, Options { shards: 2, ..Options::default() }).is_ok());
}

#[test]
fn a_manifest_cannot_choose_its_seed_or_profile_or_outgrow_the_bound() {
    let manifest = Built::fixed(&random_bytes(50_000), 100, None).manifest();
    let refusal = |alter: &dyn Fn(&mut Manifest)| {
        let mut manifest = manifest.clone();
        alter(&mut manifest);
        Plan::from_manifest(&manifest).unwrap_err()
    };
    let with =
        |field: &str, value: serde_json::Value| refusal(&|it| it.parameters[field] = value.clone());
    assert_eq!(
        with("seed", json!(Digest(inspiring::REFERENCE_W_SEED))),
        PlanError::Inconsistent("seed")
    );
    assert_eq!(refusal(&|it| it.shards[0].root.0[0] ^= 1), PlanError::Inconsistent("seed"));
    assert!(matches!(with("profile", json!("simplepir-p14-v1")), PlanError::Unsafe(_)));
    assert_eq!(with("blocks", json!(0)), PlanError::OutsidePlaintextSpace);
    assert_eq!(with("blocks", json!(u64::MAX)), PlanError::OutsidePlaintextSpace);
    assert_eq!(with("span", json!(0)), PlanError::Inconsistent("span"));
    let without_paths = json!({"sealpir": {"records": 500, "record_bytes": 100}});
    assert_eq!(with("layout", without_paths), PlanError::Inconsistent("layout"));
    assert!(with("format", json!(2)).to_string().contains("does not know their format"));
    let too_many_rows = |it: &mut Manifest| {
        it.parameters["layout"] = json!({"keyword": {"records": 1, "salt": Digest([0; 32])}});
        it.shards[0].rows = (1 << 15) + 1;
    };
    assert!(matches!(refusal(&too_many_rows), PlanError::Unsafe(_)));
}
