//! `--upsert` and `--delete` give the roots of a whole file, and refuse what would give others.

#[expect(dead_code, reason = "other tests use the rest")]
mod site;

use std::collections::BTreeMap;
use std::fs;

use quoth_merkle_commit::Manifest;
use quoth_merkle_commit::log::{Statement, Subject};
use quoth_publish::{
    Applied, ChangeError, DatasetMode, KeyList, Options, PublishError, Request, Silent,
};
use quoth_records::Duplicates;
use quoth_registry::Engines;
use quoth_store::Store;
use site::{Site, as_set, data, stored_partitions};

type Adjust = fn(&mut Request);

const PEOPLE: &str = "id,name,city\n1,Ann,Oslo\n2,Bo,Rome\n3,Cy,Lima\n4,Di,Baku\n";

impl Site {
    /// A file that is `None` is not given. The manifest is `None` if nothing changed.
    fn change(
        &self,
        [upsert, delete]: [Option<&str>; 2],
        adjust: impl Fn(&mut Request),
    ) -> Result<(Option<Manifest>, Applied), PublishError> {
        let write = |name, text: Option<&str>| {
            let path = self.folder.path().join(name);
            Vec::from_iter(text.map(|text| fs::write(&path, text).map(|()| path).unwrap()))
        };
        let mut request = Request::new(data(), Options::default());
        request.changes.upsert = write("upsert", upsert);
        request.changes.delete = write("delete", delete);
        adjust(&mut request);
        let publication = self.publisher.prepare(request, &Silent)?;
        let applied = publication.next().contents.as_ref().unwrap().changes.unwrap();
        let manifest = publication.commit(0)?;
        Ok((Some(manifest).filter(|it| !publication.is_unchanged(it)), applied))
    }

    fn refusal(&self, files: [Option<&str>; 2], adjust: impl Fn(&mut Request)) -> ChangeError {
        match self.change(files, adjust) {
            Err(PublishError::Change(error)) => error,
            other => panic!("{other:?}"),
        }
    }

    /// A file that the live version holds is found unchanged, and so gives no new version.
    #[track_caller]
    fn assert_holds(&self, live: Option<Manifest>, whole: &str) {
        assert_eq!(self.publish(whole, |_| {}).ok(), live);
    }
}

fn with(text: &str, adjust: impl Fn(&mut Request)) -> Site {
    let site = Site::new();
    site.publish(text, adjust).unwrap();
    site
}

fn table(records: &BTreeMap<u32, String>) -> String {
    let rows = records.iter().map(|(key, value)| format!("k{key},{value}\n"));
    ["item,label\n".to_owned()].into_iter().chain(rows).collect()
}

#[test]
fn changes_give_the_roots_of_the_whole_file_in_every_layout() {
    let layouts: [Adjust; 7] = [
        |_| {},
        |it| it.options.shards = Some(3),
        |it| it.options.batch = 4.try_into().ok(),
        |it| it.options.engine = Engines::BUILT_IN.get("stateless").copied(),
        // Some of these partitions are empty.
        |it| it.options.partitions = Some(128),
        as_set,
        |it| {
            as_set(it);
            it.options.partitions = Some(4);
        },
    ];
    let record = |key: u32, day: u32| (key, "v".repeat((key * 7 + day) as usize % 90 + 1));
    for layout in layouts {
        let mut records: BTreeMap<_, _> = (0..300).map(|key| record(key, 0)).collect();
        let site = with(&table(&records), layout);
        for day in [1, 2] {
            let start = 280 + 30 * (day - 1);
            let mut upserts: BTreeMap<_, _> =
                (start..start + 50).map(|it| record(it, day)).collect();
            upserts.extend([record(200, 0)]);
            let gone = (10 * day..10 * day + 10).chain([9000, 9001]);
            let deletions: String = gone.clone().map(|key| format!("k{key}\n")).collect();
            let files = [Some(&*table(&upserts)), Some(&*deletions)];
            let (live, applied) = site.change(files, |_| {}).unwrap();
            assert_eq!(
                applied,
                Applied { added: 30, replaced: 20, same: 1, deleted: 10, absent: 2 }
            );
            assert_eq!(live.as_ref().map(|it| it.source_sha256), Some(None));

            records.extend(upserts);
            gone.for_each(|key| drop(records.remove(&key)));
            if day == 2 {
                site.assert_holds(live, &table(&records));
            }
        }
    }
}

#[test]
fn keys_are_normalised_and_fields_take_the_live_order() {
    let by_email = |it: &mut Request| it.options.normalize = "email".parse().ok();
    let site =
        with("to,name,city\nann@a.org,Ann,Oslo\nbo@a.org,Bo,Rome\ncy@a.org,Cy,Lima\n", by_email);
    let files = [Some("TO;city;name\n Bo@A.org;Bern;Bo\n"), Some("ANN@a.org\n")];
    let (live, _) = site.change(files, |_| {}).unwrap();
    site.assert_holds(live, "to,name,city\nbo@a.org,Bo,Bern\ncy@a.org,Cy,Lima\n");

    let error = site.change([None, Some("bo@a.org\nnobody\n")], |_| {}).unwrap_err();
    assert!(std::error::Error::source(&error).unwrap().to_string().starts_with("line 2: "));
}

