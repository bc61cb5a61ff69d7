"""What an editor or a prompt shows of the one call is true, and short enough to read."""

import inspect
import pydoc
import runpy
from pathlib import Path

import pytest

import geofair_db
from tests.onecall.experiment import generate


def test_results_have_the_types_that_the_type_checker_gives_them():
    results = runpy.run_path(Path(__file__).with_name("typed_script.py"))["results"]
    assert len(results) == 10
    assert all(isinstance(result, declared) for result, declared in results)


@pytest.mark.parametrize("name", ["rerank", "repair", "measure", "frontier"])
def test_help_opens_with_a_short_signature_and_explains_all_of_it(name):
    call = getattr(geofair_db, name)
    signature = inspect.signature(call)
    assert len(str(signature)) < 500
    assert all(f"\n    {parameter}: " in call.__doc__ for parameter in signature.parameters)
    with pytest.raises(TypeError, match="Did you mean 'aliases'"):
        call("candidates.csv", alias={})


@pytest.mark.parametrize("name", ["rerank", "repair", "measure", "frontier"])
def test_each_default_that_help_shows_can_be_passed(name):
    world = generate(0)
    call = getattr(geofair_db, name)
    parameters = inspect.signature(call).parameters.values()
    defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
    assert str(call(world.arrays(), **defaults | {"groups": world.groups})) == str(
        call(world.arrays(), groups=world.groups)
    )


def test_help_names_the_default_scheme():
    opening = pydoc.render_doc(geofair_db.rerank).partition("Args:")[0]
    assert 'The scheme is "majority"' in opening


def test_a_prompt_shows_a_repair_as_its_summary():
    world = generate(0)
    shown = repr(geofair_db.repair(world.arrays(), groups=world.groups))
    assert shown.startswith('The top 10 of 80 users, re-ranked for scheme "groups" on basis "items".')
    assert "admit_price" not in shown
