import os
import subprocess
import sys
from pathlib import Path

import pytest

import snesl
from snesl import store
from snesl.cache import cache_directory
from snesl.targets import Target
from snesl_runtime.artifact import Artifact

ITEM = Artifact({"a.snesl": "text"})


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SNESL_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def builds(monkeypatch):
    """The targets that are asked to build."""
    asked, build = [], Target.build
    monkeypatch.setattr(Target, "build", lambda self, k: asked.append(self) or build(self, k))
    return asked


def test_the_folder_is_chosen_by_the_environment_and_is_private(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("SNESL_CACHE_DIR")
    assert cache_directory() == tmp_path / "xdg/snesl"
    monkeypatch.delenv("XDG_CACHE_HOME")
    assert cache_directory() == tmp_path / ".cache/snesl"
    assert cache_directory().stat().st_mode & 0o777 == 0o700


def test_a_change_to_an_import_or_the_compiler_is_noticed(folder, builds, monkeypatch):
    Path("p.snesl").write_text('import "k.snesl"\nfunction main() = K')
    for value, count in [(1, 1), (1, 1), (2, 2), (1, 2)]:
        Path("k.snesl").write_text(f"const K = {value}")
        assert (snesl.load("p.snesl", device="cpu").main(), len(builds)) == (value, count)
    monkeypatch.setattr(Target, "fingerprint", lambda _: "another compiler")
    assert (snesl.load("p.snesl", device="cpu").main(), len(builds)) == (1, 3)
    Path("k.snesl").unlink()
    with pytest.raises(snesl.CompileError, match=r"k\.snesl"):
        snesl.load("p.snesl")


def test_an_import_that_changes_between_loading_and_building_is_refused(folder):
    Path("p.snesl").write_text('import "t.snesl"\nfunction main(x: Number) = x')
    Path("t.snesl").write_text("type Number = u8")
    snesl.load("p.snesl", device="cpu")
    from_cache = snesl.load("p.snesl", device="cpu")
    Path("t.snesl").write_text("type Number = float")
    with pytest.raises(snesl.InputError, match="an import has changed"):
        from_cache.main(1)


def test_a_damaged_item_is_a_miss(own_cache):
    store.keep("key", ITEM)
    assert store.fetch("key") == ITEM
    (path,) = own_cache.glob("programs/*")
    path.write_bytes(path.read_bytes()[:-30])
    assert store.fetch("key") is None


def test_a_folder_that_others_can_write_is_not_used(own_cache):
    store.keep("key", ITEM)
    (own_cache / "programs").chmod(0o777)
    assert store.fetch("key") is None


def test_programs_run_where_there_can_be_no_cache(own_cache):
    own_cache.write_text("a file in the folder's place")
    assert snesl.compile("function main(n: int) = n + 1", device="cpu").main(1) == 2


def test_processes_can_fill_one_cache_at_once(own_cache):
    command = [sys.executable, "-m", "snesl", "eval", "6 * 7", "--device", "cpu"]
    children = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    assert [child.communicate()[0] for child in children] == [b"42\n"] * 3
    assert {path.suffix for path in own_cache.glob("programs/*")} == {".snx"}


def test_eviction_drops_what_was_used_least_recently(own_cache):
    for age, key in enumerate(["new", "middle", "old"]):
        store.keep(key, ITEM)
        os.utime(own_cache / f"programs/{key}.snx", (0, 100 - age))
    store.fetch("old")
    store.evict(own_cache / "programs", 2 * (own_cache / "programs/old.snx").stat().st_size)
    assert sorted(path.stem for path in own_cache.glob("programs/*")) == ["new", "old"]


def test_a_folder_that_others_can_read_is_closed_to_them(own_cache):
    (own_cache / "programs").mkdir(0o755, parents=True)
    store.keep("key", ITEM)
    assert (own_cache / "programs").stat().st_mode & 0o777 == 0o700


def test_the_key_covers_flags_and_the_processor(monkeypatch):
    monkeypatch.delenv("SNESL_CPU_ARCH", raising=False)
    found = [Target("cpu").fingerprint(), Target("cpu", ("x86-64",)).fingerprint()]
    for name, value in [("CXX", f"{os.environ.get('CXX', 'g++')} -DX"), ("CPATH", "elsewhere")]:
        monkeypatch.setenv(name, value)
        found.append(Target("cpu").fingerprint())
    assert len(set(found)) == 4


def test_a_writer_that_is_killed_leaves_the_old_item_and_in_time_nothing_else(own_cache):
    store.keep("key", ITEM)
    script = (
        "import os, pathlib; from snesl import store;"
        "pathlib.Path.replace = lambda *_: os.kill(os.getpid(), 9);"
        "store.keep('key', store.Artifact())"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    assert store.fetch("key") == ITEM
    (part,) = own_cache.glob("programs/*.part")
    store.evict(part.parent, store.MOST_BYTES)
    os.utime(part, (0, 0))
    store.evict(part.parent, store.MOST_BYTES)
    assert [path.name for path in part.parent.iterdir()] == ["key.snx"]


def test_writing_keeps_the_folder_within_its_bound(own_cache, monkeypatch):
    monkeypatch.setattr(store, "MOST_BYTES", 5000)
    for number in range(40):
        store.keep(f"key{number}", ITEM)
    assert 4000 < sum(path.stat().st_size for path in own_cache.glob("programs/*")) <= 5000
