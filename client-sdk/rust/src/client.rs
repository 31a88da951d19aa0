//! The SDK's methods. Each starts one of the core's machines, and drives it to its end.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use quoth_client_core::{
    Bundle, Config, Dataset, Engines, Error, Evaluated, ExternalError, ExternalKey, Host,
    KeyHolder, ListedDataset, Matches, Membership, Named, Numbers, Operation, Options, Outcome,
    Proof, Reading, Region, Serving, Session, Value, Values, VerifiedBundle, VerifiedExchange,
    VerifiedLog,
};
use quoth_merkle_commit::Manifest;
use quoth_sets::oprf::{Input, Output};
use tokio::time::Instant;

use crate::deadline::Deadline;
use crate::driver::Driver;

const HOST: Host =
    Host { has_trailers: true, sees_uploads: true, max_requests: 64, step_bytes: 128 << 20 };

type Asked<T> = Result<Outcome<T>, Error>;

/// A client of one deployment. Share it: it keeps the log between calls. Each call has its own keys
/// and connections, unless [`Config::reuse_keys`] is set. Its methods need a Tokio runtime.
/// A clone shares the log, the keys, the connections and the token.
#[derive(Clone)]
pub struct Client {
    session: Session,
    driver: Arc<Driver>,
    token: Arc<Mutex<Option<String>>>,
    reading: Reading,
}

/// The result of looking up one key.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Answer {
    /// `None` if the key is proven absent.
    pub value: Option<Value>,
    /// The domain that was found, if the key was asked [with its parents](Client::with_parents).
    pub matched: Option<String>,
    /// What the receipts proved.
    pub proof: Proof,
}

/// The result of looking up several keys.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Answers {
    /// For each key, its value, or `None` if it is proven absent.
    pub values: Vec<Option<Value>>,
    /// See [`Matches::matched`].
    pub matched: Vec<Option<String>>,
    /// What the receipts proved.
    pub proof: Proof,
}

/// A result with its evidence.
#[non_exhaustive]
pub struct Saved<T> {
    /// It is an error if the receipts held and the replies were forged all the same.
    pub outcome: Result<T, Error>,
    /// For [`Client::verify`]. A replay of it shows whether the node signed a wrong answer.
    pub bundle: Bundle,
}

impl Client {
    /// Reads a `quoth.toml`. Nothing is contacted yet.
    pub fn from_config(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::new(Config::load(path.as_ref())?)
    }

    /// Nothing is contacted yet.
    pub fn new(config: Config) -> Result<Self, Error> {
        let session = Session::new(config.clone(), HOST)?;
        let driver = Arc::new(Driver::new(config)?);
        Ok(Self { session, driver, token: Arc::default(), reading: Reading::default() })
    }

    /// Leaves the secret key of lookups to other code, such as Microsoft SEAL. `make` is called
    /// whenever a fresh key is needed. Every check stays here.
    pub fn with_external_keys(
        self,
        make: impl Fn() -> Result<Box<dyn ExternalKey>, ExternalError> + Send + Sync + 'static,
    ) -> Self {
        let keys = KeyHolder::external(self.session.config().reuse_keys, make);
        Self { session: self.session.with_keys(keys), ..self }
    }

    /// Uses these engines in place of the built-in ones.
    pub fn with_engines(self, engines: Engines) -> Self {
        Self { session: self.session.with_engines(engines), ..self }
    }

    /// Limits what the queries and replies of one step of a large request may take; 128 MiB by default.
    pub fn with_step_bytes(self, bytes: usize) -> Self {
        Self { session: self.session.with_step_bytes(bytes), ..self }
    }

    /// A clone for a caller in this region, in place of [`Config::region`]. That is where its phone
    /// numbers are from, if they have no calling code.
    pub fn in_region(&self, region: Region) -> Self {
        Self { reading: Reading { region: Some(region), ..self.reading }, ..self.clone() }
    }

    /// A clone for asking blocklists. It takes each key or item as a domain or a URL, and finds it
    /// if its host or a parent domain is listed. Each costs as much as eight keys, and in a dataset
    /// with partitions reveals as much.
    pub fn with_parents(&self) -> Self {
        Self { reading: Reading { parents: true, ..self.reading }, ..self.clone() }
    }

    /// Looks up one key. The keys of an index dataset are decimal numbers from 0.
    pub async fn get(&self, dataset: &str, key: &str) -> Result<Answer, Error> {
        let Answers { mut values, mut matched, proof } = self.get_many(dataset, &[key]).await?;
        Ok(Answer { value: values.pop().flatten(), matched: matched.pop().flatten(), proof })
    }

    /// Looks up several keys, and returns none unless all are verified. The server sees how many.
    ///
    /// A key that is invalid or unresolved is an error here, and never absent. [`Client::get_batch`]
    /// gives it a status, and answers the others.
    pub async fn get_many(
        &self,
        dataset: &str,
        keys: &[impl AsRef<str>],
    ) -> Result<Answers, Error> {
        self.get_batch(dataset, keys).await.and_then(Answers::new)
    }

