"""The tree ensembles among the candidates. They share one ONNX operator."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier

from edge_agent.model.graph import Graph
from training.roundtrip.arrays import Floats, Ints

_VOTE_FLOOR = 0.02  # keeps the logarithm of a class with no votes finite


class ExtraTrees:
    """Extremely randomised trees. The score is the logarithm of a class's share of the votes."""

    def __init__(self, X: Floats, y: Ints, weights: Floats, seed: int) -> None:
        self._forest = ExtraTreesClassifier(60, max_leaf_nodes=256, random_state=seed).fit(X, y, weights)

    def scores(self, X: Floats) -> Floats:
        return np.asarray(np.log(self._forest.predict_proba(X) + _VOTE_FLOOR))

    def add_to(self, graph: Graph, X: str) -> str:
        trees = [estimator.tree_ for estimator in self._forest.estimators_]
        tables = [
            _Tree(
                is_leaf=tree.children_left < 0,
                feature=tree.feature,
                threshold=tree.threshold,
                left=tree.children_left,
                right=tree.children_right,
                scores=tree.value[:, 0] / len(trees),
            )
            for tree in trees
        ]
        return graph.op("Log", graph.op("Add", _add_trees(graph, X, tables), _VOTE_FLOOR))


class BoostedTrees:
    """Gradient-boosted trees. The score is the logit, less a constant that calibration supplies anyway."""

    def __init__(self, X: Floats, y: Ints, weights: Floats, seed: int) -> None:
        self._model = HistGradientBoostingClassifier(
            max_iter=50,
            learning_rate=0.2,
            max_leaf_nodes=8,
            min_samples_leaf=5,
            l2_regularization=1.0,
            max_features=0.5,
            early_stopping=False,
            random_state=seed,
        )
        # Weights of one would change nothing, but they send the binning down a far slower path.
        self._model.fit(X, y, None if np.all(weights == 1) else weights)
        # Two classes share one logit, the second's.
        self._to_classes = np.eye(self._model.classes_.size)[-self._model.n_trees_per_iteration_ :]

    def scores(self, X: Floats) -> Floats:
        logits = self._model.decision_function(X).reshape(len(X), -1) - self._model._baseline_prediction
        return np.asarray(logits @ self._to_classes)

    def add_to(self, graph: Graph, X: str) -> str:
        # scikit-learn has no public view of these trees. The export tests would notice a change.
        tables = [
            _Tree(
                is_leaf=tree.nodes["is_leaf"] > 0,
                feature=tree.nodes["feature_idx"],
                threshold=tree.nodes["num_threshold"],
                left=tree.nodes["left"],
                right=tree.nodes["right"],
                scores=np.outer(tree.nodes["value"], to_class),
            )
            for trees in self._model._predictors
            for tree, to_class in zip(trees, self._to_classes, strict=True)
        ]
        return _add_trees(graph, X, tables)


@dataclass(frozen=True)
class _Tree:
    """One entry per node. A sample goes left where its feature is at most the threshold."""

    is_leaf: np.typing.NDArray[np.bool_]
    feature: Ints
    threshold: Floats
    left: Ints
    right: Ints
    scores: Floats  # [node, class]


def _add_trees(graph: Graph, X: str, trees: Sequence[_Tree]) -> str:
    """The sum over `trees` of the scores at the leaf that each sample reaches."""
    is_leaf = np.concatenate([tree.is_leaf for tree in trees])

    def of_branches(field: str) -> np.typing.NDArray[np.number]:
        return np.where(is_leaf, 0, np.concatenate([getattr(tree, field) for tree in trees]))

    tree_ids = np.repeat(np.arange(len(trees)), [len(tree.is_leaf) for tree in trees])
    node_ids = np.concatenate([np.arange(len(tree.is_leaf)) for tree in trees])
    scores = np.concatenate([tree.scores for tree in trees])
    leaves, classes = np.nonzero(np.broadcast_to(is_leaf[:, None], scores.shape))
    # Rounded to the nearest float32, a threshold could cross a sample that lies just above it.
    exact = of_branches("threshold")
    nearest = exact.astype(np.float32)
    thresholds = np.where(nearest > exact, np.nextafter(nearest, -np.inf), nearest)
    graph.opsets["ai.onnx.ml"] = 3
    return graph.op(
        "TreeEnsembleRegressor",
        X,
        domain="ai.onnx.ml",
        n_targets=scores.shape[1],
        nodes_treeids=tree_ids.tolist(),
        nodes_nodeids=node_ids.tolist(),
        nodes_modes=np.where(is_leaf, "LEAF", "BRANCH_LEQ").tolist(),
        nodes_featureids=of_branches("feature").tolist(),
        nodes_values=thresholds.tolist(),
        nodes_truenodeids=of_branches("left").tolist(),
        nodes_falsenodeids=of_branches("right").tolist(),
        target_treeids=tree_ids[leaves].tolist(),
        target_nodeids=node_ids[leaves].tolist(),
        target_ids=classes.tolist(),
        target_weights=scores[leaves, classes].tolist(),
    )
