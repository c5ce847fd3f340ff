import pytest
from graphs import chain


@pytest.fixture
def shop(tmp_path, monkeypatch, chain_model):
    """Work in a folder that holds `log.csv`, and its model as `shop`."""
    monkeypatch.chdir(tmp_path)
    chain().to_csv("log.csv", index=False)
    chain_model.save("shop")
