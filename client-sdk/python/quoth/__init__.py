"""Private lookups and set intersections, verified before they are decrypted.

client = quoth.Client.from_config(".quoth/quoth.toml")
print(client.get("vendors", "B827EB").value)
"""

from quoth import _native
from quoth._arguments import SearchOptions, normalize
from quoth._client import AsyncClient, Client
from quoth.errors import (
    BadInputError,
    QuotaSpentError,
    QuothError,
    UnavailableError,
    UnverifiedError,
)
from quoth.results import (
    Answer,
    Dataset,
    Evaluation,
    Kind,
    Level,
    Proof,
    Receipt,
    Status,
    Value,
    VerifiedBundle,
)

__version__ = _native.VERSION

__all__ = [
    "Answer",
    "AsyncClient",
    "BadInputError",
    "Client",
    "Dataset",
    "Evaluation",
    "Kind",
    "Level",
    "Proof",
    "QuotaSpentError",
    "QuothError",
    "Receipt",
    "SearchOptions",
    "Status",
    "UnavailableError",
    "UnverifiedError",
    "Value",
    "VerifiedBundle",
    "normalize",
]
