"""Keeping compiled code from one command to the next."""

import os
import stat
import sys

import platformdirs


def enable() -> None:
    """Turn on JAX's persistent cache, unless the user has set it up or JAX is loaded already.

    Whoever can write to the cache can run code as the user, so a folder that is not the user's
    alone goes unused. Without a cache, commands are only slower.
    """
    if "JAX_COMPILATION_CACHE_DIR" in os.environ or "jax" in sys.modules:
        return
    folder = platformdirs.user_cache_path("jaxcomp", appauthor=False)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return
    if _is_private(folder.stat()) and os.access(folder, os.W_OK):
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


def _is_private(folder: os.stat_result) -> bool:
    if os.name == "nt":  # A user's profile is private, and has no POSIX modes.
        return True
    return folder.st_uid == os.getuid() and not folder.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
