"""What answers a test's prompt in a live run: a model, a command or a Python function."""

import shlex
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from assay_core.live.chat import History, ask
from assay_core.live.extras import setup_error
from assay_core.live.process import run_process
from assay_core.live.sdk import Connection
from assay_core.model.episode import Episode
from assay_core.model.errors import Unmeasured
from assay_core.model.providers import TargetRequest
from assay_core.parsing.json import dumps
from assay_core.safety.diagnostics import AssayError
from assay_core.safety.user_code import import_source


def openai_target(request: TargetRequest) -> Callable[..., Episode]:
    return model_target("openai", request)


def anthropic_target(request: TargetRequest) -> Callable[..., Episode]:
    return model_target("anthropic", request)


def model_target(vendor: str, request: TargetRequest) -> Callable[..., Episode]:
    """A target that asks a model. Any context goes ahead of the prompt."""
    if not request.name.strip():
        fix = f"write `{vendor}:NAME`, or pass `--trace-file` or `--target`"
        raise setup_error(f"`{vendor}:` is not a model that Assay can call", fix)
    connection = Connection(vendor, request.name, base_url=request.base_url, timeout=request.timeout)

    def target(prompt: str, *, context: Sequence[str] = (), test_id: str = "", history: History = ()) -> Episode:
        documents = [f"<context>\n{text}\n</context>" for text in context]
        episode = ask(connection, "\n\n".join([*documents, prompt]), history=history)
        episode.id = test_id
        episode.prompt = prompt
        return episode

    return target


def command_target(words: Sequence[str], *, timeout: float) -> Callable[..., bytes]:
    """A target that runs a program without a shell: one JSON object in, its standard output back."""
    if not words:
        raise setup_error("the target command is empty", "give the program to run and its arguments")
    program = shutil.which(words[0])
    if program is None:
        raise setup_error(
            f"the target command `{words[0]}` does not exist or cannot be executed",
            "give a program on PATH or a path to one; no shell runs, so set variables before you start Assay",
        )

    def target(
        prompt: str,
        *,
        context: Sequence[str] = (),
        test_id: str = "",
        history: History | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> bytes:
        request: dict[str, Any] = {"id": test_id, "prompt": prompt, "context": list(context)}
        if history is not None:
            request["history"] = history
        output = run_process([program, *words[1:]], f"{dumps(request)}\n".encode(), timeout, variables=variables)
        if not output.strip():
            fix = "make it print its answer or its trace to standard output"
            raise Unmeasured("the target command printed nothing", code="E_TARGET_FAILED", fix=fix)
        return output

    return target


def split_command(command: str) -> list[str]:
    """The words of a command line, as `target` takes them. Quotes group words; no shell runs."""
    try:
        # On Windows a backslash separates folders and escapes nothing.
        return shlex.split(command.replace("\\", "\\\\") if sys.platform == "win32" else command)
    except ValueError as error:
        message = f"the target command cannot be split into words: {str(error).lower()}"
        raise AssayError.of("E_INVALID_ARGS", message, fix="close every quote in the command") from error


def import_target(reference: str) -> Callable[..., Any]:
    """The callable that `module:function` or `path/to/file.py:function` names."""
    source, _, attribute = reference.rpartition(":")
    if not source or not attribute:
        fix = "write `module:function` or `path/to/file.py:function`"
        raise setup_error(f"the target `{reference}` does not name a function", fix)
    try:
        module = import_source(source, again=True)
    # A script that calls `sys.exit(0)` as it loads would otherwise end the run as a pass.
    except (Exception, SystemExit) as error:
        raise setup_error(
            f"the target `{source}` cannot be imported: {type(error).__name__}: {error}",
            "check the name, and that it imports from this folder in Assay's environment",
        ) from error
    found: object = module
    for name in attribute.split("."):
        found = getattr(found, name, None)
    if not callable(found):
        fix = "name a function that takes the prompt and returns the answer or the trace"
        raise setup_error(f"the target `{source}` has no function `{attribute}`", fix)
    return found
