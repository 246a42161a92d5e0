"""A finished run, as Python's users see it."""

import html
import io
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from covey.errors import ChecksFailedError
from covey.model import Model
from covey.notes import log
from covey.runs.history import status_sentence
from covey.runs.labels import label_files, labels_frame, read_labels
from covey.stages.values import Published

if TYPE_CHECKING:
    import pandas as pd


class Result:
    """In a notebook it shows as the report."""

    def __init__(self, published: Published) -> None:
        self.published = published
        self.path = published.folder
        """The run's folder; None for a job without an output."""
        self.metrics, self.manifest = published.metrics, published.manifest
        """As metrics.json and manifest.json."""
        self.model = Model(published.model)
        self.report = published.files["report.html"]
        self.resolved_job = published.files["job.resolved.yaml"]
        """As YAML, with every inferred choice filled in."""

    @cached_property
    def clusters(self) -> "pd.DataFrame":
        """A row for each cluster, as clusters.csv."""
        import pandas as pd

        text = io.StringIO(self.published.files["clusters.csv"])
        return pd.read_csv(text, keep_default_na=False, na_values=[""], dtype={"name": str})

    def labels(self, lazy: bool = False) -> Any:
        """A row for each input row, in order: the labels' columns, and `name`.

        It is a pandas frame, with the index of a pandas input; or with `lazy`, a Dask frame.
        """
        import pyarrow as pa

        held, names = self.published.labels, self.model.names
        files = [] if held is not None else label_files(f"{self.path}/labels")
        if lazy and files:
            import dask.dataframe as dd

            return dd.from_map(_part, files, args=[names], enforce_metadata=False)
        frame = labels_frame(pa.concat_tables(map(read_labels, files)) if files else held, names)
        if lazy:
            import dask.dataframe as dd

            return dd.from_pandas(frame)
        return frame if self.published.index is None else frame.set_axis(self.published.index)

    def checked(self) -> Self:
        """This result, if it passed its checks."""
        failed = [f"Check failed: {check['text']}" for check in self.metrics["checks"] if not check["passed"]]
        if failed:
            kept = f"The run is kept for inspection at {self.path}, and current.json is unchanged."
            raise ChecksFailedError("\n".join([*failed, kept] if self.path else failed), self)
        if sentence := status_sentence(self.manifest):
            log.warning("%s", sentence)
        return self

    def __repr__(self) -> str:
        from rich.console import Console

        from covey.report.summary import for_terminal

        text = io.StringIO()
        console = Console(file=text, width=110, force_jupyter=False, color_system=None)
        console.print(for_terminal(self.metrics, self.manifest, self.path), crop=False)
        return text.getvalue().rstrip()

    def _repr_html_(self) -> str:
        """In a frame of its own, so that neither page's styles reach the other."""
        style = "width: 100%; height: 80vh; min-height: 600px; border: 0; resize: vertical"
        # Its links would otherwise start from the notebook's address.
        page = self.report + '<base href="about:srcdoc"><style>nav { display: none; }</style>'
        return f'<iframe title="Report" sandbox style="{style}" srcdoc="{html.escape(page)}"></iframe>'


def _part(url: str, names: dict[int, str]) -> "pd.DataFrame":
    frame = labels_frame(read_labels(url), names, nullable=True)
    return frame.set_axis(frame["row"].to_numpy("int64"))
