"""Reading one file as a document, whatever its format."""

import json
import multiprocessing
import os
import signal
import subprocess
from contextlib import ExitStack
from multiprocessing.connection import Connection

from enfold import children
from enfold.corpus.advice import option
from enfold.corpus.documents.converted import Converted, Unreadable
from enfold.corpus.known_formats import OLE, PDF, ZIP
from enfold.engine.kinds.documents.passages import MAX_CHARACTERS

MOST_FILE_BYTES = 200 << 20
MOST_MEMORY = 1 << 30  # bytes, of the process that reads a file
MOST_SECONDS = 30  # of processor time, for one file

_WIDE_MARKS = (b"\xff\xfe", b"\xfe\xff")
_LOCKED_WORD = "EncryptedPackage".encode("utf-16-le")
_SPLIT = "save it again, or in parts"


def _format_of(content: bytes, suffix: str) -> str | None:
    """Content counts before the name, since people rename files. None for Markdown or text."""
    if content.startswith(ZIP):
        return "word"
    if content.startswith(PDF) or (suffix == ".pdf" and PDF in content[:1024]):
        return "pdf"
    if content.startswith(OLE) and _LOCKED_WORD in content:
        raise Unreadable("is locked with a password; save a copy without one")
    if content.startswith((OLE, b"{\\rtf")) or suffix == ".doc":
        raise Unreadable("is in an old format of Word's; save it as .docx or PDF")
    if suffix in (".pdf", ".docx"):
        problem = f"is damaged: it does not begin as a {suffix} does" if content else "is empty"
        raise Unreadable(f"{problem}; export it again")
    return "html" if suffix in (".html", ".htm", ".xhtml") else None


def _decoded(content: bytes, encoding: str) -> str:
    try:
        text = content.decode("utf-16" if content.startswith(_WIDE_MARKS) else encoding)
    except (UnicodeError, LookupError):
        raise Unreadable(
            f"is not {encoding}; name its encoding with {option('encoding')}"
        ) from None
    return text.removeprefix("\ufeff")


class Reader(ExitStack):
    """The parsers run in a process of their own, so that no file can crash or exhaust this one.

    It starts with the first file that needs it, and again after a file has ended it.
    """

    def __init__(self, encoding: str) -> None:
        super().__init__()
        self._encoding = encoding  # of Markdown and text
        self._worker: tuple[subprocess.Popen[bytes], Connection] | None = None

    def _start(self) -> tuple["subprocess.Popen[bytes]", Connection]:
        ours, theirs = multiprocessing.Pipe()
        with theirs:
            arguments = (theirs.fileno(), MOST_SECONDS, MOST_MEMORY, MAX_CHARACTERS)
            running = children.running(
                f"{__package__}.worker",
                *arguments,
                pass_fds=[theirs.fileno()],
                stderr=subprocess.DEVNULL,
                env=os.environ
                | {"OPENBLAS_NUM_THREADS": "1"},  # Each thread's buffers would count.
            )
            return self.enter_context(running), self.enter_context(ours)

    def _converted(self, format: str, content: bytes) -> Converted:
        process, worker = self._worker = self._worker or self._start()
        try:
            worker.send_bytes(format.encode())
            worker.send_bytes(content)
            outcome = json.loads(worker.recv_bytes())
        except (EOFError, OSError):
            outcome, is_late = None, process.wait() == -signal.SIGPROF
            self._worker = None
            self.close()
            if is_late:
                raise Unreadable(f"takes over {MOST_SECONDS} s to read; {_SPLIT}") from None
        if isinstance(outcome, list):
            return Converted(*outcome)
        too_large = f"is damaged, or needs over {MOST_MEMORY >> 20:,} MiB to read; {_SPLIT}"
        raise Unreadable(outcome or too_large)

    def read(self, content: bytes, suffix: str) -> Converted:
        """Raises Unreadable."""
        if len(content) > MOST_FILE_BYTES:
            raise Unreadable(f"is larger than {MOST_FILE_BYTES >> 20} MiB; {_SPLIT}")
        if format := _format_of(content, suffix):
            converted = self._converted(format, content)
        elif len(content) <= 4 * MAX_CHARACTERS + 4:
            converted = Converted(_decoded(content, self._encoding), is_verbatim=True)
        else:
            converted = None
        if converted is None or len(converted.text) > MAX_CHARACTERS:
            raise Unreadable(f"is longer than {MAX_CHARACTERS:,} characters; store its parts")
        return converted
