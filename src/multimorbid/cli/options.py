"""Command-line options, made from the declared settings."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import Field
from functools import wraps
from typing import Annotated, Any

from cyclopts import Group, Parameter

from multimorbid.settings.base import Settings, choices, is_several, shown
from multimorbid.settings.compute import ComputeSettings
from multimorbid.settings.study import STAGES, declared, own

Command = Callable[..., None]


def with_options(unlisted: Sequence[str] = (), /, **groups: type[Settings]) -> Callable[[Command], Command]:
    """Give a command an option for each setting, under its group's name. It receives those that the user gave.

    The `unlisted` settings of the cohort are taken only so that the command can say why it refuses them.
    """

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        parameters = {name: given for name, given in signature.parameters.items() if given.kind != given.VAR_KEYWORD}
        for title, settings in groups.items():
            group = Group.create_ordered(title.capitalize())
            for name, field in declared(settings).items():
                parameters.setdefault(name, _parameter(field, group))
        hidden = Group.create_ordered("Refused", show=False)
        parameters |= {name: _parameter(declared(STAGES["cohort"])[name], hidden) for name in unlisted}

        @wraps(command)
        def with_given(*arguments: Any, **options: Any) -> None:
            command(*arguments, **{name: value for name, value in options.items() if value is not None})

        with_given.__signature__ = signature.replace(parameters=list(parameters.values()))  # type: ignore[attr-defined]
        with_given.__annotations__ = {name: given.annotation for name, given in parameters.items()}
        del with_given.__wrapped__
        return with_given

    return decorate


def resources(settings: dict[str, Any]) -> Any:
    """Take the compute settings out of `settings`, and return the context that applies them."""
    from multimorbid.compute import using

    given = {name: settings.pop(name) for name in own(ComputeSettings, settings)}
    return using(**ComputeSettings.from_preset(None, **given).checked())


def describe(field: Field[Any]) -> str:
    """The help of a setting, with its choices and default."""
    text, default = field.metadata["help"], field.default
    if words := choices(field.type):
        text += f" Takes: {', '.join(words)}."
    if default not in (None, ()) and default is not False:
        text += f" Default: {shown(default)}."
    return text


def _parameter(field: Field[Any], group: Group) -> inspect.Parameter:
    # Values stay text here, so that they are checked in one place for the CLI, the TOML file and Python.
    kind = bool if field.type is bool else list[str] if is_several(field) else str
    details = Parameter(
        help=describe(field),
        group=group,
        metavar=_placeholder(field),
        json_list=False,
        consume_multiple=field.metadata["spaced"] or None,
    )
    annotation = Annotated[kind | None, details]  # type: ignore[valid-type]
    return inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _placeholder(field: Field[Any]) -> str | None:
    if field.type is bool:
        return None
    if field.metadata["path"]:
        return "FILE"
    return "CHOICE" if choices(field.type) else "TEXT" if "str" in str(field.type) else "N"
