"""Arrays in, row numbers out: FAISS, dominance and matching."""

import os
import sys

if sys.platform == "darwin":
    # The wheels of FAISS and torch each bundle an OpenMP runtime. The second to start aborts the
    # process, and if it is let be, their threads can crash. Each reads these when it starts.
    os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "TRUE")
    os.environ.setdefault("OMP_NUM_THREADS", "1")
