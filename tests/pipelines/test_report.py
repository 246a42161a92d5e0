"""The page itself, in Chromium, and what it says."""

import base64
import html
import re
import struct
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import covey as api
from covey.report import charts, trust
from covey.report.colours import colour
from covey.report.raster import map_png
from covey.report.summary import as_markdown
from tests.pipelines.support import ROOT, Stored, blobs, write_job

MARKUP = "<img src=x onerror=\"document.title='run'\"><script>document.title='run'</script> | $x^$ **b** [a](b)"
PHONE, A4, DESKTOP = 390, 688, 1280  # A4's width within the page's margins

# Every visible word: its size, whether it leaves the page or its cell, and whether it is broken in two.
FAULTS = """() => {
  const faults = [], width = document.documentElement.clientWidth;
  if (document.documentElement.scrollWidth > width) faults.push("the page scrolls sideways");
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = document.createRange();
  while (walker.nextNode()) {
    const node = walker.currentNode, parent = node.parentElement;
    if (!node.data.trim() || !parent.checkVisibility()) continue;
    const size = parseFloat(getComputedStyle(parent).fontSize);
    if (size < 11 || parent.closest("svg")) faults.push(`small: ${node.data}`);
    const box = parent.closest("td, th, .card, figure, pre, body").getBoundingClientRect();
    for (const word of node.data.matchAll(/[A-Za-z0-9_.,]+/g)) {
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      const parts = [...range.getClientRects()];
      if (parts.some(p => p.right > box.right + 1 || p.left < box.left - 1)) faults.push(`cut: ${word[0]}`);
      if (!parent.closest("pre") && new Set(parts.map(p => p.top)).size > 1) faults.push(`broken: ${word[0]}`);
    }
  }
  return faults;
}"""


