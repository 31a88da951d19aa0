"""Private lookups and set intersections, verified before they are decrypted.

client = quoth.Client.from_config(".quoth/quoth.toml")
print(client.get("vendors", "B827EB").value)
"""

from quoth import _native
from quoth._arguments import normalize
from quoth._client import AsyncClient, Client
from quoth.errors import (
    BadInputError,
    QuotaSpentError,
    QuothError,
    UnavailableError,
    UnverifiedError,
)
from quoth.results import Answer, Evaluation, Level, Proof, Receipt, Status, Value, VerifiedBundle

__version__ = _native.VERSION

__all__ = [
    "Answer",
    "AsyncClient",
    "BadInputError",
    "Client",
    "Evaluation",
    "Level",
    "Proof",
    "QuotaSpentError",
    "QuothError",
    "Receipt",
    "Status",
    "UnavailableError",
    "UnverifiedError",
    "Value",
    "VerifiedBundle",
    "normalize",
]
