//! A folder or several files are one source, and messages name the file and the line.

use std::fs;

use quoth_publish::{Content, Files, Mode, Options, Silent, Sizing, Source};
use quoth_registry::DEFAULT_LOOKUP_ENGINE;
use tempfile::TempDir;

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

fn root(files: &[(&str, &str)], source: &Source) -> String {
    let content = Content::read(folder(files).path(), source).unwrap();
    let packed = content.pack(DEFAULT_LOOKUP_ENGINE, Default::default(), Sizing::Shards(1));
    let manifest = content.build(packed.unwrap()).unwrap().manifest("name".parse().unwrap(), 1);
    // An auditor has only the manifest to go by.
    let audited = Content::read(folder(files).path(), &Source::of(&manifest).unwrap()).unwrap();
    let plan = quoth_publish::Plan::from_manifest(&manifest).unwrap();
    assert_eq!(audited.rebuild(&plan, None).unwrap().mismatches(&manifest), [""; 0]);
    manifest.shards[0].root.to_string()
}

/// The message, without the temporary folder's path.
fn refusal(files: &[(&str, &str)]) -> String {
    let folder = folder(files);
    let error = Options::new(folder.path()).estimate(&Silent).err().unwrap();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
    let message = causes.map(ToString::to_string).collect::<Vec<_>>().join(": ");
    message.replace(&format!("{}/", folder.path().display()), "")
}

#[test]
fn parts_give_the_records_of_the_whole_however_each_was_saved() {
    let parts = [
        ("3.jsonl", "{\"k\":\"c\",\"v\":\"3\"}\n"),
        ("0.csv", "k,v\n"),
        ("1.csv", "Our list\n\nk,v\na,1\n"),
        ("2.csv", "K;v\r\nb;2"),
        ("4.csv", ""),
        (".DS_Store", "\0"),
        ("_SUCCESS", "done"),
    ];
    let keyword = Source::new(Mode::Keyword);
    assert_eq!(root(&parts, &keyword), root(&[("all", "k,v\na,1\nb,2\nc,3\n")], &keyword));
    let index = Source::new(Mode::Index);
    let parts = [("b", "k,v\nc,3\n"), ("a", "k,v\na,1\nb,2\n")];
    assert_eq!(root(&parts, &index), root(&[("all", "k,v\na,1\nb,2\nc,3\n")], &index));
}

#[test]
fn a_folders_notes_and_backups_are_no_items_of_a_set() {
    let files = folder(&[
        ("fruit.txt", "apple\npear\n"),
        ("fruit.txt~", "apple\nfig\n"),
        ("fruit.txt.bak", "apple\nplum\n"),
        ("README.md", "These lists change daily.\n"),
        ("LICENSE", "Use them freely.\n"),
        ("licenses.txt", "kiwi\n"),
    ]);
    let contents = Content::read(files.path(), &Source::new(Mode::Set)).unwrap().contents();
    assert_eq!((contents.files, contents.records), (2, 3));
}

#[test]
fn a_fault_names_its_file_and_line() {
    let first = ("a.csv", "k,v,w\na,1,1\n");
    for (second, message) in [
        ("k,v,w\nb,2,2\n,3,3\n", "b.csv: line 3: the key is empty"),
        ("k,v,w\nb,2,2\na,3,3\n", "a.csv line 2 and b.csv line 3 give the key \"a\""),
        (
            "k,w,v\nb,2,2\n",
            "b.csv: its columns are not those of the files before it (its values are",
        ),
        ("id,v,w\nb,2,2\n", "(its key is \"id\", and theirs \"k\")"),
    ] {
        let refusal = refusal(&[first, ("b.csv", second)]);
        assert!(refusal.contains(message), "{refusal}");
    }
    assert!(refusal(&[(".hidden", "k,v\na,1\n")]).ends_with("there are no files to read"));
    let nested = folder(&[first]);
    fs::create_dir(nested.path().join("more")).unwrap();
    assert!(Files::at(nested.path()).is_err());
}

#[test]
fn rejected_rows_name_their_file_and_are_kept_out_of_the_folder() {
    let (data, elsewhere) = (folder(&[("a", "k,v\na,1\n"), ("b", "k,v\nb,2\n,3\n")]), folder(&[]));
    let mut options = Options::new(data.path());
    options.rejects = Some(data.path().join("bad.csv"));
    assert!(options.estimate(&Silent).err().unwrap().to_string().contains("in its folder"));
    options.rejects = Some(elsewhere.path().join("bad.csv"));
    let contents = options.estimate(&Silent).unwrap().0.contents();
    assert_eq!((contents.records, contents.files, contents.rejected), (2, 2, 1));
    let rejects = fs::read_to_string(elsewhere.path().join("bad.csv")).unwrap();
    let row = format!("'{}/b,3,the key is empty,','3", data.path().display());
    assert_eq!(rejects, format!("\u{feff}file,line,cause,fields\n{row}\n"));
}
