"""The keys of `eval.yaml`."""

from typing import Any, ClassVar, Literal

from attrs import field

from assay_core.model.errors import Invalid
from assay_core.parsing.errors import wrong_type
from assay_core.parsing.nodes import Map
from assay_core.parsing.scalars import Count, Text
from assay_core.parsing.structure import Raw, class_reader, config_class

OnError = Literal["block", "allow"]


class Rate(float):
    config_schema: ClassVar[Any] = {"type": "number", "exclusiveMinimum": 0, "maximum": 1}

    @staticmethod
    def from_config(value: Any) -> float:
        if type(value) not in (int, float) or not 0 < value <= 1:
            raise Invalid("expected a number above 0 and at most 1", fix="write 0.8 for 8 trials of 10")
        return float(value)


class Positive(int):
    config_schema: ClassVar[Any] = {"type": "integer", "minimum": 1}

    @staticmethod
    def from_config(value: Any) -> int:
        if type(value) is not int or not 0 < value <= 100_000:
            raise Invalid("expected a whole number from 1 to 100000", fix="write the number without quotes")
        return value


class Seconds(float):
    config_schema: ClassVar[Any] = {"type": "number", "exclusiveMinimum": 0}

    @staticmethod
    def from_config(value: Any) -> float:
        if type(value) not in (int, float) or not 0 < value <= 1e6:
            raise Invalid("expected a number of seconds above 0", fix="write the number without quotes or unit")
        return float(value)


@config_class
class TestInput:
    misplaced_keys: ClassVar[dict[str, str]] = {
        key: f"it belongs to the test: indent `{key}:` to the same depth as `input:`"
        for key in ("expected", "assertions", "tags", "match", "on_error", "metadata")
    }
    prompt: Text
    context: tuple[Text, ...] = ()

    @classmethod
    def from_config(cls, value: Any) -> Any:
        if isinstance(value, str):
            return cls(prompt=Text(value))
        if not isinstance(value, Map):
            raise wrong_type("the prompt, or a mapping with `prompt`", value, "put the prompt in quotes")
        return class_reader(cls)(value, " under `input`")


@config_class
class TurnSection:
    input: Text
    expected: Raw | None = None
    assertions: tuple[Raw, ...] = ()


@config_class
class TestSection:
    misplaced_keys: ClassVar[dict[str, str]] = {
        **dict.fromkeys(("prompt", "context"), "indent it under `input:`"),
        **dict.fromkeys(("type", "must_contain", "must_not_contain", "pattern"), "indent it under `expected:`"),
    }
    id: Text
    input: TestInput | None = None
    turns: tuple[TurnSection, ...] | None = None
    cases: Raw | None = None
    match: dict[str, Any] | None = None
    expected: Raw | None = None
    assertions: tuple[Raw, ...] = ()
    tags: tuple[Text, ...] = ()
    on_error: OnError | None = None
    min_pass_rate: Rate | None = None
    trials: Positive | None = None
    timeout_seconds: Seconds | None = None
    quarantine: str | None = None
    metadata: Any = None


@config_class
class Thresholding:
    mode: Literal["absolute", "relative"] = "absolute"
    max_drop: float = 0.05
    min_floor: float | None = None


@config_class
class Settings:
    parallel: Positive = Positive(4)
    timeout_seconds: Seconds = Seconds(30)
    cache: bool = True
    seed: Count | None = None
    on_error: OnError = "block"
    bail_on_first_failure: bool = False
    judge: dict[str, Any] | None = None
    thresholding: Thresholding = Thresholding()
    min_pass_rate: Rate | None = None
    trials: Positive | None = None


@config_class
class SuiteFile:
    misplaced_keys: ClassVar[dict[str, str]] = {
        **dict.fromkeys(
            ("min_pass_rate", "trials", "on_error", "thresholding", "parallel"), "put it under `settings:`"
        ),
        "policies": "name one policy file with `policy: policy.yaml`",
    }
    config_version: Literal[0, 1] = field(default=0, alias="configVersion", metadata={"aliases": ("version",)})
    suite: Text
    model: Text = Text("trace")
    tests: Raw
    settings: Raw | None = None
    defaults: dict[str, Raw] | None = None
    traces: tuple[str, ...] = ()
    policy: Raw | None = None
    mutation: Raw | None = None
    thresholds: Any = None
    otel: Any = None
