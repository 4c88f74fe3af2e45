"""One simulated recording, saved in the many ways that loggers, apps and spreadsheets save them."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
import scipy.io
import soundfile

from edge_agent.asset import Asset, Facts
from edge_agent.recordings import open_recording
from edge_agent.signal import Block

RATE_HZ = 1000
START = datetime(2024, 3, 21, 23, 59, 59, tzinfo=UTC)  # the recording crosses midnight


def vibration(seconds=2.0, rate_hz=RATE_HZ, seed=0):
    """Three axes in g, on a grid of 1/128 so that every container holds them exactly."""
    time_s = np.arange(round(seconds * rate_hz))[:, None] / rate_hz
    noise = np.random.default_rng(seed).normal(0, 0.05, (len(time_s), 3))
    return np.round((np.sin(2 * np.pi * time_s * [29, 58, 87]) * [0.3, 0.2, 0.1] + noise) * 128) / 128


class Read(NamedTuple):
    recording: object
    samples: np.ndarray
    blocks: list
    gaps: list

    @property
    def names(self):
        return [channel.name for channel in self.recording.stream.channels]

    @property
    def units(self):
        return [channel.unit for channel in self.recording.stream.channels]

    @property
    def rate_hz(self):
        return self.recording.stream.rate_hz


def read(path, *, remembered=None, rows=False, **facts):
    recording = open_recording(str(path), Asset.of(Facts(**facts), Facts(**remembered or {}), rows=rows))
    *items, _ = recording.read(0.0)
    blocks = [item for item in items if isinstance(item, Block)]
    gaps = [item.lost_samples for item in items if not isinstance(item, Block)]
    return Read(recording, np.concatenate([block.samples for block in blocks]), blocks, gaps)


def table(
    head="", row="{x},{y},{z}", foot="", *, decimal=".", newline="\n", encoding="utf-8", edit=None, jitter=0.0
):
    """A writer of text. `row` is a format of x, y, z, the index i, and the time in several forms."""

    def write(path, samples):
        late = np.random.default_rng(1).uniform(0, jitter, len(samples)) / RATE_HZ
        lines = []
        for i, (x, y, z) in enumerate(samples.tolist()):
            t = i / RATE_HZ + late[i]
            at = START + timedelta(seconds=t)
            times = {"t": t, "ms": round(t * 1e3), "us": round(t * 1e6), "at": at, "unix": at.timestamp()}
            times["whole_s"] = int(times["unix"])
            line = row.format(
                x=x, y=y, z=z, i=i, byte=i % 256, ns=round(at.timestamp() * 1e6) * 1000, **times
            )
            lines.append(line.replace(".", decimal) + "\n")
        text = head + "".join(edit(lines) if edit else lines) + foot
        path.write_bytes(text.replace("\n", newline).encode(encoding))

    return write


def sound(subtype, container="WAV", edit=None):
    def write(path, samples):
        soundfile.write(path, samples, RATE_HZ, subtype, format=container)
        if edit:
            path.write_bytes(edit(path.read_bytes()))

    return write


def data_size(size):
    """Sets the length that a WAV header states."""

    def edit(data):
        at = data.index(b"data") + 4
        return (
            data[:4] + (36).to_bytes(4, "little") + data[8:at] + size.to_bytes(4, "little") + data[at + 4 :]
        )

    return edit


def npy(arrange):
    return lambda path, samples: np.save(path, arrange(samples))


def mat(variables):
    return lambda path, samples: scipy.io.savemat(path, variables(samples))


def with_time(samples):
    return np.column_stack([np.arange(len(samples)) / RATE_HZ, samples])


def inserted(text, at=700):
    return lambda lines: [*lines[:at], text, *lines[at:]]


LABVIEW = (
    "LabVIEW Measurement\t\nWriter_Version\t2\nSeparator\tTab\nDecimal_Separator\t,\nX_Columns\tNo\n"
    "***End_of_Header***\t\n\t\n"
)
SEGMENT = (
    "Channels\t3\t\t\t\nSamples\t700\t700\t700\t\nY_Unit_Label\tg\tg\tg\t\nX0\t0,0E+0\t0,0E+0\t0,0E+0\t\n"
    "Delta_X\t0,001000\t0,001000\t0,001000\t\n***End_of_Header***\t\t\t\t\nX_Value\tx\ty\tz\tComment\n"
)
SEMICOLONS = "{t:.3f};{x};{y};{z}"
TIMED = "{t:.3f},{x},{y},{z}"

STATING_THEIR_RATE = {
    "8-bit.wav": sound("PCM_U8"),
    "16-bit.WAV": sound("PCM_16"),
    "24-bit.wav": sound("PCM_24"),
    "32-bit.wav": sound("PCM_32"),
    "float.wav": sound("FLOAT"),
    "double.wav": sound("DOUBLE"),
    "extensible.wav": sound("PCM_24", "WAVEX"),
    "rf64.wav": sound("PCM_16", "RF64"),
    "lossless.FLAC": sound("PCM_16", "FLAC"),
    "sound-without-extension": sound("PCM_16"),
    "wav-called.raw": sound("PCM_16"),
    "length-never-written.wav": sound("PCM_24", edit=data_size(0)),
    "length-stale.wav": sound("PCM_16", edit=data_size(600)),
    "length-overstated.wav": sound("PCM_16", edit=lambda data: data_size(2**31)(data) + b"\1"),
    "tag-after-samples.wav": sound("PCM_16", edit=lambda data: data + b"LIST\x0c\0\0\0INFOISFT\0\0\0\0"),
    "time-column.npy": npy(with_time),
    "records.npy": npy(lambda samples: np.rec.fromarrays(with_time(samples).T, names="time,x,y,z")),
    "matrix.mat": mat(lambda samples: {"data": samples.T, "Fs": RATE_HZ}),
    "struct.mat": mat(lambda samples: {"bearing": {"gs": samples, "rate": 25, "sr": RATE_HZ}}),
    "variables.mat": mat(
        lambda samples: dict(zip("xyzt", np.roll(with_time(samples), -1, 1).T, strict=True))
    ),
    "seconds.csv": table("time,x,y,z\n", TIMED),
    "time-last.csv": table("x,y,z,Time [s]\n", "{x},{y},{z},{t:.3f}"),
    "time-unnamed.txt": table("", "{t:.6e} {x} {y} {z}"),
    "time-unnamed-from-noon.csv": table("", "4320{t:.3f},{x},{y},{z}"),
    "time-unnamed-last.csv": table("", "{x},{y},{z},{t:.3f}"),
    "time-in-finnish.csv": table("aika,x,y,z\n", TIMED),
    "milliseconds.csv": table("time_ms,x,y,z\n", "{ms},{x},{y},{z}"),
    "micros.csv": table("micros,x,y,z\n", "{us},{x},{y},{z}", jitter=0.3),
    "microseconds.csv": table("Zeit (µs);x;y;z\n", "{us};{x};{y};{z}", encoding="cp1252"),
    "epoch.csv": table("timestamp,x,y,z\n", "{unix:.6f},{x},{y},{z}", jitter=0.8),
    "epoch-late-stamps.csv": table("timestamp,x,y,z\n", "{unix:.6f},{x},{y},{z}", jitter=1.6),
    "epoch-unnamed.csv": table("", "{ns},{x},{y},{z}"),
    "two-clocks.csv": table("time,seconds_elapsed,x,y,z\n", "{ns},{t},{x},{y},{z}"),
    "stamps-repeat.csv": table("time,x,y,z\n", "{t:.2f},{x},{y},{z}"),
    "iso.csv": table("when,x,y,z\n", "{at:%Y-%m-%dT%H:%M:%S.%f}Z,{x},{y},{z}"),
    "iso-zone.csv": table("", "{at:%Y-%m-%d %H:%M:%S.%f}+01:00,{x},{y},{z}"),
    "date-and-time.csv": table("Date;Time;x;y;z\n", "{at:%d/%m/%Y;%H:%M:%S.%f};{x};{y};{z}", decimal=","),
    "date-and-spaces.txt": table("time x y z\n", "{at:%Y-%m-%d %H:%M:%S.%f} {x} {y} {z}"),
    "american.csv": table("Time,x,y,z\n", "{at:%m/%d/%Y %I:%M:%S.%f %p},{x},{y},{z}"),
    "time-of-day.csv": table("Time\tx\ty\tz\n", "{at:%H:%M:%S.%f}\t{x}\t{y}\t{z}"),
    "minutes-as-excel-shows.csv": table("Time,x,y,z\n", "00:{t:06.3f},{x},{y},{z}"),
    "fraction-apart.csv": table("", "{at:%Y-%m-%d %H:%M:%S},{at.microsecond},{x},{y},{z}"),
    "femto.csv": table("", "{at.hour},{at.minute},{at.second},{at.microsecond},{x},{y},{z}"),
    "calendar-columns.csv": table("", "{at:%Y,%m,%d,%H,%M,%S.%f},{x},{y},{z}"),
    "index-and-time.csv": table(",t,x,y,z\n", "{i}," + TIMED),
    "german.csv": table("Zeit;x;y;z\n", SEMICOLONS, decimal=",", newline="\r\n"),
    "trailing-separator.csv": table("\ntime;x;y;z;\n", SEMICOLONS + ";", decimal=","),
    "quoted.csv": table('"time","x","y","z"\n', '"{t:.3f}","{x}","{y}","{z}"'),
    "quoted-commas.csv": table("time,x,y,z\n", '"{t:.3f}","{x}","{y}","{z}"', decimal=","),
    "aligned.txt": table("Time (s)   x (g)   y (g)   z (g)\n", "{t:8.3f} {x:12.7f} {y:12.7f} {z:12.7f}"),
    "arduino.txt": table("", "{at:%H:%M:%S.%f} -> {x}, {y}, {z}"),
    "campbell.dat": table(
        "TOA5,CR1000\nTIMESTAMP,RECORD,x,y,z\nTS,RN,g,g,g\n,,Smp,Smp,Smp\n", '"{at:%F %T.%f}",{i},{x},{y},{z}'
    ),
    "robot.csv": table("secs,nsecs,x,y,z\n", "{whole_s},{at.microsecond}000,{x},{y},{z}"),
    "bars.log": table("time | x | y | z\n", "{t:.3f} | {x} | {y} | {z}"),
    "units-in-cells.csv": table("t,x,y,z\n", "{ms} ms,{x} g,{y}g,{z} g"),
    "units-row.csv": table("time,x,y,z\nms,g,g,g\n", "{ms},{x},{y},{z}"),
    "titles.csv": table("Pump 7, drive end\nSerial,10442\n\ntime,x,y,z\n", TIMED, "\nEnd of log\n"),
    "totals.csv": table("time,x,y,z\n", TIMED, "Total,1.5,2.5,3.5\nRows: 2000\n"),
    "header-repeats.csv": table("time,x,y,z\n", TIMED, edit=inserted("time,x,y,z\n")),
    "comment-inside.csv": table("# time,x,y,z\n", TIMED, edit=inserted("# battery 3.7 V\n")),
    "empty-rows.csv": table("time,x,y,z\n\n", TIMED + "\n", edit=inserted(",,,\n")),
    "cut-between-cells.csv": table("time,x,y,z\n", TIMED, "2.000,0.12"),
    "cut-in-a-number.csv": table("time,x,y,z\n", "{t:.3f},{x:.7e},{y:.7e},{z:.7e}", "2.000,0.1,0.1,7.8"),
    "zeros-after-power-failure.csv": table("time,x,y,z\n", TIMED, "\0" * 5000),
    "no-last-newline.csv": table("time,x,y,z\n", TIMED, edit=lambda lines: [*lines[:-1], lines[-1].strip()]),
    "old-mac.csv": table("time,x,y,z\n", TIMED, newline="\r"),
    "excel-utf-8.csv": table("sep=,\ntime,x,y,z\n", TIMED, encoding="utf-8-sig", newline="\r\n"),
    "excel-unicode.txt": table("time\tx\ty\tz\n", "{t:.3f}\t{x}\t{y}\t{z}", encoding="utf-16"),
    "rate-in-comment.csv": table("# Baud rate: 115200\n# Sample rate: 1 kHz\nx,y,z\n"),
    "rate-in-cells.csv": table("Sampling Frequency (Hz),1000,1000,1000\nx,y,z\n"),
    "rate-grouped.csv": table("Abtastrate: 1.000 Hz\nx;y;z\n", "{x};{y};{z}", decimal=","),
    "interval.csv": table("% dt = 1 ms\n"),
    "labview-time-per-channel.lvm": table(
        "X_Value\tx\tX_Value\ty\tX_Value\tz\tComment\n", "{t:f}\t{x}\t{t:f}\t{y}\t{t:f}\t{z}"
    ),
    "interval.mat": mat(lambda samples: {"acc": samples, "dt": 1 / RATE_HZ}),
    "labview.lvm": table(LABVIEW + SEGMENT, "\t{x}\t{y}\t{z}", decimal=",", edit=inserted("\t\n" + SEGMENT)),
}
NEEDING_A_RATE = {
    "rows.npy": npy(lambda samples: samples.astype(np.float32)),
    "columns.npy": npy(lambda samples: np.ascontiguousarray(samples.T).astype(">f8")),
    "bare.csv": table(),
    "spaced.csv": table("", "{x}, {y}, {z}"),
    "tabs-without-extension": table("", "{x}\t{y}\t{z}"),
    "spaces-and-decimal-commas.dat": table("", "{x} {y} {z}", decimal=","),
    "data-frame.csv": table(",0,1,2\n", "{i},{x},{y},{z}"),
    "index.csv": table("Sample,x,y,z\n", "{i},{x},{y},{z}"),
    "counter-wraps.csv": table("", "{x},{y},{z},{byte}"),
    "millis-unnamed.csv": table("", "{us},{x},{y},{z}"),
    "time-without-unit.csv": table("time,x,y,z\n", "{ms},{x},{y},{z}"),
    "text-columns.csv": table("sensor,x,y,z,state\n", '"DE, 2",{x},{y},{z},ok', "Mean,1,2,3,\n"),
    "starts-mid-line.csv": table("25,0.5\n"),
    "utf-16-without-mark.csv": table("x,y,z\n", encoding="utf-16-le"),
}
FORMS = STATING_THEIR_RATE | NEEDING_A_RATE
