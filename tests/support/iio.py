"""A stand-in for the kernel's IIO tree: plain files for sysfs, and a named pipe for the device."""

import os

from edge_agent.sources.kinds import iio

ATTRIBUTES = {
    "name": "adxl355",
    "in_accel_scale": "0.01",
    "in_accel_z_scale": "0.02",
    "in_accel_y_offset": "-10",
    "in_accel_sampling_frequency": "400.000000",
    "buffer/enable": "0",
    "buffer/length": "2",
    "trigger/current_trigger": "",
}
ELEMENTS = {
    "in_accel_y": (0, "be:u10/16>>0"),
    "in_accel_z": (1, "le:s20/32>>4"),
    "in_accel_x": (2, "le:s12/16>>4"),
    "in_timestamp": (3, "le:s64/64>>0"),
}


def stand_in_accelerometer(root, monkeypatch):
    """Its sysfs folder, and a file into which to write its scans."""
    monkeypatch.setattr(iio, "SYSFS", root / "sys")
    monkeypatch.setattr(iio, "NODES", root)
    folder = root / "sys" / "iio:device3"
    files = dict(ATTRIBUTES)
    for name, (index, kind) in ELEMENTS.items():
        element = {"en": int(name == "in_timestamp"), "index": index, "type": kind}
        files |= {f"scan_elements/{name}_{key}": value for key, value in element.items()}
    for name, value in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{value}\n")
    os.mkfifo(root / folder.name)
    return folder, (root / folder.name).open("r+b", buffering=0)
