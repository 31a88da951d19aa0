"""What a client returns. The Rust core makes these, in the order of their fields."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from quoth.errors import BadInputError

Level: TypeAlias = Literal["dev", "host", "sealed"]
Status: TypeAlias = Literal["found", "absent", "invalid", "unresolved"]
Kind: TypeAlias = Literal["keyword", "index", "set", "circuit", "other"]
Value: TypeAlias = str | bytes | dict[str, str] | list["Value"]
"""One column, a raw record, several columns, or every value of a repeated key."""


@dataclass(frozen=True, slots=True)
class Receipt:
    """What one TPM quote proved."""

    shard: int
    node: str
    platform: str
    """The name of the boot measurements that the node had."""
    level: Level
    enclave: str
    """The SHA-256 of the code that answered, in hexadecimal."""
    raw: bytes = field(repr=False)
    """The receipt as the node sent it."""
    partition: int | None = None
    """The partition that the shard is of, if the dataset has any."""


@dataclass(frozen=True, slots=True)
class Proof:
    """What all the receipts of one operation proved."""

    dataset: str
    version: int
    manifest: str
    """The digest of that version's manifest, in hexadecimal."""
    level: Level
    """The lowest among the receipts."""
    proven: bool
    """Whether Merkle paths prove the answers, which then hold even against root on a node."""
    log_size: int
    receipts: tuple[Receipt, ...]
    """One for each call, and every shard gets at least one call."""
    bundle: bytes | None = field(repr=False)
    """With `save=True`, what `Client.verify` and `quoth verify` check offline."""
    revealed_bits: int = 0
    """How many bits the server could learn about each key, from the partitions that were asked."""
    key_shared: bool = False
    """Whether the secret key went to an enclave, as `allow_keyed_enclaves` lets it."""


class _WithProof:
    """The parts of a proof that most callers want."""

    __slots__ = ()
    proof: Proof

    @property
    def version(self) -> int:
        """The version of the dataset that answered."""
        return self.proof.version

    @property
    def level(self) -> Level:
        """The level that the result was verified at."""
        return self.proof.level

    @property
    def proven(self) -> bool:
        """Whether the result is proven against the publisher's root."""
        return self.proof.proven

    @property
    def revealed_bits(self) -> int:
        """How many bits the server could learn about each key. Without partitions it is 0."""
        return self.proof.revealed_bits

    @property
    def receipt(self) -> Receipt:
        """The first of `proof.receipts`."""
        return self.proof.receipts[0]

    @property
    def node(self) -> str:
        """The node that signed that receipt."""
        return self.receipt.node


@dataclass(frozen=True, slots=True)
class Answer(_WithProof):
    """What became of one key or item. It is true if that was found."""

    key: str
    status: Status
    """`invalid` if the dataset's rule refuses it, `unresolved` if its query had no room for it."""
    value: Value | None
    """None unless it was found, and for a set without labels."""
    proof: Proof = field(repr=False)
    cause: str | None = None
    """Why it is invalid."""
    matched: str | None = None
    """With `parents=True`, the longest listed domain that covers it."""

    @property
    def found(self) -> bool:
        """Whether the key is in the dataset. Raises `BadInputError` if that is not known."""
        if self.status == "invalid":
            raise BadInputError(f"{self.cause}; test `status` first")
        if self.status == "unresolved":
            raise BadInputError("the key is unresolved, so it may be present; test `status` first")
        return self.status == "found"

    def __bool__(self) -> bool:
        return self.found


@dataclass(frozen=True, slots=True)
class Evaluation(_WithProof):
    """What a circuit made of one set of inputs."""

    outputs: dict[str, float | list[float]]
    """An output of length 1 is a number. It is an `int`, unless it is a decimal or a float."""
    proof: Proof = field(repr=False)


@dataclass(frozen=True, slots=True)
class VerifiedBundle(_WithProof):
    """A bundle that passed every check, as of the time that it was saved."""

    saved_at: int
    """In Unix seconds."""
    answers: list[Answer]
    """There are none unless Merkle paths prove them."""
    proof: Proof


@dataclass(frozen=True, slots=True)
class Dataset:
    """A dataset in the log, as of its latest usable version. With none, it has only a `refusal`."""

    name: str
    version: int | None
    kind: Kind | None
    """`other` is a scheme that was written with the enclave kit."""
    rule: str | None
    """The rule for its keys, such as `email/v1`. A circuit has none."""
    key_parts: int | None
    """How many parts a key has. Several are written as one row of CSV, as in `north,2`."""
    refusal: str | None
    """Why no version can be asked, such as that the dataset was revoked."""
    partitions: int | None = None
    """1 if it is asked as a whole."""
    revealed_bits: int | None = None
    """The `max_revealed_bits` that it takes to ask it."""
    records: int | None = None
    """How many records a dataset for lookups has, in all its partitions."""
