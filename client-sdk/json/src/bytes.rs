//! Bytes in JSON.

use base64::display::Base64Display;
use base64::prelude::*;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Bytes that are written as standard base64.
#[derive(Clone, Debug)]
pub struct Base64<Bytes = Vec<u8>>(pub Bytes);

impl<Bytes: AsRef<[u8]>> Serialize for Base64<Bytes> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&Base64Display::new(self.0.as_ref(), &BASE64_STANDARD))
    }
}

impl<'de> Deserialize<'de> for Base64 {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let decoded = BASE64_STANDARD.decode(String::deserialize(deserializer)?);
        decoded.map(Self).map_err(|_| de::Error::custom("expected base64"))
    }
}
