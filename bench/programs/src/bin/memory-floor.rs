//! Prints how many bytes a second one thread reads from memory, at best.

use std::hint::black_box;

use memmap2::{Advice, MmapMut};
use quoth_bench_programs::timed;

const BYTES: usize = 1 << 30;

/// One stream leaves the prefetchers idle for part of the time.
const STREAMS: [usize; 3] = [1, 2, 4];

fn main() -> std::io::Result<()> {
    let mut memory = MmapMut::map_anon(BYTES)?;
    // Only a hint, as in the enclaves.
    let _ = memory.advise(Advice::HugePage);
    memory.fill(1);
    let passes = STREAMS.repeat(5).into_iter();
    let seconds = passes.map(|streams| timed(|| black_box(read(black_box(&memory), streams))).1);
    println!("{:.0}", BYTES as f64 / seconds.fold(f64::INFINITY, f64::min));
    Ok(())
}

fn read(memory: &[u8], streams: usize) -> [u8; 128] {
    let (blocks, mut sum) = (memory.as_chunks::<128>().0, [0; 128]);
    let length = blocks.len() / streams;
    for index in 0..length {
        for stream in 0..streams {
            let block = &blocks[stream * length + index];
            sum = std::array::from_fn(|i| sum[i] ^ block[i]);
        }
    }
    sum
}
