"""The tables that the user named, and the columns that a query needs of each."""

from dataclasses import dataclass, field

from geofair_db.errors import InputError


@dataclass
class UserTables:
    """`names` has each table as SQL, by its option. `needs` fills up with the columns that are read."""

    names: dict[str, str]
    needs: dict[str, str] = field(default_factory=dict)

    def __contains__(self, option: str) -> bool:
        return option in self.names

    def required(self, option: str, columns: str, why: str) -> str:
        """Return a table's name as SQL, or refuse to go on without it."""
        if option not in self:
            raise InputError(f"{why}. Name their table with --{option}. It has {columns}.")
        self.needs[option] = columns
        return self.names[option]

    def optional(self, option: str, columns: str) -> str | None:
        """Return a table's name as SQL, or None if the user named none."""
        if option in self:
            self.needs[option] = columns
        return self.names.get(option)
