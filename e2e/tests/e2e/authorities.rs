//! `ca_file` stands in place of the machine's authorities, and not beside them.

use std::process::{Command, Stdio};

use crate::support::{Dev, Finished, Process, program};

const HTTPS_SERVER: &str = "
import http.server, ssl
server = http.server.HTTPServer(('127.0.0.1', 0), http.server.SimpleHTTPRequestHandler)
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain('../../own.pem', '../../own.key')
server.socket = tls.wrap_socket(server.socket, server_side=True)
print(f'listening on 127.0.0.1:{server.server_port}', flush=True)
server.serve_forever()";

#[test]
fn a_store_is_believed_by_the_ca_file_alone() {
    let dev = Dev::start(&[]);
    dev.publish("data", "k,v\na,1\n", "");
    dev.quoth("get data a --save bundle").expect(0, "");
    for name in ["own", "other"] {
        let request = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
            -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1 \
            -keyout {name}.key -out {name}.pem"
        );
        let mut openssl = Command::new("openssl");
        Finished::of(openssl.args(request.split(' ')).current_dir(dev.path(""))).expect(0, "");
        let setting = format!("ca_file = '{name}.pem'\nmin_level");
        dev.write_config(&format!("{name}.toml"), "min_level", &setting);
    }
    let mut python = Command::new("python3");
    python.args(["-c", HTTPS_SERVER]).current_dir(dev.dir().join("store"));
    let store = Process::start(python.stderr(Stdio::null()));

    let replay = |config: &str| {
        let arguments =
            format!("replay bundle --store https://{} --config {config}", store.address());
        let mut quoth = Command::new(program("quoth"));
        quoth.args(arguments.split(' ')).env("SSL_CERT_FILE", "own.pem");
        Finished::of(quoth.current_dir(dev.path("")))
    };
    replay("own.toml").expect(0, "");
    replay("other.toml").refused(3, "UnknownIssuer");
}
