"""Turns off each of the client's checks in turn, and requires that some test then fails.

One scratch copy of the source gets a switch at every check in checks.toml, so that it is compiled
only once. Arguments choose checks by name. `--list` only makes sure that each can still be found.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
SWITCH = "QUOTH_MUTANT"
REWRITES = {
    "refuses_if": "(!OFF && (CODE))",
    "requires": "(OFF || (CODE))",
    "skips": "if !OFF { CODE }",
}

Suites = dict[str, tuple[Path, Path]]


@dataclass
class Check:
    name: str
    file: str
    code: str
    rewrite: str
    tests: list[str]

    def switched(self, source: str) -> str:
        """Finds its code however that is laid out."""
        pattern = r"\s*".join(map(re.escape, self.code.split()))
        found = re.findall(pattern, source)
        if len(found) != 1:
            sys.exit(f"the check {self.name!r} is in {self.file} {len(found)} times")
        is_off = f'std::env::var("{SWITCH}").is_ok_and(|it| it == "{self.name}")'
        return source.replace(
            found[0], self.rewrite.replace("OFF", is_off).replace("CODE", found[0])
        )


def read_checks() -> list[Check]:
    checks = []
    for file, listed in tomllib.loads(Path(__file__).with_name("checks.toml").read_text()).items():
        tests = listed.pop("tests")
        for name, how in listed.items():
            kind = next(kind for kind in [*REWRITES, "code"] if kind in how)
            rewrite = REWRITES.get(kind) or how["becomes"]
            checks.append(Check(name, file, how[kind], rewrite, how.get("tests", tests)))
    return checks


def switched_sources(checks: list[Check]) -> dict[str, str]:
    sources = {check.file: (REPOSITORY / check.file).read_text() for check in checks}
    for check in checks:
        sources[check.file] = check.switched(sources[check.file])
    return sources


def copy_repository(copy: Path) -> None:
    """With what is built, so that only Quoth's own crates are compiled again."""
    listed = subprocess.check_output(["git", "ls-files", "-coz", "--exclude-standard"], text=True)
    for file in filter(None, listed.split("\0")):
        (copy / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(file, copy / file)
    (copy / "target").mkdir()
    built = Path(os.environ.get("CARGO_TARGET_DIR", "target")) / "release"
    for source, target in [(built, copy / "target"), (Path("bin"), copy)]:
        subprocess.run(["cp", "-a", "--reflink=auto", source, target], check=True)


def compile_tests(copy: Path, wanted: set[str]) -> Suites:
    """Each test program, and the folder that it runs in."""
    command = ["cargo", "build", "--frozen", "--release", "--workspace", "--bin=quoth"]
    command += [f"--test={Path(name).name}" for name in wanted]
    command += [f"--target-dir={copy / 'target'}", "--message-format=json-render-diagnostics"]
    messages = map(json.loads, subprocess.check_output(command, cwd=copy).splitlines())
    programs = {}
    for message in filter(lambda message: message.get("executable"), messages):
        folder = Path(message["manifest_path"]).parent
        programs[f"{folder.name}/{message['target']['name']}"] = Path(message["executable"]), folder
    shutil.copy(programs["cli/quoth"][0], copy / "bin")
    return programs


def first_failure(suites: Suites, tests: list[str], switched_off: str) -> str | None:
    for suite, *filters in map(str.split, tests):
        program, folder = suites[suite]
        environment = {**os.environ, SWITCH: switched_off}
        with subprocess.Popen(
            [program, *filters],
            cwd=folder,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            process_group=0,
        ) as running:
            for line in running.stdout or []:
                if failed := re.match(r"test (\S+) \.\.\. FAILED", line):
                    os.killpg(running.pid, signal.SIGTERM)
                    return failed[1]
        if running.returncode != 0:
            return f"{suite}, which crashed"
    return None


def main() -> int:
    os.chdir(REPOSITORY)
    checks = read_checks()
    sources = switched_sources(checks)
    if sys.argv[1:] == ["--list"]:
        print("\n".join(check.name for check in checks))
        return 0
    if unknown := set(sys.argv[1:]) - {check.name for check in checks}:
        sys.exit(f"there is no check {unknown.pop()}; see --list")
    chosen = [check for check in checks if check.name in sys.argv[1:]] or checks
    tests = sorted({test for check in chosen for test in check.tests})

    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch) / "quoth"
        copy_repository(copy)
        for file, source in sources.items():
            (copy / file).write_text(source)
        # Only the client's checks are switched, so the servers in bin/ stay as they are.
        digest = subprocess.check_output([copy / "scripts/fresh-bin.sh", "digest"])
        (copy / "bin/.sources").write_bytes(digest)
        suites = compile_tests(copy, {test.split()[0] for test in tests})
        # Tests that are cut short leave their folders behind.
        os.environ["TMPDIR"] = scratch
        if failure := first_failure(suites, tests, "none"):
            sys.exit(f"{failure} fails with every check on")
        survivors = 0
        for check in chosen:
            failure = first_failure(suites, check.tests, check.name)
            print(f"{check.name:<25}{failure or 'NO TEST FAILS'}", flush=True)
            survivors += failure is None
    print(f"{len(chosen) - survivors} of {len(chosen)} checks have a test that fails without them")
    return 1 if survivors else 0


if __name__ == "__main__":
    sys.exit(main())
