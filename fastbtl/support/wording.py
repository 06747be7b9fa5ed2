"""Name options as the user's interface spells them: keywords in Python, and flags on the command line."""

import json
import shlex
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

Flags = Mapping[str, str] | None

_flags: ContextVar[Flags] = ContextVar("fastbtl_flags", default=None)
_tunable: ContextVar[tuple[str, ...]] = ContextVar("fastbtl_tunable", default=())


def current_flags() -> Flags:
    """Return the flags of the command under way, or None in a call from Python."""
    return _flags.get()


@contextmanager
def using_flags(flags: Flags) -> Iterator[None]:
    """Speak to a command that has these flags, by keyword; with None, to a Python caller."""
    token = _flags.set(flags)
    try:
        yield
    finally:
        _flags.reset(token)


@contextmanager
def offering(*keywords: str) -> Iterator[None]:
    """Declare the keywords of the public call under way, for code that several such calls share."""
    token = _tunable.set(keywords)
    try:
        yield
    finally:
        _tunable.reset(token)


def option(keyword: str, value: object = None) -> str:
    """Spell an option as `date_format` or `--date-format`; with a value, as `method="mle"` or `--method mle`."""
    flags = _flags.get()
    if flags is None:
        literal = json.dumps(value, ensure_ascii=False) if isinstance(value, str) else value
        return keyword if value is None else f"{keyword}={literal}"
    flag = flags.get(keyword, "--" + keyword.replace("_", "-"))
    return flag if value is None or isinstance(value, bool) else f"{flag} {shlex.quote(str(value))}"


def spelled(**keywords: object) -> str:
    """Spell several options and their values, ready to be pasted into a call or a shell."""
    separator = by_interface(", ", " ")
    return separator.join(option(name, value) for name, value in keywords.items())


def retried(**keywords: object) -> str:
    """Spell the options to add to a call, or the whole command that was run, with them added."""
    added = spelled(**keywords)
    command = shlex.join(["fastbtl", *sys.argv[1:]])
    return by_interface(added, f"{command} {added}")


def by_interface(python: str, command: str) -> str:
    """Choose the wording for the interface that is in use."""
    return python if _flags.get() is None else command


def advice(*always: str, **by_keyword: str) -> str:
    """List the remedies open to this user, to end a message. Each by keyword has {} where the option's name goes."""
    flags = _flags.get()
    offered = [name for name in by_keyword if name in _tunable.get() and (flags is None or name in flags)]
    remedies = [*(by_keyword[name].replace("{}", option(name)) for name in offered), *always]
    return f"; {', or '.join(remedies)}" if remedies else ""
