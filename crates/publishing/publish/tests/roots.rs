//! Audits rebuild stored datasets, so a file's roots must never change.

use quoth_merkle_commit::Manifest;
use quoth_publish::{Content, Mode, Sizing, Source};
use quoth_registry::Engines;
use quoth_rows::Batch;
use quoth_scheme::lookup::Options;

/// The roots come from a publisher that sorted in memory. The file is too large for a spool's buffer.
#[test]
fn keyword_records_keep_their_roots_in_every_layout() {
    let rows = (0..20_000).map(|key| format!("k{key},{}\n", "v".repeat(key * 7 % 90 + 1)));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "item,label\n".to_owned() + &rows.collect::<String>()).unwrap();
    let content = Content::read(file.path(), &Source::new(Mode::Keyword)).unwrap();
    let layouts: [(_, _, &[&str]); 4] = [
        ("sealpir", None, &["5a9505a859a33b0f"]),
        ("sealpir", None, &["e009a9b00004035b", "149995b7dbf343c0", "681c21b4b3b6bdf8"]),
        ("sealpir", Batch::new(8).ok(), &["1ccb605fa5f6fe23", "b8b70b029612b134"]),
        ("stateless", None, &["75acdf2eb9054a56", "f409e79c576a24d3"]),
    ];
    for (scheme, batch, expected) in layouts {
        let engine = Engines::BUILT_IN.get(scheme).unwrap().lookup.unwrap();
        let options = Options { batch, ..Options::default() };
        let packed = content.pack(engine, options, Sizing::Shards(expected.len())).unwrap();
        let Manifest { shards, .. } =
            content.build(packed).unwrap().manifest("name".parse().unwrap(), 1);
        let roots: Vec<_> = shards.iter().map(|it| it.root.to_string()[..16].to_owned()).collect();
        assert_eq!(roots, expected, "{scheme}, {batch:?}");
    }
}
