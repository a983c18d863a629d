"""Machines without a toolkit, with several releases of CUDA, or with other GPUs."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from checkups import read_findings
from harness import ACU, BUILD, DOUBLES, TESTS, WORKLOADS, cuda_script, opencl_script
from monitored import EVENTS, SAMPLED, counting, settled_count, wait_for_sampler
from replay_checks import THREADS, assert_replayed, profile
from service import skip_unless

PACKAGES = "lib/python3.12/site-packages"
WHEEL_12 = f"{PACKAGES}/nvidia/cuda_cupti/lib/libcupti.so.12"
WHEEL_13 = f"{PACKAGES}/nvidia/cu13/lib/libcupti.so.13"
TRITON = f"{PACKAGES}/triton/backends/nvidia/lib/cupti/libcupti.so"
LAUNCH = cuda_script("alloc:a launch:increment:a")
NEWEST = TESTS.parent / "build-cupti-newest"


@pytest.fixture
def bare(double):
    """The double's machine, on which `bare.run(*bare.acu_alone, ...)` sees no CUPTI."""
    skip_unless("needs a mount namespace", "unshare", "--mount", "true")
    for name in "ACU_CUPTI_LIBRARY", "CUDA_HOME", "CONDA_PREFIX", "VIRTUAL_ENV", "PYTHONPATH":
        double.environment.pop(name, None)
    double.environment.update(PATH="/usr/bin", HOME=str(double.folder))
    toolkits = [x.resolve() for x in (Path("/usr/local/cuda"), BUILD / "toolkit") if x.exists()]
    hide = "".join(f"mount -t tmpfs none '{x}'; " for x in set(toolkits))
    double.acu_alone = ["unshare", "--mount", "sh", "-ec", f'{hide}exec "$@"', "sh", ACU]
    return double


def install(machine, path, version, has_counters=True):
    path = machine.folder / path
    path.parent.mkdir(parents=True)
    shutil.copy(DOUBLES / "libcupti-release.so", path)
    (path.parent / "version").write_text(str(version))
    if has_counters:
        (path.parent / "libnvperf_host.so").touch()
    return path


def chosen(machine, driver, **folders):
    env = {name: str(machine.folder / x) for name, x in folders.items()}
    env["DOUBLE_DRIVER_VERSION"] = str(driver)
    findings = read_findings(machine.run(*machine.acu_alone, "--doctor", env=env))
    return findings.fine.get("CUPTI") or findings.problems[0].text


def test_the_cupti_that_suits_the_driver_is_taken(bare):
    older = install(bare, f"venv/{WHEEL_12}", 24)
    tritons = install(bare, f"venv/{TRITON}", 26)
    newer = install(bare, f"venv/{WHEEL_13}", 130001)
    for driver, expected in [
        (12060, f"12.6, in {older}"),
        (12090, f"12.8, in {tritons}"),
        (13010, f"13.0, in {newer}"),
    ]:
        assert chosen(bare, driver, VIRTUAL_ENV="venv") == expected


def test_a_long_pythonpath_hides_no_cupti(bare):
    installed = install(bare, f"conda/{WHEEL_13}", 130001)
    folders = [bare.folder / f"package{i}" for i in range(500)]
    for folder in folders:
        folder.mkdir()
    found = chosen(bare, 13010, CONDA_PREFIX="conda", PYTHONPATH=":".join(map(str, folders)))
    assert found == f"13.0, in {installed}"


@pytest.mark.parametrize("mode", ["kernel", "application", "rotate"])
def test_cupti_12_counts_each_kernel(double, mode):
    script = "alloc:a launch:increment:a mislaunch:a launch:increment:a:40"
    expected = profile(double, script, f"--replay-mode={mode}").kernels
    double.environment["DOUBLE_CUPTI_12"] = "1"
    kernels = profile(double, script, f"--replay-mode={mode}").kernels
    assert [x.values for x in kernels] == [x.values for x in expected]
    assert (len(kernels), kernels[-1][THREADS], kernels[-1].absences) == (41, 1024, "")


