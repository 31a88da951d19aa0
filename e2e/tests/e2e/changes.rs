//! `quoth publish --upsert` and `--delete`, from the command line to a client and an auditor.

use serde_json::json;

use crate::support::Dev;

#[test]
fn a_days_changes_are_served_and_the_merged_file_passes_an_audit() {
    let dev = Dev::start(&[]);
    let monday = "email,city\nann@a.org,Oslo\nbo@a.org,Rome\ncy@a.org,Lima\n";
    dev.write("monday.csv", monday);
    dev.write("new.csv", "email,city\nBo@a.org,Bern\ndi@a.org,Baku\n");
    dev.write("gone.txt", "ANN@a.org\nzed@a.org\n");
    dev.write("tuesday.csv", "email,city\nbo@a.org,Bern\ncy@a.org,Lima\ndi@a.org,Baku\n");
    for (name, partitions) in [("whole", 1), ("cut", 4)] {
        let options = format!("--normalize email --value city --partitions {partitions}");
        dev.publish(name, monday, &options);
        let change = format!("publish --name {name} --upsert new.csv --delete gone.txt --wait");
        let changed = dev.quoth(&format!("{change} --json"));
        let changed = changed.expect(0, "1 of the keys in gone.txt were not in version 1: line 2");
        let counts = json!({"added": 1, "replaced": 1, "same": 0, "deleted": 1, "absent": 1});
        assert_eq!(changed.json()[0]["changes"], counts);

        let get = |key| dev.quoth(&format!("get {name} {key}@a.org --max-revealed-bits 2"));
        let cities = ["bo", "cy", "di"].map(|key| get(key).expect(0, "").stdout);
        assert_eq!(cities, ["bo@a.org\tBern\n", "cy@a.org\tLima\n", "di@a.org\tBaku\n"]);
        get("ann").expect(1, "");

        dev.quoth(&format!("audit {name} tuesday.csv")).expect(0, "");
        let diff = dev.quoth(&format!("diff {name} monday.csv --json")).expect(0, "").json();
        let found = ["added", "changed", "removed"].map(|field| diff[0][field].clone());
        assert_eq!(found, [json!([2]), json!([3]), json!(1)]);
        assert!(dev.quoth(&change).expect(0, "").stdout.starts_with("unchanged"));
    }
    dev.quoth("publish monday.csv --name cut --delete gone.txt").refused(2, "cannot be used with");
}
