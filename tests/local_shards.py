"""Real shards on threads of this process, in place of Ray's actors. All else is as in a cluster."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest.mock import patch

from enfold.engine.config import Config
from enfold.engine.opening import open_database
from enfold.engine.shards.shard import Shard
from enfold.engine.shards.share import ReplicaId
from enfold.facade import Database
from enfold.service.app import create_app, server_options
from enfold.service.guard.policy import Policy
from live import listening


class ReplicaConnection:
    def __init__(self, config, replica_id):
        self._start = lambda: Shard(config, replica_id, "127.0.0.1", lambda: None)
        self._thread, self.shard = ThreadPoolExecutor(1), self._start()

    def _run(self, method, arguments):
        return getattr(self.shard, method)(*arguments)

    def call(self, method, *arguments):
        return self._thread.submit(self._run, method, arguments)

    def kill(self):
        shard, self.shard = self.shard, None
        if shard:
            shard.close()

    def restart(self):
        self.kill()
        self.shard = self._start()


class Here:
    def __init__(self):
        self._started = {}

    def lines(self, config):
        key = (config.data, config.shards, config.replicas)
        if key not in self._started:
            self._started[key] = [
                [
                    ReplicaConnection(config, ReplicaId(shard, replica))
                    for replica in range(config.replicas)
                ]
                for shard in range(config.shards)
            ]
        return self._started[key]

    def open(self, folder, shards=3, replicas=1, **settings):
        config = Config(data=folder, ray="here", shards=shards, replicas=replicas, **settings)
        database = Database(front := open_database(config))
        front.fleet.wait(for_all=True)
        return database

    def service(self, folder, shards=3, replicas=1, **policy):
        config = Config(data=folder, ray="here", shards=shards, replicas=replicas)
        chosen = Policy(**{"audit_share": 0} | policy)
        return listening(create_app(config, chosen), **server_options(chosen))

    def lines_of(self, folder):
        """For each shard, those to its replicas."""
        [lines] = [lines for (data, *_), lines in self._started.items() if data == folder]
        return lines

    def end(self):
        for lines in self._started.values():
            for line in (line for of_shard in lines for line in of_shard):
                line.kill()
        self._started.clear()


@contextmanager
def shards_here():
    here = Here()
    with patch("enfold.engine.shards.actors.connect_to_actors", here.lines):
        try:
            yield here
        finally:
            here.end()
