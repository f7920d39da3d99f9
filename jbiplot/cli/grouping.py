"""Commands that take groups of options, each of which is declared once as a dataclass."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, get_type_hints


def with_groups(command: Callable) -> Callable:
    """`command` as Typer should see it: the fields of its dataclass parameters take their place."""
    parameters = list(_leaves(command))

    @functools.wraps(command, assigned=("__name__", "__doc__"))
    def flat(**given: Any) -> None:
        _call(command, given)

    del flat.__wrapped__
    flat.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    flat.__annotations__ = {x.name: x.annotation for x in parameters}
    return flat


def _parameters(function: Callable) -> list[inspect.Parameter]:
    hints = get_type_hints(function, include_extras=True)
    given = inspect.signature(function).parameters.values()
    return [x.replace(kind=x.KEYWORD_ONLY, annotation=hints[x.name]) for x in given]


def _is_group(parameter: inspect.Parameter) -> bool:
    return isinstance(parameter.annotation, type) and dataclasses.is_dataclass(parameter.annotation)


def _leaves(function: Callable) -> Iterator[inspect.Parameter]:
    for parameter in _parameters(function):
        yield from _leaves(parameter.annotation) if _is_group(parameter) else [parameter]


def _call(function: Callable, given: dict[str, Any]) -> Any:
    own = _parameters(function)
    return function(
        **{x.name: _call(x.annotation, given) if _is_group(x) else given[x.name] for x in own}
    )
