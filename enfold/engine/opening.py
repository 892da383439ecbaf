"""Opens the database as the settings say: in one process, or as a front of shards."""

from enfold.engine.config import Config
from enfold.engine.database import LocalDatabase


def open_database(config: Config, waits: bool = True) -> LocalDatabase:
    """With `waits`, a front returns only when its shards can answer."""
    if config.shards is None:
        return LocalDatabase(config)
    from enfold.engine.shards.actors import connect_to_actors
    from enfold.engine.shards.database import Front

    front = Front(config, connect_to_actors)
    try:
        if waits:
            front.wait_until_ready()
    except BaseException:
        front.close()
        raise
    return front