@pytest.mark.parametrize("way", ["--live", "--counter-access=device"])
def test_a_counter_that_cupti_12_cannot_sample_names_the_release_that_may(double, way):
    options = way, "--page=raw", "--metrics=smsp__sass_inst_executed.sum,dram__bytes_read.sum"
    run = double.acu(*options, *LAUNCH, env={"DOUBLE_CUPTI_12": "1"})
    assert "12.9 added many counters" in run.out


def test_the_doctor_counts_with_cupti_12(double):
    findings = read_findings(double.acu("--doctor", env={"DOUBLE_CUPTI_12": "1"}))
    assert findings.fine["CUPTI"].startswith("12.8") and not findings.problems


def test_one_with_counters_goes_first_and_a_named_toolkit_before_all(bare):
    install(bare, "conda/lib/libcupti.so.13", 130001, has_counters=False)
    wheel = install(bare, f"conda/{WHEEL_12}", 28)
    assert chosen(bare, 13000, CONDA_PREFIX="conda") == f"12.9, in {wheel}"
    toolkit = install(bare, "cuda/extras/CUPTI/lib64/libcupti.so.12", 24)
    assert chosen(bare, 13000, CONDA_PREFIX="conda", CUDA_HOME="cuda") == f"12.6, in {toolkit}"


def test_one_that_is_too_new_or_that_anybody_could_replace_is_not_taken(bare):
    newer = install(bare, f"venv/{WHEEL_13}", 130001)
    advice = "; run pip install nvidia-cuda-cupti"
    assert (
        chosen(bare, 12080, VIRTUAL_ENV="venv") == f"{newer} is newer than the driver{advice}-cu12"
    )
    (bare.folder / "venv").chmod(0o777)
    assert chosen(bare, 13000, VIRTUAL_ENV="venv").endswith(f"was not found{advice}")


def test_without_cupti_opencl_works_and_cuda_is_told_what_to_install(bare):
    pocl = {"OCL_ICD_VENDORS": "pocl.icd", "POCL_CACHE_DIR": str(BUILD / "pocl-cache")}
    run = bare.run(*bare.acu_alone, *opencl_script("launch:increment"), env=pocl)
    assert run.status == 0 and len(run.kernels) == 1 and "CUPTI" not in run.err
    run = bare.run(*bare.acu_alone, *LAUNCH, env=pocl)
    assert run.status and re.search(
        "Process .* not profiled.*pip install nvidia-cuda-cupti", run.err
    )
    run = bare.run(*bare.acu_alone, *LAUNCH, env={"OCL_ICD_VENDORS": str(bare.folder)})
    assert "pip install nvidia-cuda-cupti" in run.error


def make_environment(folder):
    """With wheels of the doubles, and a python that runs its arguments."""
    for part, source in [
        (TRITON, DOUBLES / "libcupti-double.so"),
        (f"{PACKAGES}/triton/backends/nvidia/bin/nvdisasm", TESTS / "doubles/bin/nvdisasm"),
        ("bin/python", shutil.which("env")),
    ]:
        (folder / part).parent.mkdir(parents=True)
        (folder / part).symlink_to(source)
    libraries = os.popen(f"ldd {DOUBLES / 'libcupti-double.so'}").read()
    real = Path(re.search(r"libcupti\.so\S* => (/\S+)", libraries)[1])
    (folder / TRITON).with_name("libnvperf_host.so").symlink_to(real.with_name("libnvperf_host.so"))
    return folder / "bin/python"


@pytest.mark.parametrize("launcher", [[], ["nice"]])
def test_cupti_and_nvdisasm_are_found_beside_the_programs_python(bare, launcher):
    python = make_environment(bare.folder / "my [own] venv")
    metrics = ["--section=SourceCounters", f"--metrics={THREADS}"]
    run = bare.acu("-o", "r", *metrics, *launcher, python, *LAUNCH)
    assert run.status == 0, run.err
    assert bare.acu("-i", "r", "--page=raw").kernels[0][THREADS] == 1024
    (report,) = json.loads(bare.acu("-i", "r", "--json", "--page=source").out)["reports"]
    assert "nvdisasm was not found" not in json.dumps(report)


