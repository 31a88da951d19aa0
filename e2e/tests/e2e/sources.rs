//! Publishing from folders and URLs, and what `--json` says of it.

use std::fs;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::authorities::make_certificate;
use crate::support::{Dev, Finished, Process, repository};

/// Serves one table whole, cut short in several ways, and behind redirects. It passes for S3 too.
const HTTPS_SERVER: &str = r"
import base64, http.server, ssl
TABLE = b'region,code,rate\nnorth,1,0.10\nnorth,2,0.12\n'
CHUNK = b'%x\r\n%s\r\n' % (len(TABLE), TABLE)
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.split('?')[0].split('/')[-1]
        signed = self.path.endswith('?token=SECRET') and self.headers['Authorization'] == 'Basic ' + base64.b64encode(b'me:SECRET').decode()
        status, header, body = {
            'whole': (200, f'Content-Length: {len(TABLE)}', TABLE),
            'private': (200 if signed else 403, 'Transfer-Encoding: chunked', CHUNK + b'0\r\n\r\n'),
            'short': (200, f'Content-Length: {len(TABLE) + 9}', TABLE),
            'unfinished': (200, 'Transfer-Encoding: chunked', CHUNK),
            'unmarked': (200, 'Server: test', TABLE),
            'moved': (302, 'Location: /whole', b''),
            'downgraded': (302, f'Location: http://127.0.0.1:{self.server.server_port}/?token=SECRET', b''),
        }.get(name, (404, 'Content-Length: 0', b''))
        self.wfile.write(f'HTTP/1.1 {status} -\r\nConnection: close\r\n{header}\r\n\r\n'.encode() + body)
server = http.server.ThreadingHTTPServer(('127.0.0.1', 0), Handler)
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain('own.pem', 'own.key')
server.socket = tls.wrap_socket(server.socket, server_side=True)
print(f'listening on 127.0.0.1:{server.server_port}', flush=True)
server.serve_forever()";

#[test]
fn a_url_is_published_only_if_it_arrives_whole_and_its_secrets_stay_out_of_sight() {
    let dev = Dev::start(&[]);
    make_certificate(&dev, "own");
    let mut python = Command::new("python3");
    let web = Process::start(
        python.args(["-c", HTTPS_SERVER]).current_dir(dev.path("")).stderr(Stdio::null()),
    );
    let log = format!("log = \"{}\"", dev.config().log);
    dev.write_config("ca.toml", &log, &format!("ca_file = 'own.pem'\n{log}"));
    let run = |arguments: String| {
        let mut quoth = dev.command(&arguments.split(' ').collect::<Vec<_>>());
        quoth.env("AWS_ENDPOINT", format!("https://{}", web.address()));
        let finished = Finished::of(
            quoth.envs([("AWS_ACCESS_KEY_ID", "test"), ("AWS_SECRET_ACCESS_KEY", "SECRET")]),
        );
        assert!(
            !format!("{}{}", finished.stdout, finished.stderr).contains("SECRET"),
            "{finished:?}"
        );
        finished
    };
    let url = |name| format!("https://me:SECRET@{}/{name}?token=SECRET", web.address());
    let publish = |url: &str| {
        run(format!("publish {url} --name rates --key region --key code --config ca.toml"))
    };

    for (url, cause) in [
        (url("short"), "the download was cut short"),
        (url("unfinished"), "the download was cut short"),
        (url("unmarked"), "does not mark the file's end"),
        (url("downgraded"), "a URL that is not https://"),
        (url("absent"), "404"),
        (url("whole").replace("T@", "T?x@"), "the URL: invalid port"),
        (url("whole").replace("https", "http"), "starts with https:// or s3://"),
        ("s3://bucket/short".into(), "s3://bucket/short: "),
        ("s3://bucket/whole?token=SECRET".into(), "no password or query"),
    ] {
        publish(&url).refused(2, cause);
    }
    run(format!("publish {} --name rates", url("whole"))).refused(2, "UnknownIssuer");
    assert_eq!(dev.quoth("list --json").expect(0, "").stdout, "");

    publish(&url("private")).expect(0, &format!("reading https://{}/private\n", web.address()));
    assert!(!dev.latest_manifest("rates").to_json().contains("SECRET"));
    for url in [&url("moved"), "s3://bucket/folder/whole"] {
        assert!(publish(url).expect(0, "").stdout.starts_with("unchanged"));
        run(format!("audit rates {url} --config ca.toml")).expect(0, "");
        run(format!("plan {url} --key region --key code --config ca.toml")).expect(0, "");
    }
}

#[test]
fn a_folder_of_ranges_is_published_audited_and_reported_as_json() {
    let dev = Dev::start(&[]);
    fs::create_dir(dev.path("ranges")).unwrap();
    let sample = repository().join("crates/publishing/ingest/tests/samples/ranges/5BAA6.txt");
    fs::copy(sample, dev.path("ranges/5BAA6.txt")).unwrap();
    dev.write("ranges/sha1.index", "5BAA6\tetag\n");
    dev.write("passwords", "password\nhunter2\n");
    let found = || dev.quoth("intersect breached passwords").expect(0, "").stdout;
    let report = |arguments: &str, code| {
        let mut objects = dev.quoth(&format!("{arguments} --json")).expect(code, "").json();
        assert_eq!(objects.len(), 1);
        objects.remove(0)
    };

    let publish =
        "publish ranges --name breached --mode set --normalize sha1 --batch 2 --wait --overlap 0";
    let trial = report(&format!("{publish} --dry-run"), 0);
    assert_eq!((&trial["status"], trial.get("commitment")), (&json!("dry_run"), None));
    let (first, audit) = (report(publish, 0), report("audit breached ranges", 0));
    let expected = json!({
        "time": first["time"].as_str().unwrap(), "dataset": "breached", "version": 1,
        "commitment": audit["commitment"].as_str().unwrap(), "status": "published", "shards": 1,
        "partitions": 1, "revealed_bits": 0, "records": 1, "files": 1, "rejected": 0, "left_out": { "padding": 1 },
    });
    assert_eq!((&first, &found()[..]), (&expected, "password\n"));
    let again = report(publish, 0);
    assert_eq!(
        (&again["status"], &again["commitment"]),
        (&json!("unchanged"), &first["commitment"])
    );

    dev.write("F3BBB.txt", "\nD66A63D4BF1747940578EC3D0103530E21D:7\n");
    let diff = report("diff breached ranges F3BBB.txt", 0);
    assert_eq!(diff["added"], json!([{ "file": "F3BBB.txt", "line": 2 }]));
    assert_eq!(diff["details"][0], "1 in the file but not published: F3BBB.txt line 2");
    let second = dev.quoth("publish ranges F3BBB.txt --name breached --wait --overlap 0");
    second.expect(0, "left out hashes with a count of 0: 1, from ranges/5BAA6.txt line 2");
    assert_eq!(found(), "password\nhunter2\n");

    let back = report("rollback breached", 0);
    assert_eq!((&back["version"], &back["restored_version"]), (&json!(3), &json!(1)));
    assert_eq!(back["commitment"], report("audit breached ranges", 0)["commitment"]);
    assert_eq!(report("publish absent --name breached", 2)["status"], "failed");
}
