//! Changes to an entry's JSON, its lines and its note, aimed at where parsers differ.

use quoth_merkle_commit::Manifest;
use quoth_merkle_commit::log::{Entry, SigningKey};
use rand::RngExt;
use rand::rngs::StdRng;
use serde_json::Value;

use crate::history::{KEYS, pick};

#[rustfmt::skip]
const NUMBERS: &[&str] = &[
    "0", "-0", "-0.0", "1", "2", "-1", "+1", "01", "1.0", "1.", ".5", "1e0", "1E+2", "0x10", "1_0",
    "255", "256", "4294967295", "4294967296", "9223372036854775808", "-9223372036854775809",
    "18446744073709551615", "18446744073709551616", "1e300", "-1e300", "1.0000000000000002e300",
    "1.7976931348623157e308", "1.7976931348623159e308", "1e999", "1e-999", "0e99999999999",
    "1e-99999999999", "0.00000000000000000000000001e326", "100000000000000000000000000000000",
    "NaN", "Infinity",
];
#[rustfmt::skip]
const VALUES: &[&str] = &[
    "null", "true", "[]", "{}", "[null]", "\"\"", "\"a\"", "\"0\"", "\"sealed\"", "\"auditor\"",
    r#"{"auditor":null}"#, r#"{"host":null}"#, r#"{"":0}"#, r#"{"n":1,"n":1}"#, r#"{"a":1,"A":1}"#,
    r#"{"$serde_json::private::RawValue":0}"#, r#"{"$serde_json::private::RawValue":"1"}"#,
    r#"{"$serde_json::private::Number":"1"}"#, r#"{"$serde_json::private::Number":[]}"#,
    r#"{"\u0024serde_json::private::RawValue":0}"#, r#"{"$__toml_private_datetime":0}"#,
];
#[rustfmt::skip]
const CHARACTERS: &[&str] = &[
    " ", "0", "+", "-", "A", "f", "/", ".", "=", "\"", "\\", ",", ":", "[", "}", "<", "é", "ſ", "K",
    "—", "\n", "\r", "\t", "\u{7f}", "\u{85}", "\u{a0}", "\u{2028}", "\u{feff}", "\u{fffd}", "\\/",
    "\\\\", "\\\"", "\\n", "\\b", "\\'", "\\x41", "\\u0000", "\\u0008", "\\u000B", "\\u001f",
    "\\u007f", "\\u2028", "\\ud800", "\\udc00", "\\ud83d\\udd11", "\\\\ud800", "\\uD83D\\u0041",
];

/// `None` if the damage left something that cannot be signed or sent.
pub fn sign(mut entry: Entry, signer: &SigningKey, rng: &mut StdRng) -> Option<Vec<u8>> {
    let place = rng.random_range(0..20);
    if place < 7 {
        let body = serde_json::from_str(&entry.body).unwrap();
        let rate = pick(rng, &[0.5, 1.0, 2.0]) / count(&body) as f64;
        entry.body = spell(&body, rate.min(1.0), rng);
    }
    if place >= 12 && entry.kind == "manifest" {
        entry.body = with_free_field(&entry.body, rng);
    }
    // An earlier release admitted this, and readers do not understand it.
    if place == 19 && entry.kind == "platform" {
        entry.body = entry.body.replace(r#""0":"#, r#""\u0030":"#);
    }
    let mut text = entry.text();
    if place == 7 || place == 8 {
        text = damage_line(&text, rng);
    }
    let mut note = signer.sign_note(&text).ok()?;
    if place == 9 {
        damage_note(&mut note, &text, rng);
    }
    (note.len() <= Entry::MAX_BYTES).then_some(note)
}

/// Elsewhere most odd values have the wrong type, so only here do they reach every rule.
fn with_free_field(manifest: &str, rng: &mut StdRng) -> String {
    let free = match rng.random_range(0..3) {
        0 => format!("\"{}\"", pick(rng, CHARACTERS)),
        _ => replacement("0", rng),
    };
    let mut manifest: Value = serde_json::from_str(manifest).unwrap();
    manifest[pick(rng, &["parameters", "records"])] = "FREE".into();
    manifest.to_string().replace("\"FREE\"", &free)
}

fn count(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(count).sum(),
        Value::Object(members) => members.values().map(|it| 1 + count(it)).sum(),
        _ => 0,
    }
}

