"""Flags made from the options that a request type declares.

A command takes them all through one parameter:

    def search(*, asked: Annotated[Given, Flags(SearchRequest, without="cursor")]) -> None:
        fields = asked.fields(kind)
"""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import wraps
from inspect import Parameter, signature
from types import UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin

import typer
from pydantic import BaseModel

from enfold.schema.errors import InvalidInput
from enfold.schema.options import Option, options_of


def from_json(text: str, what: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise InvalidInput(f"{what}; {text!r} is not JSON") from None


def read_elements(written: list[str] | None, kind: str) -> list[Any]:
    if kind != "vector":
        return written or []
    return [from_json(text, "write each vector like '[0.5, 1]'") for text in written or ()]


def read_choice(written: str, kind: str) -> dict[str, Any]:
    """`A|B^2` is either of A and B, with the weight 2. JSON can say what that cannot."""
    if written.startswith("{"):
        choice: dict[str, Any] = from_json(written, 'write an element like {"value": "a|b"}')
        return choice
    weight = re.search(r"\^(-?\d+(?:\.\d+)?)$", written)
    alternatives = (written[: weight.start()] if weight else written).split("|")
    any_of = {"any_of": read_elements(alternatives, kind)}
    return any_of | {"weight": float(weight[1])} if weight else any_of


def read_choices(any_of: list[str] | None, require: list[str] | None, kind: str) -> list[Any]:
    required = [read_choice(text, kind) | {"required": True} for text in require or ()]
    return [read_choice(text, kind) for text in any_of or ()] + required


def _read_groups(written: list[str], flag: str) -> list[list[str]]:
    for group in written:
        if group and "=" not in group:
            raise InvalidInput(f"{flag} takes A=B, not {group!r}")
    return [group.split("=") for group in written if group]


def _bare(annotation: Any) -> Any:
    """Without its constraints, and without `| None`."""
    while get_origin(annotation) in (Annotated, Union, UnionType):
        annotation = get_args(annotation)[0]
    return annotation


class _Syntax(NamedTuple):
    """How a value is written. `read` takes what Typer gives, and the collection's kind."""

    type: Any
    read: Callable[[Any, str], Any] = lambda value, kind: value
    hint: str = ""


def _syntax(option: Option, annotation: Any, flag: str) -> _Syntax:
    """In a list, an empty text stands for no item, so that a stored list can be cleared."""
    if option.holds == "choices":
        return _Syntax(
            list[str],
            lambda texts, kind: [read_choice(text, kind) for text in texts],
            "Write each as A, 'A|B' or, weighted, A^2.",
        )
    if option.holds == "elements":
        return _Syntax(list[str], read_elements)
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is dict:
        return _Syntax(str, lambda text, _: from_json(text, f"{flag} takes an object"), "As JSON.")
    if origin is list and get_origin(item := _bare(arguments[0])) is list:
        return _Syntax(list[str], lambda texts, _: _read_groups(texts, flag), "Write each as A=B.")
    if origin is tuple:
        return _Syntax(list[str])
    if origin is list:
        items = list[int] if item is int else list[str]
        return _Syntax(items, lambda values, _: [value for value in values if value != ""])
    if (value := flag.removeprefix("--")) in arguments:  # The flag names one value of a Literal.
        return _Syntax(bool, lambda *_: value)
    if flag.startswith("--no-"):
        return _Syntax(bool, lambda *_: False)
    return _Syntax(annotation)


class _Flag(NamedTuple):
    path: tuple[str, ...]  # of its field, which may lie in a nested model
    syntax: _Syntax
    parameter: Parameter


def _flag(path: tuple[str, ...], option: Option, annotation: Any) -> _Flag:
    name = option.flag or f"--{option.name.replace('_', '-')}"
    syntax = _syntax(option, annotation, name)
    default = ""
    if syntax.type is not bool and option.default not in (None, ()):
        default = f"Default: {option.default}."
    if annotation is bool and option.default is not False and not name.startswith("--no-"):
        name += f"/--no-{name.removeprefix('--')}"
    help = " ".join(filter(None, (option.description, syntax.hint, default)))
    optional: Any = syntax.type | None
    shown = typer.Option(name, help=help, metavar=option.metavar, show_default=False)
    declared = Annotated[optional, shown]
    parameter = Parameter(
        "__".join(("flag", *path)), Parameter.KEYWORD_ONLY, default=None, annotation=declared
    )
    return _Flag(path, syntax, parameter)


def _flags(model: type[BaseModel], path: tuple[str, ...] = ()) -> Iterator[_Flag]:
    for name, option in options_of(model).items():
        annotation = _bare(model.model_fields[name].annotation)
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            yield from _flags(annotation, (*path, name))
        else:
            yield _flag((*path, name), option, annotation)


class Given(NamedTuple):
    """The flags that the user gave."""

    values: list[tuple[_Flag, Any]]

    def fields(self, kind: str = "token") -> dict[str, Any]:
        """As the request takes them. `kind` is the collection's, if any flag holds elements."""
        fields: dict[str, Any] = {}
        for flag, value in self.values:
            holder = fields
            for name in flag.path[:-1]:
                holder = holder.setdefault(name, {})
            holder[flag.path[-1]] = flag.syntax.read(value, kind)
        return fields


class Flags:
    """Those of a model's options. `only` and `without` name fields, with spaces between."""

    def __init__(self, model: type[BaseModel], only: str = "", without: str = "") -> None:
        chosen, left_out = only.split() or model.model_fields, set(without.split())
        self._flags = [
            flag
            for flag in _flags(model)
            if flag.path[0] in chosen and left_out.isdisjoint(flag.path)
        ]
        self.parameters = [flag.parameter for flag in self._flags]

    def open(self, *values: Any) -> AbstractContextManager[Given]:
        pairs = zip(self._flags, values, strict=True)
        return nullcontext(Given([(flag, value) for flag, value in pairs if value is not None]))


class Opened:
    """Stands for the parameters of a context manager. The command gets what that yields."""

    def __init__(self, open: Callable[..., AbstractContextManager[Any]]) -> None:
        self.open, self.parameters = open, list(signature(open).parameters.values())


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer needs it: each `Flags` or `Opened` gives way to its parameters."""
    groups: dict[str, Flags | Opened] = {}
    parameters = []
    for name, parameter in signature(command).parameters.items():
        group = getattr(parameter.annotation, "__metadata__", [None])[0]
        if isinstance(group, Flags | Opened):
            groups[name] = group
        for one in groups[name].parameters if name in groups else [parameter]:
            parameters.append(one.replace(kind=Parameter.KEYWORD_ONLY))
    parameters.sort(key=lambda one: one.name in ("data", "url"))  # The help lists these last.

    @wraps(command)
    def call(**arguments: Any) -> None:
        with ExitStack() as stack:
            for name, group in groups.items():
                values = [arguments.pop(one.name) for one in group.parameters]
                arguments[name] = stack.enter_context(group.open(*values))
            command(**arguments)

    vars(call)["__signature__"] = signature(command).replace(parameters=parameters)
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call
