"""What a program can rely on, as lines of text. `python tests/formats/surface.py` prints them.

A line that starts with "needs" names something that a caller must give.
"""

import inspect
import tempfile
from importlib import import_module
from pathlib import Path

import typer.main
from pydantic import BaseModel

from enfold.cli import app
from enfold.engine.config import Config
from enfold.service.app import create_app
from enfold.service.guard.policy import Policy

PUBLIC_MODULES = ("enfold", "enfold.model", "enfold.model.gram")


def _fields(schema, path, definitions, is_request):
    """Follows references, so that a field is known by its path and not by its type's name."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    for value in schema.get("enum", ()):
        yield f"{path} may be {value}"
    for name, field in schema.get("properties", {}).items():
        yield f"{path}.{name}"
        if name in schema.get("required", ()):
            yield f"needs {path}.{name}" if is_request else f"{path}.{name} is always there"
        if is_request and field.get("default") is not None:
            yield f"{path}.{name} defaults to {field['default']}"
        yield from _fields(field, f"{path}.{name}", definitions, is_request)
    for inner in (*schema.get("anyOf", ()), *filter(None, [schema.get("items")])):
        yield from _fields(inner, path, definitions, is_request)


def _routes():
    with tempfile.TemporaryDirectory() as folder:
        document = create_app(Config(data=Path(folder)), Policy()).openapi()
    definitions = document["components"]["schemas"]
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            yield (route := f"{method.upper()} {path}")
            for parameter in operation.get("parameters", ()):
                yield (line := f"{route} {parameter['name']}")
                if parameter["required"]:
                    yield f"needs {line}"
            bodies = {
                "request": operation.get("requestBody"),
                "reply": operation["responses"]["200"],
            }
            for side, body in bodies.items():
                for content in (body or {}).get("content", {}).values():
                    start = f"{route} {side}"
                    yield from _fields(content["schema"], start, definitions, side == "request")


def _parameters(name, function):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"{name} is {parameter.kind.description}"
            continue
        yield (line := f"{name} {parameter.name}")
        if parameter.kind != parameter.KEYWORD_ONLY:
            yield f"{line} is argument {place}"
        if parameter.default is parameter.empty:
            yield f"needs {line}"
        elif isinstance(parameter.default, str | int | float | tuple | None):
            yield f"{line} defaults to {parameter.default!r}"


def _members(name, cls):
    yield from (f"{name} is a {base.__name__}" for base in cls.__mro__[1:] if _is_shown(base))
    if issubclass(cls, BaseModel):
        yield from (f"{name}.{field}" for field in cls.model_fields)
        return
    ours = [base for base in reversed(cls.__mro__) if base.__module__.startswith("enfold")]
    for member, value in {key: item for base in ours for key, item in vars(base).items()}.items():
        if not member.startswith("_") or member in ("__init__", "__enter__", "__exit__"):
            yield f"{name}.{member}"
            if inspect.isfunction(value):
                yield from _parameters(f"{name}.{member}", value)
            elif member == "code":
                yield f"{name}.code is {value}"


def _is_shown(base):
    return issubclass(base, Exception) or base.__name__ in ("Module", "BaseModel", "tuple")


def _exports():
    for module in map(import_module, PUBLIC_MODULES):
        for export in module.__all__:
            yield (name := f"{module.__name__}.{export}")
            value = getattr(module, export)
            yield from (_members if inspect.isclass(value) else _parameters)(name, value)


def _commands():
    root = typer.main.get_command(app)
    for name, command in {"": root, **root.commands}.items():
        yield (start := f"$ enfold {name}".strip())
        for place, parameter in enumerate(command.params):
            if parameter.param_type_name == "argument":
                lines = [f"{start} argument {place}"]
            else:
                lines = [f"{start} {flag}" for flag in (*parameter.opts, *parameter.secondary_opts)]
            yield from lines
            if parameter.required:
                yield f"needs {lines[0]}"


def surface():
    settings = (f"ENFOLD_{name.upper()}" for name in (*Config.model_fields, *Policy.model_fields))
    return {*_routes(), *_exports(), *_commands(), *settings}


if __name__ == "__main__":
    print(*sorted(surface()), sep="\n")