/// Writes the value, and damages each of its parts with the probability `rate`.
fn spell(value: &Value, rate: f64, rng: &mut StdRng) -> String {
    let is_hit = rng.random_bool(rate);
    let mut parts: Vec<String> = match value {
        Value::Array(items) => items.iter().map(|item| spell(item, rate, rng)).collect(),
        Value::Object(members) => {
            let is_unnamed = is_hit && rng.random_bool(0.1);
            let member = |(key, value): (&String, &Value)| {
                let key = Value::from(key.as_str()).to_string();
                let key = if rng.random_bool(rate) { respell_string(&key, rng) } else { key };
                let value = spell(value, rate, rng);
                if is_unnamed { value } else { format!("{key}:{value}") }
            };
            let parts: Vec<_> = members.iter().map(member).collect();
            if is_unnamed {
                return format!("[{}]", parts.join(","));
            }
            parts
        }
        _ if !is_hit => return value.to_string(),
        Value::String(_) if rng.random_bool(0.7) => return respell_string(&value.to_string(), rng),
        Value::Number(_) if rng.random_bool(0.7) => return pick(rng, NUMBERS).to_owned(),
        _ => return replacement(&value.to_string(), rng),
    };
    if is_hit {
        let at = rng.random_range(0..parts.len().max(1));
        match rng.random_range(0..5) {
            0 if !parts.is_empty() => drop(parts.remove(at)),
            1 if !parts.is_empty() => parts.push(parts[at].clone()),
            2 => parts.rotate_left(at),
            3 if value.is_object() => parts.insert(at, format!("\"7\":{}", replacement("0", rng))),
            _ => return replacement(&value.to_string(), rng),
        }
    }
    let (open, close) = if value.is_array() { ('[', ']') } else { ('{', '}') };
    format!("{open}{}{close}", parts.join(","))
}

fn replacement(json: &str, rng: &mut StdRng) -> String {
    match rng.random_range(0..8) {
        0 => format!(" {json}"),
        1 => format!("{json} "),
        2 => {
            let depth = pick(rng, &[1, 97, 98, 99, 100, 125, 126, 127]);
            let (open, close) = pick(rng, &[("[", "]"), ("{\"a\":", "}")]);
            [open.repeat(depth), json.to_owned(), close.repeat(depth)].concat()
        }
        3 => format!("\"{}\"", "x".repeat(Manifest::MAX_BYTES - rng.random_range(200..400))),
        4 => pick(rng, NUMBERS).to_owned(),
        _ => pick(rng, VALUES).to_owned(),
    }
}

fn respell_string(quoted: &str, rng: &mut StdRng) -> String {
    let inside = &quoted[1..quoted.len() - 1];
    let inside = match rng.random_range(0..6) {
        0 => inside.to_uppercase(),
        1..=3 if !inside.is_empty() => {
            let (head, tail) = split(inside, inside.len() - 1, rng);
            let mut rest = tail.chars();
            let units = rest.next().unwrap().encode_utf16(&mut [0; 2]).to_vec();
            let escaped: String = units.into_iter().map(escape).collect();
            [head, &escaped, rest.as_str()].concat()
        }
        _ => edit(inside, rng),
    };
    format!("\"{inside}\"")
}

fn escape(unit: u16) -> String {
    format!("\\u{unit:04x}")
}

fn damage_line(text: &str, rng: &mut StdRng) -> String {
    let mut lines: Vec<String> = text.split_terminator('\n').map(str::to_owned).collect();
    let at = rng.random_range(0..lines.len());
    match rng.random_range(0..8) {
        0 => lines[at] = lines[at].to_uppercase(),
        1 => lines[4] = pick(rng, NUMBERS).to_owned(),
        2 => lines[4].insert(0, pick(rng, &['0', '+', ' '])),
        3 => lines[5] = pick(rng, &["none".into(), "ab".repeat(32), "AB".repeat(32)]),
        4 => lines[2] = pick(rng, &["grant", "manifest", "audit", "reset", "revocation"]).into(),
        5 => {
            lines[3] =
                pick(rng, &["key/", "key/a/b", "node/", "dataset/a", "retirement/a", "platform/b"])
                    .into()
        }
        _ => lines[at] = edit(&lines[at], rng),
    }
    lines.join("\n") + "\n"
}

fn damage_note(note: &mut Vec<u8>, text: &str, rng: &mut StdRng) {
    let line_start = text.len() + 1;
    match rng.random_range(0..4) {
        0 => note
            .extend(&KEYS[rng.random_range(0..KEYS.len())].sign_note(text).unwrap()[line_start..]),
        1 => {
            let line = String::from_utf8(note.split_off(line_start)).unwrap();
            note.extend(edit(&line, rng).bytes());
        }
        2 => {
            // The last digit of base64 has bits that are not used.
            let at = note.len() - 3;
            note[at] += 1;
        }
        _ => {
            let at = rng.random_range(0..note.len());
            note[at] = rng.random();
        }
    }
}

/// Inserts, replaces or removes a character.
fn edit(text: &str, rng: &mut StdRng) -> String {
    let (head, tail) = split(text, text.len(), rng);
    let tail: String = tail.chars().skip(rng.random_range(0..2)).collect();
    [head, if rng.random_bool(0.8) { pick(rng, CHARACTERS) } else { "" }, &tail].concat()
}

/// At or before `last`, and often at one end.
fn split<'a>(text: &'a str, last: usize, rng: &mut StdRng) -> (&'a str, &'a str) {
    let anywhere = rng.random_range(0..=last);
    text.split_at(text.floor_char_boundary(pick(rng, &[0, last, anywhere, anywhere])))
}
