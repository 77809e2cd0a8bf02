import asyncio

from tests.support.site import run
from webapp.infra.batching import Batcher


def test_waiting_items_share_a_batch_and_a_failure_stays_in_its_own():
    sizes = []

    def invert(numbers):
        sizes.append(len(numbers))
        return [1 / number for number in numbers]

    async def submit_all():
        batcher = Batcher(invert, lanes=1)
        return await asyncio.gather(*map(batcher.submit, range(40)), return_exceptions=True)

    results = run(submit_all())
    assert sizes == [32, 8]
    assert all(isinstance(result, ZeroDivisionError) for result in results[:32])
    assert results[32:] == [1 / number for number in range(32, 40)]
