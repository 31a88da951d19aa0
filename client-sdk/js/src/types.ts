/** Who cannot forge a receipt: `dev` stops nobody, `host` all but root on the node, `sealed` root too. */
export type Level = "dev" | "host" | "sealed";

/** The settings of a `quoth.toml`. An unknown one is an error, so a typo cannot weaken a policy. */
export interface Config {
  format?: 1;
  /** The lowest level to accept; `host` by default. */
  min_level?: Level;
  /** Accepts answers that carry no proof at level `host`, where root on the node could forge them. */
  trust_node_root?: boolean;
  /** Lets a secret key go to an attested enclave on a sealed node, as some circuits need. */
  allow_keyed_enclaves?: boolean;
  /** Each of these keys must have audited a version before it is used. */
  required_auditors?: string[];
  /**
   * How many bits of each key's hash a server may learn. A dataset with 2^n partitions reveals n.
   * The default, 0, refuses every such dataset.
   */
  max_revealed_bits?: number;
  /** Always replays the whole log, and so does not rely on the witnesses for its state. */
  replay_log?: boolean;
  /** How long a server may stay silent before a request is given up; 120 by default. */
  timeout_seconds?: number;
  /** `grpc`, the default, is spoken as gRPC-Web. */
  protocol?: "grpc" | "rest";
  /**
   * Keeps keys for each dataset from one lookup to the next. That saves an upload, and lets the
   * server link the lookups. A forged reply then stops its dataset until `rotateKeys`.
   */
  reuse_keys?: boolean;
  /** Where the caller's phone numbers are from, such as `US`, if they have no calling code. */
  region?: string;
  /** Node only: a PEM file of the authorities to believe, in place of the public ones. */
  ca_file?: string;
  /** Node only: a file that holds a bearer token, read for each call. */
  token_file?: string;
  /** Node only: the folder in which the client keeps what it has seen of the log. */
  state_dir?: string;
  /** A URL, or in Node a folder. */
  log: string;
  servers: { pir?: string | null; psi?: string | null; circuit?: string | null };
  trust: Trust;
}

/** The keys that everything else is checked against. */
export interface Trust {
  origin: string;
  log_key: string;
  root_key: string;
  witnesses: string[];
  witness_quorum?: number;
  max_age_seconds?: number;
}

/** A bearer token, or a function that is asked for one before each request. */
export type Token = string | (() => string | undefined | Promise<string | undefined>);

export interface ClientOptions {
  /** For the servers. The log is public, and is never sent one. */
  token?: Token | undefined;
  /** What relative settings start from: a folder in Node, and a URL in a browser. */
  base?: string;
}

export interface CallOptions {
  /** Ends the call, which rejects with the signal's reason. */
  signal?: AbortSignal;
  /**
   * How long the whole call may take, retries included, before it rejects with `UnavailableError`.
   * The server is told, so that it does no work that nobody waits for.
   */
  timeoutMs?: number;
}

export interface AskOptions extends CallOptions {
  /** Also return a bundle, which proves the exchange to anyone who trusts the log. */
  save?: boolean;
  /** In place of the configuration's `region`. With neither, a national phone number is invalid. */
  region?: string | undefined;
  /**
   * For a blocklist: each key is a domain or a URL, and is found if its host or a parent domain is
   * listed. Each costs as much as eight keys, and in a dataset with partitions reveals as much.
   */
  parents?: boolean;
  /** In place of the configuration's `max_revealed_bits`. */
  maxRevealedBits?: number | undefined;
}

/** A raw record, one column, several columns, or every value of a repeated key. */
export type Value = Uint8Array | string | Record<string, string> | Value[];

export interface Item {
  /** As it was given. */
  key: string;
  /**
   * A key is `invalid` if the dataset's rule refuses it, and `unresolved` if the request had no room
   * for it. Neither means that it is absent.
   */
  status: "found" | "absent" | "invalid" | "unresolved";
  /** Missing unless it was found, and in a set without labels. */
  value?: Value;
  /** The names of the value's columns in the publisher's order, which an object does not keep. */
  columns?: string[];
  /** With `parents`, the longest listed domain that covers it. */
  matched?: string;
  /** Why it is invalid. */
  cause?: string;
}

