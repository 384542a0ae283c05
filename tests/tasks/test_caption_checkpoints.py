import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from seqstudio.__main__ import main
from seqstudio.core.errors import UserError
from seqstudio.models import pinned, store
from seqstudio.models.loader import unload_idle
from seqstudio.models.registry import find_model, models_for
from seqstudio.tasks.caption.sample import sample_photo
from seqstudio.training.sharing import export_model, import_model
from tests.models.tiny_smolvlm import CONFIG, write_checkpoint

NAME, REVISION = "Some-Lab/Tiny-VLM", "a" * 40


@pytest.fixture
def folder(tmp_path):
    folder = write_checkpoint(tmp_path / "tiny")
    (folder / "README.md").write_text("---\nlicense: mit\n---")
    (folder / "modeling.py").write_text("print('This is never run.')")
    return folder


@pytest.fixture
def served(folder, hub, monkeypatch):
    """The requests to a hub on loopback, which has the folder as `NAME`."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append((self.command, name := self.path.rpartition("/")[2]))
            if self.path == f"/api/models/{NAME}":
                files = [{"rfilename": file.name} for file in folder.iterdir()]
                entry = {"sha": REVISION, "tags": ["license:mit"], "siblings": files}
                body = json.dumps(entry).encode()
            elif self.path.startswith(f"/{NAME}/resolve/{REVISION}/"):
                body = (folder / name).read_bytes()
            else:
                return self.send_error(404)
            digest = hashlib.sha1(b"blob %d\0%s" % (len(body), body))
            digest = hashlib.sha256(body) if name.endswith(".safetensors") else digest
            self.send_response(200)
            self.send_header("ETag", f'"{digest.hexdigest()}"')
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return self.wfile.write(body if self.command == "GET" else b"")

        def do_GET(self):
            self.do_HEAD()

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    address = f"http://127.0.0.1:{server.server_port}"
    template = address + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    unload_idle(0)
    yield requests
    server.shutdown()
    server.server_close()


@pytest.fixture
def run(capsys):
    def run(*arguments, status=0):
        assert main(list(map(str, arguments))) == status
        return capsys.readouterr()

    return run


def general_captioners():
    return [spec.name for spec in models_for("caption") if "style" in spec.capabilities]


def test_a_folder_its_import_and_that_ones_export_write_the_same(folder, run, monitor, tmp_path):
    said = run("caption", sample_photo(), "--model", folder).out.splitlines()[1].split(",")[1]
    assert run("models", "import", folder).out == "tiny\n"
    shutil.rmtree(folder)
    model = store.find("tiny")
    assert ("mit" in model.card().about.terms, list(model.folder.glob("*.py"))) == (True, [])
    export_model("tiny", tmp_path / "m.seqmodel", monitor)
    import_model(tmp_path / "m.seqmodel", lambda _: "copy", monitor)
    assert general_captioners() == ["smolvlm", "smolvlm-500m", "copy", "tiny"]
    for name in ("tiny", "copy"):
        assert f",{said}" in run("caption", sample_photo(), "--model", name, "--style", "short").out


def test_a_folder_with_other_weights_is_another_model(folder):
    before = find_model(str(folder), "caption").key
    assert find_model(str(folder), "caption").key == before
    with next(folder.glob("*.safetensors")).open("ab") as file:
        file.write(b" ")
    assert find_model(str(folder), "caption").key != before


def test_an_import_that_does_not_work_leaves_nothing(folder, monitor, home):
    next(folder.glob("*.safetensors")).write_text("cut")
    with pytest.raises(UserError, match="cut short"):
        import_model(folder, str, monitor)
    assert not list(home.glob("models/*"))


def test_a_hub_name_is_described_then_downloaded_then_needs_no_network(served, run):
    spec = find_model(NAME, "caption")
    fetched = {name for method, name in served if method == "GET"}
    assert not fetched & {each.file for each in spec.files}
    assert NAME in general_captioners()
    said = run("models", "import", NAME).err
    assert "MB, “mit” licence, from Hugging Face). It takes about 200 MB of memory" in said
    served.clear()
    unload_idle(0)
    run("caption", sample_photo(), "--model", NAME.lower(), "--style", "alt-text")
    assert served == []
    run("models", "remove", NAME)
    assert (NAME in general_captioners(), any(f.on_disk for f in spec.files)) == (False, False)


def test_a_checkpoint_in_the_hubs_cache_needs_no_network(served, folder, run, tmp_path):
    shutil.copytree(folder, tmp_path / "hub/models--Some-Lab--Tiny-VLM/snapshots" / REVISION)
    assert run("models", "import", NAME).out == f"{NAME}\n"
    assert (served, NAME in general_captioners()) == ([], True)


def test_a_file_that_changed_after_the_look_up_is_not_taken(served, folder, run):
    find_model(NAME, "caption")
    file = folder / "tokenizer.json"
    file.write_bytes(file.read_bytes().replace(b'"a"', b'"_"'))
    assert "arrived damaged" in run("models", "download", NAME, status=1).err


@pytest.mark.parametrize(
    ("name", "change", "said"),
    [
        (NAME, {"model_type": "florence2"}, "of the type “florence2”"),
        (NAME, {"scale_factor": 2}, "heads or tiles"),
        ("Some-Lab/Typo", {}, "404 Not Found. Check its name"),
    ],
)
def test_an_unfit_hub_name_is_refused_and_forgotten(served, folder, name, change, said):
    (folder / "config.json").write_text(json.dumps(CONFIG | change))
    with pytest.raises(UserError, match=f"“{name}”.*{said}"):
        find_model(name, "caption")
    assert general_captioners() == ["smolvlm", "smolvlm-500m"]


def test_nothing_is_looked_up_offline_or_for_a_ready_model_or_a_path(served, monkeypatch, folder):
    monkeypatch.chdir(folder.parent)
    assert find_model(pinned.SMOLVLM_500M[0].repository, "caption").name == "smolvlm-500m"
    for name, task in (("tiny/typo", "caption"), ("a/b.seqmodel", ""), (NAME, "forecast")):
        with pytest.raises(UserError, match="There is no model named"):
            find_model(name, task)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(UserError, match="HF_HUB_OFFLINE"):
        find_model(NAME, "caption")
    assert served == []


def test_a_wrong_name_or_folder_gets_its_cause(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "myvlm").mkdir()
    with pytest.raises(UserError, match=r"no config\.json"):
        find_model("./myvlm", "caption")
    with pytest.raises(UserError, match=r"Choose from: smolvlm, smolvlm-500m, vgg16-flickr8k\.$"):
        find_model("smolvml", "caption")
