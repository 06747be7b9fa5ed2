"""Turn declared options into a command's flags."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import wraps
from typing import Annotated, Any, NamedTuple

import typer

from fastbtl.support.options import Option, options_of
from fastbtl.support.wording import using_flags


def flag(section: str | None, meaning: str, *names: str, metavar: str, **settings: Any) -> Any:
    return typer.Option(*names, help=meaning, metavar=metavar, rich_help_panel=section, show_default=False, **settings)


def switch(section: str | None, name: str, meaning: str, **settings: Any) -> Any:
    return flag(section, meaning, name, metavar="", **settings)


class Group(NamedTuple):
    """Flags that several commands share.

    They are the options that a `record` declares, if there is one, and then the keyword-only parameters of `build`.
    That makes the group's value from them, and is given the record's options as one mapping.
    """

    build: Callable[..., object]
    record: type | None = None
    section: str | None = None

    @property
    def declared(self) -> list[Option]:
        options = {} if self.record is None else options_of(self.record)
        return [option for option in options.values() if option.about.flag is not False]

    @property
    def own(self) -> list[inspect.Parameter]:
        parameters = inspect.signature(self.build).parameters.values()
        return [parameter for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]

    def parameters(self) -> Iterator[inspect.Parameter]:
        yield from (_parameter(option, self.section) for option in self.declared)
        yield from self.own

    def take_from(self, given: dict[str, Any]) -> object:
        """Take the values of its flags out of those given to a command, and build the group's."""
        own = {parameter.name: given.pop(parameter.name) for parameter in self.own}
        if self.record is None:
            return self.build(**own)
        return self.build({option.name: _value(option, given.pop(option.name)) for option in self.declared}, **own)


def _parameter(option: Option, section: str | None) -> inspect.Parameter:
    about = option.about
    name = about.flag or "--" + option.name.replace("_", "-")
    section = about.section or section
    if option.types == (bool,):
        annotation: Any = Annotated[bool, switch(section, name, about.meaning)]
        return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=False, annotation=annotation)
    annotation = Annotated[_type_of_flag(option) | None, flag(section, _help(option), name, metavar=about.metavar)]
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _type_of_flag(option: Option) -> Any:
    if option.is_repeatable:
        return list[str]
    return option.types[0] if option.types in ((int,), (float,)) else str


def _help(option: Option) -> str:
    sentences = [option.about.meaning, option.about.of_flag]
    if option.words:
        choices = ["a number", *option.words] if float in option.types else option.words
        sentences.append(f"One of: {', '.join(choices)}.")
    if option.default:
        sentences.append(f"By default {option.default}.")
    if option.is_repeatable:
        sentences.append("Repeatable.")
    return " ".join(filter(None, sentences))


def _value(option: Option, given: Any) -> object:
    """Turn what a flag was given into the keyword's value. A switch reverses its default."""
    if option.types == (bool,):
        return given != option.default
    if given is None:
        return option.default
    if float not in option.types:
        return given
    try:
        return float(given)
    except ValueError:  # it is a word, which the record checks
        return given


def with_groups(groups: Mapping[type, Group]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Replace each parameter whose type has a group by that group's flags, and have messages name the flags."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        parameters = [inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=typer.Context)]
        used = {}
        for name, parameter in inspect.signature(command).parameters.items():
            if isinstance(parameter.annotation, type) and parameter.annotation in groups:
                used[name] = groups[parameter.annotation]
                parameters += used[name].parameters()
            else:
                parameters.append(parameter.replace(kind=parameter.KEYWORD_ONLY))

        @wraps(command)
        def run(context: typer.Context, **given: object) -> None:
            with using_flags({each.name: max(each.opts, key=len) for each in context.command.params if each.name}):
                built = {name: group.take_from(given) for name, group in used.items()}
                command(**built, **given)

        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate
