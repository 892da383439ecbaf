"""Settings of a process, from ENFOLD_* environment variables."""

from pathlib import Path
from typing import Any, TypeVar

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from enfold.schema.errors import InvalidInput


class Environment(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ENFOLD_", env_ignore_empty=True)


class Config(Environment):
    compile_ahead: bool = True
    data: Path = Path("enfold-data")
    database_url: SecretStr | None = None
    device: str = Field(default="auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    judge_key: SecretStr | None = None
    judge_model: str | None = None
    judge_seconds: float = Field(default=20, gt=0, allow_inf_nan=False)
    judge_url: str | None = Field(default=None, pattern=r"^https?://")
    kept_verdicts: int = Field(default=1_000_000, ge=1)
    ray: str | None = None
    replicas: int = Field(default=1, ge=1, le=16)
    shards: int | None = Field(default=None, ge=1, le=1024)
    search_seconds: float = Field(default=30, gt=0)
    train_seconds: float = Field(default=60, gt=0, allow_inf_nan=False)


Loaded = TypeVar("Loaded", bound=Environment)


def load(settings: type[Loaded], **given: Any) -> Loaded:
    """Values that are given, and not None, win over the environment."""
    try:
        return settings(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        raise InvalidInput(f"ENFOLD_{str(problem['loc'][0]).upper()}: {problem['msg']}") from None


def load_config(**given: Any) -> Config:
    config = load(Config, **given)
    if config.shards and not config.ray:
        raise InvalidInput("--shards: needs the cluster's address, in --ray or ENFOLD_RAY")
    if not config.shards and (config.ray or config.replicas > 1):
        raise InvalidInput("--shards: give their number with --ray and --replicas (ENFOLD_SHARDS)")
    if config.judge_url and not config.judge_model:
        raise InvalidInput("ENFOLD_JUDGE_MODEL: name the model that ENFOLD_JUDGE_URL serves")
    return config