def text_of(report):
    body = re.sub(r"<wbr>|<style>.*?</style>", "", report, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


def card(report, id_):
    return text_of(re.search(rf'<article class="card" id="cluster-{id_}".*?</article>', report, re.DOTALL)[0])


def kmeans(k):
    return {"algorithm": "kmeans", "n_clusters": k}


def assert_fits(page, run):
    page.goto(f"file://{run.url}/report.html")
    assert "could not be drawn" not in page.content()
    for media, width in (("screen", DESKTOP), ("print", A4), ("screen", PHONE)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(FAULTS) == [], (media, width)


def test_the_page_is_offline_and_legible_on_a_phone_and_on_paper(covey, page):
    frame = blobs().rename(columns={"a": f"a {MARKUP}"}).drop(columns="c")
    frame.assign(kind=np.where(frame.truth == 0, MARKUP, "plain")).to_csv("data.csv", index=False)
    covey("run", write_job(cluster={"algorithm": "agglomerative"}, describe=["kind"], names={1: MARKUP}))
    covey("run", "job.yaml")
    run, fetched = Stored.current(), []
    page.on("request", lambda request: fetched.append(request.url))
    assert_fits(page, run)
    assert (fetched, page.title(), page.locator("script, img").count()) == ([page.url], "job: 3 clusters", 0)
    assert MARKUP in page.locator("#cluster-1 h3").inner_text()
    assert page.locator("figure:has-text('Dendrogram') .id").all_inner_texts().count("1") >= 1
    for target in page.locator("nav a").evaluate_all("links => links.map(link => link.pathname)"):
        assert Path(target).exists()
    assert page.locator("nav a").all_inner_texts()[-1] == "Previous report"
    markdown = as_markdown(run.metrics, run.manifest, run.url)
    assert not [piece for piece in ("<img", "<script", "**b**", "[a]") if piece in markdown]

    wide = pd.DataFrame(np.random.default_rng(0).lognormal(9, 1, (900, 24)))
    wide.add_prefix("monthly_revenue_").assign(id=range(900), truth=np.arange(900) % 7).to_csv(
        "data.csv", index=False
    )
    job = write_job("wide", cluster=kmeans(30), output="wide", describe=["monthly_revenue_0"])
    covey("run", job)
    covey("run", job, "-k", 28)
    assert_fits(page, Stored.current("wide"))
    assert page.locator(".card:visible").count() == 0
    assert page.locator("#overview a").count() == 28
    page.locator("#overview a").last.click()
    assert (page.locator(".card:visible").count(), page.evaluate(FAULTS)) == (1, [])
    page.emulate_media(media="print")
    assert page.locator(".card:visible").count() == 28
    assert page.locator("#overview .matrix:visible").first.locator("thead small").count() == 24


@pytest.mark.parametrize(("module", "name"), [(charts, "map_chart"), (trust, "run_trust")])
def test_a_plot_or_a_page_that_fails_is_noted_and_the_run_goes_on(monkeypatch, module, name):
    monkeypatch.setattr(module, name, lambda *_: 1 / 0)
    assert "could not be drawn: ZeroDivisionError" in text_of(api.run(blobs(), cluster=kmeans(3)).report)


def test_business_figures_are_exact_and_on_every_card():
    frame, rng = blobs(30_000), np.random.default_rng(1)
    frame["churn"] = np.where(rng.random(len(frame)) < np.array([0.44, 0.15, 0.07])[frame.truth], "yes", "no")
    frame["spend"] = np.where(rng.random(len(frame)) < 0.1, np.nan, rng.lognormal(4, 2, len(frame)))
    frame["plan"] = rng.choice(["basic", "plus"], len(frame))
    settings = {"columns": dict.fromkeys("abc", "interval"), "compute": {"block_rows": 7_000}}
    result = api.run(frame, cluster=kmeans(3), describe=["churn", "spend", "plan"], **settings)
    groups, table = frame.groupby(result.labels().cluster), result.clusters.set_index("cluster")
    expected = {
        "churn_rate": groups.churn.agg(lambda flags: (flags == "yes").mean()),
        "spend_mean": groups.spend.mean(),
        "spend_total": groups.spend.sum(),
        "spend_total_share": groups.spend.sum() / frame.spend.sum(),
        "plan_mode_share": groups.plan.agg(lambda plans: plans.value_counts(normalize=True).iloc[0]),
        "a_mean": groups.a.mean(),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(table[name], values, rtol=1e-10)
    assert table.a_total_share.isna().all()  # values of both signs have no shares
    for id_, row in table.iterrows():
        said = card(result.report, id_)
        assert re.search(r"churn (\S+)%", said)[1] == f"{100 * row.churn_rate:.{int(row.churn_rate < 0.1)}f}"
        assert f"total {row.spend_total:,.0f}" in said
        assert re.search(r"plan (basic|plus) 5\d%", said)  # exact, so with no mark of an estimate


def test_a_card_says_what_is_missing_and_has_the_digits_to_tell_places_apart():
    rng, group = np.random.default_rng(0), np.arange(600) % 3
    frame = pd.DataFrame({"y": 40.757 + 0.003 * group + rng.normal(0, 2e-4, 600), "age": 30.0 + 20 * group})
    frame["income"] = np.where((group == 0) & (np.arange(600) >= 18), np.nan, rng.normal(5e4, 10, 600))
    columns = {"y": "interval", "age": "interval", "income": {"type": "interval", "weight": 0.01}}
    frame.to_csv("data.csv", index=False)
    result = api.run("data.csv", cluster=kmeans(3), columns=columns)
    cards = [card(result.report, id_) for id_ in result.labels().cluster[:3]]
    assert "income missing in 97%" in cards[0]
    assert len({re.search(r" y (40\.\d+)", said)[1] for said in cards}) == 3
    typical = result.metrics["clusters"][0]["typical"][0]
    assert f"data.csv, line {typical['row'] + 2}" in card(result.report, 0)


def test_the_top_says_which_clusters_grew_and_the_runs_true_status(covey):
    blobs(600).to_csv("data.csv", index=False)
    covey("run", write_job(names={0: "Loyal"}), "--run-date", "2026-01-31")
    first = Stored.current()
    frame = blobs(600)
    frame[(first.clusters != 0) | (np.arange(600) % 2 == 0)].to_csv("data.csv", index=False)
    printed = " ".join(covey("run", "job.yaml", "--run-date", "2026-07-31").out.split())
    before, now = (run.metrics["clusters"][0]["rows"] for run in (first, Stored.current()))
    top = text_of(Stored.current().text("report.html").partition("</header>")[0])
    for said in (top, printed):
        assert "Since the run for 2026-01-31" in said
        assert re.search(rf"Shrank:? 0 Loyal\W+{before} → {now} rows, \d+% → \d+%", said)

    covey("run", "job.yaml", "--run-date", "2026-03-31")
    covey("run", "job.yaml", "--run-date", "2026-08-31", "--set", "checks.min_clusters=9", status=3)
    _, backfill, _, failed = (
        text_of((run / "report.html").read_text()) for run in sorted(Path("out/runs").iterdir())
    )
    assert "stays current" in backfill
    assert "Since the run for 2026-01-31" in backfill
    assert "was not published" in failed
    assert "· published" not in backfill + failed


def test_a_batch_keeps_the_models_names_and_its_empty_cluster_is_called_empty():
    frame = blobs(300)
    trained = api.run(frame, input={"id": "id", "truth": "truth"}, cluster=kmeans(3), output="out")
    batch = api.run(frame[trained.labels().cluster != 2], model="out", checks={"allow_drift": True})
    assert batch.clusters.name.tolist() == trained.clusters.name.tolist()
    assert (batch.clusters.trust[2], batch.clusters.description.isna().all()) == ("empty", True)
    assert re.search(r"in training and now .* 2 \d+% → 0%", text_of(batch.report))


def test_noise_has_a_card_and_advice_that_holds():
    frame, keys = blobs(400).drop(columns=["id", "truth"]), {"prepare": {"scale": "none"}}
    result = api.run(frame, cluster={"algorithm": "dbscan", "eps": 0.5}, **keys)
    assert result.metrics["noise_share"] > 0.5
    assert f"{result.metrics['noise_rows']} rows" in card(result.report, -1)
    assert "eps = 0.5" in text_of(result.report)
    advice = re.search(r"With eps (\S+) there would be (\d+) clusters", " ".join(repr(result).split()))
    eps, k = float(advice[1]), int(advice[2])
    promised = next(t for t in result.metrics["other_settings"]["trials"] if t["settings"] == {"eps": eps})
    again = api.run(frame, cluster={"algorithm": "dbscan", "eps": eps}, **keys).metrics
    assert (again["n_clusters"], again["noise_share"]) == (k, pytest.approx(promised["noise_share"]))
    assert again["noise_share"] < 0.3


def test_the_lines_of_yaml_do_what_they_say_and_classes_are_counted():
    frame = blobs(300).rename(columns={"c": "c: #1"})
    keys = {"input": {"id": "id", "truth": "truth"}, "cluster": kmeans(3)}
    result = api.run(frame, **keys)
    edits = [
        yaml.safe_load(html.unescape(lines))
        for lines in re.findall("<pre>(.*?)</pre>", result.report, re.DOTALL)
    ]
    assert [next(iter(edit)) for edit in edits] == ["names", "columns", "cluster"]
    changed = api.run(frame, **keys | edits[1] | edits[2])
    assert (len(changed.model.columns), changed.model.n_clusters) == (2, 4)
    found = sorted((c["classes"][0]["value"], c["classes"][0]["weight"]) for c in result.metrics["clusters"])
    assert found == sorted(frame.truth.astype(str).value_counts().items())

    image = base64.b64decode(map_png(result.published.map, np.arange(3)).partition(",")[2])
    width, height = struct.unpack(">2I", image[16:24])
    pixels = np.frombuffer(zlib.decompress(image[41:-16]), np.uint8).reshape(height, 3 * width + 1)[:, 1:]
    assert {f"#{bytes(p).hex()}" for p in np.unique(pixels.reshape(-1, 3)[::5], axis=0)} == {
        "#ffffff",
        *map(colour, range(3)),
    }


@pytest.mark.parametrize(
    ("verdict", "stability", "tone", "title", "own"),
    [
        ("clear", 0.95, "good", "Clear clusters", "solid"),
        ("clear", 0.4, "poor", "Clear clusters, but unstable", "unstable"),
        ("weak", 0.9, "fair", "Weak clusters", "soft borders"),
        ("none", 0.9, "fair", "No clear clusters: a useful cut, not natural kinds", "useful cut"),
        ("none", 0.4, "poor", "No clear clusters", "unstable"),
        ("none", None, "fair", "No clear clusters", "untested"),
    ],
)
def test_the_run_and_its_cards_give_one_answer_on_trust(verdict, stability, tone, title, own):
    clusters = [{"cluster": j, "rows": 50, "weight": 50, "share": 0.5, "stability": stability} for j in (0, 1)]
    clusters = [cluster | {"silhouette": 0.4} for cluster in clusters]
    metrics = {"verdict": verdict, "stability": {"mean": stability}, "n_clusters": 2, "noise_share": 0}
    metrics |= {"clusters": clusters, "profile": None}
    assert trust.run_trust(metrics)[:2] == (tone, title)
    assert trust.cluster_trust(clusters[0], metrics)[:2] == (tone, own)
    assert bool(trust.next_steps(metrics, True)) == (tone != "good")


@pytest.mark.parametrize("name", ["kmeans", "hdbscan"])
def test_a_run_of_the_first_format_has_a_summary_with_trust(covey, name):
    assert re.search(
        r"clusters.*Trust.*Labels:", covey("show", ROOT / "tests/fixtures/format-1" / name).out, re.DOTALL
    )


def test_no_two_of_many_clusters_share_a_colour():
    assert len({colour(id_) for id_ in range(-1, 300)}) == 301
