import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest

from istok.config.environment import current_settings
from istok.config.errors import SettingsError
from istok.rag.base import open_base
from istok.rag.encoders.inputs import embedded_text
from istok.rag.encoders.loading import converted_model, download
from istok.rag.encoders.local import load_vocabulary, tokenizer_vocabulary
from istok.rag.processes import short_lived
from istok.rag.values import Chunk

TEXTS = ["Счёт оплачивают в течение двух недель.", "An invoice is paid within two weeks.", "Кошка спит."]


def test_a_translation_is_nearer_than_another_topic_and_batching_changes_nothing():
    embedder = open_base().encoders.embedder
    russian, english, other = embedder.embed_passages(TEXTS)
    assert russian @ english > 0.7
    assert russian @ other < 0.3
    assert embedder.embed_passages(TEXTS[2:])[0] @ other == pytest.approx(1, abs=0.002)
    assert embedder.embed_passages([]).shape == (0, 384)


def test_the_reranker_prefers_the_passage_that_answers():
    russian, english, other = open_base().encoders.reranker.score("Когда нужно оплатить счёт?", TEXTS)
    assert min(russian, english) > other + 3


def test_text_past_the_window_is_cut_and_not_refused():
    encoders = open_base().encoders
    assert np.isfinite(encoders.reranker.score("вопрос " * 900, ["ответ " * 900], max_tokens=9000)).all()
    assert np.isfinite(encoders.embedder.embed_queries(["вопрос " * 900, ""])).all()


@pytest.mark.parametrize("is_short_lived", [False, True])
def test_sentencepiece_gives_the_ids_of_the_models_own_tokenizer(monkeypatch, is_short_lived):
    monkeypatch.setattr(short_lived, "is_set", lambda: is_short_lived)
    settings = current_settings()
    folder = converted_model(settings.ISTOK_RERANKER, settings.ISTOK_CACHE) / "original"
    quick, own = load_vocabulary(folder), tokenizer_vocabulary(folder / "tokenizer.json")
    assert (quick.start, quick.separator) == (own.start, own.separator)
    # "µ" becomes a Greek letter.
    usual = ["def get_user(id): return {'ERR_4017': 2.5}", "«ёж» 🫠", ""]
    for text in [*TEXTS, *usual, "№5 — «ёж» 你好 𓀀", "10 µs", "cafe\u0301", "Київ"]:
        assert quick.ids(text) == own.ids(text)


def test_an_e5_model_in_a_local_folder_gets_its_prefixes(monkeypatch, tmp_path):
    original = download("intfloat/e5-small-v2")
    subprocess.run(["cp", "-rL", original, tmp_path / "e5-small"], check=True)
    monkeypatch.setenv("ISTOK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("ISTOK_EMBEDDER", str(tmp_path / "e5-small"))
    embedder = open_base().encoders.embedder
    [query] = embedder.embed_queries([TEXTS[1]])
    same_text, other = embedder.embed_passages([TEXTS[1], "The cat sleeps."])
    assert query @ other < query @ same_text < 0.99


def test_a_folder_that_is_not_there_is_a_bad_setting(monkeypatch):
    monkeypatch.setenv("ISTOK_RERANKER", "/no/such/folder")
    with pytest.raises(SettingsError, match="ISTOK_RERANKER"):
        _ = open_base().encoders.reranker


def test_offline_search_runs_on_keywords_and_warns(write_files, tmp_path):
    folder = write_files({"backups.md": "Backups are kept for thirty days."})
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        offline = {
            "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "ISTOK_CACHE": str(tmp_path / "cache"),
        }
        command = [sys.executable, "-m", "istok.cli.main", "ask", "--json", "--ingest", folder]
        done = subprocess.run(
            [*command, "How long are backups kept?"],
            env=os.environ | offline,
            capture_output=True,
            check=True,
        )
    result = json.loads(done.stdout)
    assert "thirty days" in result["answer"]
    assert "keywords alone" in result["warnings"][0]
    assert b"Traceback" not in done.stderr


def test_markup_does_not_fill_the_encoders_window():
    text = '## Limits<a name="limits"></a>\nSee **[the guide](../a-b.md)**\\.\n\n```sh\nls  -l\n```'
    chunk = Chunk(text, ("L1",) * 6, heading="Storage > Limits")
    assert embedded_text(chunk) == "Storage. Limits. See the guide. ls -l"
