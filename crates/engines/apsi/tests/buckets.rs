//! Sets with proofs from end to end, against a plain map.

use std::collections::{BTreeSet, HashMap};

use quoth_apsi::buckets::*;
use quoth_apsi::{RequestError, SettingsError};
use quoth_lattice::{Backend, BatchEncoder, Parameters, ntt_primes, packed};
use quoth_merkle_commit::tree::Tree;
use quoth_scheme::{Plan as _, ReplyError};
use quoth_sets::oprf::{Key, Output};
use quoth_sets::{Buckets, Content, Membership, Shape, Size, Table};
use rand::{RngExt, SeedableRng, rngs::StdRng};

/// Random bytes stand in for the OPRF's outputs, which has tests of its own.
struct Set {
    plain: HashMap<[u8; 32], Option<Vec<u8>>>,
    members: Vec<Output>,
    buckets: Buckets,
    plan: Plan,
    shards: Vec<Vec<u8>>,
}

impl Set {
    fn chosen(
        items: usize,
        longest_label: Option<usize>,
        batch: usize,
        shards: usize,
        rng: &mut StdRng,
    ) -> Self {
        let size = Size::new(items, longest_label).unwrap();
        let (settings, shape) = choose(size, Some(batch), shards).unwrap();
        Self::new(items, settings, shape, shards, rng)
    }

    fn new(
        items: usize,
        settings: Settings,
        shape: Shape,
        shards: usize,
        rng: &mut StdRng,
    ) -> Self {
        let members: Vec<_> = (0..items).map(|_| Output(rng.random())).collect();
        let mut label =
            |longest| (0..rng.random_range(0..=longest)).map(|_| rng.random()).collect();
        let labels: Vec<Option<Vec<u8>>> =
            (0..items).map(|_| shape.label_bytes.checked_sub(1).map(&mut label)).collect();
        let texts: Vec<&[u8]> = labels.iter().flatten().map(Vec::as_slice).collect();
        let content =
            Content { outputs: &members, labels: (shape.label_bytes > 0).then_some(&texts) };
        let (key, mut bytes) = (Key::from_bytes(&[1; 32]).unwrap(), Vec::new());
        let table = Table::of_whole_set(&content, 1 << 20).unwrap();
        let buckets = table.build(shape, &key, 1, items as u64, &mut bytes).unwrap();

        let dealt = |shard| {
            bytes
                .chunks(settings.row_bytes)
                .skip(shard)
                .step_by(shards)
                .collect::<Vec<_>>()
                .concat()
        };
        let shards: Vec<_> = (0..shards).map(dealt).collect();
        let roots: Vec<_> =
            shards.iter().map(|rows| Tree::of_rows(rows, settings.row_bytes).root()).collect();
        let plain = members.iter().map(|it| it.0).zip(labels).collect();
        Self { plain, members, buckets, plan: Plan::new(settings, &roots), shards }
    }

    fn database(&self, shard: usize) -> Database {
        self.serving(shard, &self.shards[shard])
    }

    /// These rows, with the shard's genuine paths.
    fn serving(&self, shard: usize, rows: &[u8]) -> Database {
        let tree = Tree::of_rows(&self.shards[shard], self.plan.settings().row_bytes);
        Database::new(self.plan.clone(), rows, &tree).unwrap()
    }

    /// Asks a full batch, in which each item is a member with this probability.
    fn assert_intersects(&self, hits: f64, rng: &mut StdRng) {
        let (table, settings) = (self.plan.table(), self.plan.settings());
        let draw = |_| match self.members.len() {
            size if size > 0 && rng.random_bool(hits) => self.members[rng.random_range(0..size)],
            _ => Output(rng.random()),
        };
        let asked: Vec<_> = (0..settings.batch).map(draw).collect();
        let locate = |output| table.locate(&self.buckets.key_of(output));
        let rows = Vec::from_iter(asked.iter().map(|it| locate(it).home).collect::<BTreeSet<_>>());

        let client = Client::generate(self.plan.clone()).unwrap();
        let placement = client.place(&rows).unwrap();
        let query = client.encrypt(&placement).unwrap();
        let fetch = |shard| {
            let reply = answer(&self.database(shard), &query);
            assert_eq!(
                (query.len(), reply.len()),
                (self.plan.sizes().query_bytes, self.plan.sizes().reply_bytes)
            );
            client.open(&placement, shard, &reply)
        };
        let fetched: Vec<_> = (0..self.shards.len()).map(fetch).collect();
        for output in &asked {
            let at = locate(output);
            let opening =
                fetched[at.shard].row(&placement, rows.binary_search(&at.home).unwrap()).unwrap();
            assert_eq!(table.check(at.shard, at.home, opening), Ok(()));
            let expected =
                self.plain.get(&output.0).cloned().map_or(Membership::Absent, Membership::Found);
            assert_eq!(self.buckets.find(output, &opening.rows), expected, "{settings:?}");
        }
    }
}

