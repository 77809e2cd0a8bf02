"""Reads the time that a report is taken as of."""

from contextlib import suppress
from datetime import UTC, date, datetime, time, tzinfo

from webapp.infra.errors import Invalid


def parse(typed: str, zone: tzinfo = UTC) -> datetime | None:
    """A date means the end of that day in `zone`. Nothing typed means now."""
    if not typed:
        return None
    with suppress(ValueError, OverflowError):
        if len(typed) <= len("2027-03-01"):
            # Where the day's last hour happens twice, it ends after the second.
            return datetime.combine(date.fromisoformat(typed), time.max.replace(fold=1), zone).astimezone(UTC)
        if (moment := datetime.fromisoformat(typed.upper())).tzinfo:
            return moment.astimezone(UTC)
    examples = "a date, such as 2027-03-01, or a time with its zone, such as 2027-03-01T09:30:00Z"
    raise Invalid("invalid_input", f"“As of” takes {examples}.", field="as_of")
