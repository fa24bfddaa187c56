"""A child of `assay serve`, which stops once its parent has gone, however that ended.

Usage: python -m labapp.console.supervised PARENT_ID MODULE [ARGUMENT ...]
"""

import os
import runpy
import signal
import sys
import threading
import time

LOOK_SECONDS, ASK_SECONDS = 0.25, 5


def _stop_after(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(LOOK_SECONDS)
    # As the parent would have asked: calls in flight are recorded, and runs are handed back.
    while True:
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(ASK_SECONDS)


if __name__ == "__main__":
    threading.Thread(target=_stop_after, args=[int(sys.argv[1])], daemon=True).start()
    sys.argv = sys.argv[2:]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
