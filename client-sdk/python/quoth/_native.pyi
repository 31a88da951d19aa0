from collections.abc import Callable
from concurrent.futures import Future
from datetime import timedelta
from pathlib import Path
from typing import final

from quoth._arguments import Search
from quoth.results import Answer, Dataset, Evaluation, VerifiedBundle

VERSION: str

def normalize(rule: str, key: str, listed: bool) -> bytes: ...

@final
class Client:
    def __new__(
        cls,
        path: Path,
        key_class: Callable[[], object] | None,
        reuse_keys: bool | None,
        region: str | None,
        max_revealed_bits: int | None,
    ) -> Client: ...
    def search(self, search: Search, limit: timedelta | None) -> Future[list[Answer]]: ...
    def datasets(self, limit: timedelta | None) -> Future[list[Dataset]]: ...
    def eval(
        self,
        dataset: str,
        inputs: list[dict[str, list[float]]],
        save: bool,
        limit: timedelta | None,
    ) -> Future[list[Evaluation]]: ...
    def verify(self, bundle: bytes) -> Future[VerifiedBundle]: ...
    def set_token(self, token: str | None) -> None: ...
    def rotate_keys(self) -> None: ...
