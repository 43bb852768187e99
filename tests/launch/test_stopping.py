"""A request to stop is not lost, wherever it arrives."""

import signal
from contextlib import suppress

import pytest

from mtqe.launch.stopping import STOP_SIGNALS, interrupt_on_termination, stop_requests


@pytest.fixture(autouse=True)
def own_handlers():
    before = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


@pytest.mark.parametrize("number", STOP_SIGNALS)
def test_an_interruption_that_a_library_swallows_still_stops_the_run(number):
    interrupt_on_termination()
    with suppress(KeyboardInterrupt):
        signal.raise_signal(number)
        pytest.fail("The signal did not interrupt")
    with stop_requests() as is_requested:
        assert is_requested()
    with stop_requests() as is_requested:
        assert not is_requested()


def test_a_background_job_goes_on_ignoring_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    interrupt_on_termination()
    assert signal.getsignal(signal.SIGINT) == signal.SIG_IGN
