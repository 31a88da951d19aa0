//! The README and the guides, taken at their word.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Dev, Finished, Process, eventually, program, repository};

fn pages() -> Vec<PathBuf> {
    let mut git = Command::new("git");
    let listed = Finished::of(git.args(["ls-files", "*.md"]).current_dir(repository()));
    listed.expect(0, "").stdout.lines().map(|page| repository().join(page)).collect()
}

/// The lines of a page's shell blocks, with continued ones joined.
pub fn commands(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap().replace("\\\n", "");
    let blocks = text.split("```").filter_map(|block| block.strip_prefix("sh\n"));
    blocks.flat_map(str::lines).map(|line| line.trim().to_owned()).collect()
}

/// Runs the page's uses of `quoth` as they are written, and returns all that they print.
fn follow(dev: &Dev, page: &str) -> String {
    std::os::unix::fs::symlink(repository().join("bin"), dev.path("bin")).unwrap();
    let mut script = commands(&repository().join(page));
    script.retain(|line| line.trim_start_matches("bin/").starts_with("quoth "));
    script.retain(|line| !line.contains("quoth dev"));
    let mut shell = Command::new("sh");
    shell.args(["-ec", &format!("PATH=bin:$PATH\n{}", script.join("\n"))]);
    shell.env("QUOTH_CONFIG", dev.dir().join("quoth.toml")).current_dir(dev.path(""));
    Finished::of(&mut shell).expect(0, "").stdout
}

#[track_caller]
fn assert_has_lines(printed: &str, lines: &[&str]) {
    assert!(lines.iter().all(|line| printed.lines().any(|it| it == *line)), "{printed}");
}

/// Each shell block of a page, and the output that the page shows in the text block after it.
fn steps(page: &str) -> Vec<(&str, &str)> {
    let mut steps = Vec::new();
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", commands) => steps.push((commands, "")),
            ("text", shown) => steps.last_mut().unwrap().1 = shown,
            (language, _) => panic!("a block in {language:?} would not be tested"),
        }
    }
    steps
}

/// Whether `printed` is what a page shows, where each `…` stands for any text.
fn is_as_shown(printed: &str, shown: &str) -> bool {
    let Some((start, rest)) = shown.split_once('…') else { return printed == shown };
    let Some(printed) = printed.strip_prefix(start) else { return false };
    printed.char_indices().any(|(skipped, _)| is_as_shown(&printed[skipped..], rest))
}

