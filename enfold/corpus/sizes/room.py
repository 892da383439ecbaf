"""How much a file may unpack to, where that is limited. The page limits it; the commands do not."""

import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

import psutil

from enfold import children
from enfold.corpus.sizes import trial
from enfold.schema.errors import InvalidInput

MOST_GROWTH = 100  # times the size of the file as it was given
LEAST_ROOM = 8 << 20  # bytes, however small the file is
READER_BYTES = 96 << 20  # of memory, for an interpreter with a reader in it
TRIAL_SECONDS = 10  # of processor time
POLL_SECONDS = 0.002


def room_for(size: int) -> int:
    return max(LEAST_ROOM, MOST_GROWTH * size)


def too_large(room: int) -> InvalidInput:
    return InvalidInput(f"unpacks to more than {room:,} bytes; load it with `enfold index`")


def check_size(size: int, room: int | None) -> None:
    if room is not None and size > room:
        raise too_large(room)


def _stays_within(child: subprocess.Popen[bytes], memory: int) -> bool:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(child.pid)
        while child.poll() is None:
            if process.memory_info().rss > memory or process.cpu_times().user > TRIAL_SECONDS:
                return False
            time.sleep(POLL_SECONDS)
    # A reader that is refused memory aborts.
    return child.wait() >= 0


def try_reading(path: Path, format: Literal["Parquet", "a workbook"], room: int | None) -> None:
    """Has another process read the file first, and ends it if it grows too large.

    These readers unpack inside one call that cannot be stopped, and the sizes that a file states
    need not be true. Watching the reader covers every way of packing that it knows.
    """
    if room is None:
        return
    with tempfile.TemporaryFile() as output:
        streams = {"stdout": output, "stderr": subprocess.DEVNULL}
        with children.running(trial.__name__, format, path, room, **streams) as child:
            fits = _stays_within(child, READER_BYTES + room + 8 * path.stat().st_size)
        status = child.returncode
        if not fits or status == trial.TOO_LARGE:
            raise too_large(room)
        if status:
            output.seek(0)
            cause = output.read(300).decode(errors="replace").strip()
            raise InvalidInput(f"cannot be read as {format} ({cause})")
