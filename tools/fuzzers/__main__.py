"""Runs fuzzers under atheris, one on each core, and fails if any has a finding.

    python -m tools.fuzzers [NAME...] [--seconds N] [--jobs N] [--replay FILE]

Each keeps its corpus, its log and the inputs that failed in build/atheris/NAME.
"""

import argparse
import hashlib
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from random import Random

from tools.fuzzers import all_fuzzers, all_modules, fuzzers_of

RESULTS = Path("build/atheris")
_SECONDS_FOR_ONE_INPUT, _MEGABYTES = 25, 2048


def attempt(fuzzer, data: bytes) -> None:
    from snesl_runtime.errors import Error  # Not before atheris can instrument it.

    with suppress(Error):
        fuzzer.attempt(data)


def fuzz(module: str, name: str, seconds: int) -> None:
    """Only what the module imports is instrumented. libFuzzer ends the process."""
    import atheris

    with atheris.instrument_imports(include=["snesl", "snesl_runtime"]):
        fuzzer, corpus = fuzzers_of(module)[name], RESULTS / name / "corpus"
        corpus.mkdir(parents=True, exist_ok=True)
        for seed in fuzzer.seeds():
            (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
            attempt(fuzzer, seed)  # Readers are imported at their first use.

    def mutate(data: bytes, longest: int, seed: int) -> bytes:
        if fuzzer.mutate and seed % 4:
            return fuzzer.mutate(data, Random(seed))[:longest]
        return atheris.Mutate(data, longest)

    flags = {
        "max_total_time": seconds,
        "max_len": fuzzer.longest,
        "timeout": _SECONDS_FOR_ONE_INPUT,
        "rss_limit_mb": _MEGABYTES,
        "artifact_prefix": f"{RESULTS / name}/",
    }
    words = [sys.argv[0], str(corpus), *(f"-{flag}={value}" for flag, value in flags.items())]
    atheris.Setup(words, lambda data: attempt(fuzzer, data), custom_mutator=mutate)
    atheris.Fuzz()


def is_clean(name: str, seconds: int) -> bool:
    log = RESULTS / name / "log"
    log.parent.mkdir(parents=True, exist_ok=True)
    module = next(module for module in all_modules() if name in fuzzers_of(module))
    command = [
        sys.executable,
        "-m",
        "tools.fuzzers",
        name,
        f"--seconds={seconds}",
        f"--from={module}",
    ]
    # libFuzzer ends the process with no clean-up, so its temporary files go in a folder of ours.
    with log.open("w") as file, tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | {"TMPDIR": scratch}
        run = subprocess.run(command, stdout=file, stderr=file, env=environment, check=False)
    text = log.read_text(errors="replace")
    done = re.search(r"^Done (\d+) runs", text, re.MULTILINE)
    if run.returncode or not done:
        print(f"{name}: FAILED", *text.splitlines()[-25:], sep="\n  ", flush=True)
        return False
    print(f"{name}: clean after {int(done[1]):,} inputs", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the default is all")
    parser.add_argument("--seconds", type=int, default=600, help="for each")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="fuzzers at a time")
    parser.add_argument("--replay", type=Path, metavar="FILE", help="try this one input")
    parser.add_argument("--from", dest="module", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.module:
        fuzz(given.module, given.names[0], given.seconds)
    fuzzers = all_fuzzers()
    if unknown := [name for name in given.names if name not in fuzzers]:
        parser.error(f"no fuzzer `{unknown[0]}`; there are {', '.join(fuzzers)}")
    names = given.names or list(fuzzers)
    if given.replay:
        for name in names:
            attempt(fuzzers[name], given.replay.read_bytes())
        return 0
    with ThreadPoolExecutor(given.jobs) as executor:
        return sum(executor.map(lambda name: not is_clean(name, given.seconds), names))


if __name__ == "__main__":
    sys.exit(main())