def test_a_worker_of_the_service_takes_its_users_cupti(bare, serve):
    service = serve(bare)
    python = make_environment(service.folder / "venv")
    run = service.user(0).acu(f"--metrics={THREADS}", python, *LAUNCH)
    assert run.kernels[0][THREADS] == 1024

    # For a container, that would be a way to run code outside it.
    own_pids = ["unshare", "--pid", "--fork", "--mount-proc"]
    run = service.user(0).run(*own_pids, ACU, f"--metrics={THREADS}", python, *LAUNCH)
    assert not run.kernels and "is not profiled" in run.err


@pytest.mark.skipif(not NEWEST.exists(), reason="tests/other-machines fetches it")
def test_a_cupti_that_needs_the_driver_is_not_called_without_one(pocl):
    query = ["--chip=GB202", "--query-metrics"]
    if pocl.acu("--doctor").out.count("driver (libcuda.so.1) is not installed") != 1:
        pytest.skip("this machine has a driver")
    run = pocl.acu(*query, env={"ACU_CUPTI_LIBRARY": str(NEWEST / "lib/libcupti.so")})
    assert "crashes without the NVIDIA driver" in run.error
    assert "dram__bytes_read" in pocl.acu(*query, env={"CONDA_PREFIX": str(NEWEST)}).out


def test_a_mig_instance_has_the_number_of_its_gpu(double):
    run = double.acu("--devices=1", *LAUNCH, env={"DOUBLE_MANAGEMENT": "instance"})
    assert [kernel.device for kernel in run.kernels] == [1]


@pytest.mark.parametrize("chip", ["GB100", "GB202"])
def test_blackwell_replays_beside_pinned_memory(double, chip):
    double.environment["DOUBLE_CHIP"] = chip
    assert_replayed(profile(double, "alloc:p:pinned alloc:a launch:increment:a"), 1)


def test_an_a100_is_sampled_by_cycles(double, serve):
    stem = THREADS.removesuffix(".sum")
    service = serve(
        double, "[access]\ndevice-counters = 1001\n" + counting([stem]), DOUBLE_CHIP="GA100"
    )
    wait_for_sampler(service, "1")
    service.user(1001).acu("--counter-access=none", *LAUNCH)
    assert (
        settled_count(service, "1", stem)
        == service.metrics().value(EVENTS, card="1", name=stem)
        == 1024
    )
    samples = service.metrics().value(SAMPLED, card="1", name=stem) * 1.25e9 / 2**23
    assert samples == pytest.approx(round(samples), abs=0.01) and samples > 1
    run = service.user(1001).acu("--counter-access=device", f"--metrics={THREADS}", *LAUNCH)
    assert run.kernels[0][THREADS] == 1024


def test_a_kernel_whose_launch_counts_clusters_has_its_true_shape(double):
    (kernel,) = double.acu(LAUNCH[0], WORKLOADS / "newer.cubin", *LAUNCH[2:]).kernels
    assert (kernel.grid, kernel.block) == ((8, 1, 1), (256, 1, 1))


def test_a_replay_keeps_the_cache_policy_of_the_stream(double):
    double.environment["DOUBLE_CACHE_POLICY"] = "1"
    assert_replayed(profile(double, "alloc:a launch:increment:a:2"), 2)


def test_a_batch_of_copies_does_not_pass_for_one(double):
    double.acu(
        "--trace", "-o", "r", *cuda_script("alloc:a print:a"), env={"DOUBLE_BATCHED_COPIES": "1"}
    )
    events = json.loads(double.acu("-i", "r", "--page=trace", "--json").out)["events"]
    assert "device to host, batch of 64" in [event["name"] for event in events]
