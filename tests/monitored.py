"""Configurations that monitor counters, and what they give."""

import json

from service import wait_until

LISTEN = "[monitoring]\nlisten = 127.0.0.1:0\n"
EVENTS = "acu_hardware_events_total"
SAMPLED = "acu_hardware_sampled_seconds_total"
GAPS = "acu_sampler_gap_seconds_total"


def counting(counters, mode="constant", interval=1):
    profile = f"[counter-profile p]\nsampling-mode = {mode}\ncounters = {json.dumps(counters)}\n"
    return f"{LISTEN}interval-seconds = {interval}\ncounter-profile = p\n{profile}"


def wait_for_sampler(service, card, is_active=True):
    wait_until(lambda: service.metrics().value("acu_sampler_active", card=card) == is_active)


def settled_count(service, card, name):
    """A counter, once it has all that has happened so far."""

    def seconds():
        return service.metrics().value(SAMPLED, card=card, name=name)

    for _ in range(2):
        before = seconds()
        wait_until(lambda: seconds() != before)
    return service.metrics().value(EVENTS, card=card, name=name)
