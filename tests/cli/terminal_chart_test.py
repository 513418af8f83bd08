"""The chart in a terminal shows the same lines as the SVG."""

import json


def test_declared_bytes_stand_under_the_line_of_traffic_as_in_print(command, machine, imported):
    path = machine()
    document = json.loads(path.read_text())
    document["memory"][-1] |= {"pattern": "triad", "traffic_bytes_per_second": 13e9}
    path.write_text(json.dumps(document))
    result = imported([{}], on=path)
    for form in ("text", "svg"):
        shown = command("report", result, "--format", form).stdout
        assert "DRAM 13.0 GB/s" in shown
        assert "10.0 GB/s" not in shown
