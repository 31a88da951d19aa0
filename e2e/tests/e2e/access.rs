//! Access by a token's claims. OpenSSL and `ring` sign the tokens, and not the library that checks them.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};

use base64::prelude::*;
use quoth_client::{Client, Error};
use quoth_merkle_commit::io::now;
use ring::rand::SystemRandom;
use ring::signature::{self, EcdsaKeyPair, Ed25519KeyPair, KeyPair};
use serde_json::{Value, json};

use crate::support::{Dev, Finished, NodeProcess, Process, eventually, http};

const ISSUER: &str = "--jwt-issuer=https://id.example --jwt-audience=other --jwt-audience=quoth";
const GRPC_WEB: &str = "application/grpc-web+proto";

type Sign = dyn Fn(&[u8]) -> Vec<u8>;

/// One of an issuer's keys.
struct Key {
    header: Value,
    public: Value,
    sign: Box<Sign>,
}

fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

impl Key {
    fn ed25519(id: &str) -> Self {
        let pair = Ed25519KeyPair::from_seed_unchecked(&rand::random::<[u8; 32]>()).unwrap();
        let x = encode(pair.public_key());
        Self {
            header: json!({"alg": "EdDSA", "kid": id}),
            public: json!({"kty": "OKP", "crv": "Ed25519", "kid": id, "x": x}),
            sign: Box::new(move |message| pair.sign(message).as_ref().to_vec()),
        }
    }

    /// It has no `kid`.
    fn p256() -> Self {
        let (kind, random) = (&signature::ECDSA_P256_SHA256_FIXED_SIGNING, SystemRandom::new());
        let secret = EcdsaKeyPair::generate_pkcs8(kind, &random).unwrap();
        let pair = EcdsaKeyPair::from_pkcs8(kind, secret.as_ref(), &random).unwrap();
        let (x, y) = pair.public_key().as_ref()[1..].split_at(32);
        Self {
            header: json!({"alg": "ES256"}),
            public: json!({"kty": "EC", "crv": "P-256", "x": encode(x), "y": encode(y)}),
            sign: Box::new(move |message| pair.sign(&random, message).unwrap().as_ref().to_vec()),
        }
    }

    fn rsa() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let openssl = move |arguments: &str, message: &[u8]| {
            fs::write(folder.path().join("message"), message).unwrap();
            let mut command = Command::new("openssl");
            command.args(arguments.split(' ')).current_dir(&folder).output().unwrap().stdout
        };
        openssl("genrsa -out key 2048", b"");
        let modulus = openssl("rsa -in key -noout -modulus", b"");
        let n = encode(hex::decode(modulus["Modulus=".len()..].trim_ascii()).unwrap());
        Self {
            header: json!({"alg": "RS256", "kid": "rsa", "typ": "at+jwt"}),
            public: json!({"kty": "RSA", "kid": "rsa", "use": "sig", "alg": "RS256", "n": n, "e": "AQAB"}),
            sign: Box::new(move |message| openssl("dgst -sha256 -sign key message", message)),
        }
    }

    /// Anyone who reads the set could sign with it.
    fn shared_secret() -> Self {
        let key = ring::hmac::Key::new(ring::hmac::HMAC_SHA256, &[7; 32]);
        Self {
            header: json!({"alg": "HS256", "kid": "shared"}),
            public: json!({"kty": "oct", "kid": "shared", "k": encode([7; 32])}),
            sign: Box::new(move |message| ring::hmac::sign(&key, message).as_ref().to_vec()),
        }
    }

    /// A good token, but for these changes. A null removes a claim.
    fn token(&self, changes: Value) -> String {
        let mut claims = json!({
            "iss": "https://id.example", "aud": ["quoth"], "exp": now() + 600,
            "sub": "ann@example.org", "groups": ["cn=analysts"],
        });
        let fields = claims.as_object_mut().unwrap();
        fields.extend(changes.as_object().unwrap().clone());
        fields.retain(|_, value| !value.is_null());
        let message = [&self.header, &claims].map(|part| encode(part.to_string())).join(".");
        format!("{message}.{}", encode((self.sign)(message.as_bytes())))
    }
}

