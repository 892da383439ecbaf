"""Changing what is stored: editing sets, deleting them, and renaming a collection."""

from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, SkipValidation, field_validator, model_validator

from enfold.schema.base import CollectionName, Elements, Request, SetId, parse, shown
from enfold.schema.errors import InvalidInput
from enfold.schema.filters import Filter, has_empty_part
from enfold.schema.options import option
from enfold.schema.sets import Metadata, OneSet

Version = Annotated[int, Field(ge=0)]


class SetEdit(OneSet):
    """`remove` applies before `add`. `metadata` is a JSON merge patch."""

    add: Elements = option((), "Elements to add.", holds="elements")
    remove: Elements = option((), "Elements to remove.", holds="elements")
    metadata: Metadata = option(None, "Fields to set; null removes one.")


def checked_edits(given: Iterable[Any]) -> list[SetEdit]:
    edits: dict[str, SetEdit] = {}
    for place, fields in enumerate(given):
        try:
            if not isinstance(fields, dict):
                raise ValueError(f"id: an edit is an object with an id, not {shown(fields)}")
            edit = parse(SetEdit, fields)
            if edits.setdefault(edit.id, edit) is not edit:
                earlier = list(edits).index(edit.id)
                raise ValueError(
                    f"id: sets[{earlier}] has {shown(edit.id)} too; make them one edit"
                )
        except ValueError as error:
            raise InvalidInput(f"sets[{place}].{error}") from None
    return list(edits.values())


class UpdateRequest(Request):
    collection: CollectionName = Field(description="The name of the collection.")
    # The engine checks each, as it does for an insert.
    sets: list[SkipValidation[SetEdit]] = Field(description="One edit for each set.")


class UpdateReply(BaseModel):
    updated: int = Field(description="How many sets the edits changed.")


class DeleteRequest(Request):
    collection: CollectionName = Field(description="The name of the collection.")
    ids: list[SetId] | None = Field(
        default=None, description="The sets to delete. Unknown ids are ignored."
    )
    filter: Filter | None = option(None, 'In place of ids, a filter on metadata: {"year": 2001}.')
    unchanged_since: Version | None = option(None, "Sets written after this version stay.")

    @field_validator("filter")
    @classmethod
    def _has_conditions(cls, conditions: Any) -> Any:
        if conditions is not None and has_empty_part(conditions):
            raise ValueError(
                "is empty or has an empty part, which could match every set; "
                "to delete them all, drop the collection"
            )
        return conditions

    @model_validator(mode="after")
    def _names_its_sets_one_way(self) -> Self:
        if (self.ids is None) == (self.filter is None):
            raise ValueError("ids: give either ids or a filter")
        return self


class RenameRequest(Request):
    """By default, a replaced collection must be as it was when this one was made."""

    to: CollectionName = Field(description="The new name.")
    replace: bool = option(False, "Drop a collection that has that name, in the same step.")
    unchanged_since: Version | None = option(
        None, "The last version of that one whose writes this one has.", metavar="VERSION"
    )
    force: bool = option(False, "Even if that one was written to while this one was built.")
