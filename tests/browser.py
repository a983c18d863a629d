"""Drives Debian's Chromium through pages that acu wrote."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By

FLAGS = (
    "--headless --disable-gpu --disable-quic --disable-dev-shm-usage --no-first-run --disable-sync "
    "--disable-background-networking --disable-component-update --window-size=1400,1000"
).split()

# Calls back once the page has drawn what its address names, or has given up.
SETTLE = """
const done = arguments[0], view = document.getElementById("view");
(function check() {
  const isReady = view.dataset.address === location.hash || view.dataset.failure;
  requestAnimationFrame(isReady ? () => setTimeout(done) : check);
})();
"""


class Browser:
    def __init__(self, *more_flags):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0) + list(more_flags):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(
            service=Service(shutil.which("chromedriver")), options=options
        )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.driver.quit()

    def settle(self):
        self.driver.execute_async_script(SETTLE)
        return self

    def open(self, path, address=""):
        self.driver.get(path.as_uri() + address)
        return self.settle()

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def follow(self, text):
        self.driver.find_element(By.PARTIAL_LINK_TEXT, text).click()
        return self.settle()

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()
        return self.settle()

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((x) => x.innerText)"
        return self.driver.execute_script(script, selector)

    def prefer(self, theme):
        features = [{"name": "prefers-color-scheme", "value": theme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
