"""What all settings share: they are frozen, refuse unknown keys, and explain what is wrong."""

from importlib import import_module
from typing import Annotated, Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from fsops.errors import SettingsError, did_you_mean
from fsops.windows import Length


class Settings(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        coerce_numbers_to_str=True,
        defer_build=True,
        hide_input_in_errors=True,
    )

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise SettingsError("\n".join(map(_explain, error.errors()))) from None

    # Marks this as pydantic's own constructor, so that only the outermost section translates errors.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if values is None:  # a YAML section whose lines are all commented out
            return {}
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"Unknown setting {key!r}. {did_you_mean(str(key), cls.model_fields)}")
        return values


def _explain(problem: Any) -> str:
    plain = {"missing": "This setting is required. Add it.", "model_type": "Expected a section of 'key: value' lines."}
    message = plain.get(problem["type"], problem["msg"].removeprefix("Value error, "))
    if problem["input"] is None and problem["type"].endswith("_type"):
        message = "This setting has no value. Give it one."
    place = ".".join(map(str, problem["loc"]))
    return f"{place}: {message}" if place else message


def _check_length(text: str) -> str:
    Length.parse(text)
    return text


def _check_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"Unknown time zone {name!r}. {did_you_mean(name, sorted(available_timezones()))}") from None
    return name


LengthText = Annotated[str, AfterValidator(_check_length)]
ZoneName = Annotated[str, AfterValidator(_check_zone)]
Names = Annotated[tuple[str, ...], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)]


def build_estimator(estimator: Any) -> Any:
    """An unfitted estimator from an instance, a class, a dotted class name, or {"class": name, "params": {...}}."""
    from sklearn.base import clone

    if hasattr(estimator, "fit"):
        return estimator() if isinstance(estimator, type) else clone(estimator)
    spec: Any = {"class": estimator} if isinstance(estimator, str) else estimator
    try:
        module, _, name = spec["class"].rpartition(".")
        kind = getattr(import_module(module), name)
        # Checked before the call: a monitor file must not be able to run any function that it names.
        if not (isinstance(kind, type) and hasattr(kind, "fit")) or set(spec) - {"class", "params"}:
            raise TypeError("not an estimator")
        return kind(**spec.get("params", {}))
    except (ImportError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise SettingsError(
            f"Cannot build the estimator {estimator!r}: {error}. Write it as "
            "{class: sklearn.linear_model.LogisticRegression, params: {C: 0.5}}."
        ) from None


def describe_estimator(estimator: Any) -> Any:
    """The estimator as plain data that is the same in every process."""
    if not hasattr(estimator, "get_params"):
        return estimator
    estimator = build_estimator(estimator)
    params = {
        name: value if isinstance(value, str | int | float | None) else type(value).__name__
        for name, value in estimator.get_params().items()
    }
    return {"class": f"{type(estimator).__module__}.{type(estimator).__name__}", "params": params}
