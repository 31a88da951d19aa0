"""The blocking and the asynchronous client. Both wait for work that runs outside the GIL."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

from quoth import _arguments, _native
from quoth._arguments import Inputs, Key, Search, SearchOptions
from quoth.errors import BadInputError
from quoth.results import Answer, Dataset, Evaluation, VerifiedBundle

if TYPE_CHECKING:
    from typing_extensions import Unpack

_T = TypeVar("_T")
_Self = TypeVar("_Self", bound="_Base")


class _Base:
    def __init__(self, native: _native.Client, timeout: float | None) -> None:
        self._native = native
        self._default_limit = _arguments.limit(timeout)

    @classmethod
    def from_config(
        cls: type[_Self],
        path: str | os.PathLike[str] | None = None,
        *,
        token: str | None = None,
        timeout: float | None = None,
        pir_engine: Literal["quoth", "seal"] = "quoth",
        reuse_keys: bool | None = None,
        region: str | None = None,
        max_revealed_bits: int | None = None,
    ) -> _Self:
        """Reads a `quoth.toml`. Nothing is contacted yet.

        Args:
            path: By default `$QUOTH_CONFIG`, or else `.quoth/quoth.toml`.
            token: A bearer token for the servers, in place of the file's `token_file`.
            timeout: The seconds that an operation may take, unless it is given its own.
            pir_engine: With `seal`, Microsoft SEAL holds the secret key of `get` and `get_many`.
            reuse_keys: Whether to keep keys for each dataset, in place of the file's setting. That
                saves an upload, and lets the server link the lookups.
            region: Where the caller's phone numbers are from, such as `US`, in place of the file's
                setting. Without one, a number that has no calling code is invalid.
            max_revealed_bits: How many bits of each key's hash a server may learn, in place of the
                file's setting. With 0, a dataset that has partitions is refused.
        """
        if not isinstance(reuse_keys, bool | None):
            raise BadInputError(f"reuse_keys is True or False, not a {type(reuse_keys).__name__}")
        if path is None:
            path = os.environ.get("QUOTH_CONFIG") or ".quoth/quoth.toml"
        # Absolute, since the program may change its folder later.
        path, region = Path(path).absolute(), _arguments.region(region)
        bits = _arguments.bits(max_revealed_bits)
        native = _native.Client(path, _key_class(pir_engine), reuse_keys, region, bits)
        client = cls(native, timeout)
        client.set_token(token)
        return client

    def set_token(self, token: str | None) -> None:
        """Sends this bearer token from now on. With None, `token_file` counts again."""
        self._native.set_token(None if token is None else _arguments.text(token, "the token"))

    def rotate_keys(self) -> None:
        """Under `reuse_keys`, forgets the keys, and resumes any dataset that a forgery stopped."""
        self._native.rotate_keys()

    def _search(
        self,
        dataset: str,
        keys: Iterable[Key],
        options: SearchOptions,
        *,
        is_intersection: bool = False,
    ) -> Future[list[Answer]]:
        search = Search(dataset, keys, options, is_intersection)
        return self._native.search(search, self._limit(options.get("timeout")))

    def _eval_many(
        self, dataset: str, inputs: Iterable[Inputs], save: bool, timeout: float | None
    ) -> Future[list[Evaluation]]:
        name, limit = _arguments.text(dataset, "the dataset"), self._limit(timeout)
        return self._native.eval(name, _arguments.evaluations(inputs), save, limit)

    def _verify(self, bundle: bytes) -> Future[VerifiedBundle]:
        if not isinstance(bundle, bytes | bytearray | memoryview):
            raise BadInputError(f"give the bundle's bytes, not a {type(bundle).__name__}")
        return self._native.verify(bytes(bundle))

    def _limit(self, timeout: float | None) -> timedelta | None:
        return self._default_limit if timeout is None else _arguments.limit(timeout)


class Client(_Base):
    """A client of one deployment. Share it between threads: it keeps the log between calls.

    `timeout` is the seconds that a whole operation may take, retries included. With `save`, the
    result's `proof.bundle` holds the evidence. Lookups and intersections take `SearchOptions`.
    """

    def get(self, dataset: str, key: Key, **options: Unpack[SearchOptions]) -> Answer:
        """Looks up one key, and raises `BadInputError` if that is invalid.

        The keys of an index dataset are numbers from 0.
        """
        return _only(self.get_many(dataset, [key], **options))

    def get_many(
        self, dataset: str, keys: Iterable[Key], **options: Unpack[SearchOptions]
    ) -> list[Answer]:
        """Gives an answer for each key, in order. The server sees how many there are."""
        return _wait(self._search(dataset, keys, options))

    def intersect(
        self, dataset: str, items: Iterable[Key], **options: Unpack[SearchOptions]
    ) -> list[Answer]:
        """Says of each item, in order, whether a set holds it. The server sees how many."""
        return _wait(self._search(dataset, items, options, is_intersection=True))

    def datasets(self, *, timeout: float | None = None) -> list[Dataset]:
        """Every dataset in the verified log, with its kind and its rule for keys."""
        return _wait(self._native.datasets(self._limit(timeout)))

    def eval(
        self, dataset: str, inputs: Inputs, *, timeout: float | None = None, save: bool = False
    ) -> Evaluation:
        """Evaluates a circuit once. The server sees neither inputs nor outputs."""
        return _wait(self._eval_many(dataset, [inputs], save, timeout))[0]

    def eval_many(
        self,
        dataset: str,
        inputs: Iterable[Inputs],
        *,
        timeout: float | None = None,
        save: bool = False,
    ) -> list[Evaluation]:
        """Evaluates it for each set of inputs, in order. Many of them share one query."""
        return _wait(self._eval_many(dataset, inputs, save, timeout))

    def verify(self, bundle: bytes) -> VerifiedBundle:
        """Checks a saved bundle under this client's trust and policy, with no network."""
        return _wait(self._verify(bundle))


