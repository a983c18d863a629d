"""What `meson install` and `ninja deb` make. tests/fresh/run goes further, in new Debian roots."""

import json
import re
import shutil

from harness import BUILD, TESTS, needs_plain_build, opencl_script
from service import skip_unless

SOURCE = TESTS.parent
UNITS = {"acud.service", "acud.socket", "acud-metrics.socket"}


def succeed(machine, *command, **options):
    run = machine.run(*command, **options)
    assert run.status == 0, run.out + run.err
    return run.out


def install(machine):
    staged = machine.folder / "staged"
    succeed(machine, "meson", "install", "--no-rebuild", "-C", BUILD, "--destdir", staged)
    return staged


def check_profiles_and_imports(machine, tree):
    (acu,) = tree.rglob("bin/acu")
    succeed(machine, acu, "-f", "-o", "report", *opencl_script("launch:increment"))
    (kernel,) = machine.run(acu, "--import", "report.acurep", "--page", "raw").kernels
    assert kernel.name == "increment"
    assert kernel["ppu__time_duration.sum"] > 0


def test_an_installed_tree_works_before_and_after_it_moves(pocl):
    staged = install(pocl)
    assert not list(staged.rglob("*double*"))
    check_profiles_and_imports(pocl, staged)
    check_profiles_and_imports(pocl, staged.rename(pocl.folder / "my tools"))


def test_the_sections_are_also_beside_bin(pocl):
    (acu,) = install(pocl).rglob("bin/acu")
    assert (acu.parents[1] / "sections/SpeedOfLight.section").is_file()


def test_a_missing_part_is_named(pocl):
    staged = install(pocl)
    (acu,), (acud,) = staged.rglob("bin/acu"), staged.rglob("bin/acud")
    acud.unlink()
    assert f"{acud} is missing" in pocl.run(acu, "true").error


def test_cupti_needs_nothing_from_the_loaders_search_path(pocl):
    (pocl.folder / "libnvperf_host.so").write_text("the loader would find this first")
    run = pocl.acu("--query-metrics", "--chip=GH100", env={"LD_LIBRARY_PATH": str(pocl.folder)})
    assert "dram__bytes_read" in run.out, run.err


def test_the_package_says_that_it_needs_debhelper(pocl):
    for tool in "dirname", "realpath":
        (pocl.folder / tool).symlink_to(shutil.which(tool))
    run = pocl.run(SOURCE / "systemd/make-deb", pocl.folder, 1, "", env={"PATH": str(pocl.folder)})
    assert run.status == 1
    assert "./quickstart --install-only debhelper" in run.err


def check_has_what_meson_installs(machine, tree):
    wanted = json.loads(succeed(machine, "meson", "introspect", "--installed", "build")).values()
    packed = {path.name.removesuffix(".gz") for path in tree.rglob("*")}
    assert {path.rsplit("/", 1)[1] for path in wanted} <= packed


def check_has_debians_paths(machine, tree):
    assert {path.name for path in tree.iterdir()} <= {"DEBIAN", "etc", "lib", "usr"}
    assert {path.name for path in (tree / "usr").iterdir()} == {"bin", "lib", "share"}
    assert (tree / "DEBIAN/conffiles").read_text() == "/etc/acud.conf\n"
    assert " /etc/acud.conf" in succeed(machine, tree / "usr/bin/acud", "--help")
    assert (tree / "usr/share/man/man1/acu.1.gz").exists()
    assert (tree / "usr/share/bash-completion/completions/acu").exists()
    (unit,) = tree.rglob("systemd/system/acud.service")
    assert {path.name for path in unit.parent.iterdir()} == UNITS
    assert 'ExecStart="/usr/bin/acud"\n' in unit.read_text()


def check_depends_on_what_it_links_and_opens(tree):
    depends = re.search("^Depends: (.*)", (tree / "DEBIAN/control").read_text(), re.M)[1]
    agent = next(tree.rglob("libacu-agent.so")).read_bytes()
    nanomsg = "libnanomsg" + re.search(rb"libnanomsg\.so\.(\d+)", agent)[1].decode()
    assert {nanomsg, "libc6", "libprotobuf-c1"} <= {x.split()[0] for x in depends.split(", ")}


def check_starts_only_the_main_socket(tree):
    script = (tree / "DEBIAN/postinst").read_text()
    assert re.search("systemd-sysusers .*acud.conf", script)
    calls = re.findall(r"deb-systemd-invoke (\S+) '?([\w.-]+)", script)
    assert calls == [("start", "acud.socket"), ("try-restart", "acud.service")]
    assert "debian-installed 'acud-metrics.socket'" in script, "it would be enabled unasked"


@needs_plain_build
def test_the_package(pocl):
    """This is also the one build without the CUDA toolkit."""
    skip_unless("needs debhelper", "command", "-v", "dh")
    succeed(pocl, "meson", "setup", "build", SOURCE, "--prefix=/opt/acu", "-Dtoolkit=/nonexistent")
    succeed(pocl, "ninja", "-C", "build", "deb", env={"DEB_BUILD_OPTIONS": "noopt"})
    (package,) = pocl.folder.glob("build/acu_*.deb")
    tree = pocl.folder / "unpacked"
    succeed(pocl, "dpkg-deb", "--raw-extract", package, tree)

    check_has_what_meson_installs(pocl, tree)
    check_has_debians_paths(pocl, tree)
    check_depends_on_what_it_links_and_opens(tree)
    check_starts_only_the_main_socket(tree)
    check_profiles_and_imports(pocl, tree)
