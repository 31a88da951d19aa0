//! Evaluating circuits.

use std::sync::Arc;

use quoth_client_core::{
    Dataset, Evaluated, Evaluation, Proof, RequestError, Values, VerifiedEvaluation, Verifier,
};
use quoth_merkle_commit::io::now;

use super::asking::{Answered, blocking};
use super::{Client, Saved};
use crate::Error;

impl Client {
    /// Evaluates a circuit once for each set of inputs, and decrypts nothing until all is verified.
    /// The server sees how many queries they fill, and neither inputs nor outputs. Inputs for which
    /// a result could wrap around are [`Error::BadInput`], and nothing is sent.
    pub async fn eval(&self, dataset: &str, inputs: &[Values]) -> Result<Evaluated, Error> {
        let verified = self.verified_evaluation(dataset, inputs).await?;
        blocking(move || Ok(verified.decrypt()?)).await
    }

    /// The same, with a bundle that holds the exchange but no input and no output.
    pub async fn eval_and_save(
        &self,
        dataset: &str,
        inputs: &[Values],
    ) -> Result<Saved<Evaluated>, Error> {
        let verified = self.verified_evaluation(dataset, inputs).await?;
        let (outcome, bundle) = blocking(move || Ok(verified.decrypt_and_save())).await?;
        Ok(Saved { outcome: outcome.map_err(Error::from), bundle })
    }

    /// Has a circuit answer one query that holds no evaluation, to show that it is served.
    pub async fn probe_circuit(&self, dataset: &str) -> Result<Proof, Error> {
        let verified = self.ask_circuit(dataset, Evaluation::empty).await?;
        blocking(move || Ok(verified.decrypt()?.proof)).await
    }

    async fn verified_evaluation(
        &self,
        dataset: &str,
        inputs: &[Values],
    ) -> Result<VerifiedEvaluation, Error> {
        let inputs: Arc<[Values]> = inputs.into();
        self.ask_circuit(dataset, move |dataset| Evaluation::new(dataset, &inputs)).await
    }

    async fn ask_circuit(
        &self,
        dataset: &str,
        encrypt: impl FnOnce(Dataset) -> Result<Evaluation, RequestError> + Clone + Send + 'static,
    ) -> Result<VerifiedEvaluation, Error> {
        let choose = |live| Ok(Evaluation::versions_to_ask(live));
        let build = |dataset| {
            let encrypt = encrypt.clone();
            blocking(move || Ok(Ok(encrypt(dataset)?)))
        };
        let Answered { request, responses, log } =
            self.ask(dataset, choose, build, Evaluation::exchange, Error::Unavailable).await?;
        Ok(request.verify(responses, &Verifier::new(&log, &self.policy, now())?)?)
    }
}
