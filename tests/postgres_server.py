"""A real PostgreSQL server on a private socket, and a real PgBouncer before it."""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psycopg

# Debian keeps the server's programs off PATH.
_FOLDERS = [*os.get_exec_path(), *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
PG_CTL = shutil.which("pg_ctl", path=os.pathsep.join(_FOLDERS))
PGBOUNCER = shutil.which("pgbouncer", path=os.pathsep.join([*_FOLDERS, "/usr/sbin"]))


def _answers(url):
    try:
        psycopg.connect(url).close()
    except psycopg.OperationalError:
        return False
    return True


class PostgresServer:
    def __init__(self):
        self.folder = tempfile.mkdtemp()
        self._user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        if self._user:
            shutil.chown(self.folder, self._user)
        self._numbers = count()
        self._control("init", "-o", "-U enfold --auth=trust --encoding=UTF8 --locale=C --no-sync")
        self.start()

    def _control(self, *arguments):
        command = [PG_CTL, "-D", "data", "--silent", *arguments]
        subprocess.run(command, user=self._user, cwd=self.folder, check=True)

    def start(self):
        self._control("start", "-l", "log", "-o", f"-c listen_addresses= -k {self.folder}")

    def crash(self):
        self._control("stop", "-m", "immediate")

    def _url(self, database):
        return f"postgresql://enfold@/{database}?host={self.folder}"

    def new_database(self):
        name = f"test_{next(self._numbers)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    @contextmanager
    def pooler(self, url, port, servers=2):
        """The URL of the same database through PgBouncer on loopback, in transaction mode."""
        name = psycopg.conninfo.conninfo_to_dict(url)["dbname"]
        settings = Path(self.folder, f"{name}.ini")
        settings.write_text(
            f"[databases]\n{name} = host={self.folder} user=enfold\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = any\npool_mode = transaction\ndefault_pool_size = {servers}\n"
            "server_round_robin = 1\n"
        )
        pooled = f"postgresql://enfold@127.0.0.1:{port}/{name}"
        with subprocess.Popen([PGBOUNCER, "--quiet", settings], user=self._user) as process:
            try:
                while not _answers(pooled):
                    assert process.poll() is None
                    time.sleep(0.02)
                yield pooled
            finally:
                process.kill()

    def remove(self):
        self.crash()
        shutil.rmtree(self.folder)
