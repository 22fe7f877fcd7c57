"""A bundle's gzip and tar layers, read once from front to back.

`tarfile.open` would read extended headers of any size, and takes a broken header for the archive's end.
"""

import io
import re
import tarfile
import zlib
from collections.abc import Iterator
from typing import IO, Any

from assay_core.commands.evidence import contract
from assay_core.commands.evidence.contract import Fault
from assay_core.safety.limits import MIB

_BLOCK = tarfile.BLOCKSIZE
_CHUNK = 1 << 16


class _Inflated(io.RawIOBase):
    def __init__(self, source: IO[bytes]) -> None:
        self._source, self._inflater = source, zlib.decompressobj(wbits=31)
        self._taken = self._given = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not data and not self._inflater.eof:
            compressed = self._inflater.unconsumed_tail or self._take()
            try:
                data = self._inflater.decompress(compressed, len(buffer))
            except zlib.error as error:
                raise Fault("IntegrityGzip", f"the file is not valid gzip ({error})") from None
            if not (compressed or data or self._inflater.eof):
                raise Fault("IntegrityGzip", "the file ends before its gzip stream does")
        self._given += len(data)
        if self._given > contract.INFLATED_BYTES:
            limit = contract.INFLATED_BYTES // MIB
            raise Fault("LimitDecodeBytes", f"the bundle inflates to more than {limit} MiB")
        buffer[: len(data)] = data
        return len(data)

    def finish(self) -> None:
        if not _is_padding(self._inflater.unused_data) or not all(map(_is_padding, iter(self._take, b""))):
            raise Fault("IntegrityGzip", "data follows the end of the gzip stream")

    def _take(self) -> bytes:
        data = self._source.read(_CHUNK)
        self._taken += len(data)
        require_bundle_size(self._taken)
        return data


def require_bundle_size(size: int) -> None:
    if size > contract.BUNDLE_BYTES:
        raise Fault("LimitBundleBytes", f"the bundle is larger than {contract.BUNDLE_BYTES // MIB} MiB")


class Archive:
    """Call `open`, then `read` or `lines`, for each member in turn, and `finish` at the end."""

    def __init__(self, source: IO[bytes]) -> None:
        self._inflated = _Inflated(source)
        self._stream = io.BufferedReader(self._inflated, _CHUNK)
        self._seen: list[str] = []

    def open(self, name: str) -> int:
        """Move to the next member, which must be this one, and return its size."""
        member = self._next()
        if member is None:
            raise Fault("ContractMissingFile", f"the bundle has no {name}")
        if member.name != name:
            raise Fault("ContractFileOrder", f"{member.name} comes before {name}")
        if member.size > contract.MEMBER_BYTES[name]:
            raise Fault("LimitFileSize", f"{name} is larger than {contract.MEMBER_BYTES[name] // MIB} MiB")
        return member.size

    def read(self, size: int) -> bytes:
        return self._exactly(size + -size % _BLOCK)[:size]

    def lines(self, size: int) -> Iterator[bytes]:
        """The member's lines with their ends."""
        left = size
        while left:
            line = self._stream.readline(min(left, contract.LINE_BYTES + len(b"\r\n")))
            if not line:
                raise Fault("IntegrityTar", "the archive is cut short")
            if len(line.removesuffix(b"\n").removesuffix(b"\r")) > contract.LINE_BYTES:
                raise Fault("LimitLineBytes", f"the line is longer than {contract.LINE_BYTES // MIB} MiB")
            left -= len(line)
            yield line
        self._exactly(-size % _BLOCK)

    def finish(self) -> None:
        """Read to the very end, where gzip keeps its checksum and where a further archive could hide."""
        # Both allowed names are taken by now, so any further member is a fault.
        self._next()
        while chunk := self._stream.read(MIB):
            if not _is_padding(chunk):
                raise Fault("IntegrityTar", "data follows the end of the archive")
        self._inflated.finish()

    def _exactly(self, size: int) -> bytes:
        data = self._stream.read(size)
        if len(data) < size:
            raise Fault("IntegrityTar", "the archive is cut short")
        return data

    def _header(self) -> tarfile.TarInfo | None:
        block = self._stream.read(_BLOCK)
        if _is_padding(block):
            return None
        try:
            header = tarfile.TarInfo.frombuf(block, "utf-8", "replace")
        except tarfile.HeaderError as error:
            raise Fault("IntegrityTar", f"the content is not a valid tar archive ({error})") from None
        if header.size < 0:
            raise Fault("IntegrityTar", "a member has a negative size")
        return header

    def _next(self) -> tarfile.TarInfo | None:
        member = self._header()
        if member and member.type in (tarfile.XHDTYPE, tarfile.GNUTYPE_LONGNAME):
            member = self._extended(member)
        if member is None:
            return None
        name = member.name
        if len(name) > contract.PATH_CHARS:
            raise Fault("LimitPathLength", f"a member's name is longer than {contract.PATH_CHARS} characters")
        if re.match(r"[/\\]|[A-Za-z]:", name) or ".." in re.split(r"[/\\]", name):
            raise Fault("SecurityPathTraversal", f"the member {name!r} points outside the bundle")
        if name not in contract.MEMBER_BYTES:
            raise Fault("ContractUnexpectedFile", f"the member {name!r} does not belong in a bundle")
        if member.type not in (tarfile.REGTYPE, tarfile.AREGTYPE):
            raise Fault("ContractUnexpectedFile", f"{name} is not a regular file")
        if name in self._seen:
            raise Fault("ContractDuplicateFile", f"the bundle holds {name} twice")
        self._seen.append(name)
        return member

    def _extended(self, extension: tarfile.TarInfo) -> tarfile.TarInfo:
        if extension.size > _CHUNK:
            raise Fault("LimitPathLength", f"an extended header is longer than {_CHUNK} bytes")
        data, member = self.read(extension.size), self._header()
        # With either of these, `tar` would unpack other bytes than those that were verified.
        if member is None or re.search(rb"\d (size=|GNU\.sparse)", data):
            raise Fault("IntegrityTar", "an extended header has no member or changes its size")
        names = re.findall(rb"\d path=(.*)\n", data) if extension.type == tarfile.XHDTYPE else [data]
        if len(names) > 1:
            raise Fault("IntegrityTar", "an extended header gives a member several names")
        if names:
            member.name = names[0].rstrip(b"\0").decode(errors="replace")
        return member


def _is_padding(data: bytes) -> bool:
    return data == bytes(len(data))
