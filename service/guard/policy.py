"""What the operator allows: keys, text models and limits, from ENFOLD_* environment variables."""

import re
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator, Field, PositiveInt, SecretStr

from enfold.engine.config import Environment
from enfold.engine.kinds.terms.text_model import is_default_revision
from enfold.schema.collections import DEFAULT_TEXT_MODEL, MAX_DIM, MULTILINGUAL_TEXT_MODEL
from enfold.schema.errors import InvalidInput
from enfold.schema.sets import MAX_NESTING


def _fits_a_header(key: SecretStr) -> SecretStr:
    if not all("!" <= char <= "~" for char in key.get_secret_value()):
        raise ValueError("use only ASCII letters, digits and punctuation, without spaces")
    return key


Key = Annotated[SecretStr, AfterValidator(_fits_a_header)]


def _as_prefix(path: str) -> str:
    if not re.fullmatch(r"(/[\w~-][\w.~-]*)*/?", path, re.ASCII):
        raise ValueError("must be a path such as /search/enfold")
    return path.rstrip("/")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class AllowedModel(NamedTuple):
    name: str
    revision: str | None

    @classmethod
    def read(cls, entry: str) -> Self:
        name, _, revision = entry.partition("@")
        return cls(entry, None) if Path(entry).is_dir() else cls(name, revision or None)


class Policy(Environment):
    api_key: Key | None = None
    read_key: Key | None = None
    allow_keyless: bool = False
    root_path: Annotated[str, AfterValidator(_as_prefix)] = ""
    # NAME, NAME@REVISION or FOLDER, comma-separated
    text_models: str = f"{DEFAULT_TEXT_MODEL},{MULTILINGUAL_TEXT_MODEL}"
    audit_share: float = Field(default=0.02, ge=0, le=1)
    max_body_bytes: PositiveInt = 64 << 20
    max_sets: PositiveInt = 100_000
    max_elements: PositiveInt = 100_000
    max_text_length: PositiveInt = 10_000
    max_document_characters: PositiveInt = 2_000_000
    max_dim: int = Field(default=MAX_DIM, ge=1, le=MAX_DIM)
    max_nesting: int = Field(default=MAX_NESTING, ge=1, le=MAX_NESTING)
    max_hits: PositiveInt = 100_000
    max_work_bytes: PositiveInt = 160 << 20
    write_seconds: float = Field(default=600, gt=0)
    max_write_bytes: PositiveInt = 1 << 30
    max_in_flight: PositiveInt = 256
    max_header_bytes: PositiveInt = 1 << 20
    client_seconds: float = Field(default=20, ge=0.1, allow_inf_nan=False)
    min_bytes_per_second: PositiveInt = 1024
    worker_seconds: PositiveInt = 120

    @property
    def keyless(self) -> bool:
        return self.api_key is None and self.read_key is None

    @property
    def models(self) -> list[AllowedModel]:
        return [AllowedModel.read(entry.strip()) for entry in self.text_models.split(",")]

    def allows_model(self, name: str, revision: str | None = None) -> bool:
        """Anyone can push a revision to the hub, so all but the default must be listed."""
        if AllowedModel(name, revision) in self.models:
            return True
        is_listed = AllowedModel(name, None) in self.models
        return is_listed and revision is not None and is_default_revision(name, revision)

    def check_address(self, host: str) -> None:
        if self.keyless and not self.allow_keyless and not is_loopback(host):
            raise InvalidInput(
                f"--host: other machines could reach {host}, so set ENFOLD_API_KEY; "
                "or pass --allow-keyless if something else guards the service"
            )
