"""Gives the whole test run, its workers and its subprocesses one cache that starts empty."""

import gc
import signal
import tempfile

import pytest

_QUICK_FOLDERS = {"interfaces": 1, "frontend": 2}


def pytest_configure(config):
    gc.set_threshold(20_000, 20, 20)  # Workers keep many programs, and would scan them too often.
    # A shell's background jobs ignore SIGINT, and the tests of Ctrl-C would wait for ever.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if hasattr(config, "workerinput"):
        return
    folder = tempfile.TemporaryDirectory(prefix="snesl-test-cache-", ignore_cleanup_errors=True)
    environment = pytest.MonkeyPatch()
    environment.setenv("SNESL_CACHE_DIR", folder.name)
    config.add_cleanup(folder.cleanup)
    config.add_cleanup(environment.undo)


def pytest_collection_modifyitems(items):
    """Workers take whole files in this order. With the quick ones last, they finish together."""
    items.sort(key=lambda item: _QUICK_FOLDERS.get(item.path.parent.name, 0))
