"""Every public name explains itself to `help`, and its examples give what they show."""

import doctest
import functools
import inspect
import re
from pathlib import Path

import pytest

import mcassess as mca
import mcassess.extend
import mcassess.sklearn


def public(*modules):
    return {
        f"{module.__name__}.{name}": getattr(module, name) for module in modules for name in module.__all__
    }


WITH_EXAMPLES = public(mca, mcassess.sklearn)
EVERYTHING = WITH_EXAMPLES | public(mcassess.extend)  # whose examples are in the manual
CLASSES = {name: value for name, value in WITH_EXAMPLES.items() if inspect.isclass(value)}
CONSTRUCTORS = {
    f"mcassess.Truth.{name}": getattr(mca.Truth, name)
    for name, member in vars(mca.Truth).items()
    if isinstance(member, classmethod)
}
RUNNABLE = {"mcassess": mca} | WITH_EXAMPLES | CONSTRUCTORS


def each(names):
    return pytest.mark.parametrize("name", list(names))


def described(value):
    """The names that lead an entry of `Args` or `Attributes`."""
    entries = re.findall(r"^    (\w+(?:, \w+)*): ", inspect.cleandoc(value.__doc__), re.M)
    return {name for entry in entries for name in entry.split(", ")}


@each(RUNNABLE)
@pytest.mark.usefixtures("uncompiled")
@pytest.mark.filterwarnings("error::UserWarning")
def test_an_example_gives_what_it_shows(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = RUNNABLE[name].__doc__
    test = doctest.DocTestParser().get_doctest(text, {"__name__": "__main__"}, name, None, None)
    assert "Examples:" in text
    assert any(example.want for example in test.examples)
    report = []
    assert not doctest.DocTestRunner(verbose=False).run(test, out=report.append).failed, "".join(report)


@each(EVERYTHING | CONSTRUCTORS)
def test_every_parameter_is_described(name):
    value = (EVERYTHING | CONSTRUCTORS)[name]
    if value is mcassess.extend.RunsOn:
        wanted = set(value.__members__)
    else:
        wanted = {one for one in inspect.signature(value).parameters if not one.startswith("_")}
    assert wanted - described(value) == set()


@each(name for name, value in EVERYTHING.items() if not inspect.isclass(value))
def test_a_function_says_what_it_returns(name):
    assert "Returns:" in EVERYTHING[name].__doc__


@each(name for name, value in CLASSES.items() if not issubclass(value, mcassess.extend.Procedure))
def test_methods_and_properties_are_described(name):
    """The reference shows a property by its entry in the class's `Attributes`."""
    cls = CLASSES[name]
    for key, member in vars(cls).items():
        if key.startswith("_"):
            continue
        is_property = isinstance(member, property | functools.cached_property)
        if is_property or inspect.isroutine(member):
            assert member.__doc__, key
        if is_property:
            assert key in described(cls)


def test_the_reference_has_every_public_name():
    text = (Path(__file__).parents[1] / "docs" / "reference.md").read_text("utf-8")
    listed = re.findall(r"^\.\. auto(?:function|class):: (\w+)$", text, re.M)
    assert sorted(listed) == sorted(name.rpartition(".")[2] for name in EVERYTHING)
