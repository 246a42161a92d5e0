"""Run dates as they are typed, and those that can't be meant."""

from datetime import UTC, date, datetime, timedelta

from covey.errors import InputError

_MOST_DAYS = 3_660


def parse_dates(text: str) -> list[date]:
    """One date, or FROM..TO with both ends."""
    try:
        ends = [datetime.strptime(end.strip(), "%Y-%m-%d").date() for end in text.split("..", 1)]
    except ValueError:
        raise InputError(
            f'--run-date is "{text}". Give a date, or a range such as 2026-01-01..2026-01-31.'
        ) from None
    days = (ends[-1] - ends[0]).days + 1
    if not 1 <= days <= _MOST_DAYS:
        raise InputError(
            f"--run-date is {text}. A range starts with its earlier date, and spans ten years at most."
        )
    return [ends[0] + timedelta(day) for day in range(days)]


def require_due(run_date: date) -> None:
    """No run replaces a later one. Tomorrow is allowed: somewhere it has begun."""
    today = max(date.today(), datetime.now(UTC).date())
    if run_date > today + timedelta(1):
        raise InputError(
            f"The run date {run_date} is in the future: today is {date.today()}. Once it was current, no run "
            "before that date could replace it. Correct the date, or make the run a trial."
        )
