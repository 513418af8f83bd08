"""Holds documents to the JSON Schemas in docs/schemas."""

import copy
import json
from pathlib import Path

from jsonschema import Draft202012Validator
from referencing import Registry, Resource

FOLDER = Path(__file__).resolve().parents[2] / "docs/schemas"
SCHEMAS = {path.name: json.loads(path.read_text()) for path in FOLDER.glob("*.json")}


def objects_in(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for own in value.values() if isinstance(value, dict) else value:
            yield from objects_in(own)


def closed(schemas):
    """The schemas allow later releases their keys. These copies allow only what they describe."""
    schemas = copy.deepcopy(schemas)
    described = [own for own in objects_in(schemas) if "properties" in own]
    bases = {own["$ref"].rpartition("/")[2] for own in described if "$ref" in own}
    extended = [own.get("$defs", {}).get(name) for own in schemas.values() for name in bases]
    for own in described:
        if own.keys() & {"type", "$ref"} and own not in extended:
            own["unevaluatedProperties"] = False
    return schemas


def faults(document, kind, schemas=SCHEMAS):
    known = Registry().with_resources(
        (name, Resource.from_contents(schema)) for name, schema in schemas.items()
    )
    validator = Draft202012Validator(schemas[f"{kind}.schema.json"], registry=known)
    return [f"{error.json_path}: {error.message}" for error in validator.iter_errors(document)]


def assert_described(document):
    kind = document.get("format", "kernel").removeprefix("roofline-")
    assert faults(document, kind, closed(SCHEMAS)) == []
