"""What git knows about the commit that a branch started from."""

import hashlib
import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from io import BytesIO
from pathlib import Path

from assay_core.api import AssayError

_LINK_MODE = b"120000"
_MOST_LINKS = 40


def git(
    *words: str,
    failure: str,
    fix: str | None = None,
    cwd: str | None = None,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    accept: Sequence[int] = (0,),
) -> bytes:
    """The output of a git command. If it fails, `AssayError` says `failure` and what git said."""
    try:
        done = subprocess.run(["git", *words], cwd=cwd, input=stdin, env=env, capture_output=True)
    except (OSError, ValueError) as error:
        message = f"`--since` needs git, which cannot be run: {error}"
        raise AssayError.of("E_GIT", message, fix="install git and put it on the PATH") from None
    if done.returncode not in accept:
        said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise AssayError.of("E_GIT", f"{failure}: {said}" if said else failure, fix=fix)
    return done.stdout


class MergeBase:
    """The files of the last commit that HEAD shares with a ref, as far as they are still tracked.

    Contents are compared with the working tree directly. `git diff` would trust the index and the user's
    filters, and so miss a file marked `assume-unchanged`.
    """

    def __init__(self, ref: str) -> None:
        if not ref or ref.startswith(("-", "^")) or "\0" in ref:
            fix = "give `--since` a branch, tag or commit, such as `origin/main`"
            raise AssayError.of("E_GIT", f"{ref!r} is not a git ref", fix=fix)
        top = git("rev-parse", "--show-toplevel", failure="`--since` needs a git work tree")
        self._root = os.path.realpath(os.fsdecode(top.removesuffix(b"\n")))
        fetch = "check the name, and fetch it with its history (`fetch-depth: 0` for actions/checkout)"
        failure = f"git finds no commit that HEAD shares with `{ref}`"
        self.commit = git("merge-base", ref, "HEAD", failure=failure, fix=fetch).decode().strip()
        tracked = set(git("ls-files", "-z", cwd=self._root, failure="git cannot list its files").split(b"\0"))
        tree = git("ls-tree", "-r", "-z", self.commit, cwd=self._root, failure=failure, fix=fetch)
        self._files: dict[str, str] = {}
        self._links: dict[str, str] = {}
        for entry in tree.split(b"\0")[:-1]:
            head, _, name = entry.partition(b"\t")
            mode, kind, blob = head.split()
            if kind == b"blob" and name in tracked:
                path = os.path.join(self._root, os.path.normpath(os.fsdecode(name)))
                (self._links if mode == _LINK_MODE else self._files)[path] = blob.decode()

    def blob(self, file: str) -> str | None:
        """The id of what this path held; None if it, or a link on the way to it, is not as git has it."""
        here = os.getcwd()
        ahead, followed = list(reversed(Path(file).parts)), 0
        while ahead:
            step = os.path.normpath(os.path.join(here, ahead.pop()))
            if os.path.islink(step):
                target, followed = os.readlink(step), followed + 1
                if followed > _MOST_LINKS or self._links.get(step) != self.blob_id(os.fsencode(target)):
                    return None
                ahead += reversed(Path(target).parts)
            else:
                here = step
        return self._files.get(here)

    def blob_id(self, content: bytes) -> str:
        """The id that this repository gives to this content."""
        digest = hashlib.new("sha1" if len(self.commit) == 40 else "sha256", usedforsecurity=False)
        digest.update(b"blob %d\0" % len(content))
        digest.update(content)
        return digest.hexdigest()

    def contents(self, blobs: Sequence[str]) -> Iterator[bytes | None]:
        """The content of each blob, or None where this clone lacks it."""
        request = "".join(f"{blob}\n" for blob in blobs).encode()
        failure = f"git cannot read the files of {self.commit}"
        answer = BytesIO(git("cat-file", "--batch", stdin=request, failure=failure) if blobs else b"")
        for _ in blobs:
            size = answer.readline().split()[-1]
            yield answer.read(int(size) + 1)[:-1] if size.isdigit() else None
