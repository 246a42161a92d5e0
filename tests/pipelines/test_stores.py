"""S3 as it is really set up, other vendors' stores, and what killed runs leave behind."""

import json
import os
import shutil
import time
from contextlib import closing
from datetime import date
from pathlib import Path

import boto3
import fsspec.config
import pytest
from botocore.exceptions import ClientError
from s3fs.errors import translate_boto_error

import covey as api
from covey.job.loading import load_job
from covey.runs.output import Output
from covey.runs.pruning import prune
from covey.stages.workspace import Workspace
from covey.stores import leases
from covey.stores.filesystem import children, filesystem, write_whole
from covey.stores.scratch import scratch_folder
from tests.pipelines.support import KEYS, ROOT, Stored, blobs, wait_for, write_job

needs_minio = pytest.mark.skipif(not shutil.which("minio"), reason="only MinIO enforces policies")
RUNS = [f"2026010{day}-20260101T000000000000-0000" for day in (1, 2, 3)]


def profile(name, statements):
    """An AWS profile whose keys, from the test's own server, may do only this."""
    policy = json.dumps({"Version": "2012-10-17", "Statement": statements})
    sts = boto3.Session().client("sts")
    keys = sts.assume_role(RoleArn="arn:xxx:xxx:xxx:xxxx", RoleSessionName=name, Policy=policy)["Credentials"]
    names = {"aws_access_key_id": "AccessKeyId", "aws_secret_access_key": "SecretAccessKey"}
    lines = [f"{key} = {keys[value]}" for key, value in (names | {"aws_session_token": "SessionToken"}).items()]
    with open("aws", "a") as file:
        file.write("\n".join([f"[profile {name}]", *lines, ""]))


@needs_minio
def test_the_manuals_least_policies_are_enough(covey, bucket, monkeypatch):
    name = bucket.removeprefix("s3://")
    text = (ROOT / "docs/stores.md").read_text().split("```json")[1].split("```")[0]
    statements = json.loads(text.replace(":::lake", f":::{name}").replace(":::ops", f":::{name}"))["Statement"]
    profile("reader", statements[:2])
    profile("writer", statements[2:])
    profile("keeper", [statements[2], statements[3] | {"Action": ["s3:GetObject", "s3:PutObject"]}])
    blobs(200).to_parquet(f"{bucket}/customers/1.parquet")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(Path("aws").absolute()))
    monkeypatch.setenv("COVEY_S3_PROFILES", f"{name}=reader, s3://{name}/segments=writer")
    for path in ("customers", "customers/*.parquet"):
        covey("run", write_job(input=f"{bucket}/{path}", output=f"{bucket}/segments", keep_runs=1))
    assert Stored.current(f"{bucket}/segments").is_whole()
    assert len(covey("history", f"{bucket}/segments").out.splitlines()) == 2
    assert "least one" in covey("run", write_job(output=f"{bucket}/other"), status=2).err

    manifest = Stored.current(f"{bucket}/segments").text("manifest.json")
    write_whole(f"{bucket}/segments/runs/{RUNS[0]}/manifest.json", manifest.encode())
    monkeypatch.setenv("COVEY_S3_PROFILES", f"{name}=keeper")
    said = []
    monkeypatch.setattr("covey.runs.pruning.log.handle", lambda record: said.append(record.getMessage()))
    prune(f"{bucket}/segments", 1)
    assert len(said) == 1
    assert "is still there" in said[0]


@needs_minio
def test_a_public_file_needs_no_keys(covey, bucket, monkeypatch):
    name = bucket.removeprefix("s3://")
    blobs(200).to_csv(f"{bucket}/open.csv", index=False)
    allowed = {
        "Effect": "Allow",
        "Principal": "*",
        "Action": "s3:GetObject",
        "Resource": f"arn:aws:s3:::{name}/*",
    }
    policy = json.dumps({"Version": "2012-10-17", "Statement": [allowed]})
    boto3.Session().client("s3").put_bucket_policy(Bucket=name, Policy=policy)
    for key in KEYS:
        monkeypatch.delenv(key)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
    assert "Read 200 rows" in covey("plan", f"{bucket}/open.csv").err


