//! Publisher, server and client together, on every layout.

mod table;

use quoth_lattice::seal::FormatError;
use quoth_merkle_commit::tree::Tree;
use quoth_rows::{Batch, MAX_VALUE_BYTES};
use quoth_scheme::ReplyError;
use quoth_scheme::lookup::{LookupEngine, Options, Wanted};
use quoth_sealpir::{Client, Database, Digits, Reply};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use table::Table;

struct Deployment {
    table: Table,
    databases: Vec<Database>,
    client: Client,
    keys: Vec<u8>,
    compact_keys: Vec<u8>,
}

impl Deployment {
    fn new(table: Table) -> Self {
        let load = |rows: &Vec<u8>| {
            let tree = Tree::of_rows(rows, table.plan.table().row_bytes());
            Database::new(table.plan.clone(), rows, &tree).unwrap()
        };
        let client = Client::generate().unwrap();
        let keys = client.evaluation_keys(table.plan.expansion_rounds()).unwrap();
        let compact_keys = client.compact_keys(table.plan.keyed_rounds()).unwrap();
        Self {
            databases: table.shards.iter().map(load).collect(),
            table,
            client,
            keys,
            compact_keys,
        }
    }

    fn answer(&self, shard: usize, query: &[u8]) -> Vec<u8> {
        let database = &self.databases[shard];
        database
            .answer(&database.parse_keys(&self.keys).unwrap(), database.parse_query(query).unwrap())
    }

    fn fetch(&self, shard: usize, asked: usize, expected: usize) -> Result<Vec<u8>, ReplyError> {
        let plan = &self.table.plan;
        let query = self.client.query(plan, asked).unwrap();
        let reply = self.answer(shard, &query);
        assert_eq!(
            [&self.keys, &query, &reply].map(Vec::len),
            [plan.keys_bytes(), plan.query_bytes(), plan.reply_bytes()]
        );
        self.open(shard, expected, &Reply::parse(plan, &reply)?)
    }

    fn open(&self, shard: usize, home: usize, reply: &Reply) -> Result<Vec<u8>, ReplyError> {
        let entries = self.client.decrypt(&self.table.plan, reply)?;
        let opening = self.table.plan.table().open(shard, home, &entries);
        Ok(opening.or(Err(ReplyError::Path))?.rows.to_vec())
    }

    fn fetch_compact(&self, shard: usize, wanted: Wanted) -> Result<Vec<u8>, ReplyError> {
        let (plan, database) = (&self.table.plan, &self.databases[shard]);
        let query = self.client.compact_query(plan, wanted).unwrap();
        let keys = database.parse_keys(&self.compact_keys).unwrap();
        let reply = database.answer(&keys, database.parse_query(&query).unwrap());
        assert_eq!(
            [&self.compact_keys, &query, &reply].map(Vec::len),
            [plan.compact_keys_bytes(), plan.compact_query_bytes(), plan.compact_reply_bytes()]
        );
        self.open(shard, wanted.home, &Reply::parse_compact(plan, &reply)?)
    }

    /// Asks every bucket, wanted or not.
    fn get_batch(&self, keys: &[Vec<u8>]) -> Vec<Option<Vec<u8>>> {
        let (plan, schedule) = (&self.table.plan, self.table.plan.cheapest_schedule(keys));
        assert_eq!(schedule.queries.len(), plan.table().tiling().unwrap().batch.buckets());
        let from_each_shard = |&wanted| -> Vec<_> {
            (0..self.databases.len())
                .map(|shard| self.fetch_compact(shard, wanted).unwrap())
                .collect()
        };
        let rows: Vec<_> = schedule.queries.iter().map(from_each_shard).collect();
        let places = schedule.keys.iter().map(|place| place.as_ref().unwrap());
        places.map(|(query, at)| plan.table().extract(at, &rows[*query][at.shard])).collect()
    }

    fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        let location = self.table.plan.table().locate(key);
        let rows = self.fetch(location.shard, location.home, location.home).unwrap();
        assert!(self.fetch_compact(location.shard, Wanted::alone(location.home)).unwrap() == rows);
        self.table.plan.table().extract(&location, &rows)
    }
}

fn random_bytes(length: usize) -> Vec<u8> {
    StdRng::seed_from_u64(length as u64).random_iter().take(length).collect()
}

fn options(shards: usize, dimensions: usize) -> Options {
    Options { shards, dimensions: Some(dimensions), ..Options::default() }
}

fn for_batches(shards: usize) -> Options {
    Options { batch: Batch::new(64).ok(), ..options(shards, 2) }
}

fn assert_finds_both_ends(table: Table, data: &[u8], size: usize) {
    let (deployment, count) = (Deployment::new(table), data.len() / size);
    for index in [0, count / 2, count - 1] {
        assert_eq!(
            deployment.get(&(index as u64).to_be_bytes()).unwrap(),
            data[index * size..][..size]
        );
    }
    assert_eq!(deployment.get(&(count as u64).to_be_bytes()), None);
}

#[test]
fn records_of_any_size_are_found_by_index() {
    for (count, size) in [(1, 1), (3000, 127), (9, 10_112), (7, 10_240), (7, 10_241), (5, 70_000)] {
        let data = random_bytes(count * size);
        for options in [options(1, 1), options(1, 2), options(3, 2)] {
            assert_finds_both_ends(Table::by_index(&data, size, options).unwrap(), &data, size);
        }
    }
}

#[test]
fn the_longest_record_is_found() {
    let data = random_bytes(2 * MAX_VALUE_BYTES);
    let table = Table::by_index(&data, MAX_VALUE_BYTES, Options::default()).unwrap();
    assert_finds_both_ends(table, &data, MAX_VALUE_BYTES);
}

#[test]
fn microsofts_layout_holds_records_that_do_not_fill_their_slots() {
    for (count, size) in [(9000, 1), (5000, 3), (300, 129), (4, 10_240)] {
        let data = random_bytes(count * size);
        let table = Table::microsoft(&data, size, Options::default()).unwrap();
        assert_finds_both_ends(table, &data, size);
    }
}

#[test]
fn the_longest_side_works_in_both_layouts() {
    let data = random_bytes(511 * 9000);
    for build in [Table::by_index, Table::microsoft] {
        let table = build(&data, 9000, options(1, 1)).unwrap();
        assert_eq!((table.plan.sides(), table.plan.digits()), (&[512][..], Digits::Centred));
        assert_finds_both_ends(table, &data, 9000);
    }
}

#[test]
fn an_all_zero_database_returns_zeros() {
    let data = vec![0; 640 * 160];
    for build in [Table::by_index, Table::microsoft] {
        assert_finds_both_ends(build(&data, 160, options(1, 2)).unwrap(), &data, 160);
    }
}

#[test]
fn keywords_are_found_or_proven_absent_however_long_their_values() {
    let records: Vec<(Vec<u8>, Vec<u8>)> = (0..400)
        .map(|i| {
            (
                format!("key {i}").into(),
                random_bytes([0, 90, 25_000][(i % 7).min(1) + usize::from(i == 5)]),
            )
        })
        .collect();
    let borrowed: Vec<(&[u8], &[u8])> = records.iter().map(|(k, v)| (&k[..], &v[..])).collect();
    for options in [options(1, 1), options(2, 2)] {
        let deployment = Deployment::new(Table::by_keyword(&borrowed, options).unwrap());
        assert!(deployment.table.plan.table().span() >= 3);
        for (key, value) in &records[..12] {
            assert_eq!(deployment.get(key).as_ref(), Some(value));
        }
        assert_eq!(deployment.get(b"key 400"), None);
    }
}