#[test]
fn the_tutorial_prints_what_it_shows() {
    const PROMPT: &str = "@prompt\n";
    let scratch = tempfile::tempdir().unwrap();
    let screen = scratch.path().join("screen");
    let output = File::options().create(true).append(true).open(&screen).unwrap();
    let (input, mut keyboard) = io::pipe().unwrap();
    let mut bash = Command::new("bash");
    // The page starts in the folder that holds bin/.
    bash.current_dir(program("quoth").ancestors().nth(2).unwrap());
    bash.env("TMPDIR", scratch.path()).env_remove("QUOTH_CONFIG");
    let _bash =
        Process::spawn(bash.stdin(input).stdout(output.try_clone().unwrap()).stderr(output));
    // A failed step must not leave the deployment running, and no command may fail unseen.
    writeln!(keyboard, r#"trap 'kill $!; wait' EXIT; trap 'echo "[failed]"' ERR"#).unwrap();

    let page = fs::read_to_string(repository().join("docs/tutorial.md")).unwrap();
    let steps = steps(&page);
    assert!(steps.len() > 10);
    for (commands, shown) in steps {
        fs::write(&screen, "").unwrap();
        write!(keyboard, "{commands}echo {PROMPT}").unwrap();
        let mut printed = String::new();
        eventually(&format!("this ended:\n{commands}"), || {
            let text = fs::read_to_string(&screen).unwrap();
            printed = text.replace(PROMPT, "");
            // A command in the background prints its line after the prompt has come back.
            text.contains(PROMPT) && (!commands.ends_with("&\n") || printed.ends_with('\n'))
        });
        let holds = is_as_shown(&printed, shown) && !printed.contains("[failed]");
        assert!(holds, "{commands}\nprinted:\n{printed}\nbut the page shows:\n{shown}");
    }
}

#[test]
fn the_readmes_first_commands_work() {
    let dev = Dev::start(&[]);
    dev.write("people.csv", "email,city\nann@example.org,Oslo\n");
    dev.write("members.txt", "ann\nbob\n");
    dev.write("contacts.txt", "bob\ncat\n");
    assert_has_lines(&follow(&dev, "README.md"), &["ann@example.org\tOslo", "bob"]);
}

#[test]
fn the_three_jobs_of_the_publishers_guide_work() {
    let dev = Dev::start(&[]);
    fs::create_dir(dev.path("pwnedpasswords")).unwrap();
    dev.write("pwnedpasswords/5BAA6.txt", "1E4C9B93F3F0682250B6CF8331B7EE68FD8:42\r\n");
    dev.write("passwords.txt", "password\ncorrect horse\n");
    let callers = repository().join("e2e/tests/samples/callers.xlsx");
    fs::copy(callers, dev.path("callers.xlsx")).unwrap();
    dev.write("blocklist.txt", "# Updated daily\nxn--bcher-kva.example # books\n||ads.example^\n");

    let printed = follow(&dev, "docs/publishers/publishing.md");
    assert_has_lines(
        &printed,
        &["password\t42", "+44 7911 123456\tPlumber", "07911 123456\tPlumber"],
    );
    assert!(String::from_utf8(dev.read("bad.csv")).unwrap().contains("Reception"));
}

#[test]
fn the_guide_for_machines_leads_to_a_lookup_and_an_intersection() {
    // These go beyond the page: REST and circuits pass the proxy, a caller cannot choose whose quota
    // it spends, and what is private stays so.
    const CHECKS: &str = r#"
        quoth publish quoth/examples/circuits/scoring.circuit --name scoring --wait
        quoth --config .quoth/client.toml probe scoring
        sed -i "1a protocol = 'rest'" .quoth/client.toml
        quoth --config .quoth/client.toml probe vendors members
        status() { curl --silent --output /dev/null --write-out '%{http_code}' "$@"; }
        test "$(status "https://$HOST/store/$(ls /var/lib/quoth-store | grep -m 1 shard)")" = 401
        test "$(status "https://$HOST/sets/metrics")" = 404
        for caller in a b; do
            test "$(status -H "quoth-identity: $caller" "https://$HOST/sets/v1/datasets/members/oprf" \
                --data '{"version": 1, "blinded": "AAAA"}')" = 400
        done
        test "$(ls /var/lib/quoth-psi/v1/*.json | wc -l)" = 1
        as_user() { setpriv --reuid "$1" --regid "$1" --clear-groups "${@:2}"; }
        as_user quoth-proxy test ! -w /run/quoth/attester
        as_user quoth-pir test ! -r /etc/quoth/oprf -a ! -r /etc/quoth/secrets"#;
    let page = fs::read_to_string(repository().join("docs/platform/machines.md")).unwrap();
    let steps = steps(&page);
    let mut script: String = steps.iter().map(|(commands, _)| *commands).collect();
    for (written, run) in [
        ("apt-get install", ":"),
        ("make -C quoth install PREFIX=", "quoth/scripts/install.sh "),
        ("/dev/tpmrm0", "$TPM"),
        (" /run/quoth/attester", " /run/quoth/attester --ek-roots makers.pem"),
    ] {
        assert!(script.contains(written), "{written}");
        script = script.replace(written, run);
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, format!("{script}{{ {CHECKS}\n}} >&2")).unwrap();
    // It installs all of bin/, which this shows to be fresh.
    program("quoth");
    let mut machine = Command::new(repository().join("e2e/machine/run.sh"));
    let Finished { code, stdout, stderr } = Finished::of(machine.arg(file.path()));
    let shown = steps.last().unwrap().1;
    assert!(code == 0 && !shown.is_empty() && stdout.ends_with(shown), "{stdout}\n{stderr}");
}

#[test]
fn every_command_in_a_guide_has_the_options_that_it_is_given() {
    let mut checked = 0;
    for line in pages().iter().flat_map(|page| commands(page)) {
        let words = line.trim_start_matches("bin/").split_whitespace();
        let words: Vec<_> = words
            .take_while(|word| !word.starts_with(['#', '|', '&']) && !word.contains("$("))
            .collect();
        let Some((name, arguments)) = words.split_first().filter(|it| it.0.starts_with("quoth"))
        else {
            continue;
        };
        let is_word = |it: &&&str| it.bytes().all(|byte| byte.is_ascii_lowercase());
        let mut command = Command::new(program(name));
        let leading = if arguments.first() == Some(&"--config") { 2 } else { 0 };
        command.args(arguments[leading..].iter().take_while(is_word).take(2)).arg("--help");
        let Finished { stdout, stderr, .. } = Finished::of(&mut command).expect(0, "");
        let help = stdout + &stderr;
        // Go's programs list their options with one dash.
        let offered: Vec<_> = help.split_whitespace().filter(|it| it.starts_with('-')).collect();
        for option in arguments.iter().filter_map(|it| it.strip_prefix("--")?.split('=').next()) {
            assert!(offered.iter().any(|it| it.trim_matches('-') == option), "--{option}: {line}");
            checked += 1;
        }
    }
    assert!(checked > 50);
}
