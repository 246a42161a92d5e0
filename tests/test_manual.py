"""Every example in the manual is run, page by page and in order."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from covey.job.loading import build_job

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
# Installing and testing are CI's own steps; test_prefect.py and test_benchmarks.py run the rest.
RUN_ELSEWHERE = re.compile(
    r"python3 -m venv|scripts/test|source |pip install|covey serve|.* --prefect|python -m benchmarks"
)


@pytest.mark.parametrize(
    "page",
    [pytest.param(page, marks=[pytest.mark.slow] * ("from prefect" in page.read_text())) for page in PAGES],
    ids=lambda page: page.stem,
)
def test_links_lead_somewhere_and_examples_run(page, tmp_path, monkeypatch):
    text, names = page.read_text(), {}
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    monkeypatch.chdir(tmp_path)
    env = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    env |= {"PYTHONPATH": f"{ROOT}:{ROOT}/pipelines", "PREFECT_HOME": str(tmp_path)}
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if language == "python" and "prefect" in code:  # it reads its settings once in a process
            tracked = env | {"PREFECT_SERVER_EPHEMERAL_ENABLED": "true"}
            subprocess.run([sys.executable, "-c", code], env=tracked, check=True)
        elif language == "python":
            exec(code, names)
        elif language == "yaml":
            build_job({"input": "in", "output": "out"} | yaml.safe_load(code), (), page.name, tmp_path)
            if saved_as := re.match(r"# (\S+\.yaml)\n", code):
                Path(saved_as[1]).write_text(code)
        elif language == "sh":
            for line in (line for line in code.splitlines() if not RUN_ELSEWHERE.match(line)):
                command = f"{shlex.quote(sys.executable)} -m covey{line.removeprefix('covey')}"
                done = subprocess.run(command, shell=True, env=env, capture_output=True, text=True, check=False)
                assert done.returncode == 0, (line, done.stderr)
