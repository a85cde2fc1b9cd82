"""Runs jobs side by side, so that none outlives its caller, however often that is cancelled."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Coroutine, Iterable
from typing import Any, TypeVar

T = TypeVar("T")


async def until_first_ends(*jobs: Awaitable[object]) -> None:
    """Runs the jobs together. When one returns or raises, the others are cancelled."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await _wait_for_all(*tasks)
    for task in done:
        if not task.cancelled():
            task.result()


async def all_of(*jobs: Awaitable[object]) -> None:
    """Runs the jobs together, each to its end. Then raises the first one's error, if any."""
    for outcome in await asyncio.gather(*jobs, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome


async def together(jobs: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """The results of all. The first that raises cancels the others, and its error is raised alone."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(job) for job in jobs]
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return [task.result() for task in tasks]


async def ends_within(seconds: float, job: Awaitable[object]) -> bool:
    """Cancels the job if it does not. Python 3.11's asyncio.wait_for can swallow a cancellation."""
    try:
        async with asyncio.timeout(seconds):
            await job
    except TimeoutError:
        return False
    return True


async def uninterrupted(job: Awaitable[T]) -> T:
    """Lets the job finish before a cancellation takes effect. An error of the job's then gives way to that."""
    task = asyncio.ensure_future(job)
    task.add_done_callback(lambda _: task.cancelled() or task.exception())  # Or asyncio would log it.
    await _wait_for_all(task)
    return task.result()


async def merged(*streams: AsyncGenerator[T, None]) -> AsyncGenerator[tuple[int, T], None]:
    """Each item of these streams as it comes, with the index of its stream."""
    pending = {asyncio.ensure_future(anext(stream)): index for index, stream in enumerate(streams)}
    try:
        while pending:
            for task in (await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED))[0]:
                index = pending.pop(task)
                if not isinstance(task.exception(), StopAsyncIteration):
                    yield index, task.result()
                    pending[asyncio.ensure_future(anext(streams[index]))] = index
    finally:
        for task in pending:
            task.cancel()
        await _wait_for_all(*pending)
        for stream in streams:
            await stream.aclose()


async def _wait_for_all(*tasks: asyncio.Future[Any]) -> None:
    cancellation = None
    while not all(task.done() for task in tasks):
        try:
            await asyncio.wait(tasks)
        except asyncio.CancelledError as error:
            cancellation = error
    if cancellation:
        raise cancellation
