use quoth_ingest::{Fault, LeftOut, Row};

use crate::formats::sample;
use crate::{fails, gives, keys_in_first_release, open, read};

#[test]
fn a_repeated_header_is_no_record() {
    for (file, options, records) in [
        ("k,v\na,1\n\u{feff}K, V\nb,2\n", "", ["a=1", "b=2"]),
        ("item,label\na,1\nitem,label\nb,2\n", "--mode set", ["a=1", "b=2"]),
        ("Word\nword\nWord\nb\n", "--key word", ["word=", "b="]),
        ("k,v\na,1\nk,v\nb,2\n", "--mode index --value v", ["0=1", "1=2"]),
    ] {
        gives(file, options, &records);
        assert_eq!(open(file, options).unwrap().left_out, [(LeftOut::RepeatedHeader, 1, 3)]);
    }
    gives("sep=;\nk;v\na;1\nsep=;\nk;v\nb;2\n", "", &["a=1", "b=2"]);
    gives("k,v\nk,1\nv,v\n", "", &["k=1", "v=v"]);
    fails("k,v\na,1\nv,k\n2,b\n", "", 3, Fault::ReorderedHeader);
}

#[test]
fn a_row_of_totals_is_questioned_until_an_option_settles_it() {
    let file = sample("joined-with-total.csv");
    fails(&file, "", 6, Fault::Totals);
    gives(&file, "--totals skip", &["A-1=4", "A-2=6", "B-1=5"]);
    gives(&file, "--totals keep", &["A-1=4", "A-2=6", "B-1=5", "Total=15"]);
    let left_out = open(&file, "--totals skip").unwrap().left_out;
    assert_eq!(left_out, [(LeftOut::RepeatedHeader, 1, 4), (LeftOut::Totals, 1, 6)]);

    let table = "k;city;price\na;Oslo;1.000,50 €\nb;Rome;20 €\n";
    for end in [
        "total;;1.020,50 €\nc;Bern;1\n",
        "North total;;1020.5\n",
        "Итого:;;5000\n",
        "TOTAL;2;2\n\nExported at noon\n",
        "Grand Total;;\n",
        "Total;-;EUR 1020,50\n",
        "Total: 2 rows;;\n",
        "Total;;=SUM(C2:C3)\n",
        ";Total;1020,50",
    ] {
        fails(format!("{table}{end}"), "", 4, Fault::Totals);
    }
}

#[test]
fn ordinary_records_may_be_called_total() {
    for (file, options) in [
        ("apple\npear\nTotal\n", "--no-header"),
        ("word,meaning\npear,a fruit\nTotal,the whole\n", ""),
        ("word,count\napple,3\npear,5\ntotal,70\n", ""),
        ("word,count\napple,1\npear,1\ntotal,2\nzoo,1\n", ""),
        ("word,share\napple,0.002\npear,0.004\ntotal,0.001\n", ""),
        ("firm,staff\nShell,90\nBP,80\nTotal,70\n", ""),
        ("firm,staff\nShell,90\nTotal,100\nBP,80\n", ""),
        ("film,year\nAlien,1979\nTotal Recall,1990\n", ""),
    ] {
        let records = read(file, options).unwrap();
        assert!(records.iter().any(|record| record.to_lowercase().starts_with("total")), "{file}");
    }
}

#[test]
fn a_formula_that_was_never_computed_is_rejected_where_it_would_be_published() {
    for name in ["formulas-empty.xlsx", "formulas-zero.xlsx"] {
        let rows = open(sample(name), "").unwrap().rows;
        let fault =
            |row| if let Row::Rejected(row) = row { Some((row.line, row.fault)) } else { None };
        let faults: Vec<_> = rows.into_iter().filter_map(fault).collect();
        assert_eq!(faults, [(3, Fault::Uncomputed(3)), (4, Fault::Uncomputed(3))], "{name}");
        assert_eq!(read(sample(name), "--value net").unwrap()[..2], ["a=0", "b=2"]);
    }
    gives(sample("formulas-computed.xlsx"), "--value gross", &["a=0", "b=4"]);
}

#[test]
fn the_first_release_published_such_rows_and_is_audited_with_them() {
    let keys = keys_in_first_release(sample("joined-with-total.csv"), "", r#"{"delimiter":","}"#);
    assert_eq!(keys, ["A-1", "A-2", "sku", "B-1", "Total"]);
    let keys = keys_in_first_release(sample("formulas-empty.xlsx"), "", r#"{"format":"xlsx"}"#);
    assert_eq!(keys, ["a", "b"]);
}