fn answer(database: &Database, query: &[u8]) -> Vec<u8> {
    database.answer(database.parse_query(query).unwrap())
}

/// Settings that no chooser picked, for items with short labels.
fn by_hand(items: usize, change: impl FnOnce(&mut Settings)) -> (Settings, Shape) {
    let size = Size::new(items, Some(3)).unwrap();
    let (mut settings, _) = choose(size, Some(1), 1).unwrap();
    change(&mut settings);
    let shape = size.in_buckets(settings.rows() as u64);
    settings.row_bytes = shape.bucket_bytes();
    (settings, shape)
}

#[test]
fn random_sets_agree_with_a_plain_intersection() {
    for seed in 0..40 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let items = (1usize << rng.random_range(0..17)) - rng.random_range(0..2);
        let longest_label = rng.random_bool(0.5).then(|| (1usize << rng.random_range(0..7)) - 1);
        let batch = [1, 2, 5, 100, 1500][rng.random_range(0..5)];
        let set = Set::chosen(items, longest_label, batch, rng.random_range(1..=3), rng);
        assert_eq!(set.plan.settings().batch, batch);
        set.assert_intersects([0.0, 0.5, 1.0][seed as usize % 3], rng);
    }
}

#[test]
fn each_plaintext_modulus_agrees_with_a_plain_intersection_at_its_largest_bins() {
    // The last is limited by the size of a query, and the others by their noise.
    for (plain_modulus, positions) in [(65_537, 24), (40_961, 138), (12_289, 2806)] {
        let rng = &mut StdRng::seed_from_u64(plain_modulus);
        let shaped = |positions| {
            by_hand(200_000, |it| {
                (it.plain_modulus, it.positions, it.path_levels) = (plain_modulus, positions, 2);
                (it.batch, it.copies, it.bins, it.bin_slots) = (30, 3, 97, 7);
            })
        };
        let largest = (1..4000).rev().find(|&it| shaped(it).0.check(1).is_ok());
        assert_eq!(largest, Some(positions), "{plain_modulus}");
        let (settings, shape) = shaped(positions);
        Set::new(200_000, settings, shape, 1, rng).assert_intersects(0.5, rng);
    }
}

#[test]
fn a_million_items_with_a_batch_of_3000_agree_with_a_plain_intersection() {
    let rng = &mut StdRng::seed_from_u64(1);
    Set::chosen(1 << 20, None, 3000, 1, rng).assert_intersects(0.5, rng);
}

#[test]
fn long_labels_come_back_and_a_batch_shrinks_until_its_messages_fit() {
    let rng = &mut StdRng::seed_from_u64(2);
    Set::chosen(40, Some(64 << 10), 30, 1, rng).assert_intersects(0.9, rng);
    Set::chosen(3, Some(quoth_sets::label::MAX_BYTES), 1, 1, rng).assert_intersects(1.0, rng);
    let size = Size::new(10_000, Some(64 << 10)).unwrap();
    assert!(choose(size, Some(3000), 1).unwrap().0.batch < 3000);
    assert_eq!(choose(size, None, 1).unwrap().0.batch, 1);
    let refusal = choose(Size::new(1 << 30, Some(1000)).unwrap(), None, 1).unwrap_err();
    assert!(matches!(refusal, SettingsError::TooLarge { .. }), "{refusal}");
}

#[test]
fn a_spoilt_bucket_fails_in_one_way_whenever_it_was_fetched_wanted_or_not() {
    let rng = &mut StdRng::seed_from_u64(3);
    let (settings, shape) = by_hand(100, |it| {
        (it.copies, it.bins, it.positions, it.bin_slots, it.path_levels) = (1, 13, 1, 100, 2);
    });
    let set = Set::new(100, settings, shape, 1, rng);
    let (client, rows) = (Client::generate(set.plan.clone()).unwrap(), &set.shards[0]);
    let placement = client.place(&[4]).unwrap();
    let query = client.encrypt(&placement).unwrap();
    assert!(client.open(&placement, 0, &answer(&set.database(0), &query)).verdict().is_ok());
    for row in 0..13 {
        let mut spoilt = rows.clone();
        spoilt[row * settings.row_bytes] ^= 1;
        let reply = answer(&set.serving(0, &spoilt), &query);
        assert_eq!(client.open(&placement, 0, &reply).verdict(), Err(ReplyError::Path), "{row}");
        assert!(client.open(&placement, 0, &reply).row(&placement, 0).is_none());
    }
}

