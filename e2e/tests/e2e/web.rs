//! What `quoth web` and `quoth dev` publish. The page itself is tested in `client-sdk/js`.

use std::fs;
use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Dev, Process, http, program};

/// A copy of `quoth` with a page of one file beside it.
fn quoth_web(dev: &Dev, config: &str) -> Command {
    fs::create_dir_all(dev.path("web")).unwrap();
    dev.write("web/index.html", "the page");
    if !dev.path("quoth").exists() {
        // Not `fs::copy`: a file that another test's child inherits open cannot be run.
        assert!(
            Command::new("cp").arg(program("quoth")).arg(dev.path("")).status().unwrap().success()
        );
    }
    let mut command = Command::new(dev.path("quoth"));
    command.arg("--config").arg(dev.path(config)).args(["web", "--listen", "127.0.0.1:0"]);
    command
}

fn settings(url: &str) -> Value {
    serde_json::from_str(&http(&format!("{url}/quoth.json"), None).1).unwrap()
}

#[test]
fn behind_a_gateway_it_publishes_the_page_and_the_trust_and_nothing_else() {
    let dev = Dev::start(&[]);
    dev.write_config("web.toml", "min_level", "token_file = 'token'\nmin_level");
    let mut web = Process::start(quoth_web(&dev, "web.toml").arg("--behind-gateway"));
    let url = format!("http://{}", web.address());
    let get = |path| http(&format!("{url}{path}"), None);

    assert_eq!(get("/"), (200, "the page".into()));
    assert_eq!(get("/healthz").0, 200);
    let expected = json!({
        "format": 1, "min_level": "dev", "trust_node_root": false, "required_auditors": [], "timeout_seconds": 120, "protocol": "grpc",
        "log": "/log", "servers": {"pir": "/", "psi": "/"}, "trust": dev.config().trust,
    });
    assert_eq!(settings(&url), expected);
    for private in ["/log/checkpoint", "/../web.toml", "/%2e%2e/web.toml"] {
        assert_eq!(get(private).0, 404, "{private}");
    }
    let page = ureq::get(&url).call().unwrap();
    let policy = page.headers()["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none';") && policy.ends_with("connect-src 'self'"));
    assert!(web.stop(Signal::TERM).success());
}

#[test]
fn alone_it_serves_a_folder_log_and_refuses_a_url_with_a_password() {
    let dev = Dev::start(&[]);
    dev.write_config("web.toml", "min_level", "min_level");
    fs::write(dev.dir().join("log/notes"), "not of the log").unwrap();
    let web = Process::start(&mut quoth_web(&dev, "web.toml"));
    let url = format!("http://{}", web.address());

    assert_eq!(settings(&url)["servers"]["pir"], dev.url());
    let checkpoint = http(&format!("{url}/log/checkpoint"), None).1;
    assert!(checkpoint.starts_with(&dev.config().trust.origin));
    for private in ["notes", "tile/../notes", "tile/..%2f..%2fkeys/root.key"] {
        assert_eq!(http(&format!("{url}/log/{private}"), None).0, 404, "{private}");
    }

    dev.write_config("secret.toml", "pir = \"http://", "pir = \"http://ann:hunter2@");
    let refused = quoth_web(&dev, "secret.toml").output().unwrap();
    let message = String::from_utf8(refused.stderr).unwrap();
    assert_eq!(refused.status.code(), Some(2));
    assert!(message.contains("no password") && !message.contains("hunter2"), "{message}");
}

#[test]
fn dev_admits_the_origins_that_it_is_given_and_no_other() {
    const APP: &str = "http://localhost:5173";
    let dev = Dev::start(&["--allow-origin", APP]);
    let page = dev.process.greeting.split(" at ").nth(1).unwrap().split('/').nth(2).unwrap();
    for url in [format!("http://{page}/log/checkpoint"), format!("{}/v1/datasets", dev.url())] {
        for (origin, is_admitted) in [(APP, true), ("http://localhost:5174", false)] {
            let response = ureq::get(&url).header("origin", origin).call().unwrap();
            let admitted = response.headers().get("access-control-allow-origin");
            assert_eq!(admitted.is_some_and(|it| it == origin), is_admitted, "{url} {origin}");
        }
    }
}

#[test]
fn a_hosted_log_that_lags_is_read_again_and_one_that_stays_behind_is_refused() {
    let dev = Dev::start(&[]);
    let lagging = fs::read(dev.dir().join("log/checkpoint")).unwrap();
    dev.publish("words", "k,v\na,1\n", "");
    let copied =
        Command::new("cp").arg("-r").args([dev.dir().join("log"), dev.path("copy")]).status();
    assert!(copied.unwrap().success());
    dev.write_config("web.toml", &dev.config().log, "copy");
    let web = Process::start(&mut quoth_web(&dev, "web.toml"));
    dev.write_config("hosted.toml", &dev.config().log, &format!("http://{}/log", web.address()));
    let get = || dev.quoth("get words a --config hosted.toml");
    get().expect(0, "");

    fs::rename(dev.path("copy/checkpoint"), dev.path("current")).unwrap();
    dev.write("copy/checkpoint", lagging);
    get().refused(4, "rolled back");
    std::thread::scope(|scope| {
        scope.spawn(|| get().expect(0, ""));
        std::thread::sleep(std::time::Duration::from_millis(500));
        fs::rename(dev.path("current"), dev.path("copy/checkpoint")).unwrap();
    });
}
