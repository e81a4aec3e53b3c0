import os
import signal
import sys
import threading

import pytest

from snesl_runtime.finalisers import keep_interrupts


@pytest.fixture
def interrupt_soon(monkeypatch):
    """Takes a handler for Ctrl-C, and gives the timer that will send it."""
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("signals reach only the main thread")
    previous = signal.getsignal(signal.SIGINT)
    # These tests start runs themselves, and so must do what a program's caller does.
    monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)
    keep_interrupts.__wrapped__()

    def start(handler=signal.default_int_handler):
        signal.signal(signal.SIGINT, handler)
        timer = threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT])
        timer.start()
        return timer

    yield start
    signal.signal(signal.SIGINT, previous)
