//! Sets in APSI's own layout from end to end, against a plain map.

use quoth_apsi::RequestError;
use quoth_apsi::tags::*;
use quoth_sets::oprf::{Key, Output};
use quoth_sets::{Content, Membership, label};
use rand::seq::SliceRandom;
use rand::{Rng, RngExt, SeedableRng, rngs::StdRng};

/// Random bytes stand in for the OPRF's outputs, which has tests of its own.
struct Set {
    outputs: Vec<Output>,
    labels: Option<Vec<Vec<u8>>>,
}

struct Options {
    file: ApsiFile,
    batch: Option<usize>,
    shards: usize,
}

impl Set {
    fn random(size: usize, longest_label: Option<usize>, rng: &mut StdRng) -> Self {
        let outputs = (0..size).map(|_| Output(rng.random())).collect();
        let labels = longest_label.map(|longest| {
            let label = |index| {
                let mut label =
                    vec![0; if index == 0 { longest } else { rng.random_range(0..=longest) }];
                rng.fill_bytes(&mut label);
                label
            };
            (0..size).map(label).collect()
        });
        Self { outputs, labels }
    }

    fn with_version<T>(&self, work: impl FnOnce(Version) -> T) -> T {
        let labels: Option<Vec<&[u8]>> =
            self.labels.as_ref().map(|l| l.iter().map(Vec::as_slice).collect());
        work(Version {
            oprf_key: Key::from_bytes(&[1; 32]).unwrap().public(),
            number: 1,
            padding: Output([0; 32]),
            content: Content { outputs: &self.outputs, labels: labels.as_deref() },
        })
    }

    fn build(&self, options: &Options) -> Result<Table, BuildError> {
        self.with_version(|it| Table::build(it, &options.file, options.batch, options.shards))
    }

    /// Asks a full batch, with `hits` members in it.
    fn assert_intersects(&self, table: &Table, hits: usize, rng: &mut StdRng) {
        let plan = &table.plan;
        let label = |index: usize| self.labels.as_ref().map(|labels| labels[index].clone());
        let found = (0..hits.min(self.outputs.len()))
            .map(|i| (self.outputs[i], Membership::Found(label(i))));
        let absent = std::iter::repeat_with(|| (Output(rng.random()), Membership::Absent));
        let mut asked: Vec<_> = found.chain(absent).take(plan.settings().batch).collect();
        asked.shuffle(rng);

        let client = Client::generate(plan.clone()).unwrap();
        let members: Vec<_> = asked.iter().map(|(output, _)| plan.member(output)).collect();
        let placement = plan.place(&members);
        let query = client.encrypt(&placement).unwrap();
        let keys = client.evaluation_keys().unwrap();
        let replies: Vec<_> =
            table.shards.iter().map(|rows| answer(plan, rows, &keys, &query)).collect();
        let shards: Vec<_> = replies.iter().map(|reply| client.decrypt(reply).unwrap()).collect();
        let opened = client.look_up(&placement, &shards);
        assert!(opened.iter().eq(asked.iter().map(|(_, expected)| expected)), "{plan:?}");
    }
}

fn answer(plan: &Plan, rows: &[u8], keys: &[u8], query: &[u8]) -> Vec<u8> {
    let database = Database::new(plan.clone(), rows).unwrap();
    database.answer(&database.parse_keys(keys).unwrap(), database.parse_query(query).unwrap())
}

fn batch(batch: usize) -> Options {
    let powers = r#""ps_low_degree": 0, "query_powers": [1, 2, 3, 4, 5, 6, 7, 8]"#;
    Options { batch: Some(batch), ..apsi_file(3, 400, 8, 5, powers, NO_PRODUCTS) }
}

fn apsi_file(hashes: u32, bins: u32, size: u32, felts: u32, query: &str, seal: &str) -> Options {
    let json = format!(
        r#"{{"table_params": {{"hash_func_count": {hashes}, "table_size": {bins}, "max_items_per_bin": {size}}},
            "item_params": {{"felts_per_item": {felts}}}, "query_params": {{{query}}}, "seal_params": {{{seal}}}}}"#
    );
    Options { file: ApsiFile::parse(json.as_bytes()).unwrap(), batch: None, shards: 1 }
}

