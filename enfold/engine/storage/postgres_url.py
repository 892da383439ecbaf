"""Reading ENFOLD_DATABASE_URL into libpq's parameters."""

import re
from contextlib import suppress
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.conninfo import conninfo_to_dict

from enfold.schema.errors import InvalidInput

# Unless the URL says otherwise, a server that has vanished is given up within half a minute.
_PATIENCE = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30_000,
}


def _as_sqlalchemy_reads(text: str) -> dict[str, Any] | None:
    """It takes passwords that libpq does not, but no list of hosts or socket in a host's place."""
    with suppress(sa.exc.ArgumentError, ValueError):
        url = sa.make_url(text)
        if url.drivername in ("postgres", "postgresql") and not set(",%") & set(url.host or ""):
            url = url.set(drivername="postgresql+psycopg")
            given = dict(url.get_dialect()().create_connect_args(url)[1])
            given.pop("context", None)
            return given
    return None


def _as_libpq_reads(text: str) -> dict[str, Any] | None:
    with suppress(psycopg.ProgrammingError, UnicodeError):
        given = conninfo_to_dict(text)
        # A password's special characters can push a part of it here, where errors would quote it.
        if re.fullmatch(r"[\d,]*", str(given.get("port", ""))):
            return None if "@" in str(given.get("host", ""))[1:] else given
    return None


def parameters_of(address: str, setting: str = "ENFOLD_DATABASE_URL") -> dict[str, Any]:
    text = re.sub(r"^postgresql\+psycopg:", "postgresql:", address)
    given = _as_sqlalchemy_reads(text)
    if given is None and (given := _as_libpq_reads(text)) is None:
        # The parsers' messages could quote the password.
        raise InvalidInput(
            f"{setting}: write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE or in another "
            "form that libpq takes" + ", or leave it unset for SQLite" * (setting != "URL")
        )
    if "," in f"{given.get('host')}{given.get('hostaddr')}":
        given.setdefault("target_session_attrs", "primary")  # A standby's answers may be stale.
    return _PATIENCE | given | {"client_encoding": "utf8"}
