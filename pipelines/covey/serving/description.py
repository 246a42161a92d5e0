"""A deployment's description, in Markdown."""

from collections.abc import Sequence

from covey.job.schema import Job
from covey.report.summary import escape
from covey.report.words import settings

_LISTED = 12


def describe(job: Job, file: str) -> str:
    fits = (f"{each['algorithm']} ({settings(each)})" for each in (c.written() for c in job.candidates))
    facts = {
        "Input": job.input.database or _listed(job.input.path),
        "Model" if job.model else "Algorithm": job.model or "; ".join(fits).replace(" ()", ""),
        "Columns": "" if job.model else _listed(list(job.columns or ["inferred"])),
        "Checks": _listed([f"{name} {bound:,.10g}" for name, bound in job.checks.bounds.items()]),
        "Output": f"{job.output}{'' if job.publish else ', as trials only'}",
        "Exports": _listed([target.where for target in job.export]),
        "Schedule": f"{job.schedule.cron} ({job.schedule.timezone})" if job.schedule else "",
        "File": file,
    }
    lines = [f"- **{name}:** {escape(text)}" for name, text in facts.items() if text]
    return "\n".join(lines) + (
        "\n\nQuick run runs this job for today. Custom run takes another date, or tries a change without "
        "publishing it. A schedule that you add here is kept. An edit to the file's own lasts until "
        "that changes in the file."
    )


def describe_fault(fault: str) -> str:
    lines = "\n\n".join(map(escape, fault.splitlines()))
    return f"**Paused by covey.** {lines}\n\nIt resumes once a good job of this name is served or deployed."


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(names[:_LISTED]) + more
