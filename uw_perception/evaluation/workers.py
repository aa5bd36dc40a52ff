"""Inputs spread over this process, several processes, or a Dask cluster."""

import logging
import multiprocessing
import queue
import signal
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from multiprocessing.managers import SyncManager

import cv2
from tqdm import tqdm

from uw_perception.common.signals import SIGNALS, stop_requests
from uw_perception.errors import InputError
from uw_perception.evaluation.job import Job, Replay, Settings
from uw_perception.evaluation.replay import Link, replay_input

POLL_INTERVAL_S = 0.1
CONNECT_TIMEOUT_S = 15

# How to run one job to its end, the link to the running ones, and how many to start at once.
Workers = tuple[Callable[[Job], Replay], Link, int]


def run_jobs(
    jobs: Sequence[Job], settings: Settings, processes: int, cluster: str | None
) -> tuple[list[Replay], bool]:
    """Each job's replay, in order, and whether a signal stopped them."""
    if cluster:
        workers = _on_cluster(settings, cluster)
    else:
        workers = _in_processes(settings, processes) if processes > 1 else _here(settings)
    counts = [job.frame_count or 0 for job in jobs]
    with (
        workers as (run, link, width),
        stop_requests() as stop,
        ThreadPoolExecutor(width) as pool,
        tqdm(total=sum(counts) if all(counts) else None, unit="frame", disable=None) as bar,
    ):
        pending = futures = [pool.submit(_contained, run, job) for job in jobs]
        while pending:
            pending = list(wait(pending, POLL_INTERVAL_S).not_done)
            if stop.is_set():
                link.stop.set()
            bar.update(sum(link.frames_done.get() for _ in range(link.frames_done.qsize())))
    return [future.result() for future in futures], stop.is_set()


def _contained(run: Callable[[Job], Replay], job: Job) -> Replay:
    try:
        return run(job)
    # Whatever one input does to its worker, the other inputs' results must survive it.
    except Exception as error:
        return Replay(job.name, f"{job.name} failed with {type(error).__name__}: {error}")


@contextmanager
def _here(settings: Settings) -> Iterator[Workers]:
    link = Link(queue.Queue(), threading.Event())
    yield lambda job: replay_input(job, settings, link), link, 1


def _prepare_process(threads: int) -> None:
    # A terminal's Ctrl-C reaches every process, but only the first may decide when to stop.
    for number in SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    cv2.setNumThreads(threads)
    logging.basicConfig(format="%(message)s")


@contextmanager
def _in_processes(settings: Settings, count: int) -> Iterator[Workers]:
    settings = replace(settings, threads=max(cv2.getNumberOfCPUs() // count, 1))
    # OpenVINO's and CUDA's threads do not survive a fork.
    context, own = multiprocessing.get_context("spawn"), threading.local()
    with ExitStack() as stack:
        manager = SyncManager(ctx=context)
        manager.start(signal.signal, (signal.SIGTERM, signal.SIG_IGN))
        stack.callback(manager.shutdown)
        link = Link(manager.Queue(), manager.Event())

        def run(job: Job) -> Replay:
            # A pool breaks as a whole when one process dies, so each has a pool to itself.
            if not hasattr(own, "pool"):
                own.pool = ProcessPoolExecutor(1, context, _prepare_process, (settings.threads,))
                stack.enter_context(own.pool)
            pool: ProcessPoolExecutor = own.pool
            try:
                return pool.submit(replay_input, job, settings, link).result()
            except BrokenProcessPool:
                del own.pool
                raise

        yield run, link, count


@contextmanager
def _on_cluster(settings: Settings, address: str) -> Iterator[Workers]:
    import distributed

    try:
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_S)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        if not (slots := sum(client.nthreads().values())):
            raise InputError(f"The Dask scheduler at {address} has no workers.")
        name = uuid.uuid4().hex
        # Dask counts a task as one core.
        settings = replace(settings, threads=1)

        def run(job: Job) -> Replay:
            return client.submit(_replay_on_worker, job, settings, name).result()

        yield run, _dask_link(name), slots


def _dask_link(name: str) -> Link:
    import distributed

    client = distributed.get_client()
    return Link(distributed.Queue(name, client), distributed.Event(name, client))


def _replay_on_worker(job: Job, settings: Settings, link_name: str) -> Replay:
    # The link goes by name, as a scheduler that unpickles a queue waits for itself for ever.
    return replay_input(job, settings, _dask_link(link_name))
