"""The demo, with the hub and without it."""

import os
import re
import subprocess
import sys


def ranking(pytestconfig, folder, **environment):
    script = pytestconfig.rootpath / "examples" / "rank_sentences.py"
    text = subprocess.check_output(
        [sys.executable, script, folder], env=os.environ | environment, text=True
    )
    assert re.search(r"Loaded in [\d.]+ ms.*\nRan 6 sentences in [\d.]+ ms", text)
    return text, re.findall(r"^ +-?\d\.\d{3}  (\w+)", text, re.MULTILINE)


def test_ranks_by_meaning(pytestconfig, archive):
    text, first_words = ranking(pytestconfig, archive.parent)
    assert "Model: Xenova/all-MiniLM-L6-v2" in text
    assert first_words[:2] == ["Compiling", "Lazy"]


def test_without_the_hub_says_so_and_runs_its_own_model(pytestconfig, tmp_path):
    text, first_words = ranking(
        pytestconfig, tmp_path, HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path / "empty")
    )
    assert "cannot be reached" in text
    assert first_words[0] == "Compiling"
