"""The files of deploy/, validated without a container engine, and the package as users install it."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from covey.job.loading import load_job
from covey.job.schema import Job
from tests.pipelines.support import ROOT, Stored, blobs

DEPLOY = ROOT / "deploy"


def tool(name, *arguments, **env):
    if shutil.which(name) is None:
        pytest.skip(f"no {name} on PATH")
    return subprocess.run([name, *arguments], env=os.environ | env, capture_output=True, text=True, check=False)


def test_compose_is_valid_opens_only_loopback_and_has_no_default_password():
    config = (
        "docker-compose",
        "--file",
        DEPLOY / "compose.yaml",
        "--env-file",
        DEPLOY / ".env.example",
        "config",
    )
    assert tool(*config).returncode != 0
    rendered = tool(*config, POSTGRES_PASSWORD="p", PREFECT_AUTH="a:b")
    assert rendered.returncode == 0, rendered.stderr
    services = yaml.safe_load(rendered.stdout)["services"]
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {
        "127.0.0.1"
    }
    assert (
        load_job(str(DEPLOY / "jobs/segments.yaml")).compute.scheduler.split("/")[2].split(":")[0] in services
    )


def test_kubernetes_manifests_build_and_run_one_image_without_root():
    built = tool("kustomize", "build", DEPLOY / "kubernetes")
    assert built.returncode == 0, built.stderr
    specs = {resource["kind"]: resource.get("spec") for resource in yaml.safe_load_all(built.stdout)}
    pods = [
        part["spec"]
        for part in (
            specs["Deployment"]["template"],
            specs["DaskCluster"]["worker"],
            specs["DaskCluster"]["scheduler"],
        )
    ]
    assert {container["image"] for pod in pods for container in pod["containers"]} == {
        "registry.example.com/covey:0.1.0"
    }
    (user,) = {pod["securityContext"]["runAsUser"] for pod in pods}
    assert f"\nUSER {user}\n" in (DEPLOY / "Dockerfile").read_text()


def test_prefect_yaml_holds_a_valid_job():
    (deployment,) = yaml.safe_load((DEPLOY / "prefect.yaml").read_text())["deployments"]
    assert (
        Job.model_validate(deployment["parameters"]["job"]).schedule.model_dump() == deployment["schedules"][0]
    )


def test_the_images_compile_step_runs():
    command = [sys.executable, DEPLOY / "compile_kernels.py", "kmeans"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.count(": 3 clusters") == 2


def test_a_built_wheel_runs_outside_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall("site")
    for cache in ROOT.glob(
        "clustering/**/__pycache__"
    ):  # the compiled kernels, which go by their source's time
        for source in cache.parent.glob("*.py"):
            shutil.copystat(source, "site" / source.relative_to(ROOT))
        shutil.copytree(
            cache, "site" / cache.relative_to(ROOT), ignore=shutil.ignore_patterns("*.pyc*", "*.tmp*")
        )
    blobs().to_csv("data.csv", index=False)
    code = "import covey.cli as cli; assert '/site/' in cli.__file__; cli.main()"
    subprocess.run(
        [sys.executable, "-c", code, "run", "data.csv"],
        env=os.environ | {"PYTHONPATH": str(Path("site").absolute())},
        check=True,
    )
    assert Stored.current("data-clusters").is_whole()
