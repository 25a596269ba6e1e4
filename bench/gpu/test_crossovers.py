"""Each function on both devices, with its input in host memory, as `device="auto"` must judge."""

import functools

import pytest

from .sizes import LADDERS


def pytest_generate_tests(metafunc):
    tiny = metafunc.config.option.rehearse
    rungs = [
        (n, size) for n, one in LADDERS.items() for size in ([one.tiny] if tiny else one.rungs)
    ]
    metafunc.parametrize(("function", "size"), rungs)


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_from_the_host(function, size, device, xp, measure):
    problem = LADDERS[function].make(xp, size)
    inputs = [array.get() for array in problem.inputs]
    work = functools.partial(problem.solve, *inputs, device=device)
    measure((function, size, device), work, problem.check, sum(array.nbytes for array in inputs))
