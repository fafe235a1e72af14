"""The JSON Schema of a suite file, made from the same types that read one."""

from typing import Any

import msgspec

from evalgate.checks import CHECKS
from evalgate.core.kinds import Kinds
from evalgate.llm.judge import JudgeSettings
from evalgate.suite.format import CaseFile, Settings, WrittenCase, WrittenTurn
from evalgate.suite.judges import WrittenPersona
from evalgate.targets import TARGETS

Schema = dict[str, Any]


def suite_schema() -> Schema:
    definitions: dict[str, Schema] = {"placeholder": {"type": "string", "pattern": r"\$\{|\{\{"}}
    suite = _describe(Settings, definitions)
    case, case_file = _describe(WrittenCase, definitions), _describe(CaseFile, definitions)
    case["properties"]["checks"] = suite["properties"]["checks"] = _one_or_many(_ref("check"))
    turn = _describe(WrittenTurn, definitions)
    turn["properties"]["checks"] = case["properties"]["checks"]
    case["properties"]["turns"] = _one_or_many({"anyOf": [{"type": ["string", "number", "boolean"]}, turn]})
    suite["properties"] |= {
        "$schema": {"type": "string"},
        "judge": _ref("judge"),
        "embeddings": _ref("judge"),
        "judges": {"type": "object", "additionalProperties": _ref("judge")},
        "reviewers": _one_or_many({"anyOf": [{"type": "string"}, _describe(WrittenPersona, definitions)]}),
        "targets": {"type": "object", "minProperties": 1, "additionalProperties": _ref("target")},
        "cases": _one_or_many({"anyOf": [{"type": "string"}, _ref("case_file"), _ref("case")]}),
    }
    definitions["judge"] = {"anyOf": [{"type": "string"}, _describe(JudgeSettings, definitions)]}
    definitions |= {"case": case, "case_file": case_file}
    definitions["check"], definitions["target"] = (
        _any_kind(CHECKS, definitions),
        _any_kind(TARGETS, definitions),
    )
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **suite,
        "title": "EvalGate suite",
        "required": ["targets"],
        "anyOf": [{"required": ["cases"]}, {"required": ["aievalgate"]}],
        "patternProperties": {"^x-": {}},
        "$defs": definitions,
    }


def _any_kind(kinds: Kinds[Any], definitions: dict[str, Schema]) -> Schema:
    """Each kind is its name with a value or a mapping of options, and more options beside it."""
    choices, bare = [], []
    common = definitions[f"{kinds.noun}.any"] = _describe(kinds.base, definitions)
    for kind in kinds.built_in | kinds.plugins:
        name = f"{kinds.noun}.{kind}"
        options = definitions[name] = _describe(kinds[kind], definitions)
        if not options.pop("required", None):
            bare.append(kind)
        for option in common["properties"]:
            options["properties"][option] = _ref(f"{kinds.noun}.any/properties/{option}")
        main = kinds.main_field(kind)
        value = [_ref(name), *([_ref(f"{name}/properties/{main}")] if main else []), {"type": "null"}]
        beside = {option: _ref(f"{name}/properties/{option}") for option in options["properties"]}
        named = {"description": options.get("description", ""), "anyOf": value}
        choices.append(
            {
                "type": "object",
                "properties": beside | {kind: named},
                "required": [kind],
                "additionalProperties": False,
            }
        )
    return {"anyOf": [{"enum": bare}, *choices]}


def _describe(cls: type, definitions: dict[str, Schema]) -> Schema:
    _, components = msgspec.json.schema_components([cls])
    described = {name: _as_typed(schema) for name, schema in components.items()}
    own: Schema = described.pop(cls.__name__)
    definitions.update(described)
    return own


def _as_typed(schema: Schema) -> Schema:
    """Widened to what the reader accepts: a number for text, one item for a list, ${NAME} for anything."""
    schema = dict(schema)
    if "properties" in schema:
        schema["properties"] = {name: _as_typed(part) for name, part in schema["properties"].items()}
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            schema[key] = _as_typed(schema[key])
    if "anyOf" in schema:
        schema["anyOf"] = list(map(_as_typed, schema["anyOf"]))
    if schema.get("type") == "string":
        return schema | {"type": ["string", "number", "boolean"]}
    if schema.get("type") == "array" and schema.get("items"):
        return {"anyOf": [schema, schema["items"]]}
    if schema.get("type") in ("integer", "number", "boolean") or "enum" in schema:
        return {"anyOf": [schema, _ref("placeholder")]}
    return schema


def _one_or_many(item: Schema) -> Schema:
    return {"anyOf": [{"type": "array", "items": item}, item]}


def _ref(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}
