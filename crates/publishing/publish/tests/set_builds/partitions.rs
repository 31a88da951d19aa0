//! What a set's partitions hold, and what they show.

use super::*;

#[test]
fn partitions_hold_their_own_items_and_look_alike_even_if_they_are_empty() {
    for engine in ["apsi", "stateless"] {
        let (site, text) = (Site::new(), labeled(0..12));
        let options = |request: &mut Request| {
            as_labeled_set(request);
            request.options.engine = Engines::BUILT_IN.get(engine).copied();
            request.options.batch = request.options.batch.filter(|_| engine == "apsi");
            (request.options.partitions, request.options.shards) = (Some(16), Some(2));
        };
        let whole = site.publish(&text, options).unwrap();
        let (tables, key) =
            (site.tables(&whole), site.publisher.oprf.key(oprf_key(&whole)).unwrap());
        assert_eq!((tables.len(), whole.partitions.unwrap().records), (16, None));
        for number in 0..24 {
            let item = format!("item{number}");
            let own = partition_of(&item, 16);
            let expected = (number < 12).then(|| format!("label{number}").into_bytes());
            assert_eq!(site.find(&tables[own], &key, &item), expected.into());
            assert_eq!(site.find(&tables[own ^ 1], &key, &item), Membership::Absent);
        }
        let distinct =
            |of: &dyn Fn(&Manifest) -> String| tables.iter().map(of).collect::<BTreeSet<_>>();
        let shape = |it: &Manifest| {
            let sizes = (it.row_bytes, it.shards[0].rows);
            // The stateless engine's seed is a hash of the roots.
            let mut parameters = it.parameters.clone();
            parameters.as_object_mut().unwrap().remove("seed");
            format!("{parameters} {} {sizes:?}", it.records["set"]["shape"])
        };
        assert_eq!(distinct(&shape).len(), 1);
        for field in ["salt", "masked_size"] {
            assert_eq!(distinct(&|it| it.records["set"][field].to_string()).len(), 16);
        }
        for table in &tables {
            assert_eq!(quoth_sets::Buckets::from_manifest(table, 1).unwrap().size(&key), 12);
        }

        assert_eq!(site.publish(&text, |_| ()).unwrap().version, 1);
        let loss = site.publish(&labeled(0..5), |_| ());
        assert!(matches!(loss, Err(PublishError::Guard(GuardError::Loss { before: 12, .. }))));
        let relabeled = site.publish(&text.replace("label3", "labelx"), |_| ()).unwrap();
        assert_eq!(set_plan(&relabeled).version(), 2);
    }
}

#[test]
fn an_auditor_rebuilds_each_partition_with_one_more_question_and_only_from_the_whole_set() {
    let (site, text) = (Site::new(), labeled(0..6));
    let whole = site.publish(&text, |request| {
        as_labeled_set(request);
        request.options.partitions = Some(8);
    });
    let whole = whole.unwrap();
    let (tables, key) = (site.tables(&whole), site.publisher.oprf.key(oprf_key(&whole)).unwrap());
    let audit = |text: &str, earlier| {
        let (file, mut asked) = (site.folder.path().join("copy"), 0);
        fs::write(&file, text).unwrap();
        let content = Content::read(&file, &Source::of(&whole).unwrap()).unwrap();
        let outputs = content.ask_oprf(key.public(), true, earlier, |inputs| {
            asked += inputs.len();
            Ok::<_, PublishError>(inputs.iter().map(|input| key.evaluate(input)).collect())
        });
        let (outputs, parts) = (outputs.unwrap(), content.partitioned(8).unwrap());
        let matches = |&(number, table): &(u32, &Manifest)| {
            let partition = Some(Partition { number, count: 8 });
            let build = parts.get(number).rebuild_set(&set_plan(table), &outputs, partition);
            build.unwrap().mismatches(table).is_empty()
        };
        ((asked, (0..).zip(&tables).filter(matches).count()), outputs)
    };
    let (outcome, outputs) = audit(&text, None);
    assert_eq!(outcome, (7, 8));
    assert_eq!(audit(&text, Some(&outputs)).0, (0, 8));
    // Someone who lacks one member or label can confirm no partition, not even an empty one.
    assert_eq!(audit(&labeled(0..5), None).0, (6, 0));
    assert_eq!(audit(&text.replace("label3", "labelx"), Some(&outputs)).0, (1, 0));
}

#[test]
fn items_that_crowd_one_partition_are_refused_and_do_not_change_its_shape() {
    let site = Site::new();
    let in_partitions = |request: &mut Request| {
        as_set(request);
        request.options.partitions = Some(8);
    };
    let all = items(0..4000);
    let crowd = all.lines().filter(|item| partition_of(item, 8) == 5).take(200);
    let refusal = site.publish(&crowd.collect::<Vec<_>>().join("\n"), in_partitions).unwrap_err();
    let PublishError::File { source, .. } = refusal else { panic!("{refusal}") };
    assert!(source.to_string().starts_with("one partition has 200 items"), "{source}");
    assert!(!site.publisher.oprf.0.exists());

    let shapes = [0..193, 1000..1224].map(|numbers| {
        site.prepare(&items(numbers), in_partitions).dry_run().unwrap().records["set"]["shape"]
            .clone()
    });
    assert_eq!(shapes[0], shapes[1]);
}

#[test]
fn workers_apply_the_oprf_to_their_own_items_and_build_what_one_publisher_would() {
    let site = Site::new();
    let in_partitions = |request: &mut Request| {
        as_set(request);
        request.options.partitions = Some(4);
    };
    let work = |share: &str, watcher: &Watcher| {
        let (registry, history) = &site.publisher.log.read().unwrap();
        let (store, oprf) = (&site.publisher.store, &site.publisher.oprf);
        let worker = Worker { registry, history, store, oprf, progress: watcher };
        worker.build(site.request(&items(0..60), in_partitions), share.parse().unwrap())
    };
    let refusal = work("0/2", &Watcher::default()).unwrap_err().to_string();
    assert!(refusal.contains("workers cannot draw"), "{refusal}");

    site.publish(&items(0..40), in_partitions).unwrap();
    let before = snapshot(&site.publisher.oprf.0);
    for (share, half) in [("0/2", 0), ("1/2", 1)] {
        let watcher = Watcher::default();
        work(share, &watcher).unwrap();
        let own = items(0..60).lines().filter(|item| partition_of(item, 2) == half).count();
        assert_eq!(watcher.items.load(Ordering::Relaxed), own);
    }
    assert!(snapshot(&site.publisher.oprf.0) == before);
    let stored = snapshot(&site.folder.path().join("store"));
    let whole = site.publish(&items(0..60), in_partitions).unwrap();
    for table in site.tables(&whole) {
        let name = quoth_store::Store::file_name(table.shards[0].root);
        assert!(stored.keys().any(|path| path.ends_with(&name)));
    }
}
