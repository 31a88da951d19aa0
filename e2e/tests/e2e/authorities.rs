//! The log and every kind of store trust `ca_file` alone, or without it the system's authorities.

use std::process::{Command, Stdio};

use crate::support::{Dev, Finished, NodeProcess, Process, eventually, program};

const HTTPS_SERVER: &str = "
import http.server, ssl
server = http.server.ThreadingHTTPServer(('127.0.0.1', 0), http.server.SimpleHTTPRequestHandler)
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain('../own.pem', '../own.key')
server.socket = tls.wrap_socket(server.socket, server_side=True)
print(f'listening on 127.0.0.1:{server.server_port}', flush=True)
server.serve_forever()";

/// Writes `NAME.key`, and `NAME.pem`, which is its own authority.
pub fn make_certificate(dev: &Dev, name: &str) {
    let request = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
        -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1 \
        -keyout {name}.key -out {name}.pem"
    );
    let mut openssl = Command::new("openssl");
    Finished::of(openssl.args(request.split(' ')).current_dir(dev.path(""))).expect(0, "");
}

/// A deployment whose folder is served over HTTPS, under the authority `own` and not `other`.
fn deployment() -> (Dev, Process, String) {
    let dev = Dev::start(&[]);
    dev.publish("data", "k,v\na,1\n", "");
    for name in ["own", "other"] {
        make_certificate(&dev, name);
    }
    let mut python = Command::new("python3");
    python.args(["-c", HTTPS_SERVER]).current_dir(dev.dir());
    let web = Process::start(python.stderr(Stdio::null()));
    let url = format!("https://{}", web.address());
    (dev, web, url)
}

/// The folder `store` of the web server passes for a bucket.
fn environment<'a>(url: &'a str, system_roots: &'a str) -> [(&'a str, &'a str); 4] {
    [
        ("SSL_CERT_FILE", system_roots),
        ("AWS_ENDPOINT", url),
        ("AWS_ACCESS_KEY_ID", "test"),
        ("AWS_SECRET_ACCESS_KEY", "test"),
    ]
}

#[test]
fn the_log_and_the_stores_trust_the_same_roots() {
    let (dev, _web, url) = deployment();
    dev.quoth("get data a --save bundle").expect(0, "");
    let web_store = format!("replay bundle --store {url}/store");
    for command in ["list", &web_store, "replay bundle --store s3://store"] {
        let run = |setting: &str, system_roots| {
            let folder = format!("log = \"{}\"", dev.config().log);
            dev.write_config("remote.toml", &folder, &format!("{setting}\nlog = '{url}/log'"));
            let arguments = format!("{command} --config remote.toml");
            let mut quoth = dev.command(&arguments.split(' ').collect::<Vec<_>>());
            Finished::of(quoth.envs(environment(&url, system_roots)))
        };
        run("", "own.pem").expect(0, "");
        run("", "other.pem").refused(3, "UnknownIssuer");
        run("ca_file = 'own.pem'", "other.pem").expect(0, "");
        run("ca_file = 'other.pem'", "own.pem").refused(3, "UnknownIssuer");
    }
}

#[test]
fn a_server_takes_a_ca_file_for_its_log_and_its_store() {
    let (dev, _web, url) = deployment();
    let node = NodeProcess::start(&dev, "attester", &[]);
    let mut server = Command::new(program("quoth-pir-server"));
    server.args(["--listen=127.0.0.1:0", "--ca-file=../own.pem", "--trust=trust.toml"]);
    server.args(["--store=s3://store", &format!("--log={url}/log")]);
    server.arg("--attester").arg(&node.attester.0);
    server.arg("--enclave").arg(program("quoth-pir-enclave"));
    server.envs(environment(&url, "../other.pem")).current_dir(dev.dir());
    let server = Process::start(server.stderr(Stdio::null()));
    dev.write_config("replica.toml", &dev.url(), &format!("http://{}", server.address()));
    eventually("the server answered", || dev.quoth("get data a --config replica.toml").code == 0);
}
