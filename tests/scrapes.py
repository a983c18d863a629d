"""Fetches and reads Prometheus's text format."""

import contextlib
import http.client
import re

from harness import TIMEOUT

SAMPLE = re.compile(r"(\w+)(?:\{(.*)\})? (\S+)", re.S)
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"', re.S)


def fetch(address, path):
    with contextlib.closing(http.client.HTTPConnection(*address, timeout=TIMEOUT)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        assert response.status == 200, response.reason
        return response.read().decode()


def unescape(text):
    return re.sub(r"\\(.)", lambda match: match[1].replace("n", "\n"), text)


class Metrics:
    def __init__(self, text):
        self.text = text
        self.samples = []
        for line in text.split("\n"):
            if line and not line.startswith("#"):
                name, labels, value = SAMPLE.fullmatch(line).groups("")
                labels = {key: unescape(label) for key, label in LABEL.findall(labels)}
                self.samples.append((name, labels, float(value)))

    def find(self, metric, /, **wanted):
        """The labels and the value of each sample that has these labels."""
        found = ((labels, value) for name, labels, value in self.samples if name == metric)
        return [(labels, value) for labels, value in found if wanted.items() <= labels.items()]

    def value(self, metric, /, **wanted):
        """None if it is absent."""
        found = self.find(metric, **wanted)
        assert len(found) <= 1, found
        return found[0][1] if found else None

    def by(self, label, metric, /, **wanted):
        return {labels[label]: value for labels, value in self.find(metric, **wanted)}