#[test]
fn an_upsert_replaces_a_whole_list_and_a_policy_holds_for_one_file_only() {
    let lists = |it: &mut Request| it.options.duplicates = Some(Duplicates::All);
    let site = with("k,a,b\nx,1,1\nx,2,2\ny,3,3\n", lists);
    let (live, _) = site.change([Some("k,b,a\nx,1,9\nx,2,8\n"), None], |_| {}).unwrap();
    site.assert_holds(live, "k,a,b\nx,9,1\nx,8,2\ny,3,3\n");

    let (site, twice) = (with(PEOPLE, |_| {}), Some("id,name,city\n1,Ann,Kiel\n1,Ann,Graz\n"));
    assert!(matches!(site.change([twice, None], |_| {}), Err(PublishError::File { .. })));
    assert!(matches!(site.refusal([twice, None], lists), ChangeError::OtherSettings(_)));
    let last = |it: &mut Request| it.options.duplicates = Some(Duplicates::Last);
    let (live, _) = site.change([twice, None], last).unwrap();
    assert_eq!(live.as_ref().unwrap().records["duplicates"], "error");
    site.assert_holds(live, &PEOPLE.replace("Oslo", "Graz"));
}

#[test]
fn changes_that_change_nothing_log_nothing() {
    let site = with(PEOPLE, |_| {});
    for files in [
        [Some(""), None],
        [Some("id,name,city\n"), Some("")],
        [Some("id,name,city\n2,Bo,Rome\n"), Some("id\n7\n")],
    ] {
        assert_eq!(site.change(files, |_| {}).unwrap().0, None, "{files:?}");
    }
}

#[test]
fn deleting_over_half_needs_force_even_if_upserts_make_up_for_it() {
    let site = with(PEOPLE, |_| {});
    let files = [Some("id,name,city\n5,a,b\n6,c,d\n7,e,f\n"), Some("1\n2\n3\n")];
    let refusal = site.refusal(files, |_| {});
    assert!(matches!(refusal, ChangeError::MassDeletion { deleted: 3, before: 4 }));
    let force = |it: &mut Request| it.overrides.force = true;
    assert!(matches!(site.refusal([None, Some("1\n2\n3\n4\n")], force), ChangeError::NothingLeft));
    assert_eq!(site.change(files, force).unwrap().1.deleted, 3);
    assert_eq!(site.change([None, Some("4\n5\n")], |_| {}).unwrap().1.deleted, 2);
}

#[test]
fn changes_that_could_mean_something_else_are_refused() {
    let site = with(PEOPLE, |_| {});
    let both = site.refusal([Some("id,name,city\n9,a,b\n2,Bo,Bern\n"), Some("2\n")], |_| {});
    let both = both.to_string();
    assert!(both.contains("upsert line 3") && both.contains("delete line 1"), "{both}");

    let waived = |it: &mut Request| it.overrides.change_settings = true;
    let other_columns = ["id,name\n9,a\n", "id,name,city,pay\n9,a,b,c\n", "Ed,Eddy,Bonn\n"];
    for upsert in other_columns {
        let refusal = site.refusal([Some(upsert), None], waived);
        assert!(matches!(refusal, ChangeError::OtherSettings(_)), "{upsert}: {refusal}");
    }
    let other_rule: Adjust = |it| it.options.normalize = "casefold".parse().ok();
    for adjust in [other_rule, as_set] {
        assert!(matches!(site.refusal([None, Some("1\n")], adjust), ChangeError::OtherSettings(_)));
    }

    site.revoke();
    let index = with(PEOPLE, |it| it.options.mode = Some(DatasetMode::Index));
    let refusals = [Site::new(), site, index].map(|it| it.refusal([None, Some("1\n")], |_| {}));
    use ChangeError::{NoKeys, NothingLive};
    assert!(matches!(refusals, [NothingLive(_), NothingLive(_), NoKeys(_)]), "{refusals:?}");
}

#[test]
fn a_store_cannot_add_drop_or_alter_a_record() {
    let site = Site::new();
    let live = site.publish(PEOPLE, |_| {}).unwrap();
    let path = |name| site.folder.path().join("store").join(Store::file_name(name));
    let (list, shard) = (path(KeyList::name_in(&live).unwrap()), path(live.shards[0].root));
    let (keys, files) = (fs::read(&list).unwrap(), [None, Some("1\n")]);

    let last = keys.len() - 32;
    let altered = [&keys[..last], &[0xff; 32]].concat();
    for forged in [&keys[..last], &altered, &[&keys, &[0xff; 32][..]].concat(), b"other"] {
        fs::write(&list, forged).unwrap();
        assert!(matches!(site.refusal(files, |_| {}), ChangeError::DamagedKeyList(1)));
    }
    // This is how an older release left the store.
    fs::remove_file(&list).unwrap();
    assert!(matches!(site.refusal(files, |_| {}), ChangeError::NoKeyList(1)));
    site.assert_holds(Some(live), PEOPLE);

    let rows = fs::read(&shard).unwrap();
    let mut forged = rows.clone();
    forged[rows.windows(4).position(|it| it == b"Rome").unwrap()] = b'D';
    fs::write(&shard, forged).unwrap();
    assert!(matches!(site.change(files, |_| {}), Err(PublishError::RowsGone(_))));
    fs::write(&shard, rows).unwrap();
    assert_eq!(site.change(files, |_| {}).unwrap().1.deleted, 1);
}

#[test]
fn stored_key_lists_still_take_changes() {
    let (site, stored) = (Site::new(), stored_partitions());
    let store = site.folder.path().join("store");
    fs::create_dir(&store).unwrap();
    for file in fs::read_dir(stored.join("store")).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), store.join(file.file_name())).unwrap();
    }
    let manifest = Manifest::parse(&fs::read(stored.join("sealpir.manifest")).unwrap()).unwrap();
    let logged = Statement::Manifest(Manifest { name: data(), ..manifest }.to_json());
    site.log(&site.publisher.key, Subject::Dataset(data()), logged);

    let (live, _) = site.change([None, Some("plum\n")], |_| {}).unwrap();
    let whole = fs::read_to_string(stored.join("fruit.csv")).unwrap();
    site.assert_holds(live, &whole.replace("plum,purple\n", ""));
}
