"""The page within a notebook's own."""

from browser import Browser
from harness import Machine
from python_programs import run_python


def test_links_stay_within_the_frame(tmp_path):
    source = """
        import acu
        frame = acu.load(f"{REPORTS}/faults")._repr_html_()
        open("notebook.html", "w").write(f"<!DOCTYPE html><meta charset=utf-8>{frame}")
    """
    run_python(Machine(tmp_path), source)
    with Browser() as browser:
        browser.driver.get((tmp_path / "notebook.html").as_uri())
        browser.driver.switch_to.frame(0)
        assert "bound by kernels" in browser.settle().find("main").text
        browser.find("input").send_keys("uncoalesced")
        assert "Launch 9" in browser.follow("barrier_stall").find("main").text
        assert browser.driver.execute_script("return location.href").startswith("about:srcdoc#/ker")
        assert [x for x in browser.driver.get_log("browser") if x["level"] == "SEVERE"] == []
