//! A bucket is reached with the proxy and the credentials that the environment names.

use std::process::{Command, Stdio};

use crate::authorities::make_certificate;
use crate::support::{Dev, Finished, Process};

/// One port plays a bucket and a proxy, and another plays STS over TLS. Each request is noted in `seen`.
const CLOUD: &str = r#"
import http.server, ssl, threading, urllib.parse
class Cloud(http.server.SimpleHTTPRequestHandler):
    def note(self):
        with open('../seen', 'a') as seen:
            print(self.path, self.headers['authorization'], self.headers['x-amz-security-token'], file=seen)
    def do_GET(self):
        self.note()
        self.path = urllib.parse.urlsplit(self.path).path
        super().do_GET()
    def do_POST(self):
        self.note()
        body = b'''<Response><AssumeRoleWithWebIdentityResult><Credentials>
            <AccessKeyId>LENT</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
            <SessionToken>lent-session</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>
            </Credentials></AssumeRoleWithWebIdentityResult></Response>'''
        self.send_response(200)
        self.send_header('content-length', len(body))
        self.end_headers()
        self.wfile.write(body)
plain, sts = (http.server.ThreadingHTTPServer(('127.0.0.1', 0), Cloud) for _ in range(2))
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain('../own.pem', '../own.key')
sts.socket = tls.wrap_socket(sts.socket, server_side=True)
threading.Thread(target=sts.serve_forever, daemon=True).start()
print(f'listening on http://127.0.0.1:{plain.server_port} https://127.0.0.1:{sts.server_port}', flush=True)
plain.serve_forever()"#;

#[test]
fn a_bucket_is_read_through_the_environments_proxy_and_with_its_web_identity() {
    let dev = Dev::start(&[]);
    dev.publish("data", "k,v\na,1\n", "");
    dev.quoth("get data a --save bundle").expect(0, "");
    make_certificate(&dev, "own");
    dev.write("identity", "pod-token");
    let mut python = Command::new("python3");
    let cloud =
        Process::start(python.args(["-c", CLOUD]).current_dir(dev.dir()).stderr(Stdio::null()));
    let (plain, sts) = cloud.address().split_once(' ').unwrap();

    for setting in ["", "ca_file = '../own.pem'\n"] {
        dev.write_config("dev, here/own.toml", "log = ", &format!("{setting}log = "));
        let replay = |variables: &[(&str, &str)]| {
            dev.write("seen", "");
            let mut quoth = dev.command(&["replay", "bundle", "--store", "s3://store"]);
            quoth.env_clear().env("QUOTH_CONFIG", dev.dir().join("own.toml"));
            // With no credentials, the library would otherwise ask the machine's real metadata service.
            quoth.envs([("AWS_ENDPOINT", plain), ("AWS_METADATA_ENDPOINT", plain)]);
            quoth.env("SSL_CERT_FILE", "own.pem").envs(variables.iter().copied());
            (Finished::of(&mut quoth), String::from_utf8(dev.read("seen")).unwrap())
        };
        let keys = [("AWS_ACCESS_KEY_ID", "test"), ("AWS_SECRET_ACCESS_KEY", "test")];
        for (variables, is_proxied) in [
            (&[][..], false),
            (&[("AWS_PROXY_URL", plain)], true),
            (&[("AWS_PROXY_URL", plain), ("AWS_PROXY_EXCLUDES", "127.0.0.1")], false),
            (&[("HTTP_PROXY", plain)], true),
            (&[("HTTP_PROXY", plain), ("NO_PROXY", "127.0.0.1")], false),
        ] {
            let (finished, seen) = replay(&[&keys, variables].concat());
            finished.expect(0, "");
            // Only a proxy is sent the whole URL.
            assert_eq!(seen.starts_with(plain), is_proxied, "{setting}{variables:?}: {seen}");
        }

        let with_identity = |sts| {
            let token = ("AWS_WEB_IDENTITY_TOKEN_FILE", "identity");
            replay(&[token, ("AWS_ROLE_ARN", "reader"), ("AWS_ENDPOINT_URL_STS", sts)])
        };
        let (finished, seen) = with_identity(sts);
        finished.expect(0, "");
        let signs = ["RoleArn=reader", "Token=pod-token", "Credential=LENT/", "lent-session"];
        assert!(signs.iter().all(|sign| seen.contains(sign)), "{seen}");
        let (finished, seen) = with_identity(plain);
        assert!(finished.code == 3 && !finished.stderr.contains("pod-token"), "{finished:?}");
        assert_eq!(seen, "", "the token was sent in the clear");
    }
}
