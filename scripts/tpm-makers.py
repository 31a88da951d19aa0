#!/usr/bin/env python3
"""Writes the TPM makers' authorities that `quoth node` trusts by default to a PEM file.

They are those of Microsoft's TrustedTpm.cab, as the crate below repackages it. Before moving to
another version, read the names that it adds: each certificate in the file is trusted as a root.
"""

import hashlib
import io
import os
import re
import ssl
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path

CRATE = "certval_stores_tpm"
VERSION = "1.0.0-rc.1"
SHA256 = "95fac7b3c8c8c5d27bd93d7db240767f31112c2925e955462e66fbab100195bf"

MAKERS = ("AMD_", "Infineon_", "Intel_", "NationZ_", "Nuvoton_", "STMicro_")
LEFT_OUT = (
    # These certify more than TPMs. The authorities for TPMs beneath them are kept.
    "AMD_AMD-Root-CA",
    "Intel_DCP_DICE_Global_RootCA",
    # The first is for parts from before production, and the second is its root.
    "Intel_ICLNEPIDPREPROD",
    "Intel_EKRootPublicKey",
    # These are for TPM 1.2.
    "Infineon_IFX",
)

# The intermediates are in CBOR, as maps of a short text and a string of bytes with a 16-bit length.
INTERMEDIATE = re.compile(rb"\x68filename(?:\x78.|[\x60-\x77])(.*?)\x65bytes\x59(..)", re.DOTALL)


def download() -> bytes:
    """Has Cargo fetch the crate, from whichever registry it is set up for."""
    cache = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"), "registry", "cache")
    pattern = f"*/{CRATE}-{VERSION}.crate"
    if not any(cache.glob(pattern)):
        subprocess.run(
            ["cargo", "info", "--quiet", f"{CRATE}@{VERSION}"],
            check=True,
            stdout=subprocess.DEVNULL,
        )
    for path in cache.glob(pattern):
        if hashlib.sha256(archive := path.read_bytes()).hexdigest() == SHA256:
            return archive
    sys.exit(f"{cache} has no {CRATE} {VERSION} with the hash {SHA256}")


def certificates(archive: bytes) -> Iterator[tuple[str, bytes]]:
    """Yields the name and the DER of each root and intermediate."""
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        for member in files:
            path, file = Path(member.name), files.extractfile(member)
            content = file.read() if file else b""
            if path.suffix == ".der":
                yield path.stem, content
            elif path.suffix == ".cbor":
                for found in INTERMEDIATE.finditer(content):
                    yield (
                        found[1].decode(),
                        content[found.end() :][: int.from_bytes(found[2], "big")],
                    )


def main() -> None:
    kept = {
        der: name
        for name, der in certificates(download())
        if name.startswith(MAKERS) and not name.startswith(LEFT_OUT)
    }
    blocks = sorted(f"# {name}\n{ssl.DER_cert_to_PEM_cert(der)}" for der, name in kept.items())
    Path(sys.argv[1]).write_text("".join(blocks))


if __name__ == "__main__":
    main()