#[test]
fn a_bin_that_no_item_needs_asks_for_a_row_at_random() {
    let rng = &mut StdRng::seed_from_u64(4);
    let (settings, shape) =
        by_hand(16, |it| (it.copies, it.bins, it.positions, it.path_levels) = (1, 1, 2, 0));
    let set = Set::new(16, settings, shape, 1, rng);
    let (client, mut spoilt) = (Client::generate(set.plan.clone()).unwrap(), set.shards[0].clone());
    spoilt[0] ^= 1;
    let forger = set.serving(0, &spoilt);
    let fails = |_| {
        let placement = client.place(&[]).unwrap();
        client
            .open(&placement, 0, &answer(&forger, &client.encrypt(&placement).unwrap()))
            .verdict()
            .is_err()
    };
    assert_eq!((0..60).map(fails).collect::<BTreeSet<_>>(), [false, true].into());
}

#[test]
fn every_node_at_the_top_of_the_tree_and_every_stray_bit_is_checked() {
    let rng = &mut StdRng::seed_from_u64(5);
    let (settings, shape) = by_hand(16, |it| {
        (it.copies, it.bins, it.positions, it.bin_slots, it.path_levels) = (1, 1, 4, 2000, 0);
        it.plain_modulus = 40_961;
    });
    let set = Set::new(16, settings, shape, 1, rng);
    let client = Client::generate(set.plan.clone()).unwrap();
    let placement = client.place(&[2]).unwrap();
    let reply = answer(&set.database(0), &client.encrypt(&placement).unwrap());
    let verdict = |reply: &[u8]| client.open(&placement, 0, reply).verdict().err();
    let (ciphertext, top) = reply.split_at(reply.len() - 4 * 32);
    for node in 0..4 {
        let mut spoilt = reply.clone();
        spoilt[ciphertext.len() + 32 * node] ^= 1;
        assert_eq!(verdict(&spoilt), Some(ReplyError::Path), "{node}");
    }

    // Anyone can add to a ciphertext's slots. The entry ends long before slot 1999, the bin's last.
    let bfv =
        Parameters::new(2048, &[ntt_primes(2048, 45).next().unwrap()], 40_961, Backend::Fastest)
            .unwrap();
    let plus = |slot: usize, value| {
        let slots: Vec<_> = (0..2048).map(|it| if it == slot { value } else { 0 }).collect();
        let mut sum = bfv
            .trivial_ciphertext(&BatchEncoder::new(&bfv).unwrap().encode_vartime(&slots).unwrap());
        bfv.add(&mut sum, &packed::read_rounded(&bfv, ciphertext, [18, 25]).unwrap());
        let mut bytes = Vec::new();
        packed::write_rounded(&bfv, sum, [18, 25], &mut bytes);
        verdict(&[&bytes, top].concat())
    };
    assert_eq!(plus(0, 0), None);
    for (slot, value) in [(1999, 1), (1999, 1 << 15), (2000, 1)] {
        assert_eq!(plus(slot, value), Some(ReplyError::Path), "{slot} {value}");
    }
    assert_eq!(verdict(&reply[1..]), Some(ReplyError::Path));
}

#[test]
fn replies_are_the_same_bytes_on_one_thread_and_on_two_and_bad_requests_are_refused() {
    let set = Set::chosen(60_000, Some(5), 100, 1, &mut StdRng::seed_from_u64(6));
    let client = Client::generate(set.plan.clone()).unwrap();
    let query = client.encrypt(&client.place(&[]).unwrap()).unwrap();
    let [one, two] = [1, 2].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| answer(&set.database(0), &query))
    });
    assert!(one == two);

    let database = set.database(0);
    assert_eq!(database.parse_keys(&client.evaluation_keys()), Ok(()));
    assert_eq!(database.parse_keys(&[1]), Err(RequestError::Format));
    for damaged in [&[][..], &query[1..], &[&query[..], &[0]].concat(), &vec![0xff; query.len()]] {
        assert!(database.parse_query(damaged).is_err());
    }
}
