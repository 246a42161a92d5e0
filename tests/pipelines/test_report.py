import numpy as np

from covey.report import plots
from covey.report.summary import as_markdown
from tests.pipelines.support import Stored, blobs, write_job

MARKUP = "<img src=x onerror=\"document.title='run'\"><script>document.title='run'</script> | $x^$ **b** [a](b)"


def test_the_report_is_offline_fits_its_page_and_shows_text_as_text(covey, page):
    frame = blobs().rename(columns={"a": f"a {MARKUP}"}).drop(columns="c")
    frame.assign(kind=np.where(frame.truth == 0, MARKUP, "plain")).to_csv("data.csv", index=False)
    covey("run", write_job(cluster={"algorithm": "agglomerative"}, describe=["kind"], names={1: MARKUP}))
    covey("run", "job.yaml")
    run, fetched = Stored.current(), []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(f"file://{run.url}/report.html")
    assert [url for url in fetched if not url.startswith("data:")] == [page.url]
    assert page.title() == "job: 3 clusters"
    assert page.locator("script").count() == 0
    assert page.locator("h2").all_inner_texts() == [
        "The clusters",
        "How they differ",
        "The choice of k",
        "Scores",
        "Since the previous run",
        "What was done",
    ]
    assert page.locator(".card").count() == 3
    assert MARKUP in page.locator(".card h3").nth(1).inner_text()
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3
    for width in (1280, 420):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.pdf().startswith(b"%PDF")
    markdown = as_markdown(run.metrics, run.manifest, run.url)
    assert not [piece for piece in ("<img", "<script", "**b**", "[a]") if piece in markdown]


def test_a_plot_that_fails_is_noted_and_the_run_goes_on(covey, monkeypatch):
    blobs().to_csv("data.csv", index=False)
    monkeypatch.setattr(plots, "draw_map", lambda *_: 1 / 0)
    covey("run", write_job())
    assert "This plot could not be drawn: ZeroDivisionError" in Stored.current().text("report.html")
