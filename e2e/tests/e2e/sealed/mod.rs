//! Sealed nodes. Those of `boots` need QEMU and the image, and are run by `make test-sealed`.

mod boots;

use crate::support::Dev;
use crate::trust::site::{MAKER, Site};

#[test]
fn what_is_for_a_sealed_node_says_so_elsewhere() {
    let (site, dev) = (Site::new(), Dev::start(&[]));
    let node = site.start_node(&dev, &format!("{} --event-log missing", dev.tcti()));
    let inspect = format!("node inspect {} {MAKER} --event-log boot.log", node.address);
    site.refuses(&inspect, 2, "the node gave no event log");
    site.refuses("appliance predict people.csv", 2, "not a unified kernel image");
}
