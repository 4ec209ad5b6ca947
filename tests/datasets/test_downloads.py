import hashlib
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from motordiag.datasets.public import files
from motordiag.errors import DataUnavailableError, MotordiagError

CONTENT = b"a recording"
NAME = "A&B/one.bin"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        status, body = self.server.responses[
            min(len(self.server.requests), len(self.server.responses)) - 1
        ]
        self.send_response(status)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    (tmp_path / "toy.csv").write_text(f"name,sha256\n{NAME},{hashlib.sha256(CONTENT).hexdigest()}")
    monkeypatch.setattr(files, "CATALOGUE_DIRECTORY", tmp_path)
    monkeypatch.setattr(files.pooch, "os_cache", lambda _: tmp_path / "cache")
    monkeypatch.delenv(files.MIRROR_VARIABLE, raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "cache"


@pytest.fixture(autouse=True)
def delays(monkeypatch):
    recorded = []
    monkeypatch.setattr(files, "sleep", recorded.append)
    return recorded


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.responses = [], [(200, CONTENT)]  # the last one repeats
        server.url = f"http://127.0.0.1:{server.server_port}/"
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_file_is_downloaded_once(server, cache):
    for _ in range(2):
        assert list(files.fetch_files("toy", server.url)) == [cache / "toy" / NAME]
    assert (cache / "toy" / NAME).read_bytes() == CONTENT
    assert server.requests == ["/A%26B/one.bin"]


def test_corrupt_cached_file_is_replaced(server):
    (path,) = files.fetch_files("toy", server.url)
    path.write_bytes(b"corrupt")
    files.fetch_files("toy", server.url)
    assert path.read_bytes() == CONTENT


def test_transient_errors_are_retried_with_backoff(server, delays):
    server.responses = [(503, CONTENT), (429, CONTENT), (200, CONTENT[:4]), (200, CONTENT)]
    (path,) = files.fetch_files("toy", server.url)
    assert (path.read_bytes(), delays) == (CONTENT, [1, 2, 4])


@pytest.mark.parametrize(
    ("response", "error_type", "cause", "request_count"),
    [
        ((404, CONTENT), DataUnavailableError, "HTTP 404 Not Found", 1),
        ((503, CONTENT), DataUnavailableError, "HTTP 503 Service Unavailable", 4),
        ((200, CONTENT[:4]), DataUnavailableError, "could not download", 4),
        ((200, CONTENT.upper()), MotordiagError, "wrong SHA-256", 1),
    ],
    ids=["missing", "unavailable", "interrupted", "altered"],
)
def test_failed_download_reports_the_cause_and_leaves_no_file(
    server, cache, response, error_type, cause, request_count
):
    server.responses = [response]
    with pytest.raises(MotordiagError, match=rf"one\.bin: .*{cause}") as raised:
        files.fetch_files("toy", server.url)
    assert (raised.type, len(server.requests)) == (error_type, request_count)
    assert not [path for path in cache.rglob("*") if path.is_file()]


def test_mirror_is_checked_and_read_in_place(server, cache, tmp_path, monkeypatch):
    monkeypatch.setenv(files.MIRROR_VARIABLE, str(tmp_path / "mirror"))
    path = tmp_path / "mirror" / "toy" / NAME
    with pytest.raises(DataUnavailableError, match=r"one\.bin: is missing"):
        files.fetch_files("toy", server.url)
    path.parent.mkdir(parents=True)
    path.write_bytes(b"corrupt")
    with pytest.raises(MotordiagError, match=r"one\.bin: its SHA-256") as raised:
        files.fetch_files("toy", server.url)
    assert raised.type is MotordiagError
    path.write_bytes(CONTENT)
    assert list(files.fetch_files("toy", server.url)) == [path]
    assert not server.requests
    assert not cache.exists()
