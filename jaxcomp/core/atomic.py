"""Writing a file so that it is either whole or absent."""

import contextlib
import errno
import os
import secrets
import shutil
import stat
from collections.abc import Callable, Iterator
from pathlib import Path


@contextlib.contextmanager
def replacing(
    path: str | os.PathLike[str], set_aside: Callable[[Path], None] | None = None
) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and move it into place if the block succeeds.

    A crash or a full disk leaves any earlier file whole. The temporary file is hidden and has the
    target's suffix. The earlier file's permissions are kept, and a link is written through.

    With `set_aside`, nothing is overwritten, even if other processes write to `path` meanwhile: it
    is called to move away each file that is found there.
    """
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such folder", str(Path(path).parent))
    if is_other_than_a_file(target):
        raise OSError(errno.EINVAL, "Not a regular file", str(path))
    temporary = target.with_name(f".partial-{secrets.token_hex(8)}{Path(path).suffix}")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(target, temporary)
        if set_aside is None:
            temporary.replace(target)
        else:
            while not _take_if_free(target, temporary):
                set_aside(target)
    finally:
        temporary.unlink(missing_ok=True)


def is_other_than_a_file(path: Path) -> bool:
    """Whether a folder, device or pipe is there. It looks once, as a writer may move a file."""
    try:
        return not stat.S_ISREG(path.stat().st_mode)
    except FileNotFoundError:
        return False


def _take_if_free(target: Path, file: Path) -> bool:
    """Give a file the name `target`, unless another has it. A hard link does both in one step."""
    try:
        target.hardlink_to(file)
    except FileExistsError:
        return False
    except OSError:  # The file system has no hard links.
        if target.exists():
            return False
        file.rename(target)
    return True
