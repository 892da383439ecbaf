"""Enfold inside your own process."""

import os

from enfold.engine.compiling.ahead import compile_when_needed
from enfold.engine.config import load_config
from enfold.engine.opening import open_database
from enfold.facade import Database
from enfold.schema.errors import InvalidInput


def open(path: str | os.PathLike[str] | None = None) -> Database:
    """Opens or makes a data folder: by default ENFOLD_DATA, or `./enfold-data`.

    Several processes may have it open at once.
    """
    if isinstance(path, str) and path.startswith(("http://", "https://")):
        raise InvalidInput("path: is a URL; use enfold.connect for a running service")
    compile_when_needed(config := load_config(data=path))
    return Database(open_database(config))
