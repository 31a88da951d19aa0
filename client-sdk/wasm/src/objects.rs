//! The core's results as the plain objects of the SDK's `types.ts`.

use js_sys::{Array, Object, Uint8Array};
use quoth_client_core::{Attested, Dataset, Membership, Proof, Value};
use wasm_bindgen::JsValue;

macro_rules! object {
    ($($name:ident: $value:expr),* $(,)?) => {
        $crate::objects::from_entries([$((stringify!($name), wasm_bindgen::JsValue::from($value))),*])
    };
}
pub(crate) use object;

/// Unlike assignment, this keeps a publisher's column named `__proto__` an ordinary field.
pub fn from_entries<'a>(entries: impl IntoIterator<Item = (&'a str, JsValue)>) -> JsValue {
    let pairs = array(entries, |(name, value)| Array::of2(&name.into(), &value).into());
    Object::from_entries(&pairs).expect("these are pairs").into()
}

pub fn array<T>(items: impl IntoIterator<Item = T>, each: impl FnMut(T) -> JsValue) -> JsValue {
    items.into_iter().map(each).collect::<Array>().into()
}

pub fn bytes(bytes: &[u8]) -> JsValue {
    Uint8Array::from(bytes).into()
}

pub fn dataset(dataset: &Dataset) -> JsValue {
    let manifest = dataset.manifest();
    object! {
        name: manifest.name.as_str(),
        version: manifest.version as f64,
        scheme: manifest.scheme.as_str(),
        manifest: dataset.digest().to_string(),
        publishedAt: manifest.published_at as f64,
        shards: manifest.shards.len(),
        normalization: manifest.records["normalization"].as_str(),
        hasPaths: dataset.has_paths(),
    }
}

pub fn proof(proof: &Proof) -> JsValue {
    let manifest = proof.dataset.manifest();
    let receipt = |attested: &Attested| {
        object! {
            shard: attested.shard,
            node: attested.node.as_str(),
            platform: attested.platform.as_str(),
            level: attested.level.to_string(),
            enclave: attested.receipt.enclave.to_string(),
            bytes: bytes(&attested.receipt.to_bytes()),
        }
    };
    object! {
        dataset: manifest.name.as_str(),
        version: manifest.version as f64,
        manifest: proof.dataset.digest().to_string(),
        level: proof.level.to_string(),
        logSize: proof.log_size as f64,
        receipts: array(&proof.receipts, receipt),
    }
}

pub fn looked_up(key: &str, value: Option<Value>) -> JsValue {
    item(key, value.map_or(Membership::Absent, |value| Membership::Found(Some(value))))
}

pub fn item(key: &str, outcome: Membership<Value>) -> JsValue {
    match outcome {
        Membership::Found(Some(found)) => {
            object! { key: key, status: "found", value: value(found) }
        }
        Membership::Found(None) => object! { key: key, status: "found" },
        Membership::Absent => object! { key: key, status: "absent" },
        Membership::Unresolved => object! { key: key, status: "unresolved" },
    }
}

fn value(found: Value) -> JsValue {
    match found {
        Value::Raw(raw) => bytes(&raw),
        Value::Text(text) => text.into(),
        Value::Fields(fields) => {
            from_entries(fields.iter().map(|(name, text)| (name.as_str(), text.into())))
        }
        Value::List(values) => array(values, value),
    }
}
