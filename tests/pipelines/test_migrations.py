import dataclasses
import json
import subprocess
import sys
from pkgutil import resolve_name

import numpy as np
import pytest

from covey.errors import InputError
from covey.runs import migrations
from covey.runs.models import RECORDS, pack, read_model, unpack
from covey.runs.output import find_run
from tests.pipelines.support import ROOT

FIXTURES = ROOT / "tests/fixtures"


@pytest.mark.parametrize("listed", sorted(FIXTURES.glob(f"format-{migrations.format_version()}*/records.json")))
def test_the_records_have_the_fields_of_the_latest_format(listed):
    """A field may be added with a default. Any other change takes a step in `migrations.STEPS`."""
    frozen = json.loads(listed.read_text())
    for tag, names in frozen.items():
        fields = dataclasses.fields(resolve_name(RECORDS[tag]))
        assert set(names) <= {field.name for field in fields}, tag
        required = {field.name for field in fields if field.default is field.default_factory}
        assert required <= set(names), tag


def test_each_tag_names_its_class_where_it_is_defined():
    for path in RECORDS.values():
        found = resolve_name(path)
        assert f"{found.__module__}.{found.__name__}" == path


def test_a_model_opens_whatever_was_imported_before():
    code = "import sys; from covey.runs.models import read_model; read_model(sys.argv[1])"
    subprocess.run([sys.executable, "-c", code, find_run(str(FIXTURES / "format-1/grid"))], check=True)


def test_steps_run_in_order_from_the_stored_version_and_never_on_a_current_model(monkeypatch):
    folder = find_run(str(FIXTURES / "format-1/kmeans"))
    before = read_model(folder)

    def with_other_ids(fields, arrays):
        arrays["ids"] = arrays[fields["ids"]["array"]] + 10
        return fields | {"ids": {"array": "ids"}, "job": "second"}

    steps = [
        {"run.model": with_other_ids, "geometry": lambda fields, _: fields | {"radius": 7.0}},
        {"run.model": lambda fields, _: fields | {"job": fields["job"] + ", third"}},
    ]
    monkeypatch.setattr(migrations, "STEPS", [*migrations.STEPS, *steps])
    after = read_model(folder)
    assert (after.job, after.metric.geometry.radius) == ("second, third", 7.0)
    np.testing.assert_array_equal(after.ids, before.ids + 10)
    np.testing.assert_array_equal(unpack(*pack(after, "kmeans"), "here").ids, after.ids)


@pytest.mark.parametrize("version", [0, 99, "1", True, None])
def test_an_unknown_version_is_refused_by_name(version):
    with pytest.raises(InputError, match=f"format version {version}"):
        migrations.require_format({"format_version": version}, "model.json")
