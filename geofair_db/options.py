"""Read a verb's options from its signature, and add what they mean to its docstring."""

import inspect
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from geofair_db import option_help

Function = TypeVar("Function", bound=Callable[..., Any])
REQUIRED = inspect.Parameter.empty


@dataclass(frozen=True)
class Option:
    """`types` are the members of its annotation's union. `meaning` ends with the default, if there is one."""

    name: str
    meaning: str
    types: tuple[Any, ...]
    default: Any
    positional: bool

    @property
    def choices(self) -> tuple[Any, ...]:
        """The values that it may have, if those are few."""
        return next((get_args(kind) for kind in self.types if get_origin(kind) is Literal), ())

    @property
    def repeats(self) -> bool:
        """Whether it takes one value or several."""
        lists = [kind for kind in self.types if get_origin(kind) in (Iterable, Sequence)]
        return any(get_args(kind)[0] in self.types for kind in lists)


def options_of(verb: Callable[..., Any]) -> Iterator[Option]:
    """Yield a verb's options. Of those that it takes through `**`, only the ones that option_help.py has."""
    for given in inspect.signature(verb).parameters.values():
        positional = given.kind is given.POSITIONAL_OR_KEYWORD
        if given.kind is given.VAR_KEYWORD:
            for name, (kind, default) in _further(given.annotation).items():
                if option_help.meaning(verb.__name__, name):
                    yield _option(verb, name, kind, default, positional)
        elif given.kind is not given.VAR_POSITIONAL and given.name not in ("store", "self"):
            yield _option(verb, given.name, given.annotation, given.default, positional)


def explained(verb: Function, like: Callable[..., Any] | None = None) -> Function:
    """List the options at the end of the docstring, for `help`. They may be `like` another's."""
    lines = [
        textwrap.fill(f"{each.name}: {each.meaning}", 100, initial_indent=" " * 4, subsequent_indent=" " * 8)
        for each in options_of(like or verb)
    ]
    verb.__doc__ = "\n".join([inspect.getdoc(verb) or "", *(["", "Args:", *lines] if lines else [])])
    return verb


def _further(annotation: Any) -> dict[str, tuple[Any, Any]]:
    """Return the types and defaults of `**` options, from `Annotated[..., these]` or a TypedDict."""
    if get_origin(annotation) is Annotated:
        return get_args(annotation)[1]
    return {name: (kind, None) for name, kind in get_args(annotation)[0].__annotations__.items()}


def _option(verb: Callable[..., Any], name: str, kind: Any, default: Any, positional: bool) -> Option:
    meaning = option_help.meaning(verb.__name__, name)
    assert meaning, f"option_help.py lacks {verb.__name__}.{name}"
    if default is not REQUIRED and not isinstance(default, bool | NoneType):
        meaning += f" (default: {default})"
    types = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
    return Option(name, meaning, types, default, positional)
