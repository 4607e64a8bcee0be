"""A component's fields change only with its version. `python -m storage.test_kinds`, in tests/, prints the schema."""

import json
from pathlib import Path

from casecast.storage.components import class_of, fields_of, kind_of
from casecast.storage.kinds import KINDS


def schema():
    return {f"{kind} {version}": sorted(fields_of(class_of(kind, version))) for kind, (version, _) in KINDS.items()}


def test_every_kind_names_its_own_class():
    assert [kind_of(class_of(kind, version)) for kind, (version, _) in KINDS.items()] == list(KINDS)


def test_the_fields_are_those_on_record_for_each_version():
    recorded = json.loads(Path(__file__).with_name("schema.json").read_text())
    assert schema() == {name: recorded.get(name) for name in schema()}


if __name__ == "__main__":
    print("{\n" + ",\n".join(f'  "{name}": {json.dumps(fields)}' for name, fields in schema().items()) + "\n}")