@pytest.mark.parametrize("nested", [False, True])
def test_fsspecs_own_settings_are_kept(monkeypatch, nested):
    endpoint = {"endpoint_url": "http://127.0.0.1:7"}
    settings = {"config_kwargs": {"s3": {"addressing_style": "path"}}}
    monkeypatch.setitem(
        fsspec.config.conf, "s3", settings | ({"client_kwargs": endpoint} if nested else endpoint)
    )
    for _ in range(2):
        client = filesystem("s3://private/data").s3
        assert client.meta.endpoint_url == endpoint["endpoint_url"]
        assert client.meta.config.s3["addressing_style"] == "path"
        monkeypatch.delenv("AWS_ENDPOINT_URL", raising=False)


@pytest.mark.parametrize("vendor", ["unquoted ETags", "no conditions"])
def test_a_store_with_other_conditional_writes_publishes_every_night(bucket, monkeypatch, caplog, vendor):
    store = filesystem(bucket)
    call = store.call_s3

    def answer(method, **request):
        conditional = "IfMatch" in request or "IfNoneMatch" in request
        status = 501 * conditional if vendor == "no conditions" else 412 * ('"' in request.get("IfMatch", ""))
        if status:
            response = {"Error": {"Code": str(status)}, "ResponseMetadata": {"HTTPStatusCode": status}}
            raise translate_boto_error(ClientError(response, method))
        return call(method, **request)

    monkeypatch.setattr(store, "call_s3", answer)
    output = Output(f"{bucket}/out")
    assert [output.publish(RUNS[i], "job", "fitting") for i in (0, 2, 1)] == [None, RUNS[0], RUNS[2]]
    assert output.current()["run_id"] == RUNS[2]
    assert ("no conditional writes" in caplog.text) == (vendor == "no conditions")


def test_a_store_that_needs_an_extra_names_it(monkeypatch):
    def missing(url):
        raise ImportError

    monkeypatch.setattr("fsspec.core.url_to_fs", missing)
    with pytest.raises(api.InputError, match=r"pip install 'covey\[azure\]'"):
        filesystem("abfss://container@account.dfs.core.windows.net/data")


def test_what_killed_runs_left_is_swept_and_what_live_ones_hold_is_not(bucket):
    output, owners = f"{bucket}/out", [f"covey-elsewhere-7-0000000{i}" for i in range(3)]
    for owner, run, age in zip(owners, RUNS, (7200, 7200, 100), strict=True):
        lease = {"machine": "elsewhere", "born": 0, "renewed": time.time() - age}
        write_whole(f"{output}/.scratch/{owner}/lease", json.dumps(lease).encode())
        for path in (f".scratch/{owner}/rows.arrow", f".scratch/{owner}/{run}", f"runs/{run}/labels/0.parquet"):
            write_whole(f"{output}/{path}", b"x")
    write_whole(f"{output}/runs/{RUNS[1]}/manifest.json", b"{}")  # it was killed after it had finished
    with closing(Workspace(load_job(write_job(output=output)))) as workspace:
        workspace.draft(date(2026, 1, 5))
    assert children(f"{output}/.scratch") == owners[2:]
    assert children(f"{output}/runs") == RUNS[1:]


def test_a_lease_is_renewed(tmp_path, monkeypatch):
    monkeypatch.setattr(leases, "_RENEWAL_SECONDS", 0.01)
    with scratch_folder(str(tmp_path)) as folder:
        first = Path(folder, "lease").read_text()
        assert wait_for(lambda: Path(folder, "lease").read_text() != first, 10)
        assert not list(leases.abandoned(str(tmp_path)))
