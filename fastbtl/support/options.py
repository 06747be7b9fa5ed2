"""Options are declared once, as the fields of a NamedTuple. A function's keywords and a command's flags follow."""

import inspect
import textwrap
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, Union, get_args, get_origin, get_type_hints

Record = TypeVar("Record", bound=tuple)
Function = TypeVar("Function", bound=Callable[..., object])

_PLACEHOLDER = "{options}"
_WIDTH = 100  # of a docstring


@dataclass(frozen=True)
class About:
    """What a field is annotated with to make it an option.

    Attributes
    ----------
    meaning
        A sentence that serves both the docstring and the flag's help.
    more
        What only the docstring adds.
    of_flag
        What only the flag's help adds.
    metavar
        The name of the flag's value.
    flag
        The flag, if it is not spelt like the keyword; False if the command line has none.
    section
        The heading over the flag in the help.
    is_repeatable
        Whether it may be given several times, although its field holds only the first value.
    type_name
        What the docstring calls its type, if users give another than the field holds.
    """

    meaning: str
    more: str = ""
    of_flag: str = ""
    metavar: str = "NAME"
    flag: str | Literal[False] | None = None
    section: str | None = None
    is_repeatable: bool = False
    type_name: str | None = None


class Option(NamedTuple):
    """One keyword. `types` are the alternatives in its annotation, apart from None."""

    name: str
    types: tuple[Any, ...]
    default: object
    about: About

    @property
    def is_repeatable(self) -> bool:
        return self.about.is_repeatable or get_origin(self.types[0]) is tuple

    @property
    def words(self) -> tuple[str, ...]:
        """The words that it can be set to."""
        return tuple(word for kind in self.types if get_origin(kind) is Literal for word in get_args(kind))


@cache
def options_of(record: Any) -> dict[str, Option]:
    """Return the options that a NamedTuple declares, by name."""
    options = {}
    for name, annotation in get_type_hints(record, include_extras=True).items():
        if get_origin(annotation) is Annotated:
            kind, about = get_args(annotation)
            alternatives = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
            types = tuple(each for each in alternatives if each is not NoneType)
            options[name] = Option(name, types, record._field_defaults[name], about)
    return options


def take_options(record: type[Record], keywords: Mapping[str, Any]) -> tuple[Record, dict[str, Any]]:
    """Make a record of the keywords that it declares, and return the others with it."""
    declared = {name: value for name, value in keywords.items() if name in options_of(record)}
    others = {name: value for name, value in keywords.items() if name not in declared}
    return record(**declared), others


def only_options(record: type[Record], keywords: Mapping[str, Any]) -> Record:
    """Make a record of some keywords, and refuse any that it does not declare."""
    refuse_unknown(keywords.keys() - options_of(record).keys())
    return record(**keywords)


def refuse_unknown(keywords: Collection[str]) -> None:
    if keywords:
        raise TypeError(f"unexpected keyword argument {min(keywords)!r}")


def with_options(*records: type, others: str | None = None) -> Callable[[Function], Function]:
    """Show the options of some records as the keywords of a function that takes them with **.

    They go into its signature, and into its docstring at the line "{options}". If it takes further keywords, `others`
    names them.
    """
    options = [option for record in records for option in options_of(record).values()]

    def decorate(function: Function) -> Function:
        *named, keywords = inspect.signature(function).parameters.values()
        parameters = [parameter.replace(annotation=parameter.empty) for parameter in named]
        parameters += [
            inspect.Parameter(each.name, inspect.Parameter.KEYWORD_ONLY, default=each.default) for each in options
        ]
        if others is not None:
            parameters.append(inspect.Parameter(others, keywords.kind))
        function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        entries = "\n".join(line for option in options for line in _docstring_entry(option))
        function.__doc__ = inspect.cleandoc(function.__doc__ or "").replace(_PLACEHOLDER, entries)
        return function

    return decorate


def _docstring_entry(option: Option) -> Iterator[str]:
    about = option.about
    usual = "str or list of str" if option.is_repeatable else " or ".join(map(_type_name, option.types))
    yield f"{option.name} : {about.type_name or usual}, optional"
    yield from textwrap.wrap(f"{about.meaning} {about.more}", _WIDTH, initial_indent="    ", subsequent_indent="    ")


def _type_name(kind: Any) -> str:
    if get_origin(kind) is Literal:
        return "{" + ", ".join(f'"{word}"' for word in get_args(kind)) + "}"
    return str(kind.__name__)
