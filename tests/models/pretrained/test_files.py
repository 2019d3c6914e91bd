import hashlib
import http.server
import re
import threading

import pytest

GREEDY = ["--prompt", "Hi", "--tokens", 5, "--temperature", 0]


@pytest.fixture
def hub(gpt2_folder, tmp_path, monkeypatch):
    """A hub on this computer, whose one model is tiny/gpt2."""
    constants = pytest.importorskip("huggingface_hub.constants")

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            path = gpt2_folder / self.path.rpartition("/")[2]
            is_known = self.path.startswith("/tiny/gpt2/resolve/")
            content = path.read_bytes() if is_known and path.exists() else b""
            server.asked += [path.name] * is_known
            self.send_response(200 if content else 404)
            if not content:
                self.send_header("X-Error-Code", "EntryNotFound" if is_known else "RepoNotFound")
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", len(content))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    server.asked, address = [], f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("time.sleep", lambda _: None)  # between retries
    for name, value in {
        "ENDPOINT": address,
        "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(tmp_path / "cache"),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        "HF_HUB_DISABLE_TELEMETRY": True,
    }.items():
        monkeypatch.setattr(constants, name, value)
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    with server:
        yield server
        server.shutdown()


def test_a_model_is_downloaded_once_and_without_its_code(command, hub, gpt2_folder):
    (gpt2_folder / "modeling.py").write_text("raise SystemExit")
    expected = command("generate", gpt2_folder, *GREEDY).out
    assert command("generate", "tiny/gpt2", *GREEDY).out == expected
    assert set(hub.asked) == {"config.json", "model.safetensors", "tokenizer.json"}
    hub.asked.clear()
    assert command("generate", "tiny/gpt2", *GREEDY) == (0, expected, "")
    assert hub.asked == []


def test_the_wrong_architecture_is_refused_before_its_weights_come(command, hub, tmp_path):
    (tmp_path / "talk.wav").touch()
    status, _, err = command("transcribe", tmp_path / "talk.wav", "--model", "tiny/gpt2")
    assert status == 1 and "architecture is 'gpt2', but only 'whisper'" in err
    assert set(hub.asked) == {"config.json"}


def test_a_pickle_is_never_fetched(command, hub, gpt2_folder):
    (gpt2_folder / "model.safetensors").rename(gpt2_folder / "pytorch_model.bin")
    assert "has no model.safetensors: other formats" in command("generate", "tiny/gpt2").err
    assert "pytorch_model.bin" not in hub.asked


def test_an_unknown_name_gives_one_line(refused, hub, tmp_path):
    assert "neither a folder nor a model on the hub" in refused("generate", "tiny/typo")
    assert "neither a folder nor a hub name" in refused("generate", tmp_path / "typo")


def test_an_unreachable_hub_is_named_after_the_retries(command, hub):
    hub.shutdown()
    hub.server_close()
    status, _, err = command("generate", "tiny/gpt2")
    assert status == 1 and re.search("from the hub .*refused", err.splitlines()[-1])


def test_offline_mode_gives_one_line(refused, hub, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert "offline mode" in refused("generate", "tiny/gpt2") and hub.asked == []


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
@pytest.mark.parametrize("content", [b"", b"[]", b'{"theme": "dark"}'])
def test_a_damaged_file_is_named(refused, gpt2_folder, name, content):
    (gpt2_folder / name).write_bytes(content)
    assert name in refused("generate", gpt2_folder)
