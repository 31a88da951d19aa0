//! A lookup or an intersection, from the keys asked to the verified result.

use js_sys::Uint8Array;
use quoth_client_core::{
    BlindedItems, Bundle, Exchange, Intersection, Lookup, Matches, Response, VerifyError,
};
use wasm_bindgen::prelude::*;

use crate::failure::Failure;
use crate::objects::{self, array, bytes, object};
use crate::session::{Session, Version};

/// Every query and reply is held on both sides of the boundary, in an address space of 4 GiB.
const MAX_REPLY_BYTES: u64 = 1 << 30;

/// Items that await the OPRF.
#[wasm_bindgen]
pub struct Blinded {
    items: Vec<String>,
    blinded: Option<BlindedItems>,
}

/// Queries that await their replies.
#[wasm_bindgen]
pub struct Request {
    asked: Vec<String>,
    pending: Option<Pending>,
    responses: Vec<Response>,
}

enum Pending {
    Lookup(Box<Lookup>),
    Intersection(Box<Intersection>),
}

#[wasm_bindgen]
impl Blinded {
    /// See [`BlindedItems::new`].
    #[wasm_bindgen(constructor)]
    pub fn new(version: &Version, items: Vec<String>) -> Result<Self, Failure> {
        Ok(Self { blinded: Some(BlindedItems::new(version.0.clone(), &items)?), items })
    }

    /// What to send to the OPRF.
    #[wasm_bindgen(unchecked_return_type = "Uint8Array[]")]
    pub fn requests(&self) -> JsValue {
        array(self.blinded.iter().flat_map(BlindedItems::requests), |request| bytes(request))
    }

    /// Checks the OPRF's proofs, and encrypts the items.
    pub fn finish(&mut self, responses: Vec<Uint8Array>) -> Result<Request, Failure> {
        let responses: Vec<_> = responses.iter().map(Uint8Array::to_vec).collect();
        let evaluated = self.blinded.take().expect("it is finished once").verify(&responses)?;
        let pending = Pending::Intersection(Intersection::new(evaluated)?.into());
        Request::holding(std::mem::take(&mut self.items), pending)
    }
}

#[wasm_bindgen]
impl Request {
    /// See [`Lookup::new`].
    pub fn lookup(
        session: &Session,
        version: &Version,
        keys: Vec<String>,
    ) -> Result<Self, Failure> {
        let lookup = Lookup::new(version.0.clone(), session.keys.keys_for(&version.0)?, &keys)?;
        Self::holding(keys, Pending::Lookup(lookup.into()))
    }

    /// What to send, but for the evaluation keys, which a shard needs only once.
    pub fn outline(&self) -> JsValue {
        let exchange = self.exchange();
        object! {
            keysDigest: bytes(&exchange.keys().digest().0),
            hasKeys: !exchange.keys().bytes().is_empty(),
            context: exchange.context().map(|context| bytes(&context.0)),
            replyBytes: exchange.dataset().reply_bytes(),
            calls: array(exchange.calls(), |call| object! {
                shard: call.shard,
                nonce: bytes(&call.nonce),
                queries: array(&call.queries, |query| bytes(query)),
            }),
        }
    }

    /// The evaluation keys.
    pub fn keys(&self) -> Vec<u8> {
        self.exchange().keys().bytes().to_vec()
    }

    /// See [`quoth_client_core::EvaluationKeys::are_uploaded_to`].
    #[wasm_bindgen(js_name = areKeysUploadedTo)]
    pub fn are_keys_uploaded_to(&self, shard: u32) -> bool {
        self.exchange().keys().are_uploaded_to(shard)
    }

    /// See [`quoth_client_core::EvaluationKeys::note_upload`].
    #[wasm_bindgen(js_name = noteUpload)]
    pub fn note_upload(&self, shard: u32) {
        self.exchange().keys().note_upload(shard);
    }

    /// Takes the response to the next call.
    pub fn receive(&mut self, replies: Vec<Uint8Array>, receipt: Vec<u8>) {
        let replies = replies.iter().map(Uint8Array::to_vec).collect();
        self.responses.push(Response { replies, receipt });
    }

    /// Checks every receipt, and only then decrypts. With `save`, a bundle comes with the result,
    /// or with the failure if the receipts held and the replies were forged all the same.
    pub fn open(&mut self, session: &Session, save: bool, now: f64) -> Result<JsValue, Failure> {
        let (verifier, responses) = (session.verifier(now)?, std::mem::take(&mut self.responses));
        match self.pending.take().expect("it is opened once") {
            Pending::Lookup(lookup) => {
                let verified = lookup.verify(responses, &verifier)?;
                let opened = if save {
                    saved(verified.decrypt_and_save())
                } else {
                    (verified.decrypt(), None)
                };
                self.result((opened.0.map(Matches::from), opened.1))
            }
            Pending::Intersection(intersection) => {
                let verified = intersection.verify(responses, &verifier)?;
                let opened = if save {
                    saved(verified.decrypt_and_save())
                } else {
                    (verified.decrypt(), None)
                };
                self.result(opened)
            }
        }
    }
}

impl Request {
    fn holding(asked: Vec<String>, pending: Pending) -> Result<Self, Failure> {
        let request = Self { asked, pending: Some(pending), responses: Vec::new() };
        let exchange = request.exchange();
        let replies: u64 = exchange.calls().iter().map(|call| call.queries.len() as u64).sum();
        if replies * exchange.dataset().reply_bytes() as u64 > MAX_REPLY_BYTES {
            return Err(Failure::bad_input("the replies would pass 1 GiB; ask fewer at a time"));
        }
        Ok(request)
    }

    fn exchange(&self) -> &Exchange {
        match self.pending.as_ref().expect("it has not been opened") {
            Pending::Lookup(lookup) => lookup.exchange(),
            Pending::Intersection(intersection) => intersection.exchange(),
        }
    }

    fn result(
        &self,
        (decrypted, bundle): (Result<Matches, VerifyError>, Option<Bundle>),
    ) -> Result<JsValue, Failure> {
        let bundle = JsValue::from(bundle.map(|bundle| bytes(&bundle.to_bytes())));
        match decrypted {
            Ok(Matches { items, proof, .. }) => Ok(object! {
                items: array(self.asked.iter().zip(items), |(key, outcome)| objects::item(key, outcome)),
                proof: objects::proof(&proof),
                bundle: bundle,
            }),
            Err(error) => Err(Failure::unverified(error).with_bundle(bundle)),
        }
    }
}

fn saved<T>((outcome, bundle): (T, Bundle)) -> (T, Option<Bundle>) {
    (outcome, Some(bundle))
}
