"""List the commands, options and views in the reference: python -m geofair_db.cli.reference FILE"""

import inspect
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from geofair_db.cli.parser import arguments, verb_named
from geofair_db.store.sqltext import statements
from geofair_db.store.store import Store
from geofair_db.verbs import VERBS

GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def filled(page: str) -> str:
    """Return the page with each of its generated parts made afresh."""
    parts = {"commands": _commands, "options": _options, "views": _views}
    return GENERATED.sub(lambda part: "\n".join([part[1], *parts[part[2]](), "", part[3]]), page)


def _commands() -> Iterator[str]:
    shared = _shared_by_loaders()
    yield from ("| Command | Does | Options |", "|---|---|---|")
    for verb in VERBS:
        given = {
            flag: settings
            for flag, settings in arguments(verb).items()
            if flag not in shared or "load" not in verb
        }
        usage = [
            f"[{flag.upper()}]"
            if settings.get("nargs") == "?"
            else flag.upper() + "..." * bool(settings["nargs"])
            for flag, settings in arguments(verb).items()
            if flag[0] != "-"
        ]
        options = [
            f"**`{flag}`**" if given[flag].get("required") else f"`{flag}`"
            for flag in given
            if flag[0] == "-"
        ]
        summary = (inspect.getdoc(verb_named(verb)) or "").partition("\n")[0]
        yield f"| `{' '.join([verb.replace('_', '-'), 'DB', *usage])}` | {summary} | {' '.join(options)} |"
    yield f"\nBold options are required. Every loader also takes {' '.join(f'`{flag}`' for flag in shared)}."


def _shared_by_loaders() -> list[str]:
    first, *others = (arguments(verb) for verb in VERBS if verb.startswith("load_"))
    return [flag for flag in first if flag[0] == "-" and all(flag in other for other in others)]


def _options() -> Iterator[str]:
    meanings: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for verb in VERBS:
        for flag, settings in arguments(verb).items():
            if flag[0] == "-":
                text = settings["help"].replace("%%", "%").replace("|", r"\|").replace("*", r"\*")
                meanings[flag][text.removesuffix(": a name, or a position from 1")].append(
                    verb.replace("_", "-")
                )
    columns = [
        flag for flag, texts in meanings.items() if any(text.startswith("the column") for text in texts)
    ]
    yield from ("| Option | Meaning |", "|---|---|")
    for flag, texts in sorted(meanings.items()):
        usual, *others = sorted(texts, key=lambda text: -len(texts[text]))
        if others or flag not in columns:
            exceptions = [f"In {', '.join(texts[text])}: {text}" for text in others]
            yield f"| `{flag}` | {'. '.join([usual[0].upper() + usual[1:], *exceptions])} |"
    plain = " ".join(f"`{flag}`" for flag in sorted(columns) if len(meanings[flag]) == 1)
    yield f"\nThese name a column of the source, or give its position from 1: {plain}."


def _views() -> Iterator[str]:
    yield from ("| Name | One row per | Columns |", "|---|---|---|")
    with Store(":memory:", "main") as store, store.writing(create=True):
        for name, statement in sorted(statements("schema", "views").items()):
            if not name.startswith("geofair_"):
                row = re.findall(r"-- One row per ([^.:]*?)(?:[.:]|, with )", statement.replace("\n--", ""))[
                    0
                ]
                yield f"| `{name}` | {row} | {', '.join(store.con.sql(f'from {name}').columns)} |"


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(filled(path.read_text(encoding="utf-8")), encoding="utf-8")
