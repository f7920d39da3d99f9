"""Commands that take groups of options, each of which is declared once as a dataclass."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any, get_type_hints


def with_groups(command: Callable) -> Callable:
    """`command` as Typer should see it: the fields of its dataclass parameters take their place."""
    groups, parameters = {}, []

    def expand(function: Callable) -> list[inspect.Parameter]:
        hints = get_type_hints(function, include_extras=True)
        given = inspect.signature(function).parameters.values()
        return [x.replace(kind=x.KEYWORD_ONLY, annotation=hints[x.name]) for x in given]

    for parameter in expand(command):
        own = [parameter]
        if isinstance(kind := parameter.annotation, type) and dataclasses.is_dataclass(kind):
            own = expand(kind)
            groups[parameter.name] = kind, [x.name for x in own]
        parameters += own

    @functools.wraps(command, assigned=("__name__", "__doc__"))
    def flat(**given: Any) -> None:
        made = {key: kind(*map(given.pop, names)) for key, (kind, names) in groups.items()}
        command(**given, **made)

    del flat.__wrapped__
    flat.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    flat.__annotations__ = {x.name: x.annotation for x in parameters}
    return flat
