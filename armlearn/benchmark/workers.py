"""Where a sweep's trials run: in processes on this machine, or on a Dask cluster."""

import multiprocessing
import os
import sys
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from threading import Thread

from armlearn.errors import InputError, MissingExtraError

CONNECT_SECONDS = 10
PRELOAD = "armlearn.benchmark.preload"


@contextmanager
def processes(count: int) -> Iterator[Executor]:
    """Workers that end with this block, or with this process, however it is killed.

    On Linux they fork from one process, which loads the libraries while this one does.
    """
    context = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
    far_end, near_end = context.Pipe(duplex=False)
    with ProcessPoolExecutor(count, context, _prepare, (far_end,)) as executor, near_end:
        if sys.platform == "linux":
            forkserver.set_forkserver_preload([PRELOAD])
            forkserver.ensure_running()
        yield executor


@contextmanager
def cluster(address: str) -> Iterator[Executor]:
    """The workers of the Dask scheduler at `address`."""
    try:
        from distributed import Client
    except ImportError:
        raise MissingExtraError("--cluster", "cluster") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        yield client.get_executor(pure=False)  # type: ignore[no-untyped-call]


def _prepare(parent: "Connection[None, None]") -> None:
    Thread(target=_end_with, args=[parent], daemon=True).start()
    import_module(PRELOAD)


def _end_with(parent: "Connection[None, None]") -> None:
    """Nothing is ever sent, so `recv` returns only by failing, once the other end has closed."""
    try:
        parent.recv()
    finally:
        os._exit(0)
