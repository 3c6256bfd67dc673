import concurrent.futures.thread
import gc
import logging
import os
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
from support import cli, identity_model, load, means_model, noise, photo, pipeline, write

import vxpipe as vx
from vxpipe.inference import nvidia, providers
from vxpipe.inference.provider import PROVIDER_IDS, Provider

CPU, CUDA, TENSORRT, DIRECTML, WEBGPU = PROVIDER_IDS.values()


def works(name):
    return providers.try_provider(Provider(name)) is None


def means(model, **options):
    return pipeline(
        lambda f: vx.ops.infer(vx.ops.image_to_tensor(f, size=8), model=model), **options
    )


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    """A stand-in that claims every provider, computes on the CPU, and records how it is used."""
    seen = SimpleNamespace(sessions=[], threads=set(), pinned=[], preloads=0, fault=None)
    real = onnxruntime.InferenceSession

    class Options(onnxruntime.SessionOptions):
        def add_free_dimension_override_by_name(self, name, size):
            seen.pinned.append((name, size))
            super().add_free_dimension_override_by_name(name, size)

    class Session(real):
        def __init__(self, path, options, providers, **keywords):
            super().__init__(path, options, providers=[CPU], **keywords)
            self.chain = {CPU: {}} if providers == [CPU] else dict(providers)
            self.options, self.keywords, self.on_gpu = options, keywords, len(self.chain) > 1
            if self.on_gpu:
                seen.sessions.append(self)
                seen.threads.add(threading.get_ident())
                if seen.fault == "load":
                    os.write(2, b"Failed to load library with error: libcudnn.so.9: not found\n")

        def get_providers(self):
            return [CPU] if seen.fault == "load" else list(self.chain)

        def disable_fallback(self):
            self.keywords["disabled"] = True

        def run(self, *arguments):
            if self.on_gpu:
                seen.threads.add(threading.get_ident())
                time.sleep(0.001)
                if seen.fault == "run":
                    raise RuntimeError("CUDNN_STATUS_NOT_INITIALIZED")
            return super().run(*arguments)

    def preload():
        seen.preloads += 1
        print("chatter")

    monkeypatch.setenv("VXPIPE_CACHE", str(tmp_path))
    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(onnxruntime, "SessionOptions", Options)
    monkeypatch.setattr(onnxruntime, "preload_dlls", preload)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [*PROVIDER_IDS.values()])
    monkeypatch.setattr(nvidia, "has_driver", lambda: True)
    providers.try_provider.cache_clear()
    yield seen
    providers.try_provider.cache_clear()


def test_cuda_gets_its_device_and_options_and_no_fallback(gpu):
    provider = {"name": "cuda", "device_id": 1, "options": {"use_tf32": 0}}
    pipe = means(means_model(), provider=provider)
    pipe(photo())
    session = gpu.sessions[-1]
    assert session.chain == {
        CUDA: {"device_id": "1", "cudnn_conv_algo_search": "HEURISTIC", "use_tf32": "0"},
        CPU: {},
    }
    assert session.keywords == {"enable_fallback": False, "disabled": True}
    assert (pipe.providers, gpu.preloads) == (("cuda:1",), 1)


def test_tensorrt_comes_before_cuda_and_caches_by_model_and_options(gpu):
    def options(model, **given):
        means(model, provider={"name": "tensorrt", "options": given})(photo())
        assert list(gpu.sessions[-1].chain) == [TENSORRT, CUDA, CPU]
        return gpu.sessions[-1].chain[TENSORRT]

    model = means_model(shape=("n", 3, "h", "w"))
    first = options(model)
    assert {first[f"trt_profile_{b}_shapes"] for b in ("min", "opt", "max")} == {"x:1x3x8x8"}
    runs = (
        first,
        options(model),
        options(model, trt_fp16_enable=True),
        options(means_model("b.onnx")),
    )
    folders = [run["trt_engine_cache_path"] for run in runs]
    assert folders[0] == folders[1]
    assert len(set(folders)) == 3


