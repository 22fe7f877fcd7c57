"""Adding files to a project without ever changing one."""

import os
from pathlib import Path

from assay_core.model.location import Location
from assay_core.safety.diagnostics import AssayError
from assay_core.safety.files import display_path


class Folder:
    """Files are planned first and written last, so that wrong input leaves nothing behind."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.new: dict[str, str] = {}
        self.kept: list[str] = []

    def has(self, name: str) -> bool:
        return os.path.lexists(self.root / name)

    def read(self, name: str) -> str | None:
        path = self.root / name
        try:
            return path.read_text(encoding="utf-8") if path.is_file() else None
        except OSError, ValueError:
            return None

    def add(self, name: str, text: str) -> None:
        if name in self.new or name in self.kept:
            message = f"the suite cannot be {name}: `init` writes another file there"
            raise AssayError.of("E_INVALID_ARGS", message, fix="give `--config` another name")
        if self.has(name):
            self.kept.append(name)
        else:
            self.new[name] = text

    def add_sample(self, name: str, text: str) -> str:
        """Add a file that a new suite needs word for word. Returns its name, numbered if that was taken."""
        folder, slash, file = name.rpartition("/")
        copies = 1
        while self.has(name) and not self._holds(name, text):
            copies += 1
            name = f"{folder}{slash}{file.replace('.', f'-{copies}.', 1)}"
        self.add(name, text)
        return name

    def _holds(self, name: str, text: str) -> bool:
        path = self.root / name
        return path.is_file() and path.stat().st_size <= 2 * len(text) and self.read(name) == text

    def write(self) -> None:
        written: list[Path] = []
        for name, text in self.new.items():
            path = self.root / name
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                with open(path, "x", encoding="utf-8", newline="\n") as file:
                    written.append(path)
                    file.write(text)
            except OSError as error:
                # A second `init` would keep half a file as the user's own.
                for made in written:
                    made.unlink(missing_ok=True)
                shown = display_path(path)
                message = f"cannot write {shown}: {error.strerror}"
                fix = "check that its folder is a folder and can be written to, then run `assay init` again"
                raise AssayError.of("E_WRITE_FAILED", message, Location(shown), fix=fix) from error
