"""Print a frame as a table, JSON or CSV."""

from collections.abc import Callable

import polars as pl
import polars.selectors as cs

from geofair_db.text import table


def formatted(as_table: Callable[[pl.DataFrame], str] = table) -> Callable[..., str]:
    """Return a `show` for a verb that returns a frame and takes `--format`."""

    def show(frame: pl.DataFrame, style: str = "table") -> str:
        if style == "json":
            return frame.write_json()
        if style == "csv":
            # An apostrophe keeps a spreadsheet from running a name as a formula.
            safe = (
                cs.string().str.replace(r"^[=+\-@\t\r]", "'$0").str.replace_all(r"[\p{Cc}--[\t\n]]", "\ufffd")
            )
            return frame.with_columns(safe).write_csv().removesuffix("\n")
        return as_table(frame)

    return show
