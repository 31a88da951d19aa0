//! The API's messages as HTTP bodies: gRPC, gRPC-Web or REST.

use prost::Message;
use prost::bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::setback::{Setback, code, header};
use crate::{Error, Request, RequestKind};

/// A gRPC frame starts with a byte of flags and its length.
const PREFIX_BYTES: usize = 5;
/// The flags of gRPC-Web's frame of trailers.
const TRAILERS: u8 = 0x80;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Encoding {
    Grpc,
    /// The same frames, with the trailers in the body.
    GrpcWeb,
    /// Protobuf's JSON mapping.
    Rest,
}

/// One method of the API.
pub(super) struct Method {
    pub grpc_name: &'static str,
    pub rest_path: String,
    /// Whether REST sends the message as a body, and not as a GET.
    pub is_post: bool,
}

/// The body of a refusal over REST.
#[derive(Deserialize)]
struct Status {
    code: u32,
    message: String,
}

impl Encoding {
    /// `limit` is the size of the largest response, as a protobuf message.
    pub fn request(
        self,
        server: &str,
        method: &Method,
        message: &(impl Message + Serialize),
        limit: usize,
    ) -> Request {
        let server = server.trim_end_matches('/');
        let (kind, headers) = match self {
            Self::Grpc => {
                (RequestKind::Grpc, &[("content-type", "application/grpc"), ("te", "trailers")][..])
            }
            Self::GrpcWeb => {
                (RequestKind::Api, &[("content-type", "application/grpc-web+proto")][..])
            }
            Self::Rest => (RequestKind::Api, &[("content-type", "application/json")][..]),
        };
        let (url, body, limit) = if self == Self::Rest {
            let json = || serde_json::to_vec(message).expect("a message has only string keys");
            // Base64 makes a message a third larger.
            (format!("{server}{}", method.rest_path), method.is_post.then(json), limit / 3 * 4)
        } else {
            (format!("{server}/quoth.v1.Quoth/{}", method.grpc_name), Some(frame(message)), limit)
        };
        let headers = headers.iter().map(|&(name, value)| (name, value.to_owned())).collect();
        Request { url, headers, body, limit, kind, pool: 0 }
    }

    pub fn response<T: Message + Default + DeserializeOwned>(
        self,
        status: u16,
        mut headers: Vec<(String, String)>,
        body: Vec<u8>,
    ) -> Result<T, Setback> {
        let malformed = || Setback::from(Error::unavailable("the server's response is malformed"));
        if status != 200 {
            return Err(refusal_over_http(status, &headers, &body));
        }
        if self == Self::Rest {
            return serde_json::from_slice(&body).map_err(|_| malformed());
        }
        let message = unframe(body.into(), &mut headers).ok_or_else(malformed)?;
        match header(&headers, "grpc-status").and_then(|code| code.parse().ok()) {
            Some(code::OK) => T::decode(message).map_err(|_| malformed()),
            Some(code) => {
                let words = header(&headers, "grpc-message").unwrap_or_default();
                let words = percent_encoding::percent_decode_str(words).decode_utf8_lossy();
                Err(Setback::from_status(code, &words, &headers))
            }
            None => Err(malformed()),
        }
    }
}

fn frame(message: &impl Message) -> Vec<u8> {
    let length = message.encoded_len();
    let mut bytes = Vec::with_capacity(PREFIX_BYTES + length);
    bytes.push(0);
    bytes.extend((length as u32).to_be_bytes());
    message.encode(&mut bytes).expect("a vector has room");
    bytes
}

/// Returns the message, which is empty if none came, and adds any trailers to `headers`.
fn unframe(mut body: Bytes, headers: &mut Vec<(String, String)>) -> Option<Bytes> {
    let mut message = Bytes::new();
    while !body.is_empty() {
        let (&[flags, length @ ..], rest) = body.split_first_chunk::<PREFIX_BYTES>()?;
        let (content, rest) = rest.split_at_checked(u32::from_be_bytes(length) as usize)?;
        if flags == TRAILERS {
            let lines = str::from_utf8(content).ok()?.lines().filter_map(|it| it.split_once(':'));
            headers.extend(lines.map(|(name, value)| (name.to_lowercase(), value.trim().into())));
        } else {
            message = body.slice_ref(content);
        }
        body = body.slice_ref(rest);
    }
    Some(message)
}

/// A proxy on the way answers in words of its own, and then only the HTTP status says what happened.
fn refusal_over_http(status: u16, headers: &[(String, String)], body: &[u8]) -> Setback {
    if let Ok(Status { code: code @ ..=code::UNAUTHENTICATED, message }) =
        serde_json::from_slice(body)
    {
        return Setback::from_status(code, &message, headers);
    }
    let code = match status {
        401 => code::UNAUTHENTICATED,
        403 => code::PERMISSION_DENIED,
        413 => code::OUT_OF_RANGE,
        429 => code::RESOURCE_EXHAUSTED,
        502..=504 => code::UNAVAILABLE,
        _ => code::INTERNAL,
    };
    let words = format!("HTTP {status} {}", String::from_utf8_lossy(body));
    Setback::from_status(code, words.trim(), headers)
}
