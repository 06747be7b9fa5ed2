"""Each option is declared once, and reaches the keywords, the docstrings and the flags."""

import inspect
import re

import pytest
import typer

import fastbtl
from fastbtl import Result, evaluate, fit, read
from fastbtl.cli.commands import app

ONLY_IN_PYTHON = {"preconditioner", "rtol", "max_iter", "init", "threads", "progress"}


def keywords_of(function):
    parameters = inspect.signature(function).parameters.values()
    return {parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY}


@pytest.mark.parametrize(
    ("command", "function"),
    [
        ("fit", fit),
        ("fit", read),
        ("fit", Result.to_frame),
        ("predict", Result.predict),
        ("evaluate", evaluate),
        ("suggest", Result.suggest_pairs),
    ],
)
def test_each_keyword_has_a_flag_of_its_name(command, function):
    flags = {flag for parameter in typer.main.get_command(app).commands[command].params for flag in parameter.opts}
    spelt_otherwise = {"codes": "--code", "covariates": "--covariate", "header": "--no-header"}
    expected = {
        spelt_otherwise.get(name, "--" + name.replace("_", "-")) for name in keywords_of(function) - ONLY_IN_PYTHON
    }
    assert len(expected) >= 3
    assert expected <= flags


def public_functions():
    modules = [fastbtl, fastbtl.resistance, fastbtl.simulate, fastbtl.theory, fastbtl.plot, fastbtl.distributed]
    for module in modules:
        for each in (getattr(module, name) for name in module.__all__):
            if inspect.isfunction(each):
                yield each
            elif inspect.isclass(each) and not issubclass(each, Exception | tuple):
                members = (getattr(each, name) for name in vars(each) if not name.startswith("_"))
                yield from (member for member in members if inspect.isfunction(member) or inspect.ismethod(member))


@pytest.mark.parametrize("function", list(public_functions()), ids=lambda function: function.__qualname__)
def test_help_is_readable_and_names_every_keyword(function):
    for parameter in inspect.signature(function).parameters.values():
        assert len(str(parameter)) <= 70
    documented = set(re.findall(r"\w+", function.__doc__))
    assert keywords_of(function) <= documented
    assert "{options}" not in function.__doc__


def test_a_keyword_that_does_not_exist_or_does_not_apply_is_named():
    result = fit(["A"], ["B"], [2], [1])
    for call in (result.to_frame, result.to_markdown, lambda **options: result.predict("A", "B", **options)):
        with pytest.raises(TypeError, match="unexpected keyword argument 'colour'"):
            call(colour="red")
    with pytest.raises(TypeError, match="date_format is for a frame or a file"):
        fit(["A"], ["B"], date=["2024-01-01"], date_format="%Y-%m-%d")
