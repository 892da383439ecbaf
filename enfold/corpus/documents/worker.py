"""The process in which PDF, Word and HTML are read. The system ends it if a file takes too long."""

import json
import resource
import signal
import sys
from multiprocessing.connection import Connection

from enfold.corpus.documents.converted import Converted, Unreadable
from enfold.corpus.documents.pdf import read_pdf
from enfold.corpus.documents.web import read_html
from enfold.corpus.documents.word import read_word

_READERS = {"pdf": read_pdf, "word": read_word, "html": read_html}


def _outcome(format: str, content: bytes, most_characters: int) -> Converted | str | None:
    """A text is the reason for a refusal, and None says that memory ran out."""
    try:
        converted = _READERS[format](content)
        if not converted.text.strip() and format == "word":
            raise Unreadable("has no text; if it holds scans, run them through OCR")
        return converted._replace(text=converted.text[: most_characters + 1])
    except Unreadable as error:
        return str(error)
    except MemoryError:
        return None
    except Exception as error:  # The parsers share no narrower base.
        cause = (str(error) or type(error).__name__)[:200].rstrip(".")
        return f"is damaged or cut short ({cause}); export it again"


def serve(descriptor: int, seconds: float, most_bytes: int, most_characters: int) -> None:
    parent = Connection(descriptor)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (most_bytes, most_bytes))
    while True:
        format = parent.recv_bytes().decode()
        signal.setitimer(signal.ITIMER_PROF, seconds)  # Its signal also ends a parser in C.
        outcome = _outcome(format, parent.recv_bytes(), most_characters)
        parent.send_bytes(json.dumps(outcome).encode())


if __name__ == "__main__":
    serve(*map(json.loads, sys.argv[1:]))