#[test]
fn random_sets_agree_with_a_plain_intersection() {
    for seed in 0..20 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let size = (1usize << rng.random_range(0..13)) - rng.random_range(0..2);
        let longest_label = rng.random_bool(0.5).then(|| (1usize << rng.random_range(0..6)) - 1);
        let wanted = [1, 2, 5, 100][rng.random_range(0..4)];
        let options = Options { shards: rng.random_range(1..=3), ..batch(wanted) };
        let set = Set::random(size, longest_label, rng);
        let table = set.build(&options).unwrap();
        assert_eq!(table.plan.settings().batch, wanted);
        assert_eq!(table.plan.count_members(&table.shards, &Output([0; 32])), size as u64);
        set.assert_intersects(&table, [0, wanted.div_ceil(2), wanted][seed as usize % 3], rng);
    }
}

const NO_PRODUCTS: &str =
    r#""plain_modulus": 65537, "poly_modulus_degree": 2048, "coeff_modulus_bits": [48]"#;
const PRODUCTS: &str =
    r#""plain_modulus_bits": 18, "poly_modulus_degree": 4096, "coeff_modulus_bits": [48, 36, 25]"#;
const TWO_POWERS: &str = r#""ps_low_degree": 0, "query_powers": [1, 2]"#;

#[test]
fn a_label_that_is_too_long_is_refused() {
    let too_long = Set::random(1, Some(label::MAX_BYTES + 1), &mut StdRng::seed_from_u64(2));
    assert_eq!(too_long.build(&batch(1)).err(), Some(label::TooLong.into()));
}

#[test]
fn the_rows_depend_on_the_members_and_the_version_but_not_their_order() {
    let mut set = Set::random(2000, Some(9), &mut StdRng::seed_from_u64(3));
    let table = set.build(&batch(10)).unwrap();
    set.outputs.reverse();
    set.labels.as_mut().unwrap().reverse();
    assert!(set.build(&batch(10)).unwrap().shards == table.shards);

    let rebuilt =
        |number| set.with_version(|it| Table::rebuild(Version { number, ..it }, &table.plan));
    assert_eq!(rebuilt(1).unwrap().plan.shards(), table.plan.shards());
    assert!(!rebuilt(2).is_ok_and(|other| other.plan.shards() == table.plan.shards()));
}

#[test]
fn replies_are_the_same_bytes_on_one_thread_and_on_two() {
    let rng = &mut StdRng::seed_from_u64(4);
    let query = r#""ps_low_degree": 3, "query_powers": [1, 2, 3, 4, 12, 16]"#;
    let options = apsi_file(3, 1500, 20, 5, query, PRODUCTS);
    let Table { plan, shards } = Set::random(12_000, Some(5), rng).build(&options).unwrap();
    let client = Client::generate(plan.clone()).unwrap();
    let keys = client.evaluation_keys().unwrap();
    let query = client.encrypt(&plan.place(&[])).unwrap();
    let [one, two] = [1, 2].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| answer(&plan, &shards[0], &keys, &query))
    });
    assert!(one == two && one.len() == plan.settings().reply_bytes());
}

#[test]
fn a_member_without_a_bin_is_unresolved() {
    let set = Set::random(8, None, &mut StdRng::seed_from_u64(5));
    let options = Options { batch: Some(8), ..apsi_file(1, 8, 2, 5, TWO_POWERS, NO_PRODUCTS) };
    let Table { plan, shards } = set.build(&options).unwrap();
    let client = Client::generate(plan.clone()).unwrap();
    let members: Vec<_> = set.outputs.iter().map(|output| plan.member(output)).collect();
    let placement = plan.place(&members);
    let query = client.encrypt(&placement).unwrap();
    let reply = answer(&plan, &shards[0], &client.evaluation_keys().unwrap(), &query);
    let opened = client.look_up(&placement, &[client.decrypt(&reply).unwrap()]);
    assert!(opened.contains(&Membership::Unresolved) && opened.contains(&Membership::Found(None)));
    assert!(!opened.contains(&Membership::Absent));
    assert!(client.decrypt(&reply[1..]).is_err());
}

