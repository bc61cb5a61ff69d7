"""Word a verb's result as the command prints it."""

from typing import Any

# The verbs that take --format.
FORMATS: dict[str, tuple[str, ...]] = dict.fromkeys(("measure", "frontier", "runs"), ("table", "json", "csv"))
FORMATS |= {"compare": ("table", "json", "csv", "latex"), "gate": ("table", "json")}


def shown(result: Any, style: str) -> str:
    """Return the result as a table or in words, or as JSON, CSV or LaTeX."""
    if style == "latex":
        from geofair_db.report.compare_tables import to_latex

        return to_latex(result)
    if not hasattr(result, "in_words"):
        return result.to_json() if style == "json" else str(result)
    if style == "json":
        return result.write_json()
    if style == "csv":
        import polars.selectors as cs

        # An apostrophe keeps a spreadsheet from running a name as a formula.
        safe = cs.string().str.replace(r"^[=+\-@\t\r]", "'$0").str.replace_all(r"[\p{Cc}--[\t\n]]", "\ufffd")
        return result.with_columns(safe).write_csv().removesuffix("\n")
    return result.in_words()
