//! `--upsert` and `--delete` start from exactly the live items, or are refused.

use super::*;

#[test]
fn changes_give_the_table_of_the_whole_file_and_only_new_items_go_through_the_oprf() {
    let layouts =
        [("apsi", 1, false), ("stateless", 1, true), ("apsi", 4, true), ("stateless", 4, false)];
    for (engine, partitions, has_labels) in layouts {
        let (site, text) = (Site::new(), if has_labels { labeled } else { items });
        let first = site.publish(&text(0..600), |request| {
            if has_labels {
                as_labeled_set(request)
            } else {
                as_set(request)
            }
            request.options.engine = Engines::BUILT_IN.get(engine).copied();
            request.options.batch = request.options.batch.filter(|_| engine == "apsi");
            (request.options.partitions, request.options.shards) = (Some(partitions), Some(2));
        });
        first.unwrap();
        let relabel = |text: String| text.replace("label599", "a longer label");
        let whole = site.prepare(&relabel(text(20..650)), |_| ()).dry_run().unwrap();
        let changes = site.changes(&relabel(text(599..650)), &items(0..20)).unwrap();
        assert_eq!(oprf_of(&changes).1, 580);
        let changed = changes.commit(0).unwrap();
        let commitment = |it: Manifest| (it.shards, it.partitions, it.records["set"].clone());
        assert_eq!(commitment(changed), commitment(whole), "{engine} {partitions}");
        // The deleted items have left the cache.
        assert_eq!(oprf_of(&site.prepare(&text(0..650), |_| ())).1, 630);
    }
}

#[test]
fn changes_are_refused_unless_the_cache_has_every_live_item() {
    let site = Site::new();
    let outcome = || match site.changes("new\n", "item0\n") {
        Ok(publication) => Ok(publication.next().contents.as_ref().unwrap().records),
        Err(PublishError::MembersUnknown { found, size, .. }) => Err((found, size)),
        Err(other) => panic!("{other}"),
    };
    site.publish(&items(0..10), as_set).unwrap();
    // The cache then has items that the live version lacks, and they must not come back.
    site.publish(&items(0..15), as_set).unwrap();
    site.rollback(Default::default()).unwrap();
    assert_eq!(outcome(), Ok(10));
    // Now it has as many as the live version, but not the same ones.
    site.publish(&items(2..12), as_set).unwrap();
    site.rollback(Default::default()).unwrap();
    assert_eq!(outcome(), Err((8, 10)));

    assert_eq!(site.publish(&items(0..10), as_set).unwrap().version, 5);
    assert_eq!(outcome(), Ok(10));
    fs::remove_dir_all(site.publisher.oprf.0.join("cache")).unwrap();
    assert_eq!(outcome(), Err((0, 10)));
}

#[test]
fn changes_can_follow_a_publisher_that_stopped_just_before_or_after_it_logged() {
    let site = Site::new();
    let (folder, store) = (&site.publisher.oprf.0, site.folder.path().join("store"));
    site.publish(&items(0..10), as_set).unwrap();
    let failing = site.changes(&items(10..12), &items(0..3)).unwrap();
    fs::rename(&store, store.with_extension("away")).unwrap();
    fs::write(&store, "not a folder").unwrap();
    assert!(matches!(failing.commit(0), Err(PublishError::Store(_))));
    drop(failing);
    fs::remove_file(&store).unwrap();
    fs::rename(store.with_extension("away"), &store).unwrap();

    let again = site.changes(&items(10..12), &items(0..3)).unwrap();
    let before_the_cache_is_renewed = snapshot(folder);
    again.commit(0).unwrap();
    restore(&before_the_cache_is_renewed);
    site.changes(&items(12..13), &items(3..4)).unwrap().commit(0).unwrap();
    assert_eq!(site.publish(&items(4..13), as_set).unwrap().version, 3);
}
