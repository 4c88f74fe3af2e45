"""Scoring with ONNX Runtime.

The graph takes `features` (windows, features) and gives `score`, `mode`, `residual` and `deviation`, as
`Verdict` describes them. A trained model also gives `fault`: an index into the manifest's faults, or -1.
Its metadata holds the `Reference` as JSON.
"""

import os

import msgspec
import onnxruntime

from edge_agent.dsp.frontend import FrontEnd
from edge_agent.monitor.reference import NORMAL, SCORE_LIMIT, STOPPED, UNKNOWN, Reference, Verdict
from edge_agent.signal import Floats

MAX_SCORE = 1e6
# A machine at rest hears its neighbours, so a learned stop is given more room than a running mode.
STOPPED_SCORE_LIMIT = 2.0
# The graph gathers a matrix for each window. This bounds the floats that one call gathers.
MAX_GATHERED = 1 << 18


class Scorer:
    """It holds no state between calls, so machines may share one."""

    def __init__(self, graph: bytes, front_end: FrontEnd, faults: tuple[str, ...]) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        options.enable_cpu_mem_arena = False
        # The hash covers this one file, so weights kept in any other must not load.
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        metadata = self._session.get_modelmeta().custom_metadata_map
        self.reference = msgspec.json.decode(metadata["reference"], type=Reference)
        self.front_end = front_end
        self.faults = faults
        self._outputs = ["score", "mode", "residual", "deviation", *(["fault"] if faults else [])]
        self._batch = max(MAX_GATHERED // front_end.feature_count**2, 1)

    def score(self, features: Floats) -> list[Verdict]:
        verdicts = []
        for first in range(0, len(features), self._batch):
            batch = features[first : first + self._batch]
            scores, modes, residuals, deviations, *faults = self._session.run(
                self._outputs, {"features": batch}
            )
            for row, score in enumerate(scores.tolist()):
                # Written so that NaN, which is below no limit and above none, becomes the worst score.
                bounded, mode = score if score < MAX_SCORE else MAX_SCORE, modes.item(row)
                label = self._label(bounded, mode, faults[0].item(row) if faults else -1)
                verdicts.append(Verdict(bounded, label, mode, residuals[row], deviations[row]))
        return verdicts

    def _label(self, score: float, mode: int, fault: int) -> str:
        at_rest = self.reference.modes[mode].stopped
        if at_rest and score <= STOPPED_SCORE_LIMIT:
            return STOPPED
        if score <= SCORE_LIMIT:
            return NORMAL
        return self.faults[fault] if fault >= 0 else UNKNOWN
