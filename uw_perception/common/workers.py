"""Inputs spread over this process, several processes, or a Dask cluster."""

import logging
import multiprocessing
import queue
import signal
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from multiprocessing.managers import SyncManager
from typing import Any, TypeVar

import cv2
from tqdm import tqdm

from uw_perception.common.signals import SIGNALS, stop_requests
from uw_perception.errors import InputError

POLL_INTERVAL_S = 0.1
REPORT_INTERVAL_S = 0.25
CONNECT_TIMEOUT_S = 15
Item = TypeVar("Item")
Output = TypeVar("Output")


@dataclass(frozen=True)
class JobContext:
    """A running job's share of the cores, and its connection to the progress bar and Ctrl-C."""

    # A queue and an event, of threads, processes or Dask alike.
    frames_done: Any
    stop: Any
    threads: int = 0  # 0 is all

    def counted(self, frames: Iterable[Item]) -> Iterator[Item]:
        """Moves the progress bar, and ends early when `stop` is set."""
        unreported, reported_at_s = 0, time.monotonic()
        for frame in frames:
            yield frame
            unreported += 1
            if time.monotonic() - reported_at_s > REPORT_INTERVAL_S:
                self.frames_done.put(unreported)
                unreported, reported_at_s = 0, time.monotonic()
                if self.stop.is_set():
                    return
        self.frames_done.put(unreported)


Work = Callable[[JobContext], Output]
# How to run one job to its end, the running jobs' context, and how many to start at once.
_Workers = tuple[Callable[[Work[Any]], Any], JobContext, int]


def run_jobs(
    jobs: Sequence[Work[Output]],
    frame_counts: Sequence[int | None],
    processes: int | None = None,
    cluster: str | None = None,
) -> tuple[list[Output | BaseException], bool]:
    """Each job's output or exception, in order, and whether a signal stopped them.

    A job must be picklable, as `functools.partial` of a module's function is.
    """
    count = process_count(processes, len(jobs))
    workers = _on_cluster(cluster) if cluster else _in_processes(count) if count > 1 else _here()
    total = sum(filter(None, frame_counts)) if all(frame_counts) else None
    with (
        workers as (run, context, width),
        stop_requests() as stop,
        ThreadPoolExecutor(width) as pool,
        tqdm(total=total, unit="frame", disable=None) as bar,
    ):
        pending = futures = [pool.submit(run, job) for job in jobs]
        while pending:
            pending = list(wait(pending, POLL_INTERVAL_S).not_done)
            if stop.is_set():
                context.stop.set()
            bar.update(sum(context.frames_done.get() for _ in range(context.frames_done.qsize())))
    # Whatever one input does to its worker, the other inputs' results must survive it.
    return [future.exception() or future.result() for future in futures], stop.is_set()


def process_count(asked: int | None, job_count: int) -> int:
    return min(asked or cv2.getNumberOfCPUs(), job_count)


@contextmanager
def _here() -> Iterator[_Workers]:
    context = JobContext(queue.Queue(), threading.Event())
    yield lambda job: job(context), context, 1


def _prepare_process(threads: int) -> None:
    # A terminal's Ctrl-C reaches every process, but only the first may decide when to stop.
    for number in SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    cv2.setNumThreads(threads)
    logging.basicConfig(format="%(message)s")


@contextmanager
def _in_processes(count: int) -> Iterator[_Workers]:
    threads = max(cv2.getNumberOfCPUs() // count, 1)
    # OpenVINO's and CUDA's threads do not survive a fork.
    spawn, own = multiprocessing.get_context("spawn"), threading.local()
    with ExitStack() as stack:
        manager = SyncManager(ctx=spawn)
        manager.start(signal.signal, (signal.SIGTERM, signal.SIG_IGN))
        stack.callback(manager.shutdown)
        context = JobContext(manager.Queue(), manager.Event(), threads)

        def run(job: Work[Output]) -> Output:
            # A pool breaks as a whole when one process dies, so each has a pool to itself.
            if not hasattr(own, "pool"):
                own.pool = ProcessPoolExecutor(1, spawn, _prepare_process, (threads,))
                stack.enter_context(own.pool)
            pool: ProcessPoolExecutor = own.pool
            try:
                return pool.submit(job, context).result()
            except BrokenProcessPool:
                del own.pool
                raise

        yield run, context, count


@contextmanager
def _on_cluster(address: str) -> Iterator[_Workers]:
    import distributed

    try:
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_S)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        if not (slots := sum(client.nthreads().values())):
            raise InputError(f"The Dask scheduler at {address} has no workers.")
        name = uuid.uuid4().hex

        def run(job: Work[Any]) -> Any:
            return client.submit(_run_on_worker, job, name, pure=False).result()

        yield run, _dask_context(name), slots


def _dask_context(name: str) -> JobContext:
    import distributed

    client = distributed.get_client()
    # Dask counts a task as one core.
    return JobContext(distributed.Queue(name, client), distributed.Event(name, client), threads=1)


def _run_on_worker(job: Work[Output], context_name: str) -> Output:
    # The context goes by name, as a scheduler that unpickles a queue waits for itself for ever.
    return job(_dask_context(context_name))
