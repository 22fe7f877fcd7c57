"""Paths as Assay shows them, and writing a file whole or not at all."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from attrs import field, frozen

from assay_core.model.location import Location
from assay_core.safety.diagnostics import AssayError

StrPath = str | os.PathLike[str]

_CHUNK = 1 << 16


def display_path(path: StrPath) -> str:
    """The path with forward slashes, relative to the working directory where it lies below it."""
    text = os.fspath(path)
    # Through a symbolic link, `a/../b` is not `b`.
    if ".." not in text or os.path.realpath(text) == os.path.realpath(os.path.normpath(text)):
        text = os.path.normpath(text)
    return text.removeprefix(os.path.join(os.getcwd(), "")).replace(os.sep, "/")


def project_root(start: StrPath = ".") -> Path:
    """The git work tree that holds this folder, else the folder itself."""
    folder = Path(start).resolve()
    return next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), folder)


def source_hash(path: StrPath) -> str | None:
    """The first 16 hex digits of the file's SHA-256; None unless it is a readable regular file."""
    try:
        if not os.path.isfile(path):
            return None
        digest = sha256()
        # `file_digest` sets up a buffer that costs more than hashing a small trace.
        with open(path, "rb", buffering=0) as file:
            while chunk := file.read(_CHUNK):
                digest.update(chunk)
        return digest.hexdigest()[:16]
    except OSError:
        return None


def is_stream(path: StrPath) -> bool:
    """Whether an output is written in place, not replaced: standard output, a device or a pipe."""
    name = os.fspath(path)
    return (
        name == "-" or name.startswith(("/dev/std", "/dev/fd/")) or (os.path.exists(name) and not os.path.isfile(name))
    )


def refuse_overwrite(outputs: Iterable[StrPath], inputs: Iterable[StrPath]) -> None:
    """Raise `AssayError` if an output is one of the inputs, or is named twice."""
    written: dict[str, StrPath] = {}
    for output in outputs:
        if is_stream(output):
            continue
        if os.path.realpath(output) in written:
            message = f"two outputs are both written to {output}"
            raise AssayError.of("E_INVALID_ARGS", message, fix="give each output a path of its own")
        written[os.path.realpath(output)] = output
    existing = {_identity(output): output for output in written.values() if os.path.exists(output)}
    for path in inputs if existing else ():
        if os.path.exists(path) and _identity(path) in existing:
            message = f"{existing[_identity(path)]} is an input, and writing to it would destroy it"
            raise AssayError.of("E_INVALID_ARGS", message, fix="write the output to another path")


def is_other_file(path: StrPath, is_expected: Callable[[bytes], bool]) -> bool:
    """Whether a file with something in it is there, whose first bytes are not of the expected kind."""
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            head = file.read(_CHUNK)
    except OSError:
        return True
    return bool(head) and not is_expected(head)


def _identity(path: StrPath) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino


def write_output(path: StrPath, data: bytes | str | Iterable[bytes]) -> None:
    """Write a file atomically, making its folders. `-` is standard output. Raises `AssayError`."""
    data = data.encode(errors="replace") if isinstance(data, str) else data
    chunks = [data] if isinstance(data, bytes) else data
    try:
        if os.fspath(path) == "-":
            sys.stdout.flush()
            if hasattr(sys.stdout, "buffer"):
                sys.stdout.buffer.writelines(chunks)
            else:
                sys.stdout.writelines(chunk.decode() for chunk in chunks)
            sys.stdout.flush()
        elif is_stream(path):
            with open(path, "ab") as device:
                device.writelines(chunks)
        else:
            _replace(Path(path).resolve(), chunks)
    except OSError as error:
        message = f"cannot write {'standard output' if os.fspath(path) == '-' else path}: {error.strerror}"
        raise AssayError.of("E_WRITE_FAILED", message, Location(display_path(path))) from error


def _replace(target: Path, chunks: Iterable[bytes]) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    try:
        with open(scratch, "xb") as file:
            file.writelines(chunks)
        if target.exists():
            scratch.chmod(target.stat().st_mode)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


@frozen
class ReporterConfig:
    """What a reporter factory is given.

    `output` is the file to write, `Path("-")` for standard output, or None for the reporter's own default.
    `root` is the project's root, which consumers such as GitHub expect paths to be relative to.
    """

    output: Path | None = None
    root: Path = field(factory=project_root)
    options: Mapping[str, Any] = field(factory=dict)
    _relative: dict[str, str] = field(init=False, factory=dict, eq=False, repr=False)

    def write(self, data: bytes | str | Iterable[bytes]) -> None:
        """Write the whole report atomically; without an output, to standard output."""
        write_output(self.output or "-", data)

    def relative(self, file: str) -> str:
        """A finding's file relative to `root`, with links resolved; absolute if it lies outside."""
        if file not in self._relative:
            path = Path(file).resolve()
            with suppress(ValueError):
                path = path.relative_to(self.root)
            self._relative[file] = path.as_posix()
        return self._relative[file]
