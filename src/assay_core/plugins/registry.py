"""The plugin manager, and what plugins register."""

import os
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import pluggy

from assay_core import hookspecs
from assay_core.model.extensions import Extensions
from assay_core.model.finding import Finding
from assay_core.plugins import builtin
from assay_core.safety.diagnostics import AssayError

_REPORTERS = "assay_reporters.plugin"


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

    @property
    def has_own_plugins(self) -> bool:
        """Whether any plugin is the user's, not Assay's."""
        return not self.plugins.keys() <= {builtin.__name__, _REPORTERS}

    @cached_property
    def reporters(self) -> Mapping[str, Any]:
        return self._merge("assay_register_reporters", "reporter")

    @cached_property
    def extensions(self) -> Extensions:
        return Extensions(
            checks=self._merge("assay_register_checks", "check"),
            rules=self._merge("assay_register_rules", "rule type"),
            trace_formats=self._merge("assay_register_trace_formats", "trace format"),
            targets=self._merge("assay_register_targets", "target"),
        )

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
    """The built-in plugins, the installed ones unless `autoload` is false, and these, or what they name."""
    installed = _installed(autoload)
    imported = {id(plugin): plugin for plugin in map(_imported, plugins)}
    extra = {
        f"{getattr(plugin, '__name__', type(plugin).__name__)} (plugins[{n}])": plugin
        for n, plugin in enumerate(imported.values())
        if not installed.manager.is_registered(plugin)
    }
    return Registry({**installed.plugins, **extra}) if extra else installed


def _imported(plugin: object) -> object:
    if not isinstance(plugin, str | os.PathLike):
        return plugin
    from assay_core.safety.user_code import import_source

    source = os.fspath(plugin)
    try:
        module = import_source(source)
    except (Exception, SystemExit) as error:
        fix = "name a Python file, or a module that imports from this folder"
        raise AssayError.of("E_PLUGIN", f"the plugin `{source}` cannot be imported: {error!r}", fix=fix) from error
    if not has_hooks(module):
        fix = "define one at its top level, such as `assay_register_checks`"
        raise AssayError.of("E_PLUGIN", f"the plugin `{source}` has no hook", fix=fix)
    return module


def has_hooks(module: object) -> bool:
    return any(name.startswith("assay_") and hasattr(hookspecs, name) for name in dir(module))


@cache
def _installed(autoload: bool) -> Registry:
    from importlib.metadata import entry_points

    plugins: dict[str, object] = {builtin.__name__: builtin}
    for point in sorted(entry_points(group="assay"), key=lambda p: (p.module != _REPORTERS, p.value)):
        if autoload or point.module == _REPORTERS:
            try:
                plugins[point.value] = point.load()
            except Exception as error:
                package = point.dist.name if point.dist else point.module
                message = f"plugin `{point.name}` ({point.value}) of the package {package} failed to import: {error!r}"
                raise AssayError.of("E_PLUGIN", message) from error
    return Registry(plugins)


def load_plugins(plugins: Sequence[object], autoload: bool) -> tuple[Registry, list[Finding]]:
    """The registry; if a plugin is at fault, the built-in one, so that the reports can still say so."""
    try:
        registry = get_registry(plugins, autoload=autoload)
        _ = registry.reporters, registry.extensions
    except AssayError as error:
        return get_registry(autoload=False), list(error.findings)
    return registry, []