/** What the receipts proved. */
export interface Proof {
  dataset: string;
  version: number;
  /** The SHA-256 of that version's manifest, in hex. */
  manifest: string;
  /** The lowest among the receipts. */
  level: Level;
  /** Whether Merkle paths prove the answers, which then hold even against root on a node. */
  proven: boolean;
  /** How many bits the server could learn about each key, from the partitions that were asked. */
  revealedBits: number;
  /** Whether the secret key went to an enclave. */
  keyShared: boolean;
  /** The number of log entries that they were checked against. */
  logSize: number;
  receipts: Receipt[];
}

export interface Receipt {
  shard: number;
  /** The partition that the shard is of, if the dataset has any. */
  partition?: number;
  /** The node whose TPM signed. */
  node: string;
  /** The boot measurements that it had. */
  platform: string;
  level: Level;
  /** The SHA-256 of the program that answered, in hex. */
  enclave: string;
  bytes: Uint8Array;
}

export interface Results {
  /** One for each key, in order. */
  items: Item[];
  proof: Proof;
  bundle?: Uint8Array | undefined;
}

export type Answer = Item & Omit<Results, "items">;

/** For each of a circuit's inputs, a number or a vector of them. */
export type Inputs = Record<string, number | Iterable<number>>;

/** For each of a circuit's outputs, its vector. An output of length 1 is a number. */
export type Outputs = Record<string, number | number[]>;

export interface Evaluations extends Omit<Results, "items"> {
  /** One for each set of inputs, in order. */
  outputs: Outputs[];
}

export interface Evaluation extends Omit<Results, "items"> {
  outputs: Outputs;
}

export interface VerifiedBundle {
  /** In Unix seconds. What was revoked later does not show. */
  savedAt: number;
  /** There are none unless Merkle paths prove them. */
  items: Item[];
  proof: Proof;
}

export interface Dataset {
  name: string;
  /** Those that are live and meet the policy, newest first. */
  versions: Version[];
  /** Why there are none. */
  refusal?: string;
}

export interface Version {
  name: string;
  version: number;
  /** Its engine, such as `sealpir`, `stateless`, `apsi` or `circuit`. */
  scheme: string;
  /** How it is asked: `other` is a scheme that was written with the enclave kit. */
  kind: "keyword" | "index" | "set" | "circuit" | "other";
  /** Whether it answers intersections. */
  isSet: boolean;
  manifest: string;
  publishedAt: number;
  /** Of each partition. */
  shards: number;
  /** 1 if it is asked as a whole. */
  partitions: number;
  /** The `max_revealed_bits` that it takes to ask it. */
  revealedBits: number;
  /** How many records a dataset for lookups has, in all its partitions. */
  records?: number;
  /** The rule for keys, such as `email/v1`. */
  normalization?: string;
  /** How many parts a key has. Several are written as one row of CSV, as in `north,2`. */
  keyParts: number;
  /** Whether each row proves itself with a Merkle path. */
  hasPaths: boolean;
}

export interface LogQuery {
  /** Only these types of entry, such as `manifest` or `revocation`. */
  kinds?: string[];
  /** Only entries that have each of these words, such as a name or the start of a hash. */
  search?: string;
  /** Only entries with a lower index. */
  before?: number;
  /** 100 by default. */
  limit?: number;
  /** Also say what is trusted now. */
  trusted?: boolean;
  /** Also give the entries with these indices, to see whether they still count. */
  watch?: number[];
}

/** A checkpoint that is signed, witnessed and fresh, and some of the entries under it. */
export interface LogPage {
  origin: string;
  size: number;
  root: string;
  freshUntil: number;
  /** Newest first. */
  entries: LogEntry[];
  /** The entries that `watch` named. */
  watched: LogEntry[];
  trusted?: LogTrusted;
}

/** What a checkpoint vouches for at this moment. */
export interface LogTrusted {
  /** Live versions and their audits, and every live node, platform, release and grant. */
  entries: LogEntry[];
  /** As `datasets()` gives them, so without the versions that the policy refuses. */
  datasets: Dataset[];
}

export interface LogEntry {
  index: number;
  /** Why it was not honoured. Anyone may have written the other fields of such an entry. */
  refusal?: string;
  /** Why it no longer counts, such as "was revoked". */
  lapse?: string;
  /** When it or its signer's grant expires, if it counts now. */
  liveUntil?: number;
  kind?: string;
  subject?: string;
  /** Its dataset, node, platform or key, or the scheme that its enclave serves. */
  name?: string;
  /** For a manifest or an audit, the dataset's version. */
  version?: number;
  signer?: string;
  /** The JSON that was signed. */
  body?: string;
  /** For a manifest or an audit, the version's commitment: the SHA-256 of its manifest. */
  manifest?: string;
}
