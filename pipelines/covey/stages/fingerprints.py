"""Telling whether a kept fit is this run's."""

import hashlib
import json
from importlib.metadata import version

from covey.stages.values import Prepared


def fingerprint(prepared: Prepared, attempt: int) -> str:
    """Of all that a fit depends on."""
    job = prepared.job.model_dump(
        mode="json", exclude={"compute", "schedule", "keep_runs", "names", "export", "publish"}
    )
    files = [(file.url, file.size, file.stamp) for file in prepared.ingested.files]
    day = prepared.run.run_date.isoformat() if prepared.job.input.query else None
    facts = [job, files, day, prepared.rows.sizes, prepared.ingested.earlier_run, attempt, version("covey")]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()
