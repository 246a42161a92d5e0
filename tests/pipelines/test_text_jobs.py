"""From a table of texts to named topics and tomorrow's labels."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import covey as api
from clustering.features.text.sentences import Sentences
from tests.pipelines.support import Stored, blobs, write_job

TOPICS = {
    "english": (
        " ",
        "the my is please",
        "parcel courier delivery late lost",
        "invoice refund charged twice billing",
        "password login locked reset account",
    ),
    "chinese": (
        "",
        "我的 请问 了 吗",
        "包裹 快递 物流 延误 丢失",
        "发票 退款 扣费 重复 账单",
        "密码 登录 锁定 重置 用户",
    ),
    "japanese": (
        "",
        "が です を の",
        "荷物 配達 遅延 紛失 追跡",
        "請求 返金 二重 課金 領収",
        "暗証 認証 変更 凍結 入力",
    ),
}
THREE = {"algorithm": "kmeans", "n_clusters": 3}


def tickets(language="english", n=300, seed=0):
    (space, filler, *topics), rng = TOPICS[language], np.random.default_rng(seed)
    texts = [
        space.join(
            rng.permutation([*rng.choice(topics[i % 3].split(), 3, False), *rng.choice(filler.split(), 3)])
        )
        for i in range(n)
    ]
    return pd.DataFrame({"id": range(n), "body": texts, "truth": np.arange(n) % 3})


@pytest.mark.parametrize("language", TOPICS)
def test_prose_is_inferred_and_its_clusters_are_named_by_their_words(language):
    frame = tickets(language).assign(priority=np.random.default_rng(0).choice(["low", "high", "urgent"], 300))
    result = api.run(frame, cluster=THREE, input={"id": "id", "truth": "truth"})
    assert (result.model.columns, result.metrics["external"]["ari"]) == (["body"], 1)
    for topic, label in enumerate(result.labels().cluster[:3]):
        cluster = result.metrics["clusters"][label]
        assert set(cluster["name"].split(", ")) < set(TOPICS[language][2 + topic].split())
        assert set(cluster["texts"]) < set(frame.body[topic::3]) and len(set(cluster["texts"])) == 3
        assert result.clusters.keywords[label].startswith(cluster["name"])
        assert cluster["texts"][0] in result.report and not cluster["rule"]
    new = result.model.predict(tickets(language, 30, seed=1))
    assert new.cluster.tolist() == result.labels().cluster[:30].tolist()


def test_beside_measurements_prose_is_left_out_with_a_hint_and_can_describe():
    frame = blobs(300)
    frame["body"] = [tickets().body[3 * (i % 100) + topic] for i, topic in enumerate(frame.truth[:100])] * 3
    frame = pd.concat([frame[:100]] * 3).drop(columns=["id", "truth"])
    assert "body is left out: prose; to cluster on its words, list it as text" in api.plan(frame)
    names = api.run(frame, cluster=THREE, describe="body").clusters["name"]
    assert (
        sorted(sum(word in name for word in topic.split()) for topic in TOPICS["english"][2:] for name in names)
        == [0] * 6 + [3] * 3
    )
    unrelated = api.run(
        frame.assign(body=tickets().body.sample(frac=1, random_state=0).values), cluster=THREE, describe="body"
    )
    assert unrelated.clusters.keywords.isna().all()


def test_settings_that_make_no_sense():
    for message, keys in {
        "gower can't compare": {
            "columns": {"body": "text"},
            "cluster": {"algorithm": "kmedoids", "metric": "gower"},
        },
        "applies to text": {"columns": {"body": {"type": "nominal", "model": "x"}}},
        "has no onnx/model.onnx": {"columns": {"body": {"type": "text", "model": "tmp"}}},
    }.items():
        with pytest.raises(api.InputError, match=message):
            api.run(tickets(), **keys)


@pytest.fixture
def tiny_model():
    """A folder with a model that looks each word up in a table of random vectors."""
    import onnx
    from onnx import helper

    words = ["?", *" ".join(TOPICS["english"][1:]).split()]
    topics = np.repeat([3, 0, 1, 2], 5)
    table = np.eye(4)[topics] * (topics < 3)[:, None] + np.random.default_rng(0).normal(0, 0.05, (20, 4))
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["out"])],
        "tiny",
        [helper.make_tensor_value_info("input_ids", onnx.TensorProto.INT64, ["n", "t"])],
        [helper.make_tensor_value_info("out", onnx.TensorProto.FLOAT, ["n", "t", 4])],
        [onnx.numpy_helper.from_array(table.astype(np.float32), "table")],
    )
    Path("jobs/model").mkdir(parents=True)
    onnx.save(
        helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 20)]),
        "jobs/model/model.onnx",
    )
    vocabulary = {"type": "WordPiece", "vocab": {word: i for i, word in enumerate(words)}, "unk_token": "?"}
    vocabulary |= {"continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": vocabulary,
    }
    Path("jobs/model/tokenizer.json").write_text(json.dumps(tokenizer))


@pytest.mark.usefixtures("tiny_model")
def test_a_model_runs_once_for_each_distinct_text_and_is_pinned(covey, monkeypatch):
    frame = pd.concat([tickets(n=90)] * 3).assign(id=range(270))
    frame.to_csv("jobs/data.csv", index=False)
    embedded, embed = [], Sentences.embed
    monkeypatch.setattr(Sentences, "embed", lambda self, texts: embedded.extend(texts) or embed(self, texts))
    job = write_job(
        "jobs/job",
        columns={"body": {"type": "text", "model": "model"}},
        cluster=THREE,
        compute={"block_rows": 40},
    )
    for _ in range(2):  # a refit reads the rows for the previous model too
        embedded.clear()
        assert "Embedding 90 distinct texts" in covey("run", job).err
        assert len(embedded) == frame.body.nunique() == 90
    run = Stored.current("jobs/out")
    assert run.metrics["external"]["ari"] == 1
    np.testing.assert_array_equal(api.load_model("jobs/out").predict(frame).cluster, run.clusters)
    pinned = yaml.safe_load(run.text("job.resolved.yaml"))["columns"]["body"]
    assert (pinned["model"], len(pinned["revision"])) == (str(Path("jobs/model").absolute()), 64)
    with open("jobs/model/tokenizer.json", "a") as file:
        file.write(" ")
    assert "is not revision" in covey("run", f"{run.url}/job.resolved.yaml", status=2).err
