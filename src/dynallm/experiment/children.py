"""Worker processes that end with the one that started them."""

import os
import signal
import threading
import time
from typing import Any


def process_pool(count: int) -> Any:
    """Unlike the standard pool, loky's needs no `__main__` guard in the user's script, and can send a lambda."""
    from loky import ProcessPoolExecutor

    return ProcessPoolExecutor(count, initializer=_obey, initargs=(os.getpid(),))


def _obey(parent: int) -> None:
    """Ctrl-C is the parent's to handle. If it is killed, it cannot end its workers."""

    def watch() -> None:
        while os.getppid() == first:
            time.sleep(0.5)
        os._exit(1)

    # On Windows a launcher stands between the two.
    first = parent if os.name == "posix" else os.getppid()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
