"""Each test starts with the default settings."""

import json

import pytest
import roofline


@pytest.fixture(autouse=True)
def settings(scratch):
    roofline.configure(preset="quick", measure=True, refresh=False, validate=True)


@pytest.fixture
def events():
    seen = []
    with roofline.hooks(seen.append):
        yield seen


@pytest.fixture
def paper(tmp_path):
    """Writes a machine of one thread, whose fp32 roof has that rate and whose others follow."""

    def write(rate=8e9):
        compute = [
            {"dtype": dtype, "unit": "scalar", "op": "fma", "pipe": pipe, "ops_per_second": own}
            for dtype, pipe, own in [
                ("fp64", "float", rate / 2),
                ("fp32", "float", rate),
                ("int8", "integer", rate * 4),
            ]
        ]
        memory = [
            {"level": level, "pattern": "read", "bytes_per_second": own}
            | {"traffic_bytes_per_second": own}
            for level, own in [("l1", rate * 8), ("l2", rate * 4), ("dram", rate)]
        ]
        machine = {"format": "roofline-machine", "version": 1, "target": "x86"}
        machine["device"] = {"name": "Paper"}
        machine["compute"] = [entry | {"threads": 1} for entry in compute]
        machine["memory"] = [entry | {"threads": 1} for entry in memory]
        path = tmp_path / f"paper {rate}.json"
        path.write_text(json.dumps(machine))
        return path

    return write
