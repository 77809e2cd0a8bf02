"""Lets concurrent requests share one trip to a thread, and with it one commit."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from webapp.infra import right_of_way

Item = TypeVar("Item")
Result = TypeVar("Result")
LARGEST_BATCH = 32


class Batcher(Generic[Item, Result]):
    """Nobody waits for a batch to fill: it is whatever arrived while the lanes were busy."""

    def __init__(self, work: Callable[[Sequence[Item]], Sequence[Result]], lanes: int) -> None:
        self._work = work
        self._idle_lanes = lanes
        self._threads = ThreadPoolExecutor(lanes, "lane")
        self._waiting: list[tuple[Item, asyncio.Future[Result]]] = []
        self._tasks: set[asyncio.Task[None]] = set()

    async def submit(self, item: Item) -> Result:
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, future))
        if self._idle_lanes:
            self._idle_lanes -= 1
            task = asyncio.create_task(self._drain())
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        return await future

    async def _drain(self) -> None:
        try:
            while self._waiting:
                batch, self._waiting = self._waiting[:LARGEST_BATCH], self._waiting[LARGEST_BATCH:]
                await self._run([(item, future) for item, future in batch if not future.cancelled()])
        finally:
            self._idle_lanes += 1

    async def _run(self, batch: list[tuple[Item, asyncio.Future[Result]]]) -> None:
        right_of_way.note_tool_call()
        items = [item for item, _ in batch]
        try:
            results = await asyncio.get_running_loop().run_in_executor(self._threads, self._work, items)
        except Exception as error:
            for _, future in batch:
                if not future.cancelled():
                    future.set_exception(error)
        else:
            for (_, future), result in zip(batch, results, strict=True):
                if not future.cancelled():
                    future.set_result(result)
