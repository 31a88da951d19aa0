from collections.abc import Callable
from concurrent.futures import Future
from datetime import timedelta
from pathlib import Path
from typing import final

from quoth.results import Answer, Evaluation, VerifiedBundle

VERSION: str

def normalize(rule: str, key: str, listed: bool) -> bytes: ...

@final
class Client:
    def __new__(
        cls, path: Path, key_class: Callable[[], object] | None, reuse_keys: bool | None
    ) -> Client: ...
    def get_many(
        self, dataset: str, keys: list[str], save: bool, limit: timedelta | None
    ) -> Future[list[Answer]]: ...
    def intersect(
        self, dataset: str, items: list[str], save: bool, limit: timedelta | None
    ) -> Future[list[Answer]]: ...
    def eval(
        self, dataset: str, inputs: list[dict[str, list[int]]], save: bool, limit: timedelta | None
    ) -> Future[list[Evaluation]]: ...
    def verify(self, bundle: bytes) -> Future[VerifiedBundle]: ...
    def set_token(self, token: str | None) -> None: ...
    def rotate_keys(self) -> None: ...
