//! The core's state machine. Its steps and events are the objects of the SDK's `worker/actions.ts`.

use std::time::Duration;

use quoth_client_core::{Action, Event, Place, RequestKind, Step, Time};
use wasm_bindgen::prelude::*;

use crate::objects::{bytes, failure, from_entries, object};

/// One call under way. Freeing it cancels the call and wipes its keys.
#[wasm_bindgen]
pub struct Machine(pub(crate) quoth_client_core::Machine<JsValue>);

#[wasm_bindgen]
extern "C" {
    /// What came of an action.
    #[wasm_bindgen(typescript_type = "object")]
    pub type JsEvent;

    #[wasm_bindgen(method, getter)]
    fn kind(event: &JsEvent) -> String;
    #[wasm_bindgen(method, getter)]
    fn status(event: &JsEvent) -> u16;
    #[wasm_bindgen(method, getter)]
    fn headers(event: &JsEvent) -> Vec<js_sys::Array>;
    #[wasm_bindgen(method, getter)]
    fn bytes(event: &JsEvent) -> Vec<u8>;
    #[wasm_bindgen(method, getter)]
    fn cause(event: &JsEvent) -> String;
}

#[wasm_bindgen]
impl Machine {
    /// Takes `Date.now()` and `performance.now()`, and says what to do next.
    pub fn step(&mut self, unix_ms: f64, monotonic_ms: f64) -> JsValue {
        let now = Time { unix_seconds: unix_ms as u64 / 1000, monotonic: duration(monotonic_ms) };
        match self.0.step(now) {
            Step::Start(id, started) => object! { kind: "start", id: id, action: action(started) },
            Step::Cancel(id) => object! { kind: "cancel", id: id },
            // A call keeps no idle connection of its own in JavaScript, so there is none to close.
            Step::Yield | Step::Disconnect => object! { kind: "yield" },
            Step::Wait(limit) => {
                object! { kind: "wait", ms: limit.map(|limit| limit.as_secs_f64() * 1000.0) }
            }
            Step::Done(Ok(outcome)) => object! { kind: "done", outcome: outcome },
            Step::Done(Err(error)) => object! { kind: "done", outcome: failure(&error, None) },
        }
    }

    /// Reports what came of the action with this `id`.
    pub fn complete(&mut self, id: u32, event: &JsEvent) {
        let text = |value: JsValue| value.as_string().unwrap_or_default();
        let header = |pair: &js_sys::Array| (text(pair.get(0)), text(pair.get(1)));
        let event = match event.kind().as_str() {
            "response" => Event::Response {
                status: event.status(),
                headers: event.headers().iter().map(header).collect(),
                body: event.bytes(),
            },
            "bytes" => Event::Bytes(event.bytes()),
            "missing" => Event::Missing,
            "unchanged" => Event::Unchanged,
            "saved" => Event::Saved,
            "conflict" => Event::Conflict,
            "read-only" => Event::ReadOnly(event.cause()),
            _ => Event::Failed(event.cause()),
        };
        self.0.complete(id, event);
    }

    /// Reports that bytes of some response have arrived.
    pub fn progress(&mut self, bytes: usize) {
        self.0.progress(bytes);
    }
}

/// A negative number of milliseconds is no time at all.
pub(crate) fn duration(milliseconds: f64) -> Duration {
    Duration::from_micros((milliseconds * 1000.0) as u64)
}

fn action(action: Action) -> JsValue {
    let folder = |place| match place {
        Place::Folder(folder) => Some(folder),
        Place::User => None,
    };
    match action {
        Action::Http(request) => object! {
            kind: "http",
            url: request.url,
            headers: from_entries(request.headers.iter().map(|(name, text)| (*name, text.into()))),
            body: request.body.as_deref().map(bytes),
            limit: request.limit,
            isForLog: matches!(request.kind, RequestKind::Log),
            pool: request.pool,
        },
        Action::ReadFile { path, limit } => object! { kind: "read-file", path: path, limit: limit },
        Action::LoadState { place, name, known } => {
            object! { kind: "load-state", folder: folder(place), name: name, known: bytes(&known) }
        }
        Action::SaveState { place, name, known, state } => object! {
            kind: "save-state",
            folder: folder(place),
            name: name,
            known: bytes(&known),
            state: bytes(&state),
        },
    }
}
