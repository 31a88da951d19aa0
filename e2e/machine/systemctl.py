#!/usr/bin/env python3
"""Stands in for `systemctl enable --now`. It runs a unit's ExecStart line as its user, with its
folders, credentials and variables, and applies none of its other restrictions."""

import collections
import grp
import os
import pathlib
import pwd
import shlex
import shutil
import string
import subprocess
import sys


def read_settings(path: str) -> dict[str, list[str]]:
    settings = collections.defaultdict(list)
    for line in pathlib.Path(path).read_text().replace("\\\n", " ").splitlines():
        if "=" in line and not line.startswith("#"):
            name, value = line.split("=", 1)
            settings[name].append(value)
    return settings


def give(folder: pathlib.Path, user: pwd.struct_passwd, mode: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(int(mode, 8))
    for path in [folder, *folder.rglob("*")]:
        os.chown(path, user.pw_uid, user.pw_gid)


def start(name: str) -> None:
    unit = read_settings(f"/etc/systemd/system/{name}.service")
    user = pwd.getpwnam(unit["User"][0])
    credentials = pathlib.Path("/run/credentials", name)
    credentials.mkdir(parents=True)
    for credential in unit["LoadCredential"]:
        alias, source = credential.split(":")
        shutil.copy(source, credentials / alias)
    give(credentials, user, "500")
    for folder in unit["StateDirectory"]:
        give(pathlib.Path("/var/lib", folder), user, "700")
    for folder in unit["RuntimeDirectory"]:
        give(pathlib.Path("/run", folder), user, unit["RuntimeDirectoryMode"][0])

    variables = {"CREDENTIALS_DIRECTORY": str(credentials), "QUOTH_TCTI": os.environ["TPM"]}
    for file in unit["EnvironmentFile"]:
        variables |= {key: values[-1] for key, values in read_settings(file).items()}
    words = [
        string.Template(word).substitute(variables) for word in shlex.split(unit["ExecStart"][0])
    ]
    groups = ",".join(
        str(grp.getgrnam(it).gr_gid) for it in unit["User"] + unit["SupplementaryGroups"]
    )
    become = ["setpriv", f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", f"--groups={groups}"]
    for capability in unit["AmbientCapabilities"]:
        become += [f"--{kind}-caps=+{capability[4:].lower()}" for kind in ["inh", "ambient"]]
    with pathlib.Path("/run/journal").open("a") as journal:
        service = subprocess.Popen(
            become + words,
            env=variables,
            cwd="/",
            umask=int((unit["UMask"] or ["022"])[0], 8),
            stdout=subprocess.PIPE,
            stderr=journal,
        )
    # Quoth's own programs say when they listen.
    if "quoth" in words[0] and service.stdout and not service.stdout.readline():
        sys.exit(f"{name} did not start")


def verify() -> None:
    units = pathlib.Path("/etc/systemd/system").glob("quoth-*.service")
    said = subprocess.run(
        ["systemd-analyze", "verify", *units], capture_output=True, text=True, check=False
    )
    # It also finds fault with the machine's own units.
    faults = [line for line in (said.stdout + said.stderr).splitlines() if "quoth-" in line]
    if faults:
        sys.exit("\n".join(faults))


match sys.argv[1:]:
    case ["daemon-reload"]:
        verify()
    case ["enable", "--now", *names]:
        for name in names:
            start(name)
    case _:
        sys.exit("this stand-in does not know that command")
