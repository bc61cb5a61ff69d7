"""Word a verb's result as the command prints it."""

from typing import Any

# The verbs that take --format.
FORMATS = {
    "measure": ("table", "json", "csv"),
    "frontier": ("table", "json", "csv"),
    "runs": ("table", "json", "csv"),
    "compare": ("table", "json", "csv", "latex"),
    "gate": ("table", "json"),
}


def formatted(result: Any, style: str) -> str:
    """Return the result as a table or in words, or as JSON, CSV or LaTeX."""
    if style == "latex":
        from geofair_db.report.paper_tables import to_latex

        return to_latex(result)
    # Asking for the class, ResultFrame, would import Polars for the verbs that do without it.
    is_frame = hasattr(result, "in_words")
    if not is_frame:
        return result.to_json() if style == "json" else str(result)
    if style == "json":
        return result.write_json()
    if style == "csv":
        return _csv(result)
    return result.in_words()


def _csv(frame: Any) -> str:
    """Return CSV in which no name can run as a formula in a spreadsheet, or steer a terminal."""
    import polars.selectors as cs

    without_formulas = cs.string().str.replace(r"^[=+\-@\t\r]", "'$0")
    without_controls = without_formulas.str.replace_all(r"[\p{Cc}--[\t\n]]", "\ufffd")
    return frame.with_columns(without_controls).write_csv().removesuffix("\n")
