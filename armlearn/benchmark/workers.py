"""Where a sweep's trials run: in processes on this machine, or on a Dask cluster."""

import gc
import multiprocessing
import os
import signal
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from multiprocessing.connection import Connection
from threading import Thread

from armlearn.errors import InputError, MissingExtraError

CONNECT_SECONDS = 10


@contextmanager
def processes(count: int) -> Iterator[Executor]:
    """Workers that end with this block, or with this process, however it is killed.

    They start at once, so that they load the libraries while this process does.
    """
    context = multiprocessing.get_context("spawn")
    far_end, near_end = context.Pipe(duplex=False)
    with ProcessPoolExecutor(count, context, _prepare, (far_end,)) as executor, near_end:
        for _ in range(count):
            executor.submit(int)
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
    # Ctrl-C reaches every process, and is the parent's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=_end_with, args=[parent], daemon=True).start()
    # Searching the libraries' objects for garbage would take a second.
    gc.disable()
    import_module("armlearn.benchmark.sweep")
    gc.freeze()
    gc.enable()


def _end_with(parent: "Connection[None, None]") -> None:
    """Nothing is ever sent, so `recv` returns only by failing, once the other end has closed."""
    try:
        parent.recv()
    finally:
        os._exit(0)
