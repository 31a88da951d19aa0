//! Where the log's state is kept when the configuration's folder is read-only.

use std::fs;
use std::path::Path;
use std::process::Command;

use quoth_client_core::{Error, Event, Options};

use super::driver::{lookup, session};
use crate::support::{Dev, Finished, program};

/// Runs `quoth get` with the folder `mounted` bound read-only, as a ConfigMap is.
fn get(dev: &Dev, user_folder: &Path) -> Finished {
    let script = r#"mount --bind -o ro mounted mounted && exec "$0" get data a"#;
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(program("quoth"));
    command.env("QUOTH_CONFIG", "mounted/quoth.toml").env("XDG_STATE_HOME", user_folder);
    Finished::of(command.current_dir(dev.path("")))
}

fn start() -> Dev {
    let dev = Dev::start(&[]);
    dev.publish("data", "k,v\na,1\n", "--value v");
    fs::create_dir(dev.path("mounted")).unwrap();
    copy(&dev.dir().join("log"), &dev.path("early"));
    dev.publish("more", "k,v\na,1\n", "--value v");
    configure(&dev, "", &dev.dir().join("log"));
    dev
}

fn configure(dev: &Dev, settings: &str, log: &Path) {
    let text = fs::read_to_string(dev.dir().join("quoth.toml")).unwrap();
    let own_log = format!("log = {:?}", dev.config().log);
    assert!(text.contains(&own_log));
    dev.write("mounted/quoth.toml", text.replace(&own_log, &format!("{settings}\nlog = {log:?}")));
}

fn copy(from: &Path, to: &Path) {
    Finished::of(Command::new("cp").arg("-r").arg(from).arg(to)).expect(0, "");
}

fn states_in(folder: &Path) -> usize {
    let files = fs::read_dir(folder).into_iter().flatten();
    files.filter(|file| file.as_ref().unwrap().path().is_file()).count()
}

#[test]
fn the_users_folder_takes_the_state_of_each_deployment_and_guards_against_a_rollback() {
    let [dev, other] = [start(), start()];
    let user = dev.path("user");
    get(&dev, &user).expect(0, "");
    get(&other, &user).expect(0, "");
    assert_eq!(states_in(&user.join("quoth")), 2);
    configure(&dev, "", &dev.path("early"));
    get(&dev, &user).refused(4, "rolled back");
    get(&dev, &dev.path("mounted/user")).refused(2, "state_dir chooses the folder");
}

#[test]
fn state_dir_is_used_as_given_and_state_beside_the_configuration_is_still_read() {
    let dev = start();
    let user = dev.path("user");
    configure(&dev, "state_dir = '../chosen'", &dev.dir().join("log"));
    get(&dev, &user).expect(0, "");
    assert_eq!((states_in(&dev.path("chosen")), states_in(&user.join("quoth"))), (1, 0));
    configure(&dev, "state_dir = 'inside'", &dev.dir().join("log"));
    get(&dev, &user).refused(2, "cannot keep the log's state in inside/");

    copy(&dev.path("chosen"), &dev.path("mounted/client-state"));
    for settings in ["", "state_dir = '../empty'"] {
        configure(&dev, settings, &dev.path("early"));
        get(&dev, &user).refused(4, "rolled back");
    }
}

#[test]
fn a_users_folder_that_is_closed_is_passed_over_and_one_that_fails_to_read_is_not() {
    let dev = start();
    let outcome = |event| {
        let mut driver = lookup(&session(dev.config()), Options::default(), &["a"]);
        driver.users_state = Some(event);
        driver.run_honestly().map(drop)
    };
    outcome(Event::ReadOnly("Permission denied".into())).unwrap();
    let failed = outcome(Event::Failed("Too many open files".into()));
    assert!(matches!(failed, Err(Error::BadInput(cause)) if cause.contains("Too many open files")));
}

#[test]
fn state_dir_frees_a_client_from_an_unusable_folder_and_another_logs_state_is_named() {
    let [dev, other] = [start(), start()];
    let user = dev.path("user");
    dev.write("mounted/client-state", "not a folder");
    get(&dev, &user).refused(2, "state_dir chooses the folder");
    configure(&dev, "state_dir = '../chosen'", &dev.dir().join("log"));
    get(&dev, &user).expect(0, "");

    fs::remove_file(dev.path("mounted/client-state")).unwrap();
    fs::create_dir(dev.path("mounted/client-state")).unwrap();
    let name = dev.config().trust.state_name();
    let stray = dev.path("mounted/client-state").join(&name);
    fs::copy(&other.config().state_paths()[0], stray).unwrap();
    get(&dev, &user).refused(4, &format!("client-state/{name}: the log has forked"));
}
