"""Threads, cancellation, signals, forks and exits."""

import asyncio
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import quoth
from deployment import PATIENCE, Deployment, run_python
from gateway import Gateway


def test_threads_share_a_client_and_its_keys(config: Path, gateway: Gateway) -> None:
    # The gateway is Python in this process, so nothing would be answered if a call held the GIL.
    client = quoth.Client.from_config(config, reuse_keys=True)
    with ThreadPoolExecutor(4) as pool:
        values = pool.map(lambda port: client.get("ports", port).value, [22, 25, 53, 80])
    assert list(values) == ["ssh", "smtp", "domain", "http"]
    assert len({request.headers["quoth-keys"] for request in gateway.requests}) == 1


def test_cancelling_a_task_ends_its_call(config: Path, gateway: Gateway) -> None:
    client = quoth.AsyncClient.from_config(config)

    async def cancel_and_ask_again() -> quoth.Answer:
        gateway.stalls = True
        task = asyncio.create_task(client.get("ports", 22))
        assert await asyncio.to_thread(gateway.stalled.wait, PATIENCE)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert gateway.abandoned.wait(PATIENCE / 2)
        gateway.stalls = False
        return await client.get("ports", 22)

    assert asyncio.run(cancel_and_ask_again()).value == "ssh"


def test_ctrl_c_ends_a_blocking_call(config: Path, gateway: Gateway) -> None:
    def interrupt(thread: int) -> None:
        if gateway.stalled.wait(PATIENCE):
            signal.pthread_kill(thread, signal.SIGINT)

    # A shell's background job starts with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    client, gateway.stalls = quoth.Client.from_config(config), True
    threading.Thread(target=interrupt, args=(threading.get_ident(),)).start()
    with pytest.raises(KeyboardInterrupt):
        client.get("ports", 22)
    assert gateway.abandoned.wait(PATIENCE / 2)


@pytest.mark.parametrize("engine", ["quoth", "seal"])
def test_a_forked_child_keeps_the_token_and_makes_its_own_keys(
    config: Path, gateway: Gateway, engine: str
) -> None:
    gateway.token = "inherited"
    script = f"""
        import os, sys, quoth
        client = quoth.Client.from_config(
            token="inherited", timeout=60, pir_engine="{engine}", reuse_keys=True
        )
        def ask(who):
            value = client.get("ports", 22).value
            print(who, value, client.intersect("breached", ["qwerty"])[0].status, flush=True)
        ask("parent")
        if os.fork() == 0:
            ask("child")
            sys.exit()
        assert os.wait()[1] == 0
        ask("parent")
    """
    lines = run_python(config, script).splitlines()
    assert lines == ["parent ssh found", "child ssh found", "parent ssh found"]
    parent, child, parent_again = (request.headers["quoth-keys"] for request in gateway.requests)
    assert parent == parent_again != child


def test_a_child_forked_while_the_log_is_read_does_not_keep_its_lock(
    deployment: Deployment, tmp_path: Path
) -> None:
    # The client waits at this pipe for the checkpoint, with the lock held.
    log = deployment.stack.config.parent / "log"
    os.mkfifo(tmp_path / "checkpoint")
    (tmp_path / "tile").symlink_to(log / "tile")
    script = f"""
        import concurrent.futures, os, shutil, quoth
        pipe, real = "{tmp_path}/checkpoint", "{log}/checkpoint"
        client = quoth.Client.from_config(timeout=30)
        first = concurrent.futures.ThreadPoolExecutor().submit(client.get, "ports", 22)
        with open(pipe, "wb") as checkpoint, open(real, "rb") as source:
            until_exit, parent_alive = os.pipe()
            if os.fork() == 0:
                checkpoint.close()
                os.close(parent_alive)
                os.read(until_exit, 1)
                os._exit(0)
            os.remove(pipe)
            os.symlink(real, pipe)
            shutil.copyfileobj(source, checkpoint)
        print(first.result().value, client.get("ports", 25).value)
    """
    assert run_python(deployment.config(log=str(tmp_path)), script) == "ssh smtp\n"


def test_the_interpreter_exits_cleanly_while_calls_are_under_way(deployment: Deployment) -> None:
    script = """
        import atexit, contextlib, threading
        @atexit.register
        def too_late():
            try:
                client.get("ports", 22)
            except quoth.UnavailableError as error:
                print(error)
        import quoth
        client, busy = quoth.Client.from_config(pir_engine="seal"), threading.Semaphore(0)
        def ask():
            with contextlib.suppress(quoth.UnavailableError):
                for _ in range(1000):
                    client.get("ports", 22)
                    busy.release()
        for _ in range(4):
            threading.Thread(target=ask, daemon=True).start()
        for _ in range(4):
            busy.acquire()
    """
    assert run_python(deployment.stack.config, script) == "the interpreter is shutting down\n"