class AsyncClient(_Base):
    """`Client` for asyncio. Cancelling a task stops its operation."""

    async def get(self, dataset: str, key: Key, **options: Unpack[SearchOptions]) -> Answer:
        """See `Client.get`."""
        return _only(await self.get_many(dataset, [key], **options))

    async def get_many(
        self, dataset: str, keys: Iterable[Key], **options: Unpack[SearchOptions]
    ) -> list[Answer]:
        """See `Client.get_many`."""
        return await asyncio.wrap_future(self._search(dataset, keys, options))

    async def intersect(
        self, dataset: str, items: Iterable[Key], **options: Unpack[SearchOptions]
    ) -> list[Answer]:
        """See `Client.intersect`."""
        return await asyncio.wrap_future(
            self._search(dataset, items, options, is_intersection=True)
        )

    async def datasets(self, *, timeout: float | None = None) -> list[Dataset]:
        """See `Client.datasets`."""
        return await asyncio.wrap_future(self._native.datasets(self._limit(timeout)))

    async def eval(
        self, dataset: str, inputs: Inputs, *, timeout: float | None = None, save: bool = False
    ) -> Evaluation:
        """See `Client.eval`."""
        return (await self.eval_many(dataset, [inputs], timeout=timeout, save=save))[0]

    async def eval_many(
        self,
        dataset: str,
        inputs: Iterable[Inputs],
        *,
        timeout: float | None = None,
        save: bool = False,
    ) -> list[Evaluation]:
        """See `Client.eval_many`."""
        return await asyncio.wrap_future(self._eval_many(dataset, inputs, save, timeout))

    async def verify(self, bundle: bytes) -> VerifiedBundle:
        """See `Client.verify`."""
        return await asyncio.wrap_future(self._verify(bundle))


def _only(answers: list[Answer]) -> Answer:
    if answers[0].cause is not None:
        raise BadInputError(f"key 1: {answers[0].cause}")
    return answers[0]


def _wait(future: Future[_T]) -> _T:
    try:
        return future.result()
    finally:
        # Stops the work after Ctrl-C.
        future.cancel()


def _key_class(engine: str) -> Callable[[], object] | None:
    if engine == "quoth":
        return None
    if engine != "seal":
        raise BadInputError(f"pir_engine is 'quoth' or 'seal', not {engine!r}")
    try:
        from quoth._seal import SecretKey
    except ImportError as error:
        raise BadInputError("pir_engine='seal' needs this package's extra `seal`") from error
    return SecretKey
