import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clustering.blocks.table import Table
from clustering.errors import InputError
from clustering.features.text import latent
from clustering.features.text.sentences import fit_sentences
from clustering.features.text.words import count


def words_of(texts):
    counted = count(pa.array(texts, pa.string()))
    return [{counted.spelt(word): n for word, n in enumerate(row) if n} for row in counted.counts.toarray()]


@given(st.lists(st.none() | st.text("abAB1é É.-\n猫犬の", max_size=12), max_size=6))
def test_words_are_those_of_a_regular_expression(texts):
    def plain(text):
        spaced, runs = re.findall("[ab1é]+", text), re.findall("[猫犬の]+", text)
        return Counter(
            [*spaced, *"".join(runs), *(run[i : i + 2] for run in runs for i in range(len(run) - 1))]
        )

    assert words_of(texts) == [plain((text or "").lower()) for text in texts]


def test_many_words_and_other_widths():
    assert words_of([" ".join(f"w{i % 3000}" for i in range(3100))])[0] == {
        f"w{i}": 1 + (i < 100) for i in range(3000)
    }
    assert words_of(["\uff21\uff22 ab", "cafe\u0301 café"]) == [{"ab": 2}, {"café": 2}]


def some_texts(n=400):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefghijklmnop"), 6)) for _ in range(120)]
    return [" ".join(rng.choice(words[30 * (i % 4) :][:30], 7)) for i in range(n)]


def encoded(texts, fitted_on=None, block_rows=None, dimensions=8):
    table = Table.of(pa.table({"t": fitted_on or texts}), block_rows)
    encoder = latent.fit_latent(table, "t", 1.0, dimensions, None, table.n_rows)
    encoder.write(
        pa.table({"t": pa.array(texts, pa.string())}), 0, out := np.empty((len(texts), encoder.width))
    )
    return out


def test_the_axes_are_those_of_a_dense_svd():
    counted = count(pa.array(some_texts()))
    spelling = latent._words_by_terms(counted, *latent._vocabulary(counted, np.ones(400)))
    dense = (counted.counts @ spelling).toarray()
    axes, exact = latent._axes(counted.counts.astype(float), spelling, 4), np.linalg.svd(dense, False)[2][:4]
    np.testing.assert_allclose(np.linalg.svd(exact @ axes)[1], 1, atol=1e-3)


@pytest.mark.parametrize("sampled", [False, True])
def test_a_text_is_the_same_in_any_block(sampled, monkeypatch):
    monkeypatch.setattr(latent, "_SAMPLE_TEXTS", 200 if sampled else 400)
    texts = some_texts()
    whole = encoded(texts)
    np.testing.assert_array_equal(encoded(texts, block_rows=70), whole)
    np.testing.assert_array_equal(encoded(texts[:200:-1], texts), whole[:200:-1])
    np.testing.assert_allclose(np.linalg.norm(whole, axis=1), 1, atol=1e-6)


def test_misspelt_unknown_and_missing_texts():
    texts = some_texts()
    misspelt = " ".join(word[:-1] + "z" for word in texts[0].upper().split())
    x = encoded([texts[0], misspelt, "zzz", "", None], texts)
    assert x[0] @ x[1] > 0.95
    assert not x[2:].any()
    assert encoded(["one text"]).shape == (1, 1)
    with pytest.raises(InputError, match="holds no words"):
        encoded(["?", "!"])


def test_the_graph_made_from_safetensors_gives_what_an_exported_one_gives(hub_model):
    texts = pa.array(["My card was stolen.", "Wo ist mein Paket?", "", "long " * 400, "My card was taken."])
    made, exported = (
        fit_sentences("t", 1.0, hub_model(name), None) for name in ("sentence-transformers", "Xenova")
    )
    x = made.embed(texts)
    np.testing.assert_allclose(x, exported.embed(texts), atol=5e-4)
    np.testing.assert_array_equal(x[:1], made.embed(texts[:1]))
    assert re.fullmatch("[0-9a-f]{40}", made.revision)
    assert (x[0] @ x[4] > 0.7 > x[0] @ x[1], x[2].any()) == (True, False)
