"""Microsoft's APSI, as SecretFlow's `spu` wheel builds it, on the set that `bench/psi.py` uses.

apsi.py build   reads set.csv and parameters.json in this folder, and writes set.db
apsi.py ask     intersects asked.csv with that set, and writes found.csv. The sender's log goes to
                standard output. Both parties listen on every interface, so give this a network
                namespace of its own.
"""

import multiprocessing
import os
import sys

from spu import libpsi, libspu, pir_pb2

PATIENCE_SECONDS = 25


def take_part(rank: int) -> None:
    sender = pir_pb2.ApsiSenderConfig(db_file="set.db", threads=1, log_level="info")
    receiver = pir_pb2.ApsiReceiverConfig(
        params_file="parameters.json", query_file="asked.csv", output_file="found.csv", threads=1
    )
    run, settings = [(libpsi.libs.apsi_send, sender), (libpsi.libs.apsi_receive, receiver)][rank]
    if settings is receiver:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    parties = libspu.link.Desc()
    parties.recv_timeout_ms = 1000 * PATIENCE_SECONDS
    for name, port in {"sender": 20001, "receiver": 20002}.items():
        parties.add_party(name, f"127.0.0.1:{port}")
    link = libspu.link.create_brpc(parties, rank)
    run(settings.SerializeToString(), link)
    link.stop_link()


def main() -> None:
    if sys.argv[1] == "build":
        settings = pir_pb2.ApsiSenderConfig(
            source_file="set.csv", params_file="parameters.json", sdb_out_file="set.db"
        )
        settings.save_db_only = True
        libpsi.libs.apsi_send(settings.SerializeToString())
        return
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        pool.map_async(take_part, [0, 1], chunksize=1).get(PATIENCE_SECONDS)


if __name__ == "__main__":
    main()