    /// [`Client::get_many`], with a bundle that proves the answers to anyone who trusts the log.
    pub async fn get_many_and_save(
        &self,
        dataset: &str,
        keys: &[impl AsRef<str>],
    ) -> Result<Saved<Answers>, Error> {
        let Saved { outcome, bundle } = self.get_batch_and_save(dataset, keys).await?;
        Ok(Saved { outcome: outcome.and_then(Answers::new), bundle })
    }

    /// Sends what [`Client::get_many`] does, and gives each key a status. One that the dataset's
    /// rule refuses is [`Invalid`](Membership::Invalid). If the dataset was published for batches, a
    /// key is on rare occasions [`Unresolved`](Membership::Unresolved).
    pub async fn get_batch(
        &self,
        dataset: &str,
        keys: &[impl AsRef<str>],
    ) -> Result<Matches, Error> {
        self.lookup(dataset, keys, false).await?.result
    }

    /// [`Client::get_batch`], with a bundle that proves the answers to the keys that were resolved.
    pub async fn get_batch_and_save(
        &self,
        dataset: &str,
        keys: &[impl AsRef<str>],
    ) -> Result<Saved<Matches>, Error> {
        self.lookup(dataset, keys, true).await.map(Saved::new)
    }

    /// Finds which of the items are in a set, and their labels. The server sees how many there are.
    /// Nothing is returned unless every part is verified.
    pub async fn intersect(
        &self,
        dataset: &str,
        items: &[impl AsRef<str>],
    ) -> Result<Matches, Error> {
        self.intersection(dataset, items, false).await?.result
    }

    /// [`Client::intersect`], with a bundle that names the items and proves their answers. If
    /// those are not [proven](Proof::proven), it holds the exchange alone.
    pub async fn intersect_and_save(
        &self,
        dataset: &str,
        items: &[impl AsRef<str>],
    ) -> Result<Saved<Matches>, Error> {
        self.intersection(dataset, items, true).await.map(Saved::new)
    }

    /// Evaluates a circuit once for each set of inputs, and returns nothing unless all is verified.
    /// The server sees how many queries they fill, and neither inputs nor outputs. Inputs for which
    /// a result could wrap around are [`Error::BadInput`], and nothing is sent.
    pub async fn eval(&self, dataset: &str, inputs: &[Values]) -> Result<Evaluated, Error> {
        self.evaluation(dataset, inputs, false).await?.result
    }

    /// [`Client::eval`], with a bundle that holds the exchange but no input and no output.
    pub async fn eval_and_save(
        &self,
        dataset: &str,
        inputs: &[Values],
    ) -> Result<Saved<Evaluated>, Error> {
        self.evaluation(dataset, inputs, true).await.map(Saved::new)
    }

    /// [`Client::eval`], for a circuit that takes or gives decimals or floats.
    pub async fn eval_numbers(
        &self,
        dataset: &str,
        inputs: &[Numbers],
    ) -> Result<Evaluated<Numbers>, Error> {
        self.evaluation(dataset, inputs, false).await?.result
    }

    /// [`Client::eval_numbers`], with a bundle that holds the exchange but no input and no output.
    pub async fn eval_numbers_and_save(
        &self,
        dataset: &str,
        inputs: &[Numbers],
    ) -> Result<Saved<Evaluated<Numbers>>, Error> {
        self.evaluation(dataset, inputs, true).await.map(Saved::new)
    }

    /// Has every shard, in every range of partitions, answer a query that asks for nothing. That
    /// shows that the dataset is served, whatever [`Config::max_revealed_bits`] is.
    pub async fn probe(&self, dataset: &str) -> Result<Proof, Error> {
        let dataset = dataset.to_owned();
        self.run(false, async move |it| it.probe(&dataset).await).await
    }

    /// Checks a bundle under this client's trust and policy. Nothing is contacted.
    pub fn verify(&self, bundle: Bundle) -> Result<VerifiedBundle, Error> {
        self.session.verify(bundle)
    }

    /// The log as it is now, checked against all that this client has seen of it.
    pub async fn log(&self) -> Result<VerifiedLog, Error> {
        self.run(false, async |it| it.log().await).await
    }

    /// Every dataset in the log. Each live version has a [kind](Dataset::kind) and a [rule](Dataset::rule).
    pub async fn datasets(&self) -> Result<Vec<ListedDataset>, Error> {
        self.run(false, async |it| it.datasets().await).await
    }

    /// A dataset's live versions that meet the policy, newest first.
    pub async fn versions(&self, dataset: &str) -> Result<Vec<Dataset>, Error> {
        let dataset = dataset.to_owned();
        self.run(false, async move |it| it.versions(&dataset).await).await
    }

    /// A set's OPRF, proven against its manifest. With it an auditor can rebuild the set's table.
    pub async fn oprf(&self, set: &Dataset, inputs: Vec<Input>) -> Result<Vec<Output>, Error> {
        let set = set.clone();
        self.run(false, async move |it| it.oprf(set, &inputs).await).await
    }

