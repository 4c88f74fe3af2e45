"""ONNX's `If`, so that a healthy window does not pay for the classifier."""

from collections.abc import Callable, Sequence

from onnx import GraphProto, helper

from edge_agent.learning.graph import Graph

Branch = Callable[[], Sequence[str]]


def add_if(graph: Graph, condition: str, then: Branch, otherwise: Branch) -> list[str]:
    """Each branch writes its operators into `graph` and returns its results. Only one runs."""
    branches = {
        name: _lift(graph, name, write) for name, write in (("then_branch", then), ("else_branch", otherwise))
    }
    results = [f"if_{len(graph.nodes)}_{index}" for index in range(len(branches["then_branch"].output))]
    graph.nodes.append(helper.make_node("If", [condition], results, **branches))
    return results


def _lift(graph: Graph, name: str, write: Branch) -> GraphProto:
    """Moves what `write` adds into a graph of its own, under names that the outer one will not reuse."""
    start = len(graph.nodes)
    results = [graph.op("Identity", value) for value in write()]
    nodes, graph.nodes[start:] = graph.nodes[start:], []
    renamed = {value: f"{name}_{start}_{value}" for node in nodes for value in node.output}
    for node in nodes:
        node.input[:] = [renamed.get(value, value) for value in node.input]
        node.output[:] = [renamed[value] for value in node.output]
    return helper.make_graph(
        nodes, name, [], [helper.make_empty_tensor_value_info(renamed[each]) for each in results]
    )
