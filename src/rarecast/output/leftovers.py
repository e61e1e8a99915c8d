"""Names for unfinished files that say which process is writing them, so that those of a dead one can be removed."""

import os
import platform
import re
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from secrets import token_hex

__all__ = ["abandoned", "own_mark"]

_MARK = re.compile(r"-([0-9a-f]{8})-(\d{1,9})-[0-9a-f]{8}\b")
_SECONDS_TO_GIVE_UP = 86_400  # after which another machine's process, which cannot be checked, counts as dead
_CLOCK_SLACK = 60  # seconds by which a file server's clock may be behind


def own_mark() -> str:
    """Make a unique part for a file's name, with this machine and process in it."""
    return f"{_machine()}-{os.getpid()}-{token_hex(4)}"


def abandoned(folder: Path, pattern: str) -> Iterator[Path]:
    """Find the matching files and folders that no living process is writing."""
    for path in list(folder.glob(pattern)):
        with suppress(OSError):  # its owner has just finished with it
            if not path.is_symlink() and not _is_in_use(path):
                yield path


def _machine() -> str:
    return f"{zlib.crc32(platform.node().encode()):08x}"


def _is_in_use(path: Path) -> bool:
    import psutil

    if not (mark := _MARK.search(path.name)):
        return False
    changed = path.stat().st_mtime
    if mark[1] != _machine():
        return time.time() - changed < _SECONDS_TO_GIVE_UP
    if int(mark[2]) == os.getpid():
        return True
    try:
        process = psutil.Process(int(mark[2]))
        # A process that started later has only reused the process ID.
        return bool(process.status() != psutil.STATUS_ZOMBIE and process.create_time() <= changed + _CLOCK_SLACK)
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True
