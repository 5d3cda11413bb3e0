"""The errors that callers can act on. Each message says what was wrong, and where."""


class WindowKeeperError(Exception):
    """The base of every error that windowkeeper raises on purpose."""


class InputError(WindowKeeperError, ValueError):
    """A message, id, span or file was refused. Nothing of that call was stored."""


class NoConversationError(InputError):
    """A file is empty, or JSON about something else."""


class HistoryConflictError(InputError):
    """A message differs from the one that the ledger has at its position."""


class PolicyError(WindowKeeperError, ValueError):
    """Options that make no policy, reported in the name of the door they came through."""

    def __init__(self, door: str, faults: list[str]) -> None:
        super().__init__(f"{door}: {'; '.join(faults)}")
        self.faults = faults


class NotFoundError(WindowKeeperError, LookupError):
    """The store holds no such conversation, record or path."""


class StoreError(WindowKeeperError):
    """The home or its database cannot be used."""