fn key_set(keys: &[&Key]) -> String {
    json!({"keys": keys.iter().map(|key| &key.public).collect::<Vec<_>>()}).to_string()
}

/// A server that asks for tokens, and writes what it logs to `server.log`.
fn serve(dev: &Dev, node: &NodeProcess, scheme: &str, options: &str) -> Process {
    let options = format!("{ISSUER} {options}");
    let mut command = dev.replica_command(scheme, node, &options.split(' ').collect::<Vec<_>>());
    Process::start(command.stderr(File::create(dev.path("server.log")).unwrap()))
}

fn get(address: &str, path: &str) -> (u16, String) {
    http(&format!("http://{address}{path}"), None)
}

fn await_ready(server: &Process) {
    eventually("it was ready", || get(server.address(), "/readyz").0 == 200);
}

fn list(server: &Process, token: &str) -> (u16, String) {
    let request = ureq::get(format!("http://{}/v1/datasets", server.address()));
    let request = request.header("authorization", format!("bearer {token}"));
    let mut response = request.config().http_status_as_error(false).build().call().unwrap();
    (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
}

/// The lines of an HTTP/1 message, up to its body.
fn head(stream: &TcpStream) -> Vec<String> {
    let lines = BufReader::new(stream).lines().map(Result::unwrap);
    lines.take_while(|line| !line.is_empty()).collect()
}

#[test]
fn only_a_valid_token_that_a_rule_admits_gets_in_by_any_route() {
    let dev = Dev::start(&[]);
    dev.publish("data", "k,v\na,1\n", "");
    let node = NodeProcess::start(&dev, "attester", &[]);
    let (rsa, p256, shared) = (Key::rsa(), Key::p256(), Key::shared_secret());
    dev.write("jwks", key_set(&[&shared, &Key::p256(), &p256, &rsa]));
    let monitoring = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let rules = "--allow=groups=cn=analysts --allow=scope=data:read";
    let options = format!("--jwks=../jwks {rules} --metrics-listen={monitoring} --allow-origin=*");
    let server = serve(&dev, &node, "pir", &options);
    await_ready(&server);

    let (good, outsider) = (rsa.token(json!({})), rsa.token(json!({"groups": ["sales"]})));
    let unsigned =
        Key { header: json!({"alg": "none"}), sign: Box::new(|_| vec![]), ..Key::p256() };
    let (claims, signature) = (good.rsplit_once('.').unwrap().0, outsider.rsplit('.').next());
    for (token, status, cause) in [
        (good.clone(), 200, "STATE_READY"),
        (p256.token(json!({"groups": null, "scope": "openid data:read"})), 200, "STATE_READY"),
        (outsider.clone(), 403, "give no access"),
        (p256.token(json!({"exp": now() - 90})), 401, "has expired"),
        (p256.token(json!({"nbf": now() + 600})), 401, "not valid yet"),
        (p256.token(json!({"iss": "https://id.example/"})), 401, "another issuer"),
        (p256.token(json!({"aud": "mail"})), 401, "another audience"),
        (p256.token(json!({"exp": null})), 401, "needs the claims"),
        (p256.token(json!({"iss": null})), 401, "needs the claims"),
        (p256.token(json!({"aud": null})), 401, "needs the claims"),
        (format!("{claims}.{}", signature.unwrap()), 401, "no known key"),
        (Key::p256().token(json!({})), 401, "no known key"),
        (shared.token(json!({})), 401, "public-key signature"),
        (unsigned.token(json!({})), 401, "public-key signature"),
        ("opaque".into(), 401, "is not a JWT"),
    ] {
        let found = list(&server, &token);
        assert!(found.0 == status && found.1.contains(cause), "{cause}: {found:?}");
    }

    // Other replicas fetch keys with no token.
    let keys = format!("http://{}/v1/datasets/data/keys/{}", server.address(), "0".repeat(64));
    assert_eq!(crate::support::http(&keys, None).0, 404);

    // Each call declares a body and never sends it, so only a refusal that comes first can arrive.
    for (path, kind) in [
        ("/v1/datasets/data/shards/0/exchange", "application/json"),
        ("/v1/datasets/data/oprf", "application/json"),
        ("/v1/datasets/data/keys", "application/json"),
        ("/quoth.v1.Quoth/UploadKeys", GRPC_WEB),
        ("/healthz/../v1/datasets/data/oprf", "application/json"),
        ("/quoth.v1.Quoth/Exchange", GRPC_WEB),
        ("/quoth.v1.Quoth/EvaluateOprf", GRPC_WEB),
        ("/quoth.v1.Quoth/ListDatasets", GRPC_WEB),
    ] {
        for (token, rest, grpc) in [
            ("", "www-authenticate: Bearer", "grpc-status: 16"),
            (&outsider, "HTTP/1.1 403 Forbidden", "grpc-status: 7"),
        ] {
            let mut stream = TcpStream::connect(server.address()).unwrap();
            let headers = format!(
                "host: x\r\norigin: https://app.example\r\nquoth-dataset: other\r\n\
                authorization: Bearer {token}\r\ncontent-type: {kind}\r\ncontent-length: 99"
            );
            write!(stream, "POST {path} HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
            let (head, refusal) = (head(&stream), if kind == GRPC_WEB { grpc } else { rest });
            let wanted = [refusal, "access-control-allow-origin: *"];
            assert!(wanted.iter().all(|line| head.iter().any(|it| it == line)), "{path}: {head:?}");
        }
    }

    let paths = ["/healthz", "/readyz", "/metrics", "/v1/datasets"];
    assert_eq!(paths.map(|path| get(server.address(), path).0), [200, 200, 401, 401]);
    assert_eq!(paths.map(|path| get(&monitoring, path).0), [200; 4]);
    for path in ["/healthz", "/readyz", "/grpc.health.v1.Health/Check"] {
        let (_, said) = http(&format!("http://{}{path}", server.address()), Some(&[0; 1025]));
        assert!(said.contains("over 1024 bytes"), "{path}: {said}");
    }
    for path in ["/v1/datasets/data/shards/0/exchange", "/quoth.v1.Quoth/Exchange"] {
        assert_eq!(http(&format!("http://{monitoring}{path}"), Some(b"{}")).0, 404);
    }

    let refusals = || -> u32 {
        let metrics = get(&monitoring, "/metrics").1;
        let series = metrics.lines().filter(|it| it.starts_with("quoth_token_checks_total"));
        let refused = series.filter(|line| !line.contains("Ok"));
        refused.map(|line| line.rsplit(' ').next().unwrap().parse::<u32>().unwrap()).sum()
    };
    let url = format!("http://{}", server.address());
    dev.write_config("dev, here/own.toml", &dev.url(), &url);
    let config = fs::read_to_string(dev.dir().join("own.toml")).unwrap();
    for protocol in ["grpc", "rest"] {
        let ask = |setting: &str, token: &str| {
            dev.write("token", token);
            dev.write(
                "dev, here/own.toml",
                format!("protocol = '{protocol}'\n{setting}\n{config}"),
            );
            dev.quoth_with(&["get", "data", "a", "--config", "dev, here/own.toml"])
        };
        let (before, setting) = (refusals(), "token_file = '../token'");
        assert!(ask(setting, &good).expect(0, "").stdout.contains('1'));
        ask("", "").refused(2, "not authorised: the server needs a bearer token");
        ask(setting, &outsider).refused(2, "not authorised: the token is valid, but");
        assert_eq!(refusals() - before, 2, "a refused call was sent again");
    }

    let mut config = dev.config();
    config.servers.pir = Some(url);
    let (client, runtime) = (Client::new(config).unwrap(), tokio::runtime::Runtime::new().unwrap());
    client.set_token(Some(p256.token(json!({"exp": 1}))));
    let expired = runtime.block_on(client.get("data", "a"));
    assert!(matches!(expired, Err(Error::BadInput(cause)) if cause.contains("has expired")));
    client.set_token(Some(good.clone()));
    assert!(runtime.block_on(client.get("data", "a")).unwrap().value.is_some());

    let log = String::from_utf8(dev.read("server.log")).unwrap();
    assert!(log.contains("serving"));
    assert!(["eyJ", "ann@", "sales"].iter().all(|secret| !log.contains(secret)), "{log}");
}

#[test]
fn a_quota_is_the_subjects_and_a_refused_call_spends_none() {
    let dev = Dev::start(&[]);
    dev.publish("set", "item\n", "--mode set --batch 3");
    let (node, key) = (NodeProcess::start(&dev, "attester", &[]), Key::ed25519("a"));
    dev.write("jwks", key_set(&[&key]));
    let options = "--jwks=../jwks --allow=groups=cn=analysts --oprf-keys=oprf/keys --quota=3";
    let server = serve(&dev, &node, "psi", options);
    await_ready(&server);
    let ask = |changes| {
        let request = ureq::post(format!("http://{}/v1/datasets/set/oprf", server.address()));
        let request = request.header("authorization", format!("Bearer {}", key.token(changes)));
        let blinded =
            BASE64_STANDARD.encode(hex::decode(crate::quotas::ELEMENT.repeat(3)).unwrap());
        let body = json!({"version": 1, "blinded": blinded}).to_string();
        request.config().http_status_as_error(false).build().send(body).unwrap().status().as_u16()
    };
    assert_eq!([json!({"groups": []}), json!({"exp": 1})].map(ask), [403, 401]);
    assert_eq!([json!({}), json!({"jti": "another"})].map(ask), [200, 429]);
    assert_eq!([json!({"sub": "bob"}), json!({"sub": null})].map(ask), [200, 401]);
}

#[test]
fn keys_are_fetched_again_at_a_bounded_rate_and_the_last_good_set_is_kept() {
    let dev = Dev::start(&[]);
    let node = NodeProcess::start(&dev, "attester", &[]);
    let (old, new) = (Key::ed25519("old"), Key::ed25519("new"));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let options = format!("--jwks=http://{}/keys", listener.local_addr().unwrap());
    // What the issuer serves, and how often it has done so.
    let issuer = Arc::new(Mutex::new((String::new(), 0)));
    let served = issuer.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            head(&stream);
            let (text, fetches) = &mut *served.lock().unwrap();
            *fetches += 1;
            write!(stream, "HTTP/1.0 200 OK\r\n\r\n{text}").ok();
        }
    });
    let publish = |text: String| *issuer.lock().unwrap() = (text, 0);
    let status = |server: &Process, key: &Key| list(server, &key.token(json!({}))).0;

    // With no keys it admits nobody and is not ready, until the issuer comes back.
    let early = serve(&dev, &node, "pir", &options);
    assert_eq!((status(&early, &old), get(early.address(), "/readyz").0), (503, 503));
    publish(key_set(&[&old]));
    let [rotating, cut_off] = [(); 2].map(|()| serve(&dev, &node, "pir", &options));
    [&early, &rotating, &cut_off].into_iter().for_each(await_ready);
    assert_eq!([&early, &rotating].map(|server| status(server, &old)), [200, 200]);

    publish(key_set(&[&new]));
    let started = std::time::Instant::now();
    assert_eq!(status(&rotating, &new), 200);
    assert_eq!([(); 50].map(|()| status(&rotating, &old)), [401; 50]);
    assert!(issuer.lock().unwrap().1 <= 1 + started.elapsed().as_secs() / 5);

    publish("<h1>Down for maintenance</h1>".into());
    assert_eq!([&new, &old].map(|key| status(&cut_off, key)), [401, 200]);
    assert_eq!(issuer.lock().unwrap().1, 1);

    dev.write("secrets", key_set(&[&Key::shared_secret()]));
    for (options, code, cause) in [
        ("--allow=a=b".to_owned(), 2, "--jwt-issuer"),
        ("--jwks=../secrets".to_owned(), 2, "--jwt-issuer"),
        ("--jwt-issuer=i --jwks=../secrets".to_owned(), 2, "--jwt-audience"),
        (ISSUER.to_owned(), 2, "--jwks"),
        (format!("{ISSUER} --jwks=../secrets --allow=admins"), 2, "give CLAIM=VALUE"),
        (format!("{ISSUER} --jwks=../secrets"), 1, "holds no RSA, EC or Ed25519 key"),
        (format!("{ISSUER} --jwks=missing"), 1, "cannot use --jwks missing"),
    ] {
        let options: Vec<_> = options.split(' ').collect();
        Finished::of(&mut dev.replica_command("pir", &node, &options)).refused(code, cause);
    }
}
