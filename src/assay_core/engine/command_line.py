"""The flags that repeat a run."""

import os
import shlex
from types import ModuleType
from typing import Any

from assay_core.engine.options import Options
from assay_core.model.finding import content_key
from assay_core.safety.files import display_path
from assay_core.safety.masking import mask, mask_words

_VALUES = ("trace_format", "baseline", "trials", "timeout", "embedder", "judge", "judge_samples", "db", "cassettes")
_SWITCHES = ("strict", "replay_strict", "allow_no_calls", "allow_ineffective_assertions", "redact_prompts")
# Their files are compared by their digests, so they may lie elsewhere on another machine.
_PATHS = ("config", "policy", "trace_file", "baseline", "db", "cassettes", "plugin")
_MOST_PATHS = 1000


def command_for(options: Options, verb: str) -> tuple[str, ...]:
    """The command line that repeats the options; empty unless every one of them can be named there.

    It leaves `--update` out, so that running it again spends no key and changes no cassette.
    """
    values = _values(options)
    if len(values) > _MOST_PATHS or not all(map(_can_be_written, values)):
        return ()
    words = ["assay", verb]
    for name, value in values:
        words += _words(name, value)
    words += _switches(options)
    # Beside `--policy`, the command line would pick up an eval.yaml that this run did not use.
    if options.suite is None and os.path.exists("eval.yaml"):
        words.append("--no-config")
    return tuple(words)


def settings_digest(options: Options) -> str:
    """What two shards of one run have in common beside their files, wherever their checkouts were."""
    values = [entry for entry in _values(options) if entry[0] not in _PATHS and _can_be_written(entry)]
    return content_key(*[word for entry in values for word in _words(*entry)], *_switches(options))


def named_policies(given: Any) -> list[Any]:
    """Each policy that was given, as its path if it has one."""
    if given is None:
        return []
    from assay_core.policy.loader import policies_in
    from assay_core.policy.policy import Policy

    named: list[Any] = []
    for part in policies_in(given):
        if isinstance(part, Policy):
            named += [node if node.document.text is None else node.document.file for node in part.sources]
        else:
            named.append(part)
    return named


def _values(options: Options) -> list[tuple[str, Any]]:
    values = [("config", getattr(options.suite, "file", None) or options.suite)]
    values += [("policy", policy) for policy in named_policies(options.policy)]
    values += [(name, getattr(options, name)) for name in _VALUES]
    if command := options.target_command:
        values.append(("target_cmd", shlex.join(mask_words(command))))
    else:
        values.append(("target", options.target))
    values += [("plugin", source) for source in options.plugin_sources]
    values += [("plugin", _source_of(plugin)) for plugin in options.plugins if isinstance(plugin, ModuleType)]
    values += [("cassette_ignore", pattern) for pattern in options.cassette_ignore]
    values.append(("upstream", options.upstream))
    values += [entry for entry in (options.provider_options or {}).items() if entry[0] != "judge_api_key"]
    if options.quarantine_mode != "warn":
        values.append(("quarantine_mode", options.quarantine_mode))
    traces = options.traces if isinstance(options.traces, list | tuple) and options.traces else [options.traces]
    values += [("trace_file", path) for path in traces[: _MOST_PATHS + 1]]
    return [(name, value) for name, value in values if value is not None]


def _source_of(module: ModuleType) -> str | None:
    """How `--plugin` names a module, such as a `conftest.py`. A package's file could not be run alone."""
    if module.__package__:
        return module.__name__
    file = getattr(module, "__file__", None)
    return file and display_path(file)


def _switches(options: Options) -> list[str]:
    flags = [_flag(name) for name in _SWITCHES if getattr(options, name)]
    return flags if options.autoload else [*flags, "--no-plugins"]


def _can_be_written(entry: tuple[str, Any]) -> bool:
    return isinstance(entry[1], str | os.PathLike | int | float)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _words(name: str, value: Any) -> list[str]:
    text = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    if name != "target_cmd":
        text = mask(text)
    return [f"{_flag(name)}={text}"] if text.startswith("-") else [_flag(name), text]
