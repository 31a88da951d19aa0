"""One `quoth dev` for all the tests, with a dataset of each kind."""

import importlib
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
import quoth
from deployment import BIN, REPOSITORY, Deployment
from gateway import Gateway, Identity
from servers import forging, with_a_quota_of_one
from stack import running


def pytest_sessionstart() -> None:
    if subprocess.call([REPOSITORY / "scripts/fresh-bin.sh", "check"]) != 0:
        pytest.exit("the programs are stale")
    # TenSEAL aborts if it loads after grpcio-tools, whose copy of protobuf shares its globals.
    importlib.import_module("tenseal.sealapi")


@pytest.fixture(scope="session")
def deployment(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Deployment]:
    folder = tmp_path_factory.mktemp("deployment")
    with running(folder / "dev") as stack:
        deployment = Deployment(stack, folder)
        path = f"{BIN}:{os.environ['PATH']}"
        environment = {**os.environ, "PATH": path, "QUOTH_CONFIG": str(stack.config)}
        subprocess.run([REPOSITORY / "examples/publish.sh"], env=environment, check=True)
        people = "email,city,role\nann@example.org,Oslo,admin\nzoë@example.org,Köln,guest\n"
        options = "--key email --value city --value role --normalize email"
        deployment.publish("people.csv", people, f"{options} --shards 2")
        labelled = "--mode set --key email --value city --normalize email --batch 10"
        deployment.publish("members.csv", people, labelled)
        records = b"".join(map(deployment.record, range(600)))
        deployment.publish("records.bin", records, "--record-size 256 --dimensions 2")
        yield deployment


@pytest.fixture(scope="session")
def identity(tmp_path_factory: pytest.TempPathFactory) -> Identity:
    return Identity.generate(tmp_path_factory.mktemp("identity"))


@pytest.fixture
def client(deployment: Deployment) -> quoth.Client:
    return quoth.Client.from_config(deployment.stack.config)


@pytest.fixture
def gateway(deployment: Deployment, identity: Identity) -> Iterator[Gateway]:
    """In front of the server for lookups."""
    with Gateway(deployment.stack.url("pir"), identity) as gateway:
        yield gateway


@pytest.fixture(params=["grpc"])
def config(request: pytest.FixtureRequest, deployment: Deployment, gateway: Gateway) -> Path:
    """Leads to the gateway."""
    authority = str(gateway.identity.authority)
    return deployment.config(pir=gateway.url, ca_file=authority, protocol=request.param)


@pytest.fixture(scope="session")
def stingy(deployment: Deployment) -> Iterator[str]:
    with with_a_quota_of_one(deployment) as url:
        yield url


@pytest.fixture(scope="session")
def testbed(deployment: Deployment, identity: Identity, stingy: str) -> Iterator[Path]:
    """For tests in any language: more datasets, and a folder of configurations."""
    rows = "".join(f"k{number},v{number}\n" for number in range(100))
    deployment.publish("quartered.csv", f"key,value\n{rows}", "--value value --partitions 4")
    deployment.publish("repeats.csv", "key,tag\na,x\na,y\n", "--value tag --duplicates all")
    deployment.publish("blocked.txt", "ads.example\n", "--normalize domain")
    deployment.publish(
        "desks.csv", "phone,name\n+12025550143,Desk\n", "--normalize e164:GB --value name"
    )
    circuit = "slots 2\ninput x[1]\ninput y[2]\na = negate x\nb = negate y\noutput a[1]\noutput b\n"
    deployment.publish("negation.circuit", circuit, "")
    ratio = "input x from 0.0 to 9.9\ninput float y[2]\na = x / 2\nb = x / y\noutput a\noutput b\n"
    deployment.publish("ratio.circuit", ratio, "--engine sequestered")
    cube = "input x from 0.0 to 9.9\ny = round(x * x, 1) * x\noutput y\n"
    deployment.publish("cube.circuit", cube, "--refresh")
    with (
        forging(deployment) as flipper,
        forging(deployment, as_root=True) as root,
        Gateway(deployment.stack.url("pir"), identity) as guard,
    ):
        guard.token = "open-sesame"
        configs = {
            "honest": deployment.config(),
            "flipped": deployment.config(pir=flipper),
            "forged": deployment.config(pir=root, log=f"{root}/log"),
            "guarded": deployment.config(pir=guard.url, ca_file=str(identity.authority)),
            "stingy": deployment.config(psi=stingy),
        }
        folder = deployment.folder / "testbed"
        folder.mkdir()
        for name, config in configs.items():
            config.rename(folder / f"{name}.toml")
        forged = (folder / "forged.toml").read_text()
        (folder / "forged-reusing.toml").write_text(f"reuse_keys = true\n{forged}")
        honest = (folder / "honest.toml").read_text()
        (folder / "keyed.toml").write_text(f"allow_keyed_enclaves = true\n{honest}")
        yield folder
