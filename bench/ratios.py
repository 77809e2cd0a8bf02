"""Rows that compare two durations."""

from bench.report import Row


def at_most(measure: str, seconds: float, baseline: float, *, times: float) -> Row:
    figure = f"{seconds / baseline:.2f} × ({_spell(seconds)} against {_spell(baseline)})"
    return Row(measure, figure, f"at most {times:g} ×", seconds <= times * baseline)


def _spell(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"
