"""The errors that we raise. The command prints their message and exits with their code."""

from geofair_db.option_help import in_python


class GeofairError(Exception):
    """The work could not be done.

    `nothing_written` is set by `verbs.call`, if a verb that writes failed before it had changed anything.
    The message then says so. The code that raises an error cannot know, and so never says it.
    """

    exit_code = 2
    nothing_written = False

    @property
    def reason(self) -> str:
        """The words that the error was raised with. Use these to quote it inside another message."""
        return super().__str__()

    @property
    def message(self) -> str:
        """The words as the command prints them. As `str`, the error spells options as Python does."""
        if not self.nothing_written:
            return self.reason
        # After a list, or a query that the user may copy, the sentence takes a line of its own.
        is_prose = "\n" not in self.reason and self.reason.endswith((".", "?"))
        separator = " " if is_prose else "\n"
        return f"{self.reason}{separator}Nothing was written."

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
