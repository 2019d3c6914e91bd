import hashlib
import http.server
import json
import re
import threading

import pytest

from tests.models.published import edit, shard
from tinygrad_edu.models.pretrained import PublishedTokenizer, load_gpt2
from tinygrad_edu.models.pretrained.files import ModelFiles
from tinygrad_edu.models.speech import Transcriber

NEEDED = ["config.json", "tokenizer.json", "model.safetensors"]
GREEDY = ["--prompt", "Hi", "--tokens", 5, "--temperature", 0]


@pytest.fixture
def hub(gpt2_folder, tmp_path, monkeypatch):
    """A hub on this computer, whose one model is tiny/gpt2. It first sends its `failures`."""
    constants = pytest.importorskip("huggingface_hub.constants")

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            path = server.folder / self.path.rpartition("/")[2]
            is_known = self.path.startswith("/tiny/gpt2/resolve/")
            content = path.read_bytes() if is_known and path.exists() else b""
            server.asked += [path.name] * ("/resolve/" in self.path)
            status = server.failures.pop() if server.failures else 200 if content else 404
            self.send_response(status)
            if status == 404 and not server.is_mirror:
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
    server.folder, server.failures, server.is_mirror = gpt2_folder, [], False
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
    assert set(hub.asked) == {*NEEDED, "generation_config.json"}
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


def test_a_name_that_starts_in_a_local_folder_is_not_sent(refused, hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    (tmp_path / "talk.wav").touch()
    (tmp_path / "unmounted").symlink_to(tmp_path / "absent")
    for name in ("runs/mine2", "unmounted/mine"):
        assert name in refused("generate", name)
        assert name in refused("transcribe", "talk.wav", "--model", name)
        with pytest.raises(FileNotFoundError, match="the hub is not asked"):
            load_gpt2(name)
    assert hub.asked == []


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_hub_is_asked_again(command, hub, gpt2_folder, status):
    expected = command("generate", gpt2_folder, *GREEDY).out
    hub.failures += [status, status]
    assert command("generate", "tiny/gpt2", *GREEDY)[:2] == (0, expected) and not hub.failures


def test_what_a_model_has_is_asked_once(hub, gpt2_folder):
    for source in (gpt2_folder, "tiny/gpt2", "tiny/gpt2"):
        files = ModelFiles(source)
        hub.asked.clear()
        assert files.has("tokenizer.json") and not files.has("absent.json")
    assert hub.asked == []
    hub.is_mirror = True
    assert not files.has("other.json")
    hub.failures += [503] * 20
    with pytest.raises(OSError, match="503"):  # which is no proof that it is absent
        files.has("model.safetensors")


@pytest.mark.parametrize("nested", [False, True])
def test_a_whisper_loads_with_either_file_for_its_processor(hub, whisper_folder, nested):
    hub.folder, flat = whisper_folder, whisper_folder / "preprocessor_config.json"
    edit(flat, hop_length=80)
    if nested:  # as transformers 5 saves it
        content = {"feature_extractor": json.loads(flat.read_text())}
        (whisper_folder / "processor_config.json").write_text(json.dumps(content))
        flat.unlink()
    assert Transcriber.load("tiny/gpt2").mel.hop == 80
    hub.asked.clear()
    assert Transcriber.load("tiny/gpt2").mel.hop == 80 and hub.asked == []


def test_a_whisper_whose_usual_files_are_cached_needs_no_connection(hub, whisper_folder):
    hub.folder = whisper_folder
    for path in whisper_folder.iterdir():
        ModelFiles("tiny/gpt2").path(path.name)
    hub.asked.clear()
    Transcriber.load("tiny/gpt2")
    assert hub.asked == []


def test_a_gpt2_whose_needed_files_are_cached_needs_no_connection(command, hub):
    for name in NEEDED:
        ModelFiles("tiny/gpt2").path(name)
    hub.asked.clear()
    assert command("generate", "tiny/gpt2", *GREEDY).status == 0 and hub.asked == []


def test_the_ends_in_generation_config_come_first(hub, gpt2_folder):
    (gpt2_folder / "generation_config.json").write_text('{"eos_token_id": [7, 8]}')
    for source in (gpt2_folder, "tiny/gpt2", "tiny/gpt2"):
        assert PublishedTokenizer.load(source).ends == [7, 8]


def test_shards_load_from_a_folder_and_from_the_hub(command, hub, gpt2_folder):
    expected = command("generate", gpt2_folder, *GREEDY).out
    shard(gpt2_folder)
    for source in (gpt2_folder, "tiny/gpt2", "tiny/gpt2"):
        hub.asked.clear()
        assert command("generate", source, *GREEDY)[:2] == (0, expected)
    assert hub.asked == []


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("absent.safetensors", "has no absent.safetensors"),
        ("model-00001-of-00002.safetensors", "index.json.*missing_keys"),
        ("../model.safetensors", "not a safetensors file beside it"),
        ("pytorch_model.bin", "not a safetensors file beside it"),
    ],
)
def test_a_wrong_list_of_shards_is_named(refused, gpt2_folder, name, words):
    shard(gpt2_folder)
    edit(gpt2_folder / "model.safetensors.index.json", weight_map={"wte.weight": name})
    assert re.search(words, refused("generate", gpt2_folder))


def test_an_unreachable_hub_is_named_after_the_retries(command, hub):
    hub.shutdown()
    hub.server_close()
    status, _, err = command("generate", "tiny/gpt2")
    assert status == 1 and "cannot be fetched from the hub" in err.splitlines()[-1]


def test_offline_mode_gives_one_line(refused, hub, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert "offline mode" in refused("generate", "tiny/gpt2") and hub.asked == []


@pytest.mark.parametrize("name", NEEDED)
@pytest.mark.parametrize("content", [b"", b"[]", b'{"theme": "dark"}'])
def test_a_damaged_file_is_named(refused, gpt2_folder, name, content):
    (gpt2_folder / name).write_bytes(content)
    assert name in refused("generate", gpt2_folder)
