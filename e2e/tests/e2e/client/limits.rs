//! Deadlines, cancellation and memory, when much is asked at once.

use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quoth_client::{Client, Error, within};

use crate::support::{Dev, Process};

const LIMIT: Duration = Duration::from_millis(500);
const SECOND: Duration = Duration::from_secs(1);

fn numbers(count: usize) -> Vec<String> {
    (0..count).map(|number| number.to_string()).collect()
}

/// Dropping a runtime waits for its threads, so this is how long work went on.
fn time_until_all_work_stops(work: impl Future<Output = ()>) -> Duration {
    let start = Instant::now();
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work);
    start.elapsed()
}

#[test]
fn a_deadline_or_a_cancellation_stops_a_large_request_within_a_second() {
    let dev = Dev::start(&[]);
    dev.publish("data", "k,v\n1,a\n", "--value v");
    dev.publish("set", "1\n2\n", "--mode set");
    let (client, keys, items) =
        (Arc::new(Client::new(dev.config()).unwrap()), numbers(10_000), numbers(90_000));
    let ask = async |is_set| match is_set {
        true => client.intersect("set", &items).await,
        false => client.get_batch("data", &keys).await,
    };
    for is_set in [false, true] {
        let late = time_until_all_work_stops(async {
            let error = within(LIMIT, ask(is_set)).await.unwrap_err();
            assert!(matches!(error, Error::Unavailable(it) if it.contains("deadline of 500ms")));
        });
        let cancelled = time_until_all_work_stops(async {
            tokio::time::timeout(LIMIT, ask(is_set)).await.unwrap_err();
        });
        assert!(late.max(cancelled) < LIMIT + SECOND, "{late:?}, {cancelled:?}");
    }
    time_until_all_work_stops(async {
        assert!(client.get("data", "1").await.unwrap().value.is_some())
    });
}

#[tokio::test]
async fn a_call_gives_up_its_turn_before_it_finds_its_records() {
    let dev = Dev::start(&[]);
    dev.publish("data", "k,v\n1,a\n", "--value v");
    let (client, turn) = (Client::new(dev.config()).unwrap(), Arc::new(()));
    let watched = Arc::downgrade(&turn);
    let holders = client.operate(Default::default(), turn, async move |it| {
        it.versions("data").await?;
        let before = watched.strong_count();
        it.lookup("data", &numbers(1)).await?.result?;
        Ok([before, watched.strong_count()])
    });
    assert_eq!(holders.await.unwrap(), [1, 0]);
}

#[test]
fn memory_does_not_grow_with_the_number_of_keys() {
    let dev = Dev::start(&[]);
    dev.publish("data", format!("k,v\nlarge,{}\n", "x".repeat(1_000_000)), "--value v");
    let mut command = dev.command(&["get", "data"]);
    // Otherwise each thread keeps what it has freed, and the peak depends on which threads ran.
    command.env("MALLOC_ARENA_MAX", "1");
    let mut child = command.args(numbers(60)).stdout(Stdio::null()).spawn().unwrap();
    let mut peak_mebibytes = 0;
    while let Some(text) = Process::status(child.id(), "VmHWM") {
        peak_mebibytes = text.trim_end_matches(" kB").parse::<u64>().unwrap() >> 10;
        std::thread::sleep(Duration::from_millis(10));
    }
    assert_eq!(child.wait().unwrap().code(), Some(1), "every key is absent");
    // Each key's reply takes about 10 MiB, so to hold them all would take 600.
    assert!((10..350).contains(&peak_mebibytes), "{peak_mebibytes} MiB");
}
