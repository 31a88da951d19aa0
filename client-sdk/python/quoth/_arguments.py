"""Checks what callers pass. No message repeats a key, which may be secret."""

import math
import operator
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import SupportsFloat, SupportsIndex, TypeAlias, TypedDict, TypeGuard

from quoth import _native
from quoth.errors import BadInputError

Key: TypeAlias = str | SupportsIndex
"""A whole number stands for its decimal digits."""
Inputs: TypeAlias = Mapping[str, SupportsFloat | Iterable[SupportsFloat]]
"""For each of a circuit's inputs, a number or a vector of them."""

_LONGEST_TIMEOUT = timedelta(days=365).total_seconds()


class SearchOptions(TypedDict, total=False):
    """The keyword arguments of `get`, `get_many` and `intersect`."""

    timeout: float | None
    """The seconds that the whole operation may take, retries included."""
    save: bool
    """Whether the result's `proof.bundle` holds the evidence."""
    region: str | None
    """Where phone numbers without a calling code are from, in place of the client's region."""
    parents: bool
    """Whether each key is a domain or a URL, to be found if its host or a parent is listed."""


class Search:
    """A lookup or an intersection, as the Rust core takes it."""

    def __init__(
        self, dataset: str, given: Iterable[Key], options: SearchOptions, is_intersection: bool
    ) -> None:
        if unknown := options.keys() - SearchOptions.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        self.is_intersection = is_intersection
        self.dataset = text(dataset, "the dataset")
        self.keys = _keys(given)
        self.region = region(options.get("region"))
        self.parents = options.get("parents", False)
        self.save = options.get("save", False)


def normalize(rule: str, key: Key, *, listed: bool = False) -> bytes:
    """What a dataset with this rule, such as `email` or `e164:GB`, stores a key under.

    Clients do this by themselves. With `listed`, the key is read as in a publisher's file,
    which differs only for `sha1` and `ntlm`. A national number is read in the rule's region.
    """
    return _native.normalize(text(rule, "the rule"), _key(key, "the key"), listed)


def bits(count: object) -> int | None:
    """True is refused, since it would be taken for one bit and not for consent to any."""
    if count is None or (type(count) is int and 0 <= count < 2**32):
        return count
    raise BadInputError("max_revealed_bits is a whole number, from 0")


def region(given: object) -> str | None:
    return None if given is None else text(given, "the region")


def _keys(given: Iterable[Key]) -> list[str]:
    if isinstance(given, str | bytes | bytearray) or not _is_iterable(given):
        raise BadInputError(f"give a list of keys, not one {type(given).__name__}")
    return [_key(key, f"key {position}") for position, key in enumerate(given, 1)]


def _key(given: object, what: str) -> str:
    if not isinstance(given, str | bool) and (number := _whole(given)) is not None:
        return str(number)
    return text(given, what)


def evaluations(given: Iterable[Inputs]) -> list[dict[str, list[float]]]:
    if isinstance(given, Mapping) or not _is_iterable(given):
        raise BadInputError(f"give a list of inputs, not one {type(given).__name__}")
    return [_inputs(inputs, f"evaluation {position}") for position, inputs in enumerate(given, 1)]


def _inputs(given: object, what: str) -> dict[str, list[float]]:
    if not isinstance(given, Mapping):
        raise BadInputError(f"{what} must map names to numbers, and is a {type(given).__name__}")
    return {
        text(name, "an input's name"): _numbers(numbers, f"{what}: the input {name}")
        for name, numbers in given.items()
    }


def _numbers(given: object, what: str) -> list[float]:
    """A double holds every whole number and decimal that a circuit takes."""
    numbers = []
    for number in given if _is_iterable(given) else [given]:
        if not isinstance(number, SupportsFloat) or _is_iterable(number):
            raise BadInputError(f"{what} must hold numbers")
        try:
            numbers.append(float(number))
        except OverflowError:
            raise BadInputError(f"{what} is out of range") from None
        except (TypeError, ValueError):
            raise BadInputError(f"{what} must hold numbers") from None
    return numbers


def _whole(given: object) -> int | None:
    # Every NumPy array has the method, and most of them refuse it.
    try:
        return operator.index(given) if isinstance(given, SupportsIndex) else None
    except TypeError:
        return None


def _is_iterable(given: object) -> TypeGuard[Iterable[object]]:
    # An array of no dimensions only claims to be.
    return isinstance(given, Iterable) and getattr(given, "ndim", 1) > 0


def text(given: object, what: str) -> str:
    if not isinstance(given, str):
        raise BadInputError(f"{what} must be a str, not {type(given).__name__}")
    # The encoder's own exception would carry the text.
    if not given.isascii() and any("\ud800" <= character <= "\udfff" for character in given):
        raise BadInputError(f"{what} is not valid Unicode")
    return given


def limit(seconds: float | None) -> timedelta | None:
    if seconds is None:
        return None
    if not isinstance(seconds, int | float) or math.isnan(seconds) or seconds <= 0:
        raise BadInputError("the timeout must be a positive number of seconds, or None")
    return timedelta(seconds=min(seconds, _LONGEST_TIMEOUT))
