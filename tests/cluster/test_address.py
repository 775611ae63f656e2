import http.server
import threading

import pytest
from clusters import free_port

from toprung.cluster import address
from toprung.cluster.jobs import dashboard_url, service
from toprung.trainables.errors import BadInput


@pytest.fixture(autouse=True)
def no_cluster(monkeypatch, tmp_path):
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def web_server():
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_auto_without_a_cluster_says_how_to_start_one():
    with pytest.raises(BadInput, match="ray start --head"):
        address.find_head("auto")


def test_auto_notices_that_the_last_cluster_has_died(tmp_path):
    dead = f"127.0.0.1:{free_port()}"
    (tmp_path / "ray").mkdir()
    (tmp_path / "ray" / "ray_current_cluster").write_text(dead)
    with pytest.raises(BadInput, match=f"no Ray cluster answers at {dead}.*ray start --head"):
        address.find_head("auto")


@pytest.mark.parametrize("text", ["127.0.0.1", "127.0.0.1:port", ":6379", "127.0.0.1:70000", "[::1"])
def test_a_malformed_address_is_refused(text):
    with pytest.raises(BadInput, match="give auto or HOST:PORT"):
        address.find_head(text)


def test_a_url_is_pointed_to_submit():
    with pytest.raises(BadInput, match="toprung submit"):
        address.find_head("http://127.0.0.1:9")


def test_another_kind_of_server_is_told_from_ray(web_server, monkeypatch):
    monkeypatch.setattr(address, "PATIENCE", 0.3)
    with pytest.raises(BadInput, match="not as a Ray head"):
        address.find_head(web_server)
    with pytest.raises(BadInput, match="not as a Ray dashboard"), service(web_server):
        pass


def test_a_dead_dashboard_is_named():
    with pytest.raises(BadInput, match="no Ray dashboard answers"), service(f"127.0.0.1:{free_port()}"):
        pass


def test_the_dashboard_is_the_option_then_the_environment(monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "http://head:1")
    assert dashboard_url(None) == "http://head:1"
    assert dashboard_url("other:2/#/jobs") == "http://other:2"
