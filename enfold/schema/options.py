"""What a search option, a rule or a setting says about itself, on its field.

Cursors, saved searches, audits and the command line read these declarations, and keep
no lists of their own. Each default is the safe one for an option that they know nothing else about.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

from pydantic import BaseModel, Field

Effect: TypeAlias = Literal["pairing", "scope", "recall", "order", "reply"]
"""What an option decides: whether a set's elements match, which sets are looked at, how many
matches may be lost, the order of the hits, or only what the reply shows of them."""


@dataclass(frozen=True)
class Option:
    description: str
    default: Any = None
    effect: Effect = "pairing"
    is_audited: bool = False  # The audit's brute force knows it, or it does not change the matches.
    not_saved: str = ""  # why a saved search cannot have it
    holds: Literal["elements", "choices"] | None = None  # Choices may have `any_of` and a weight.
    flag: str = ""  # on the command line, if that is not the field's name
    metavar: str | None = None  # what the command line's help calls its value
    # Of a rule or setting: its default in each sort of collection that has it. Empty means all.
    defaults: Mapping[str, Any] = field(default_factory=dict)
    name: str = ""  # `options_of` fills it in.

    @property
    def decides_hits(self) -> bool:
        """Which there are, or their order. A cursor is valid only while these stay the same."""
        return self.effect != "reply"

    def is_default(self, value: Any) -> bool:
        return len(value) == 0 if self.holds else bool(value == self.default)


def _field(declared: Option, **settings: Any) -> Any:
    info = Field(declared.default, description=declared.description, **settings)
    info.metadata.append(declared)
    return info


def option(default: Any, description: str, effect: Effect = "pairing", **declared: Any) -> Any:
    """A field of a request. `declared` holds further fields of `Option`."""
    return _field(Option(description, default, effect, **declared))


def setting(description: str, flag: str = "", omit_null: bool = False, **defaults: Any) -> Any:
    """A field that a collection keeps: a rule, which a search may override, or a fixed setting.

    `defaults` names the collections that have it: token, text, l2, cosine or document.
    """
    declared = Option(description, is_audited=True, flag=flag, defaults=defaults)
    return _field(declared, exclude_if=(lambda value: value is None) if omit_null else None)


def if_any(description: str, **settings: Any) -> Any:
    """A field of a reply that is left out when it is null."""
    return Field(None, description=description, exclude_if=lambda value: value is None, **settings)


def options_of(model: type[BaseModel]) -> dict[str, Option]:
    """The declared fields, in order."""
    return {
        name: replace(declared, name=name)
        for name, info in model.model_fields.items()
        for declared in info.metadata
        if isinstance(declared, Option)
    }
