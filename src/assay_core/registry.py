"""The plugin manager, and the reporters, checks and trace formats that plugins register."""

from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import pluggy

from assay_core import hookspecs
from assay_core.checks import plugin as builtin_checks
from assay_core.model.episode import Episode
from assay_core.model.errors import AssayError
from assay_core.traces import plugin as builtin_formats
from assay_core.traces.reading import EpisodeReader
from assay_core.traces.sources import find_sources


class PluginManager(pluggy.PluginManager):
    """Takes `assay_*` methods as hooks even when unmarked: a silent listener would be a missing report."""

    def __init__(self) -> None:
        super().__init__("assay")
        self.add_hookspecs(hookspecs)

    def parse_hookimpl_opts(self, plugin: object, name: str) -> pluggy.HookimplOpts | None:
        if name.startswith("__"):
            return None
        marked = super().parse_hookimpl_opts(plugin, name)
        if marked is None and hasattr(hookspecs, name) and name.startswith("assay_"):
            return getattr(hookspecs.hookimpl(lambda: None), "assay_impl")  # type: ignore[no-any-return]  # noqa: B009
        return marked

    def add(self, plugin: object, name: str) -> None:
        try:
            self.register(plugin, name)
            self.check_pending()
        except (pluggy.PluginValidationError, ValueError) as error:
            raise AssayError.of("E_PLUGIN", f"plugin {name} does not fit the hooks: {error}") from error


class _Chain(ChainMap[str, Any]):
    def __iter__(self) -> Iterator[str]:
        return (name for mapping in self.maps for name in mapping)


class Registry:
    """Everything that a set of plugins offers. `plugins` maps each one's name to the plugin."""

    def __init__(self, plugins: Mapping[str, object]) -> None:
        self.plugins = plugins
        self.manager = PluginManager()
        for name, plugin in plugins.items():
            self.manager.add(plugin, name)

    @cached_property
    def reporters(self) -> Mapping[str, Any]:
        return self._merge("assay_register_reporters", "reporter")

    @cached_property
    def checks(self) -> Mapping[str, Any]:
        return self._merge("assay_register_checks", "check")

    @cached_property
    def trace_formats(self) -> Mapping[str, Any]:
        return self._merge("assay_register_trace_formats", "trace format")

    def _merge(self, hook: str, what: str) -> Mapping[str, Any]:
        owners: dict[str, str] = {}
        mappings: list[Any] = []
        for impl in reversed(getattr(self.manager.hook, hook).get_hookimpls()):
            try:
                mappings.append(impl.function() or {})
                names = list(mappings[-1].keys())
            except Exception as error:
                raise AssayError.of("E_PLUGIN", f"plugin {impl.plugin_name} failed in {hook}: {error!r}") from error
            for name in names:
                if owners.setdefault(name, impl.plugin_name) != impl.plugin_name:
                    message = f"the {what} `{name}` is registered by both {owners[name]} and {impl.plugin_name}"
                    raise AssayError.of("E_PLUGIN", message, fix="rename one of them, or uninstall its plugin")
        return _Chain(*mappings)


def get_registry(plugins: Iterable[object] = (), *, autoload: bool = True) -> Registry:
    """The built-in plugins, the installed ones unless `autoload` is false, and these."""
    installed = _installed(autoload)
    extra = {
        f"{getattr(plugin, '__name__', type(plugin).__name__)} (plugins[{n}])": plugin
        for n, plugin in enumerate(plugins)
        if not installed.manager.is_registered(plugin)
    }
    return Registry({**installed.plugins, **extra}) if extra else installed


@cache
def _installed(autoload: bool) -> Registry:
    from importlib.metadata import entry_points

    plugins: dict[str, object] = {module.__name__: module for module in (builtin_checks, builtin_formats)}
    for point in sorted(entry_points(group="assay"), key=lambda p: (p.module != "assay_reporters.plugin", p.value)):
        if autoload or point.module == "assay_reporters.plugin":
            try:
                plugins[point.value] = point.load()
            except Exception as error:
                package = point.dist.name if point.dist else point.module
                message = f"plugin `{point.name}` ({point.value}) of the package {package} failed to import: {error!r}"
                raise AssayError.of("E_PLUGIN", message) from error
    return Registry(plugins)


def read_traces(
    traces: Any, *, trace_format: str | None = None, plugins: Sequence[object] = (), autoload: bool = True
) -> Iterator[Episode]:
    """Stream the episodes of a file, folder, glob, `-`, in-memory data or a list of these.

    The format of each record is recognised by its structure unless `trace_format` names one.
    Raises `AssayError` at the first broken record, and for a source that holds no episode.
    """
    reader = EpisodeReader(get_registry(plugins, autoload=autoload).trace_formats, trace_format)
    sources = find_sources(traces)
    return (episode for source in sources for episode in reader.read(source))
