"""The three ways in which an operation fails. An absent key is none of them."""


class QuothError(Exception):
    """The base of the three. No message holds a key or a result."""


class BadInputError(QuothError, ValueError):
    """The caller's fault: fix the configuration, the token or the arguments."""


class UnavailableError(QuothError):
    """The log or a server gave no answer in time. Trying again is safe."""


class UnverifiedError(QuothError):
    """The log or the server misbehaved. Do not try again, and do not tell the server."""

    bundle: bytes | None = None
    """With `save=True`, the evidence for `quoth replay`, if a node signed a forged reply."""
