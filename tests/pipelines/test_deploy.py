"""The files of deploy/, validated without a container engine, and the package as users install it."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import jsonschema
import kubernetes_validate
import pytest
import yaml

from covey.job.loading import load_job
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
    assert [name for name, service in services.items() if "build" in service] == ["prefect-server"]
    own = [service for service in services.values() if service["image"] == "covey"]
    assert {service["pull_policy"] for service in own} == {"build", "never"}
    assert (
        load_job(str(DEPLOY / "jobs/segments.yaml")).compute.scheduler.split("/")[2].split(":")[0] in services
    )


def test_the_dockerfile_passes_hadolint():
    linted = tool(Path(sys.executable).with_name("hadolint"), DEPLOY / "Dockerfile")
    assert linted.returncode == 0, linted.stdout


@pytest.fixture
def resources():
    built = tool("kustomize", "build", DEPLOY / "kubernetes")
    assert built.returncode == 0, built.stderr
    return {resource["kind"]: resource for resource in yaml.safe_load_all(built.stdout)}


def test_kubernetes_manifests_meet_kubernetes_own_schemas(resources):
    dask = resources.pop("DaskCluster")["spec"]
    pods = [("Pod", dask[role]["spec"]) for role in ("scheduler", "worker")]
    inner = [
        {"apiVersion": "v1", "kind": kind, "spec": spec}
        for kind, spec in (*pods, ("Service", dask["scheduler"]["service"]))
    ]
    version = kubernetes_validate.utils.latest_version()
    for resource in (*resources.values(), *inner):
        kubernetes_validate.validate(resource, version, strict=True)
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(inner[0] | {"spec": {"contianers": []}}, version, strict=True)


def test_the_dask_cluster_meets_its_operators_schema(resources):
    if not (package := os.environ.get("DASK_KUBERNETES")):
        pytest.skip("DASK_KUBERNETES names no folder with that package, as .ci/run makes it")
    definition = yaml.load(next(Path(package).rglob("crds/daskcluster.yaml")).read_text(), yaml.CSafeLoader)
    (version,) = definition["spec"]["versions"]
    assert resources["DaskCluster"]["apiVersion"] == f"{definition['spec']['group']}/{version['name']}"
    jsonschema.validate(resources["DaskCluster"], version["schema"]["openAPIV3Schema"])


def test_kubernetes_manifests_run_one_image_without_root(resources):
    specs = {kind: resource.get("spec") for kind, resource in resources.items()}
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


def test_prefect_yaml_keeps_its_jobs_schedule():
    (deployment,) = yaml.safe_load((DEPLOY / "prefect.yaml").read_text())["deployments"]
    job = load_job(f"{DEPLOY}{deployment['parameters']['job']}")
    assert [job.schedule.model_dump()] == deployment["schedules"]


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
