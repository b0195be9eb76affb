"""The labelling page's server. It answers only this machine, and only those who have its address."""

import hmac
import secrets
import socket
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import flask
from pydantic import BaseModel, ValidationError
from werkzeug.serving import WSGIRequestHandler, make_server

from sarlearn.data.pixels import band_count
from sarlearn.errors import SarlearnError
from sarlearn.labelling.display import Tone
from sarlearn.labelling.labeller import Labeller
from sarlearn.model.trained import Model
from sarlearn.reports.page import report

_HOST = "127.0.0.1"
_OWN_NAMES = (_HOST, "localhost", "::1")
"""With any port, since an SSH tunnel may have another."""
_POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
_EXAMPLES, _IN_A_GROUP, _MOST_SHOWN = 3, 24, 200


class _Change(BaseModel):
    chips: list[int] = []
    label: str = ""
    old: str = ""


@dataclass
class _Training:
    state: str = "idle"
    """Then running, and done or failed."""
    text: str = ""
    share: float = 0.0
    report: Path | None = None


class LabellingPage:
    """Serves a `Labeller` at `url` until it is closed. Runs that it trains go beside the labels."""

    def __init__(self, labeller: Labeller, port: int = 0) -> None:
        if labeller.file is None:
            raise SarlearnError("The page needs a file for its answers. Give the Labeller `out`, such as labels.csv.")
        self.labeller, self.labels = labeller, labeller.file.path
        self._token, self._lock, self._training = secrets.token_urlsafe(24), threading.Lock(), _Training()
        self._images = (*labeller.chips.images, *labeller.source.images)
        self._tones = [Tone(chips.images) for chips in (labeller.chips, labeller.source) if len(chips)]
        try:
            listener = socket.create_server((_HOST, port))
        except OSError as error:
            raise SarlearnError(f"Cannot listen on port {port}: {error.strerror}. Choose another --port.") from None
        with listener:
            app, handler = self._app(), _QuietHandler
            self._server = make_server(_HOST, port, app, threaded=True, request_handler=handler, fd=listener.fileno())
        self.url = f"http://{_HOST}:{self._server.port}/{self._token}/"
        self._thread = threading.Thread(target=self._server.serve_forever, daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Until it is closed."""
        self._thread.join()

    def close(self) -> None:
        self._server.shutdown()
        with self._lock:  # An answer that is being written gets to the disk.
            self._server.server_close()

    def _app(self) -> flask.Flask:
        root = f"/{self._token}"
        app = flask.Flask(__name__, static_folder="page", static_url_path=f"{root}/page")
        app.config["MAX_CONTENT_LENGTH"] = 1 << 20
        app.json.sort_keys = False  # type: ignore[attr-defined]
        app.before_request(self._admit)
        app.after_request(_with_headers)
        for kind in (SarlearnError, OSError, ValidationError):
            app.register_error_handler(kind, lambda error: ({"error": str(error)}, 400))
        app.get(f"{root}/", endpoint="page")(lambda: app.send_static_file("index.html"))
        app.get(f"{root}/state")(self._get_state)
        app.get(f"{root}/overview")(self._overview)
        app.get(f"{root}/chip/<int:chip>")(self._picture)
        app.post(f"{root}/<any(answer,skip,rename,undo):action>")(self._change)
        app.route(f"{root}/training", methods=["GET", "POST"])(self._train)
        app.get(f"{root}/report")(self._report)
        return app

    def _admit(self) -> tuple[str, int] | None:
        """Another site may reach this port through the user's browser, by its own name or from its own page."""
        request = flask.request
        is_local = urlsplit(request.host_url).hostname in _OWN_NAMES
        is_own_page = request.origin in (None, f"http://{request.host}")
        has_token = hmac.compare_digest(request.path.split("/")[1].encode(), self._token.encode())
        if not (is_local and is_own_page and has_token):
            return "Open the address that `sarlearn label` printed. It changes at each start.", 403
        return None

    def _get_state(self) -> dict[str, Any]:
        with self._lock:
            self.labeller.refresh()
            return self._state(flask.request.args.get("chip", type=int))

    def _change(self, action: str) -> dict[str, Any]:
        change, labeller, back_to = _Change.model_validate(flask.request.get_json()), self.labeller, None
        with self._lock:
            if action == "answer":
                labeller.answer(change.chips, change.label)
            elif action == "skip":
                labeller.skip(change.chips)
            elif action == "rename":
                labeller.rename(change.old, change.label)
            else:
                back_to = labeller.undo()
            return self._state(back_to)

    def _state(self, chip: int | None) -> dict[str, Any]:
        labeller, progress = self.labeller, self.labeller.progress()
        question = labeller.next() if chip is None else labeller.question(chip)
        shown = [question.chip, *question.neighbours] if question else []
        names, bands = labeller.chips.metadata[0].band_names or (), band_count(self._images[0])
        return {
            "question": question and question._asdict() | {"guesses": list(question.guesses.items())},
            "labels": {each: labeller.label_of(each) for each in shown},
            "classes": self._classes(progress.coverage, _EXAMPLES),
            "progress": asdict(progress) | {"labels": None, "coverage": None},
            "chips": len(labeller.chips),
            "first_open": labeller.first_open,
            "answers": len(labeller.answers),
            "file": self.labels.name,
            "bands": names if len(names) == bands else [str(number + 1) for number in range(bands)],
            "target_side": labeller.target_side,
        }

    def _classes(self, coverage: dict[str, float], most_examples: int) -> list[dict[str, Any]]:
        return [
            {"name": name, "count": len(chips), "coverage": coverage[name], "examples": chips[:most_examples]}
            for name, chips in self.labeller.examples().items()
        ]

    def _overview(self) -> dict[str, Any]:
        with self._lock:
            labeller = self.labeller
            labeller.refresh()
            guesses = labeller.guesses()
            groups = [
                {
                    "size": len(chips),
                    "chips": [[chip, labeller.label_of(chip)] for chip in chips[:_IN_A_GROUP]],
                    "guesses": Counter(guesses[chip] for chip in chips).most_common(2),
                }
                for chips in labeller.groups
            ]
            return {
                "groups": groups,
                "classes": self._classes(labeller.progress().coverage, _MOST_SHOWN),
                "skipped": [chip for chip, label in labeller.answers.items() if label is None][-_MOST_SHOWN:],
                "disputes": [dispute._asdict() for dispute in labeller.disputes()[:_MOST_SHOWN]],
            }

    def _picture(self, chip: int) -> flask.Response:
        band = flask.request.args.get("band", type=int)
        if chip >= len(self._images) or band not in (None, *range(band_count(self._images[0]))):
            flask.abort(404)
        image, in_source = self._images[chip], chip >= len(self.labeller.chips)
        tone = Tone([image]) if "alone" in flask.request.args else self._tones[in_source]
        return flask.Response(tone.png(image, band), mimetype="image/png", headers={"Cache-Control": "max-age=86400"})

    def _train(self) -> dict[str, Any]:
        with self._lock:
            if flask.request.method == "POST" and self._training.state != "running":
                names = (f"{self.labels.stem}-run{f'-{number}' if number > 1 else ''}" for number in count(1))
                places = ((self.labels.with_name(name), self.labels.with_name(f"{name}.html")) for name in names)
                run, page = next(pair for pair in places if not any(path.exists() for path in pair))
                work = self.labeller.trainer(self._show_progress)
                self._training = _Training("running", "Comparing the chips")
                threading.Thread(target=self._finish_training, args=(work, run, page), daemon=True).start()
            return asdict(self._training) | {"report": self._training.report is not None}

    def _show_progress(self, _stage: str, share: float) -> None:
        self._training = _Training("running", "Training the network", 0.15 + 0.7 * share)

    def _finish_training(self, work: Callable[[], Model], run: Path, page: Path) -> None:
        try:
            model = work()
            model.save(run)
            self._training = _Training("running", "Writing the report", 0.9)
            report(model, page)
            self._training = _Training("done", str(run), 1.0, page)
        except Exception as error:  # Or the page would wait for ever.
            self._training = _Training("failed", str(error) or repr(error))

    def _report(self) -> flask.Response:
        if self._training.report is None:
            flask.abort(404)
        response = flask.send_file(self._training.report)
        response.headers["Content-Security-Policy"] = "frame-ancestors 'none'"  # The report has its own for the rest.
        return response


class _QuietHandler(WSGIRequestHandler):
    def log_request(self, *_: Any) -> None:
        """A line for each picture would bury the address, and repeat its token."""


def _with_headers(response: flask.Response) -> flask.Response:
    response.headers.setdefault("Content-Security-Policy", _POLICY)
    response.headers.setdefault("Cache-Control", "no-store")
    response.headers.update({"Referrer-Policy": "same-origin", "X-Content-Type-Options": "nosniff"})
    return response
