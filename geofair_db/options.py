"""Read a verb's options from its signature, for the parser, for Python's `help` and for the reference."""

import difflib
import inspect
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import wraps
from inspect import Parameter
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, ParamSpec, TypeVar, Union, cast, get_args, get_origin

from geofair_db import option_help

Function = TypeVar("Function", bound=Callable[..., Any])
Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")
REQUIRED = Parameter.empty
HELP_WIDTH = 100
# Below this, a keyword is no slip for another: "test" would suggest "timestamp".
LEAST_LIKENESS = 0.7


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
        return choices_in(self.types)

    @property
    def repeats(self) -> bool:
        """Whether it takes one value or several, as `str | Sequence[str]` does."""
        sequences = [member for member in self.types if get_origin(member) in (Iterable, Sequence)]
        return any(get_args(sequence)[0] in self.types for sequence in sequences)


def members_of(annotation: Any) -> tuple[Any, ...]:
    """Return the members of a union, or any other annotation alone."""
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


def choices_in(types: Iterable[Any]) -> tuple[Any, ...]:
    """Return the values of the `Literal` among some types, if there is one."""
    return next((get_args(member) for member in types if get_origin(member) is Literal), ())


def options_of(verb: Callable[..., Any]) -> Iterator[Option]:
    """Yield a verb's options. Of those that it takes through `**`, only the ones that option_help.py has."""
    for parameter in inspect.signature(verb).parameters.values():
        if parameter.kind is Parameter.VAR_KEYWORD:
            for keyword in _keywords_behind(parameter):
                if option_help.meaning(verb.__name__, keyword.name):
                    yield _option(verb, keyword)
        elif parameter.kind is not Parameter.VAR_POSITIONAL and parameter.name not in ("store", "self"):
            yield _option(verb, parameter)


def explained(verb: Function) -> Function:
    """List the options at the end of the docstring, for `help`."""
    lines = [inspect.getdoc(verb) or ""]
    options = list(options_of(verb))
    if options:
        lines += ["", "Args:"]
    lines += [_help_line(option.name, option.meaning) for option in options]
    verb.__doc__ = "\n".join(lines)
    return verb


def _help_line(name: str, meaning: str) -> str:
    return textwrap.fill(f"{name}: {meaning}", HELP_WIDTH, initial_indent=" " * 4, subsequent_indent=" " * 8)


def with_unpacked_options(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Make a function that ends in `**options: Unpack[SomeTypedDict]` act as if it spelled those out.

    Editors and mypy read the TypedDict by themselves. This lists its keys in the signature that `help` and
    notebooks show, after the positional parameters, and refuses any other keyword.
    """
    signature = inspect.signature(function)
    *named, unpacked = signature.parameters.values()
    positional = [parameter for parameter in named if parameter.kind is not Parameter.KEYWORD_ONLY]
    keywords = [parameter for parameter in named if parameter.kind is Parameter.KEYWORD_ONLY]
    parameters = [*positional, *_keywords_behind(unpacked), *keywords]
    return _with_signature(function, signature.replace(parameters=parameters))


def with_options_of(
    model: Callable[Arguments, Any],
) -> Callable[[Callable[..., Returned]], Callable[Arguments, Returned]]:
    """Give the parameters of `model` to a function that passes all its arguments on to it."""

    def decorate(function: Callable[..., Returned]) -> Callable[Arguments, Returned]:
        returns = inspect.signature(function).return_annotation
        return _with_signature(function, inspect.signature(model).replace(return_annotation=returns))

    return decorate


def with_short_signature(*, folded: type) -> Callable[[Function], Function]:
    """Do as `explained` and `with_unpacked_options` do, but with a signature that is short enough to read.

    It has no types, and `**table_options` stands for the keys of the TypedDict `folded`.
    """

    def decorate(function: Function) -> Function:
        *positional, unpacked = inspect.signature(function).parameters.values()
        keywords = _keywords_behind(unpacked)
        shown = [
            *positional,
            *(keyword for keyword in keywords if keyword.name not in folded.__annotations__),
        ]
        shown = [each.replace(default=False) if each.annotation is bool else each for each in shown]
        parameters = [each.replace(annotation=Parameter.empty) for each in shown]
        parameters.append(Parameter("table_options", Parameter.VAR_KEYWORD))

        lines = [inspect.getdoc(function) or "", "", "Args:"]
        lines += [_help_line(each.name, option_help.meaning_in_one_call(each.name)) for each in shown]
        names = ", ".join(folded.__annotations__)
        lines.append(_help_line("table_options", f"{option_help.TABLE_OPTIONS}: {names}"))
        function.__doc__ = "\n".join(lines)
        return cast(
            Function, _with_signature(function, inspect.Signature(parameters), folded.__annotations__)
        )

    return decorate


def _with_signature(
    function: Callable[..., Returned], signature: inspect.Signature, unlisted: Iterable[str] = ()
) -> Callable[..., Returned]:
    """Return the function with this signature. It refuses a keyword that is neither there nor `unlisted`."""
    listed = [each.name for each in signature.parameters.values() if each.kind is not Parameter.VAR_KEYWORD]
    known = [*listed, *unlisted]

    @wraps(function)
    def checked(*arguments: Any, **options: Any) -> Returned:
        for name in options:
            if name not in known:
                similar = difflib.get_close_matches(name, known, n=1, cutoff=LEAST_LIKENESS)
                hint = f". Did you mean {similar[0]!r}?" if similar else ""
                raise TypeError(f"{function.__name__}() got an unexpected keyword argument {name!r}{hint}")
        return function(*arguments, **options)

    vars(checked)["__signature__"] = signature
    return checked


def _keywords_behind(parameter: Parameter) -> list[Parameter]:
    """Return the options that a `**` parameter stands for.

    Its annotation is `Unpack[SomeTypedDict]`, or `Annotated[..., {name: (type, default)}]`.
    """
    if get_origin(parameter.annotation) is Annotated:
        declared = get_args(parameter.annotation)[1]
    else:
        (typed_dict,) = get_args(parameter.annotation)
        declared = {name: (annotation, None) for name, annotation in typed_dict.__annotations__.items()}
    return [
        Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
        for name, (annotation, default) in declared.items()
    ]


def _option(verb: Callable[..., Any], parameter: Parameter) -> Option:
    meaning = option_help.meaning(verb.__name__, parameter.name)
    assert meaning, f"Say in option_help.py what the option {parameter.name!r} of {verb.__name__} means."
    if parameter.default is not REQUIRED and not isinstance(parameter.default, bool | NoneType):
        meaning += f" (default: {parameter.default})"
    return Option(
        name=parameter.name,
        meaning=meaning,
        types=members_of(parameter.annotation),
        default=parameter.default,
        positional=parameter.kind is Parameter.POSITIONAL_OR_KEYWORD,
    )