    /// Sends keys and queries that the caller made, with Microsoft's SealPIR for instance, and
    /// returns the replies once their receipts hold. The dataset must be one for lookups, without partitions.
    ///
    /// Such queries fit one version's parameters, so only that version is asked: by default the latest.
    pub async fn exchange(
        &self,
        dataset: &str,
        version: Option<u64>,
        keys: Vec<u8>,
        queries: Vec<Vec<u8>>,
    ) -> Result<VerifiedExchange, Error> {
        let scheme = quoth_registry::DEFAULT_LOOKUP_ENGINE.scheme;
        self.exchange_in(scheme, dataset, version, keys, queries).await
    }

    /// [`Client::exchange`] for a circuit or an outside scheme. The caller names the scheme, since
    /// under another a publisher could choose the bytes that the caller goes on to decrypt.
    pub async fn exchange_in(
        &self,
        scheme: &str,
        dataset: &str,
        version: Option<u64>,
        keys: Vec<u8>,
        queries: Vec<Vec<u8>>,
    ) -> Result<VerifiedExchange, Error> {
        let (scheme, dataset) = (scheme.to_owned(), dataset.to_owned());
        self.run(false, async move |it| {
            it.exchange(&scheme, &dataset, version, keys, queries).await
        })
        .await
    }

    /// Asks the server whether it holds a version.
    pub async fn serving(&self, manifest: &Manifest) -> Result<Serving, Error> {
        let manifest = manifest.clone();
        self.run(false, async move |it| it.serving(&manifest).await).await
    }

    /// Sends this bearer token from the next call on. With `None`, the `token_file` counts again.
    pub fn set_token(&self, token: Option<String>) {
        *self.token.lock().unwrap_or_else(PoisonError::into_inner) = token;
    }

    /// Under [`Config::reuse_keys`], forgets the keys, and resumes any dataset that a forged reply
    /// stopped. Otherwise no keys are kept, and it does nothing.
    pub fn rotate_keys(&self) {
        self.session.rotate_keys();
    }

    async fn lookup(&self, dataset: &str, keys: &[impl AsRef<str>], save: bool) -> Asked<Matches> {
        let (dataset, keys) = (dataset.to_owned(), owned(keys));
        self.run(save, async move |it| it.lookup(&dataset, &keys).await).await
    }

    async fn intersection(
        &self,
        set: &str,
        items: &[impl AsRef<str>],
        save: bool,
    ) -> Asked<Matches> {
        let (set, items) = (set.to_owned(), owned(items));
        self.run(save, async move |it| it.intersect(&set, &items).await).await
    }

    async fn evaluation<V: Named + Clone + 'static>(
        &self,
        circuit: &str,
        inputs: &[V],
        save: bool,
    ) -> Asked<Evaluated<V>> {
        let (circuit, inputs) = (circuit.to_owned(), inputs.to_vec());
        self.run(save, async move |it| it.eval(&circuit, &inputs).await).await
    }

    async fn run<T: Send + 'static, Work>(
        &self,
        save: bool,
        work: impl FnOnce(Operation) -> Work,
    ) -> Result<T, Error>
    where
        Work: Future<Output = Result<T, Error>> + Send + 'static,
    {
        let token = self.token.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let options = Options { token, save, reading: self.reading, ..Options::default() };
        self.operate(options, (), work).await
    }

    /// Drives any work of the core, for the proxy and the JVM SDK. Its timeout is the one of
    /// [`within`](crate::within), and not the one of the options.
    /// `turn` is dropped once the last reply has come.
    #[doc(hidden)]
    pub async fn operate<T: Send + 'static, Work>(
        &self,
        options: Options,
        turn: impl Send,
        work: impl FnOnce(Operation) -> Work,
    ) -> Result<T, Error>
    where
        Work: Future<Output = Result<T, Error>> + Send + 'static,
    {
        let deadline = Deadline::current();
        let options = Options { timeout: deadline.as_ref().map(|it| it.limit), ..options };
        let machine = self.session.start(options, work).timed_from_zero();
        let epoch = deadline.as_ref().map_or_else(Instant::now, |it| it.start);
        self.driver.run(machine, epoch, turn).await
    }
}

fn owned(texts: &[impl AsRef<str>]) -> Vec<String> {
    texts.iter().map(|text| text.as_ref().to_owned()).collect()
}

impl Answers {
    /// An unanswered key is an error, so that it cannot be taken for an absent one.
    fn new(Matches { items, matched, proof, .. }: Matches) -> Result<Self, Error> {
        let value = |(position, item)| match item {
            Membership::Found(value) => Ok(value),
            Membership::Absent => Ok(None),
            Membership::Invalid(cause) => Err(Error::BadInput(format!("key {position}: {cause}"))),
            Membership::Unresolved => Err(Error::BadInput(format!(
                "key {position} is unresolved: the request had no room for it; `get_batch` gives the others"
            ))),
        };
        let values = (1_usize..).zip(items).map(value).collect::<Result<_, _>>()?;
        Ok(Self { values, matched, proof })
    }
}

impl<T> Saved<T> {
    fn new(Outcome { result, bundle }: Outcome<T>) -> Self {
        Self { outcome: result, bundle: bundle.expect("a bundle was asked for") }
    }
}
