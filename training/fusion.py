"""Joins the baseline, HDM and the classifier into one score and one label."""

from dataclasses import dataclass

import numpy as np

from edge_agent.dsp.frontend import TableFrontEnd
from edge_agent.model.baseline import Baseline
from edge_agent.model.bundle import Model
from edge_agent.model.features import FeatureSet
from edge_agent.model.graph import Graph
from training.classifiers import Classifier
from training.hdm import Hdm


@dataclass(frozen=True)
class Fusion:
    baseline: Baseline
    hdm: Hdm
    error_limit: float
    classifier: Classifier | None
    threshold: float

    def model(self, healthy: FeatureSet, faults: tuple[str, ...]) -> Model:
        graph = Graph(healthy.front_end.feature_count)
        op = graph.op
        outputs = self.baseline.add_to(graph)._asdict()
        errors, energy = self.hdm.add_to(graph)
        own = op("Gather", errors, 0, axis=1)
        vae = op("Sqrt", op("Div", own, self.error_limit))
        outputs["score"] = op("Min", outputs["score"], op("Sqrt", op("Mul", outputs["score"], vae)))
        if self.classifier:
            p = self.classifier.add_to(graph, graph.features)
            rest = np.arange(1, len(faults) + 1)
            best = op("ArgMax", op("Gather", p, rest, axis=1), axis=1)
            claim = op("Div", op("Sub", 1.0, op("Gather", p, 0, axis=1)), self.threshold)
            if not isinstance(healthy.front_end, TableFrontEnd):
                error = op("GatherElements", op("Gather", errors, rest, axis=1), best, axis=1)
                rival = op("Min", op("Gather", errors, [0], axis=1), op("Mul", energy, 0.5))
                claim = op("Min", claim, op("Squeeze", op("Div", rival, op("Add", error, 1e-6)), [1]))
            outputs["score"] = op("Max", outputs["score"], claim)
            outputs["fault"] = op("Where", op("Greater", claim, 1.0), op("Squeeze", best, [1]), -1)
        serialized = graph.serialize(outputs, self.baseline.metadata(healthy.envelope))
        method = "HDM and classifier" if faults else "healthy VAE"
        return Model.build(serialized, healthy.front_end, healthy.facts, method=method, faults=faults)
