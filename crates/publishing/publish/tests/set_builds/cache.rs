//! The OPRF's work survives a kill, and is left behind by nothing else.

use super::*;

#[test]
fn a_killed_publisher_leaves_its_outputs_and_its_new_key_to_the_next_run() {
    let (site, text) = (Site::new(), items(0..700));
    let folder = &site.publisher.oprf.0;
    site.kill_after(600, &text, as_set);
    let left = snapshot(folder);
    assert!(left.len() == 2 && left.keys().all(|it| it.starts_with(folder.join("pending"))));

    // A dry run takes the work, and leaves it as it was.
    let (key, cached) = oprf_of(&site.prepare(&text, as_set));
    assert!(cached == 512 && snapshot(folder) == left);
    let publication = site.prepare(&text, as_set);
    assert_eq!(oprf_of(&publication), (key, 512));
    assert_eq!(oprf_key(&publication.commit(0).unwrap()), key);
    drop(publication);
    assert!(!folder.join("pending").exists());

    // Without the cache, the same table comes out.
    assert_eq!(oprf_of(&site.prepare(&text, as_set)), (key, 700));
    fs::remove_dir_all(folder.join("cache")).unwrap();
    assert_eq!(site.publish(&text, as_set).unwrap().version, 1);
}

#[test]
fn a_key_that_was_left_before_a_revocation_is_not_taken_after_it() {
    let (site, text) = (Site::new(), items(0..3));
    site.publish(&text, as_set).unwrap();
    let rotate = |request: &mut Request| request.rotate_key = true;
    site.kill_after(1, &text, rotate);
    let key = || oprf_of(&site.prepare(&text, rotate)).0;
    let left = key();
    assert_eq!(key(), left);
    site.revoke();
    assert_ne!(key(), left);
}

#[test]
fn work_is_private_and_is_left_only_if_the_store_fails() {
    let (site, text) = (Site::new(), items(0..5));
    let (folder, store) = (&site.publisher.oprf.0, site.folder.path().join("store"));
    let publication = site.prepare(&text, as_set);
    let mode = |path: &PathBuf| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(snapshot(folder).keys().map(mode).collect::<Vec<_>>(), [0o600; 2]);
    assert_eq!(mode(folder), 0o700);
    drop(publication);
    assert!(!folder.exists());

    fs::write(&store, "not a folder").unwrap();
    for _ in 0..3 {
        assert!(matches!(site.publish(&text, as_set), Err(PublishError::Store(_))));
    }
    assert_eq!(snapshot(&folder.join("pending")).len(), 2);
    fs::remove_file(&store).unwrap();
    assert_eq!(oprf_of(&site.prepare(&text, as_set)).1, 5);
    site.publish(&text, as_set).unwrap();

    let before = snapshot(folder);
    let overtaken = site.prepare(&items(0..6), |request| request.rotate_key = true);
    site.revoke();
    assert!(matches!(overtaken.commit(0), Err(PublishError::Overtaken(_))));
    drop(overtaken);
    assert!(snapshot(folder) == before);
}

#[test]
fn a_publisher_outlives_a_prune_of_its_work_and_damage_costs_one_block_of_the_cache() {
    let (site, text) = (Site::new(), items(0..700));
    let publication = site.prepare(&text, as_set);
    fs::remove_dir_all(site.publisher.oprf.0.join("pending")).unwrap();
    publication.commit(0).unwrap();
    assert_eq!(oprf_of(&site.prepare(&text, as_set)).1, 700);

    let (path, mut bytes) = snapshot(&site.publisher.oprf.0.join("cache")).pop_first().unwrap();
    bytes[20_000] ^= 1;
    fs::write(path, bytes).unwrap();
    let publication = site.prepare(&text, as_set);
    assert_eq!(oprf_of(&publication).1, 700 - 256);
    assert_eq!(publication.commit(0).unwrap().version, 1);
}

#[test]
fn each_stored_format_of_the_cache_gives_the_keys_outputs() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../e2e/tests/fixtures");
    let (scratch, nowhere) = (tempfile::tempdir().unwrap(), OprfFolder("nowhere".into()));
    let file = scratch.path().join("items");
    fs::write(&file, "pear\nfig\napple\n").unwrap();
    let content = Content::read(&file, &Source::new(Mode::Set)).unwrap();
    for fixture in ["v1-sets", "v2-oprf-cache"] {
        let folder = OprfFolder(fixtures.join(fixture).join("oprf"));
        let (_, text) = snapshot(&folder.keys()).pop_first().unwrap();
        let key = Key::from_secret_text(str::from_utf8(&text).unwrap()).unwrap();
        let [cached, fresh] = [&folder, &nowhere].map(|folder| {
            let outputs = content.apply_oprf(&key, folder, None, &Silent).unwrap();
            let (count, options) = (outputs.cached(), Default::default());
            let set =
                quoth_publish::SetBuilder::new(content.clone(), key.clone(), outputs, options, 1);
            (count, set.unwrap().build(0).unwrap().manifest(data(), 1))
        });
        assert_eq!((cached.0, fresh.0), (2, 0), "{fixture}");
        assert_eq!(cached.1, fresh.1, "{fixture}");
    }
}
