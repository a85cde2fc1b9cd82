import asyncio

import pytest

from p4fleet_api.server.tasks import uninterrupted, until_first_ends


@pytest.mark.parametrize("run", [uninterrupted, until_first_ends])
def test_a_job_has_cleaned_up_before_a_caller_that_is_cancelled_twice_ends(run):
    async def scenario():
        order, may_end = [], asyncio.Event()

        async def job():
            try:
                await may_end.wait()
            finally:
                await may_end.wait()
                order.append("job")

        caller = asyncio.create_task(run(job()))
        caller.add_done_callback(lambda _: order.append("caller"))
        for step in (caller.cancel, caller.cancel, may_end.set):
            for _ in range(10):
                await asyncio.sleep(0)
            step()
        await asyncio.wait([caller])
        return order, caller.cancelled()

    assert asyncio.run(scenario()) == (["job", "caller"], True)
