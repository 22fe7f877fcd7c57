import pytest
from model_server import ModelServer


@pytest.fixture(autouse=True)
def _no_ambient_provider(monkeypatch):
    for name in "OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "ANTHROPIC_AUTH_TOKEN":
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture(params=["openai", "anthropic"])
def vendor(request):
    pytest.importorskip(request.param)
    return request.param