#[test]
fn every_home_of_a_matrix_returns_its_own_rows() {
    let data = random_bytes(6 * 25_000);
    let deployment = Deployment::new(Table::by_index(&data, 25_000, options(1, 2)).unwrap());
    let Table { plan, shards } = &deployment.table;
    for home in 0..=plan.table().rows() - plan.table().span() {
        let expected = &shards[0][home * plan.table().row_bytes()..]
            [..plan.table().span() * plan.table().row_bytes()];
        assert!(deployment.fetch(0, home, home).unwrap() == expected, "home {home}");
    }
}

#[test]
fn a_forged_row_or_another_genuine_one_fails_its_path() {
    let table = || Table::by_index(&random_bytes(80_000), 100, options(1, 2)).unwrap();
    assert_eq!(Deployment::new(table()).fetch(0, 2, 3), Err(ReplyError::Path));

    let mut forged = table();
    forged.shards[0][0] ^= 1;
    assert_eq!(Deployment::new(forged).fetch(0, 0, 0), Err(ReplyError::Path));
}

#[test]
fn the_reply_does_not_depend_on_the_number_of_threads() {
    let deployment =
        Deployment::new(Table::by_index(&random_bytes(990_000), 11_000, options(1, 2)).unwrap());
    let query = deployment.client.query(&deployment.table.plan, 40).unwrap();
    let replies = [1, 2, 7].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| deployment.answer(0, &query))
    });
    assert!(replies[0] == replies[1] && replies[0] == replies[2]);
}

#[test]
fn queries_that_share_a_pass_get_the_replies_that_they_would_alone() {
    // Enough columns for a pass to take two queries.
    let table = Table::by_index(&random_bytes(9_000_000), 100, for_batches(1)).unwrap();
    let Deployment { table: Table { plan, .. }, databases, client, keys, .. } =
        Deployment::new(table);
    let (database, other) = (&databases[0], Client::generate().unwrap());
    let keys = [keys, other.compact_keys(plan.keyed_rounds()).unwrap()];
    let [seal, compact] = keys.map(|keys| database.parse_keys(&keys).unwrap());
    let buckets = plan.cheapest_schedule(&vec![vec![0; 8]; 64]).queries;
    let in_compact = |wanted| (&compact, other.compact_query(&plan, wanted).unwrap());
    let mut queries = vec![(&seal, client.query(&plan, 7).unwrap())];
    let wanted = [Wanted::alone(8), Wanted::alone(800), buckets[5], buckets[5], buckets[90]];
    queries.extend(wanted.map(in_compact));

    let parse = |query| database.parse_query(query).unwrap();
    let parsed: Vec<_> = queries.iter().map(|(keys, query)| (*keys, parse(query))).collect();
    let together =
        database.answer_all(&Vec::from_iter(parsed.iter().map(|(keys, it)| (*keys, it))));
    let alone = parsed.into_iter().map(|(keys, query)| database.answer(keys, query));
    assert!(alone.eq(together));
}

#[test]
fn messages_of_the_wrong_shape_are_refused_when_parsed() {
    let deployment =
        Deployment::new(Table::by_index(&random_bytes(200_000), 100, options(1, 2)).unwrap());
    let (database, plan) = (&deployment.databases[0], &deployment.table.plan);
    let query = deployment.client.query(plan, 0).unwrap();
    let reply = deployment.answer(0, &query);

    assert_eq!(database.parse_query(&query[..query.len() / 2]).err(), Some(FormatError::Truncated));
    assert_eq!(database.parse_query(&query.repeat(2)).err(), Some(FormatError::TrailingBytes));
    assert_eq!(
        database.parse_query(&reply).err(),
        Some(FormatError::Parameters),
        "the wrong level"
    );
    let too_few = deployment.client.evaluation_keys(1).unwrap();
    assert_eq!(database.parse_keys(&too_few).err(), Some(FormatError::MissingGaloisKey(2049)));
    assert_eq!(
        Reply::parse(plan, &reply[..reply.len() / 4]).err(),
        Some(ReplyError::malformed(FormatError::Truncated))
    );
    assert_eq!(
        Reply::parse(plan, &reply.repeat(2)).err(),
        Some(ReplyError::malformed(FormatError::TrailingBytes))
    );
}

