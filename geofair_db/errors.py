"""The errors that we raise. The command prints their message and exits with their code."""

from geofair_db.option_help import in_python


class GeofairError(Exception):
    """The work could not be done, and nothing was written."""

    exit_code = 2

    @property
    def message(self) -> str:
        """The words as the command prints them. As `str`, the error spells options as Python does."""
        return super().__str__()

    def __str__(self) -> str:
        return in_python(self.message)


class InputError(GeofairError):
    """A source, a name or an option is wrong."""


class StoreError(GeofairError):
    """The database cannot be opened or written."""


class MissingLibraryError(GeofairError):
    """An optional library is not installed, or cannot be loaded."""


class OutOfReachError(GeofairError):
    """A strict re-rank found a target that it could not meet."""

    exit_code = 1
