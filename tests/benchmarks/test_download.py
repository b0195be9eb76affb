"""Downloads from a loopback server with GitHub's layout."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from sarlearn.benchmarks import download

FILES = "/benjaminlewis-afrl/SAMPLE_dataset_public/1bae4156afcba7ad9c9f2eb743ed20675ed14fb1/"
LIST = "/repos/benjaminlewis-afrl/SAMPLE_dataset_public/git/trees/1bae4156afcba7ad9c9f2eb743ed20675ed14fb1?recursive=1"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.asked.append(self.path)
        body = server.listing() if self.path == LIST else server.files[self.path.removeprefix(FILES)]
        fault = server.faults[self.path].pop() if server.faults.get(self.path) else None
        if fault == "error page":
            body = b"<html>Too many requests</html>"
        self.send_response(503 if fault == "busy" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if fault == "dropped" else body)

    def log_message(self, *_):
        pass


class Mirror(HTTPServer):
    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.faults, self.asked = files, {}, []

    def listing(self):
        tree = [
            {"path": path, "type": "blob", "sha": hashlib.sha1(f"blob {len(body)}\0".encode() + body).hexdigest()}
            for path, body in self.files.items()
        ]
        return json.dumps({"tree": [{"path": "png_images", "type": "tree", "sha": "0"}, *tree]}).encode()


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def chips(data):
    return dict(sorted(contents(data / "sample").items()))


@pytest.fixture
def mirror(chips, monkeypatch):
    monkeypatch.setattr(download, "SECONDS_BEFORE_RETRIES", (0, 0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    others = ["mat_files/real/m1/a.mat", "png_images/decibel/real/m1/a.png", "png_images/qpm/real/m1/../../a.png"]
    with Mirror(chips | dict.fromkeys(others, b"unwanted")) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def get(cli, mirror, tmp_path):
    url = f"http://127.0.0.1:{mirror.server_port}/"
    return lambda: cli("download", "sample", "--out", tmp_path / "my chips", "--base-url", url)


def test_faults_are_retried_and_only_the_quarter_power_chips_are_fetched(get, mirror, chips, tmp_path):
    paths = list(chips)
    mirror.faults = {
        LIST: ["error page", "dropped"],
        FILES + paths[0]: ["dropped"],
        FILES + paths[900]: ["error page", "busy", "dropped"],
    }
    status, out, _ = get()
    assert status == 0
    assert contents(tmp_path / "my chips") == chips
    assert len(mirror.asked) == 1 + 2690 + 6
    assert f"--data '{tmp_path / 'my chips'}'" in out


def test_a_stopped_download_goes_on_and_mends_damaged_files(get, mirror, chips, data, tmp_path):
    folder = shutil.copytree(data / "sample", tmp_path / "my chips")
    damaged, missing = list(chips)[:2]
    (folder / damaged).write_bytes(chips[damaged][:-1])
    (folder / missing).unlink()
    mirror.faults = {FILES + missing: ["error page"] * 4}
    status, _, err = get()
    assert (status, missing in err, "error page" in err) == (1, True, True)
    assert not (folder / missing).exists()
    mirror.asked.clear()
    assert get()[0] == 0
    assert mirror.asked == [LIST, FILES + missing]
    assert contents(folder) == chips


def test_a_list_that_stops_short_is_refused(get, mirror, chips, tmp_path):
    del mirror.files[next(iter(chips))]
    status, _, err = get()
    assert (status, "real/2s1: 173, not 174" in err) == (1, True)
    assert not (tmp_path / "my chips").exists()
