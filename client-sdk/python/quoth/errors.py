"""The three ways in which an operation fails. An absent key is none of them."""


class QuothError(Exception):
    """The base of the three. No message holds a key or a result."""


class BadInputError(QuothError, ValueError):
    """The caller's fault: fix the configuration, the token or the arguments."""


class UnavailableError(QuothError):
    """The log or a server gave no answer in time. Trying again is safe."""


class QuotaSpentError(UnavailableError):
    """A set's quota has no room for these items. The client did not try again."""

    resets_at: int
    """When the server says that the quota resets, in Unix seconds."""

    def __init__(self, message: str, resets_at: int) -> None:
        # Pickling passes the same arguments again.
        super().__init__(message, resets_at)
        self.resets_at = resets_at

    def __str__(self) -> str:
        return str(self.args[0])


class UnverifiedError(QuothError):
    """The log or the server misbehaved. Do not try again, and do not tell the server."""

    bundle: bytes | None = None
    """With `save=True`, the evidence for `quoth replay`, if a node signed a forged reply."""
