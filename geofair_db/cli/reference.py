"""List the commands, options and views in the reference: python -m geofair_db.cli.reference FILE"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from geofair_db.cli.help_text import JOBS
from geofair_db.cli.parser import arguments, summary_of, synopsis
from geofair_db.store.sqltext import statements
from geofair_db.store.store import Store
from geofair_db.verbs import VERBS

GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
ONE_ROW_PER = re.compile(r"-- One row per ([^.:]*?)(?:[.:]|, with )")
LOADERS = [verb for verb in VERBS if verb.startswith("load_")]


def filled(page: str) -> str:
    """Return the page with each of its generated parts made afresh."""
    writers = {"commands": _commands, "options": _options, "views": _views}

    def rewritten(part: re.Match[str]) -> str:
        opening, name, closing = part.groups()
        return "\n".join([opening, *writers[name](), "", closing])

    return GENERATED.sub(rewritten, page)


def _commands() -> Iterator[str]:
    """Yield the table of commands, by job. The options that all loaders take are listed once, below it."""
    shared = _shared_by_loaders()
    yield "| Command | What it does | Options |"
    yield "|---|---|---|"
    for job, verbs in JOBS.items():
        yield f"| **{job}** | | |"
        for verb in verbs:
            options = [
                f"**`{flag}`**" if settings.get("required") else f"`{flag}`"
                for flag, settings in _flags(verb).items()
                if not (verb in LOADERS and flag in shared)
            ]
            yield f"| `{synopsis(verb)}` | {summary_of(verb)} | {' '.join(options)} |"
    yield f"\nBold options are required. Every loader also takes {_as_code(shared)}."


def _flags(verb: str) -> dict[str, dict[str, Any]]:
    return {name: settings for name, settings in arguments(verb).items() if name.startswith("-")}


def _shared_by_loaders() -> list[str]:
    first, *others = map(_flags, LOADERS)
    return [flag for flag in first if all(flag in other for other in others)]


def _as_code(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _options() -> Iterator[str]:
    """Yield the table of options. Those that only ever name a column are listed once, below it."""
    columns = []
    yield "| Option | Meaning |"
    yield "|---|---|"
    for flag, verbs_by_meaning in sorted(_meanings().items()):
        usual, *others = sorted(verbs_by_meaning, key=lambda text: -len(verbs_by_meaning[text]))
        if usual.startswith("the column") and not others:
            columns.append(flag)
            continue
        sentences = [usual[0].upper() + usual[1:]]
        sentences += [f"In {_as_code(verbs_by_meaning[text])}: {text}" for text in others]
        yield f"| `{flag}` | {'.<br>'.join(sentences)} |"
    yield f"\nThese options choose a source column, by name or by position from 1: {_as_code(columns)}."


def _meanings() -> dict[str, dict[str, list[str]]]:
    """Return, for each flag, each of its meanings in Markdown with the commands in which it has that one."""
    meanings: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for verb in VERBS:
        for flag, settings in _flags(verb).items():
            text = settings["help"].replace("%%", "%").removesuffix(": a name, or a position from 1")
            text = text.replace("|", r"\|").replace("*", r"\*")
            meanings[flag][text].append(verb.replace("_", "-"))
    return meanings


def _views() -> Iterator[str]:
    """Yield the table of public tables and views, each with the opening of its comment."""
    yield "| Name | One row per | Columns |"
    yield "|---|---|---|"
    with Store(":memory:", "main") as store, store.writing(create=True):
        for name, statement in sorted(statements("schema", "views").items()):
            if name.startswith("geofair_"):
                continue
            unwrapped = statement.replace("\n--", "")
            row = ONE_ROW_PER.findall(unwrapped)[0]
            columns = store.con.sql(f"from {name}").columns
            yield f"| `{name}` | {row} | {', '.join(columns)} |"


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(filled(path.read_text(encoding="utf-8")), encoding="utf-8")
