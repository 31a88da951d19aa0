use quoth_ingest::{Fault, LeftOut};
use quoth_records::BadKey;

use crate::formats::sample;
use crate::{fails, gives, keys_in_first_release, open, read};

const WAYS: [&str; 4] = ["", "--mode set", "--lines --comment #", "--mode set --lines"];

#[track_caller]
fn lists(file: impl AsRef<[u8]>, names: &[&str], left_out: &[(LeftOut, u64, u64)]) {
    let records: Vec<String> = names.iter().map(|name| format!("{name}.example=")).collect();
    for way in WAYS {
        let options = format!("--normalize domain {way}");
        assert_eq!(read(&file, &options), Ok(records.clone()), "{way}");
        assert_eq!(open(&file, &options).unwrap().left_out, left_out, "{way}");
    }
}

#[test]
fn a_comment_may_follow_a_domain() {
    lists(sample("domains-with-notes.txt"), &["ads", "beacon", "www.banner"], &[]);
    let file = "a.example # one, two\nb.example ## x;y\n##########\n##Heading\nc.example#note\n\"d.example\"\n";
    lists(file, &["a", "b", "c", "d"], &[]);
    gives("; a\na.example ; b.example\n", "--normalize domain --comment ;", &["a.example="]);
}

#[test]
fn a_hosts_file_lists_its_names_but_not_the_machines_own() {
    lists(
        sample("hosts.txt"),
        &["ads", "beacon", "pixel", "one", "two"],
        &[(LeftOut::LocalHost, 4, 2)],
    );
    let file = "fe80::1%lo0\tlocalhost\n127.0.0.1\tlocalhost.localdomain\tlocal\n0\ta.example#x\n::\tb.example\n0.0.0.0\n";
    lists(file, &["a", "b"], &[(LeftOut::LocalHost, 3, 1)]);
}

#[test]
fn only_adblock_rules_for_whole_domains_list_anything() {
    use LeftOut::*;
    lists(
        sample("filters.txt"),
        &["ads", "beacon"],
        &[(Exception, 1, 5), (ElementRule, 1, 6), (PathRule, 1, 7)],
    );
    let file = "! Title: mixed\n||a.example^$important\n0.0.0.0 b.example\nc.example # note\n||d.example^|\n\
        ||x.example^$third-party\n||x.example^$all,domain=y.example|z.example\n||x.example^$badfilter\n\
        ###ad\nx.example,y.example#@#.ad\nx.example#?#div:has(> a # b)\n\
        -ad-banner.\n/ads/*\n||x.*.example^\n|https://x.example^\n||ads.\nx.example^\n";
    let left_out =
        [(Exception, 1, 8), (ElementRule, 3, 9), (PathRule, 6, 12), (NarrowedRule, 2, 6)];
    lists(file, &["a", "b", "c", "d"], &left_out);
    let file = "||_dmarc.a.example^\n||-x.b.example^\n/ad banner/*\n/^ads? [0-9]/\n";
    lists(file, &["_dmarc.a", "-x.b"], &[(PathRule, 2, 3)]);
    let late = format!("{}||a.example^\n", "x.example,y.example##.ad\n".repeat(100_000));
    gives(late, "--normalize domain", &["a.example="]);
}

#[test]
fn a_line_of_no_known_kind_is_rejected_and_a_table_stays_a_table() {
    for line in ["https://b.example/x", "*.b.example", "b.example c.example", "0.0.0.0 b/c.example"]
    {
        fails(
            format!("a.example\n{line}\n"),
            "--normalize domain",
            2,
            Fault::BadKey(BadKey::Domain),
        );
    }
    gives(
        "domain\tcolour\na.example\t#f00\nb.example\t#0f0\n",
        "--normalize domain",
        &["a.example=#f00", "b.example=#0f0"],
    );
    gives(
        "a.example,ads\nb.example,spam\n",
        "--normalize domain --mode set",
        &["a.example=ads", "b.example=spam"],
    );
}

#[test]
fn a_list_of_the_first_release_is_audited_by_its_rules() {
    let file = "# Note\na.example\nb.example # was rejected\n0.0.0.0 c.example\n";
    for columns in
        [r#"{"delimiter":","}"#, r##"{"delimiter":"\n","format":"lines","comment":"#"}"##]
    {
        assert_eq!(keys_in_first_release(file, "--normalize domain", columns), ["a.example"]);
    }
}