#[test]
fn unsafe_parameters_are_refused_with_their_figure() {
    let set = Set::random(100, None, &mut StdRng::seed_from_u64(6));
    let one_power = r#""ps_low_degree": 0, "query_powers": [1]"#;
    let big_modulus = NO_PRODUCTS.replace("[48]", "[40, 40]");
    for (options, refusal) in [
        (apsi_file(1, 8, 2, 5, TWO_POWERS, &big_modulus), "80 bits is not secure"),
        (apsi_file(1, 8, 2, 2, TWO_POWERS, NO_PRODUCTS), "probability 2^-"),
        (apsi_file(1, 8, 20, 6, one_power, PRODUCTS), "bits short"),
        (apsi_file(1, 8, 20, 6, one_power, NO_PRODUCTS), "powers do not give"),
        (apsi_file(0, 8, 2, 5, TWO_POWERS, NO_PRODUCTS), "number of hash functions"),
        (apsi_file(3, 0, 2, 5, TWO_POWERS, NO_PRODUCTS), "table size"),
        (apsi_file(1, 8, 2, 0, TWO_POWERS, NO_PRODUCTS), "tag size"),
        (
            apsi_file(1, 8, 2, 5, TWO_POWERS, &NO_PRODUCTS.replace("65537", "65539")),
            "plaintext modulus",
        ),
        (Options { shards: 0, ..batch(1) }, "shards"),
    ] {
        let said = set.build(&options).err().unwrap().to_string();
        assert!(said.contains(refusal), "{said}");
    }
    for json in ["", "{}", r#"{"table_params": 1}"#] {
        assert!(ApsiFile::parse(json.as_bytes()).is_err());
    }
}

#[test]
fn malformed_keys_queries_and_rows_are_refused() {
    let set = Set::random(3000, Some(1), &mut StdRng::seed_from_u64(7));
    let options = apsi_file(1, 800, 4, 5, TWO_POWERS, PRODUCTS);
    let Table { plan, shards } = set.build(&options).unwrap();
    let (rows, client) = (&shards[0], Client::generate(plan.clone()).unwrap());
    assert_eq!(Database::new(plan.clone(), &rows[1..]).err(), Some(LoadError::Size));
    assert_eq!(
        Database::new(plan.clone(), &vec![0; rows.len()]).err(),
        Some(LoadError::RepeatedPoint)
    );

    let database = Database::new(plan.clone(), rows).unwrap();
    let damaged = |bytes: Vec<u8>| {
        let saturated = [&bytes[..1], &vec![0xff; bytes.len() - 1]].concat();
        [Vec::new(), bytes[..bytes.len() - 1].to_vec(), [&bytes[..], &[0]].concat(), saturated]
    };
    let keys = client.evaluation_keys().unwrap();
    assert_eq!(database.parse_keys(&[&[2], &keys[1..]].concat()).err(), Some(RequestError::Format));
    assert!(damaged(keys).iter().all(|keys| database.parse_keys(keys).is_err()));
    assert!(
        damaged(client.encrypt(&plan.place(&[])).unwrap())
            .iter()
            .all(|query| database.parse_query(query).is_err())
    );
}

#[test]
#[ignore = "needs the folder QUOTH_VECTORS"]
fn apsis_own_files_work_or_are_refused_for_a_stated_risk() {
    let folder = concat!(env!("QUOTH_VECTORS"), "/apsi-parameters");
    let files = std::fs::read_dir(folder).unwrap();
    let read = |name: &str| {
        let json = std::fs::read(format!("{folder}/{name}")).unwrap();
        Options { file: ApsiFile::parse(&json).unwrap(), batch: None, shards: 1 }
    };
    let rng = &mut StdRng::seed_from_u64(8);
    let small = Set::random(5000, None, rng);
    for file in files {
        let name = file.unwrap().file_name().into_string().unwrap();
        assert!(small.build(&read(&name)).is_ok(), "{name}");
    }
    let medium = Set::random(40_000, None, rng);
    for name in ["1M-1.json", "1M-1024-com.json", "1M-11041.json", "argos-paper.json"] {
        medium.assert_intersects(&medium.build(&read(name)).unwrap(), 500, rng);
    }
    let options = Options { batch: Some(3000), ..read("1M-4096-cmp.json") };
    let refusal = Set::random(1 << 20, None, rng).build(&options).err().unwrap().to_string();
    assert!(
        refusal.contains("3000 items has a false positive with probability 2^-38."),
        "{refusal}"
    );
}
