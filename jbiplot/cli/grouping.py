"""Commands that take groups of options, each of which is declared once as a dataclass."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, get_type_hints


def with_groups(command: Callable, check: Callable[[dict[str, Any]], None]) -> Callable:
    """`command` as Typer should see it: the fields of its dataclass parameters take their place.

    `check` is shown all their values first.
    """
    parameters = [parameter for _, parameter in leaves(command)]

    def flat(**given: Any) -> Any:
        check(given)
        return _call(command, given)

    flat.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    flat.__annotations__ = {x.name: x.annotation for x in parameters}
    return flat


def leaves(function: Callable) -> Iterator[tuple[Any, inspect.Parameter]]:
    """Each option or argument, after the group or the function that declares it."""
    for parameter in _parameters(function):
        yield from leaves(parameter.annotation) if _is_group(parameter) else [(function, parameter)]


def groups(function: Callable) -> Iterator[type]:
    for parameter in filter(_is_group, _parameters(function)):
        yield parameter.annotation
        yield from groups(parameter.annotation)


@functools.cache
def _parameters(function: Callable) -> list[inspect.Parameter]:
    hints = get_type_hints(function, include_extras=True)
    given = inspect.signature(function).parameters.values()
    return [x.replace(kind=x.KEYWORD_ONLY, annotation=hints[x.name]) for x in given]


def _is_group(parameter: inspect.Parameter) -> bool:
    return isinstance(parameter.annotation, type) and dataclasses.is_dataclass(parameter.annotation)


def _call(function: Callable, given: dict[str, Any]) -> Any:
    own = _parameters(function)
    return function(
        **{x.name: _call(x.annotation, given) if _is_group(x) else given[x.name] for x in own}
    )
