//! A file as pieces of another: `[start, end]` copies from it, and a string is new bytes in base64.

use std::collections::HashMap;

use base64::prelude::*;
use serde_json::{Value as Json, json};

const BLOCK: usize = 32;

pub fn apply(base: &[u8], pieces: &Json) -> Vec<u8> {
    let piece = |piece: &Json| match piece.as_str() {
        Some(text) => BASE64_STANDARD.decode(text).unwrap(),
        None => {
            let [start, end] = [0, 1].map(|side| piece[side].as_u64().unwrap() as usize);
            base[start..end].to_vec()
        }
    };
    pieces.as_array().unwrap().iter().flat_map(piece).collect()
}

pub fn between(base: &[u8], mut wanted: &[u8]) -> Json {
    let blocks: HashMap<&[u8], usize> =
        base.chunks(BLOCK).enumerate().rev().map(|(index, block)| (block, index * BLOCK)).collect();
    let (mut pieces, mut new) = (Vec::new(), Vec::new());
    let flush = |new: &mut Vec<u8>| {
        (!new.is_empty()).then(|| json!(BASE64_STANDARD.encode(std::mem::take(new))))
    };
    while !wanted.is_empty() {
        let Some(&start) = wanted.get(..BLOCK).and_then(|block| blocks.get(block)) else {
            new.extend(wanted.split_off_first());
            continue;
        };
        let length = base[start..].iter().zip(wanted).take_while(|(a, b)| a == b).count();
        pieces.extend(flush(&mut new));
        pieces.push(json!([start, start + length]));
        wanted = &wanted[length..];
    }
    pieces.extend(flush(&mut new));
    pieces.into()
}