def test_directml_runs_on_one_thread_for_the_whole_process(gpu):
    models = means_model(shape=("n", 3, "h", "w")), identity_model()
    pipes = [means(model, provider="directml", workers=3) for model in models]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda pipe: len(list(pipe.stream(noise(20)))), pipes)) == [20, 20]
    assert len(gpu.threads) == 1
    assert gpu.pinned == [("n", 1), ("h", 8), ("w", 8)]
    for session in gpu.sessions:
        assert list(session.chain) == [DIRECTML, CPU]
        assert not session.options.enable_mem_pattern
        assert session.options.execution_mode == onnxruntime.ExecutionMode.ORT_SEQUENTIAL


@pytest.mark.parametrize(("fault", "cause"), [("load", "libcudnn.so.9"), ("run", "CUDNN_STATUS")])
def test_a_named_provider_that_fails_is_an_error_and_auto_says_so(
    gpu, fault, cause, caplog, capfd, monkeypatch
):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, CPU])
    gpu.fault = fault
    with pytest.raises(vx.ProviderError, match=rf"cuda does not work: {cause}.*\n.*pip install"):
        means(means_model(), provider="cuda")
    assert means(means_model()).providers == ("cpu",)
    (record,) = caplog.records
    assert record.levelno == logging.WARNING
    assert record.getMessage().startswith(f"provider auto chose cpu (cuda: {cause}")
    assert capfd.readouterr() == ("", "")


def test_auto_prefers_cuda_and_a_node_may_differ(gpu):
    means_model()
    pipe = load("""
        inputs: [frame]
        nodes:
          a: {op: classify, in: frame, model: means.onnx, scale: 1}
          b: {op: classify, in: frame, model: means.onnx, scale: 2}
          c: {op: classify, in: frame, model: means.onnx, scale: 1, provider: cpu}
        outputs: [a, b, c]
    """)
    pipe(photo())
    assert pipe.providers == ("cuda", "cpu")
    assert len(gpu.sessions) == 2  # the probe, and one for both a and b


@pytest.mark.parametrize("name", ["cuda", "tensorrt", "directml"])
def test_a_provider_that_this_machine_lacks_is_refused(name):
    if works(name):
        pytest.skip(f"{name} works here")
    with pytest.raises(vx.ProviderError, match=f"provider {name} does not work") as raised:
        vx.ops.infer(np.ones((1, 3, 8, 8)), model=identity_model(), provider=name)
    assert raised.value.fix


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["cuda", "tensorrt", "directml"])
def test_a_real_gpu_agrees_with_the_cpu(name):
    if not works(name):
        pytest.skip(f"{name} does not work here")
    model = means_model(shape=("n", 3, "h", "w"))
    ours, reference = (
        [result["out"].numpy() for result in means(model, provider=p).stream(noise(20))]
        for p in (name, "cpu")
    )
    np.testing.assert_allclose(ours, reference, rtol=1e-3)


def test_doctor_tries_providers_and_codecs():
    report = cli("doctor").stdout
    assert [line.split()[0] for line in report.splitlines() if "provider cpu  " in line] == ["ok"]
    assert "libx264" in report


@pytest.mark.parametrize(
    "clash", [("onnxruntime", "onnxruntime-gpu"), ("opencv-python", "opencv-python-headless")]
)
def test_doctor_names_clashing_wheels(clash):
    for name in clash:
        write(f"site/{name.replace('-', '_')}-9.dist-info/METADATA", f"Name: {name}\nVersion: 9\n")
    report = cli("doctor", status=1, env=os.environ | {"PYTHONPATH": "site"}).stdout
    assert f"pip uninstall -y {' '.join(clash)}" in report
    assert f"&& pip install {clash[1]}" in report


def test_a_directml_session_may_be_collected_inside_any_executors_lock(gpu):
    pipe = means(means_model(), provider="directml")
    pipe(photo())
    session = weakref.ref(gpu.sessions.pop())
    held = [pipe]
    del pipe
    dropping = threading.Thread(target=lambda: (held.clear(), gc.collect()), daemon=True)
    with concurrent.futures.thread._global_shutdown_lock:
        dropping.start()
        dropping.join(20)
        assert not dropping.is_alive()
    means(identity_model(), provider="directml")(photo())  # waits its turn behind the release
    gc.collect()
    assert session() is None
