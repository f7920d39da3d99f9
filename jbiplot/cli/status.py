"""The exit statuses, and the line that goes with each failure."""

from enum import IntEnum

from ..tables import ClusterError, ConvergenceError, InputError


class Status(IntEnum):
    """Besides these, the parser exits with 2 if it does not understand the command line."""

    INPUT = 1
    FILE_SYSTEM = 3
    CONVERGENCE = 4
    MEMORY = 5
    FAULT = 70
    INTERRUPTED = 130
    CLOSED_PIPE = 141


def explained(error: Exception) -> tuple[Status, str]:
    text = str(error)
    if isinstance(error, InputError | ClusterError):
        return Status.INPUT, text
    if isinstance(error, ConvergenceError):
        return Status.CONVERGENCE, text
    if isinstance(error, FileNotFoundError) and error.filename:
        return Status.FILE_SYSTEM, f"There is no file {error.filename}."
    if isinstance(error, OSError):
        place = f"{error.filename}: " * bool(error.filename)
        return Status.FILE_SYSTEM, f"{place}{error.strerror}." if error.strerror else text
    if isinstance(error, MemoryError) or "RESOURCE_EXHAUSTED" in text:
        return Status.MEMORY, f"Out of memory. {text}".strip()
    advice = "This is a fault in jbiplot. Set JBIPLOT_TRACEBACK=1 for the details to report."
    return Status.FAULT, f"{type(error).__name__}: {text[:500]}\n{advice}"