#[test]
fn compact_messages_of_the_wrong_shape_are_refused_with_their_cause() {
    let data = random_bytes(200_000);
    let deployment = Deployment::new(Table::by_index(&data, 100, options(1, 2)).unwrap());
    let (database, plan) = (&deployment.databases[0], &deployment.table.plan);
    let query = deployment.client.compact_query(plan, Wanted::alone(0)).unwrap();
    let reply = deployment.answer(0, &query);
    assert!(query.len() + reply.len() < 200_000);

    let with = |start: &[u8]| [start, &query[start.len()..]].concat();
    for (query, cause) in [
        (b"Q".to_vec(), "no header"),
        (query[..100].to_vec(), "96 bytes in place of"),
        (query.repeat(2), "bytes in place of"),
        (with(b"Q\x02"), "version 2"),
        (with(b"Q\x01\x00\x01"), "a bucket that the dataset does not have"),
        (with(&[&query[..68], &[0xff; 5]].concat()), "not below its prime"),
    ] {
        let error = database.parse_query(&query).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
    let keys_for = |bytes| {
        let other = Table::by_index(&random_bytes(bytes), 100, options(1, 1)).unwrap();
        database
            .parse_keys(&deployment.client.compact_keys(other.plan.keyed_rounds()).unwrap())
            .err()
    };
    assert_eq!(keys_for(60_000), None);
    assert_eq!(keys_for(20_000), Some(FormatError::MissingGaloisKey(1025)));
    assert_eq!(keys_for(120_000), Some(FormatError::MissingGaloisKey(2049)));
    let later = database.parse_keys(b"Q\x03\x00\x00").err().unwrap().to_string();
    assert!(later.contains("version 3, and this release knows 2"), "{later}");
    assert!(database.parse_keys(&deployment.compact_keys[..60_000]).is_err());
    let in_seals_format = deployment.answer(0, &deployment.client.query(plan, 0).unwrap());
    for reply in [&reply[..reply.len() - 1], &reply.repeat(2), &in_seals_format] {
        assert!(Reply::parse_compact(plan, reply).is_err());
    }
}

#[test]
fn a_batch_finds_records_by_index_and_so_does_a_single_lookup() {
    for (count, size, shards) in [(20_000, 128, 1), (150, 11_000, 2)] {
        let data = random_bytes(count * size);
        let table = || Table::by_index(&data, size, for_batches(shards)).unwrap();
        let indices: Vec<usize> =
            (0..61).map(|i| i * 7919 % count).chain([0, count - 1, count]).collect();
        let keys: Vec<_> =
            indices.iter().map(|&index| (index as u64).to_be_bytes().into()).collect();
        let expected = indices.iter().map(|&index| data.chunks(size).nth(index).map(Vec::from));
        assert!(Deployment::new(table()).get_batch(&keys).into_iter().eq(expected));
        assert_finds_both_ends(table(), &data, size);
    }
}

#[test]
fn a_batch_finds_keywords_and_a_forged_row_in_any_copy_fails_its_path() {
    let key = |i: usize| format!("key {i}").into_bytes();
    let records: Vec<_> = (0..3000).map(|i| (key(i), random_bytes(i % 500))).collect();
    let borrowed: Vec<(&[u8], &[u8])> = records.iter().map(|(k, v)| (&k[..], &v[..])).collect();
    let mut table = Table::by_keyword(&borrowed, for_batches(1)).unwrap();
    let honest = Deployment::new(table.clone());
    let keys: Vec<_> = (0..64).map(|i| key(50 * i)).collect();
    let expected = (0..64).map(|i| records.get(50 * i).map(|(_, value)| value.clone()));
    assert!(honest.get_batch(&keys).into_iter().eq(expected));

    let last = *table.plan.cheapest_schedule(&keys).queries.last().unwrap();
    table.shards[0][last.home * table.plan.table().row_bytes()] ^= 1;
    assert_eq!(Deployment::new(table).fetch_compact(0, last), Err(ReplyError::Path));
}
