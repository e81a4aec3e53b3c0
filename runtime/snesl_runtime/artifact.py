"""The `.snx` file: a zip that holds a compiled program.

manifest.json     the format's version, entry points, plans, and the names of the files below
sources/…         the program and its imports
cpu/…  cuda/…     generated and native code
checksum          SHA-256 of everything above
"""

from __future__ import annotations

import hashlib
import io
import json
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import Any

from snesl_runtime.devices.base import NativeCode
from snesl_runtime.errors import InputError
from snesl_runtime.io.atomic import replacing
from snesl_runtime.manifest import decode, encode
from snesl_runtime.plan import Plan
from snesl_runtime.signature import Signature
from snesl_runtime.wording import file_error

# Raise this whenever a plan, a signature or the kernels' interface changes, and say in `_migrated`
# what becomes of the version before.
FORMAT_VERSION = 3
OLDEST_VERSION = 2  # The first that was released.
SUFFIX = ".snx"
ZIP_MAGIC = b"PK\x03\x04"

_MANIFEST = "manifest.json"
_CHECKSUM = "checksum"
_LARGEST_CONTENTS = 2**31


@dataclass(frozen=True, slots=True)
class Artifact:
    sources: Mapping[str, str] = field(default_factory=dict)  # Text by file name.
    signatures: Mapping[str, Signature] = field(default_factory=dict)
    plans: Mapping[str, Plan] = field(default_factory=dict)  # Of entries and computed defaults.
    code: Mapping[str, NativeCode] = field(default_factory=dict)  # By target.
    outdated: tuple[str, ...] = ()  # The targets whose code is too old to run.
    # By entry point, as the manifest has them. Only a run in parts reads one: see parts/stages.py.
    splits: Mapping[str, Any] = field(default_factory=dict)


def write_artifact(artifact: Artifact, path: Path) -> None:
    data = packed(artifact)
    with replacing(path) as file:
        file.write(data)


def packed(artifact: Artifact) -> bytes:
    files = _files_of(artifact)
    files[_CHECKSUM] = _checksum(files)
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, contents in files.items():
            # ZipInfo has a fixed date, so that the same program gives the same file.
            archive.writestr(zipfile.ZipInfo(name), contents, zipfile.ZIP_DEFLATED)
    return data.getvalue()


def read_program(name: str, most_text: int = 1 << 16) -> bytes:
    """The contents of an artifact, or up to `most_text` bytes of any other file."""
    if "\0" in name:
        raise InputError(f"{name!r} is no file name")
    try:
        with Path(name).open("rb") as file:
            head = file.read(most_text)
            return head + file.read() if head.startswith(ZIP_MAGIC) else head
    except OSError as error:
        raise file_error("read", name, error) from None


def parse_artifact(data: bytes, name: str) -> Artifact:
    files = _unzip(data, name)
    manifest = _checked_manifest(files, name)
    if files.pop(_CHECKSUM, None) != _checksum(files):
        raise _damaged(name, "its checksum does not match")
    try:
        return _migrated(_artifact_of(manifest, files), manifest["version"])
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
        raise _damaged(name, "its manifest is not as this version of snesl writes it") from None


def _files_of(artifact: Artifact) -> dict[str, bytes]:
    members = {
        name: f"sources/{index}-{_plain(PurePath(name).name)}"
        for index, name in enumerate(artifact.sources)
    }
    manifest = {
        "format": "snx",
        "version": FORMAT_VERSION,
        "sources": members,
        "entries": {name: encode(entry) for name, entry in artifact.signatures.items()},
        "plans": {name: encode(plan) for name, plan in artifact.plans.items()},
        "targets": {
            target: {"files": list(code.files), "needs": code.needs}
            for target, code in artifact.code.items()
        },
    }
    if artifact.splits:
        manifest["splits"] = artifact.splits
    files = {_MANIFEST: json.dumps(manifest).encode()}
    for name, text in artifact.sources.items():
        files[members[name]] = text.encode(errors="surrogatepass")
    for target, code in artifact.code.items():
        files |= {f"{target}/{name}": contents for name, contents in code.files.items()}
    return files


def _plain(name: str) -> str:
    return "".join(c for c in name if c.isalnum() or c in "._-")


def _artifact_of(manifest: Any, files: Mapping[str, bytes]) -> Artifact:
    return Artifact(
        sources={
            name: files[member].decode(errors="surrogatepass")
            for name, member in manifest["sources"].items()
        },
        signatures={name: decode(entry) for name, entry in manifest["entries"].items()},
        plans={name: decode(plan) for name, plan in manifest["plans"].items()},
        code={
            target: NativeCode(
                target,
                {name: files[f"{target}/{name}"] for name in code["files"]},
                tuple(code["needs"]),
            )
            for target, code in manifest["targets"].items()
        },
        splits=dict(manifest.get("splits", {})),
    )


def _migrated(artifact: Artifact, version: int) -> Artifact:
    """What a plan has gained has a default that keeps its old meaning, so only code can expire."""
    if version < 3 and "cuda" in artifact.code:  # Its kernels take their state another way.
        code = {target: x for target, x in artifact.code.items() if target != "cuda"}
        return replace(artifact, code=code, outdated=("cuda",))
    return artifact


def _unzip(data: bytes, name: str) -> dict[str, bytes]:
    if not data.startswith(ZIP_MAGIC):
        reason = "it is not a zip file" if data else "it is empty"
        raise InputError(f"{name} is not a compiled SNESL program: {reason}")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = archive.infolist()
            if sum(member.file_size for member in members) <= _LARGEST_CONTENTS:
                return {member.filename: archive.read(member) for member in members}
    except Exception:  # zipfile and its decompressors have no one error for bad data.
        raise _damaged(name, "the zip file is cut short or corrupt") from None
    raise _damaged(name, "its contents are larger than any program")


def _checked_manifest(files: Mapping[str, bytes], name: str) -> Any:
    if _MANIFEST not in files:
        raise InputError(f"{name} is not a compiled SNESL program: it has no {_MANIFEST}")
    try:
        manifest = json.loads(files[_MANIFEST])
        version = manifest["version"]
    except (KeyError, TypeError, ValueError, RecursionError):
        version = None
    if type(version) is not int:
        raise _damaged(name, "its manifest cannot be read")
    if not OLDEST_VERSION <= version <= FORMAT_VERSION:
        age = "a newer" if version > FORMAT_VERSION else "an older"
        raise InputError(
            f"{name} has format version {version}, from {age} snesl; this one reads versions "
            f"{OLDEST_VERSION} to {FORMAT_VERSION}. Compile the program again"
        )
    return manifest


def _checksum(files: Mapping[str, bytes]) -> bytes:
    digest = hashlib.sha256()
    for name in sorted(files):
        digest.update(f"{name}\0{len(files[name])}\0".encode())
        digest.update(files[name])
    return digest.hexdigest().encode()


def _damaged(name: str, reason: str) -> InputError:
    return InputError(f"{name} is damaged: {reason}. Compile the program again")
