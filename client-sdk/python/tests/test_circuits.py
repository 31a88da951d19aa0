"""Circuits, with numbers and vectors for inputs and outputs."""

import asyncio
from typing import Any

import numpy
import pytest
import quoth
from deployment import Deployment

CIRCUIT = """
slots 2
input x[1]
input pair[2]
product = multiply x pair
first = relinearise product
negated = negate pair
output first[1]
output negated
"""


@pytest.fixture(scope="module", autouse=True)
def published(deployment: Deployment) -> None:
    deployment.publish("shapes.circuit", CIRCUIT, "")


def test_a_circuit_is_evaluated_and_its_exchange_saved(client: quoth.Client) -> None:
    evaluation = client.eval("shapes", {"x": 3, "pair": numpy.array([-5, 7])}, save=True)
    assert evaluation.outputs == {"first": -15, "negated": [5, -7]}
    assert evaluation.proof.bundle
    assert not evaluation.proven
    assert client.verify(evaluation.proof.bundle).receipt == evaluation.receipt


def test_many_evaluations_come_back_in_order_under_asyncio(deployment: Deployment) -> None:
    client = quoth.AsyncClient.from_config(deployment.stack.config)
    many = asyncio.run(client.eval_many("shapes", ({"x": x, "pair": (x, 0)} for x in range(50))))
    assert [evaluation.outputs["first"] for evaluation in many] == [x * x for x in range(50)]
    assert asyncio.run(client.eval("shapes", {"x": 2, "pair": [4, 0]})).outputs["first"] == 8


def test_a_result_may_reach_the_end_of_the_range(client: quoth.Client) -> None:
    assert client.eval("shapes", {"x": 32768, "pair": [-1, 32768]}).outputs["first"] == -32768


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"x": 1}, "evaluation 1: .*pair"),
        ({"x": 1.5, "pair": [1, 2]}, "the input x must hold whole numbers"),
        ({"x": "12", "pair": [1, 2]}, "the input x must hold whole numbers"),
        ({"x": 1, "pair": numpy.array([[1, 2]])}, "the input pair must hold whole numbers"),
        ({"x": numpy.array(1.5), "pair": [1, 2]}, "the input x must hold whole numbers"),
        ({"x": 1 << 63, "pair": [1, 2]}, "the input x is out of range"),
        ({"x": 200, "pair": [200, 0]}, "evaluation 1: .*the output first could .* -32768 to 32768"),
        ([1, 2], "must map names to numbers"),
    ],
)
def test_bad_inputs_are_named(client: quoth.Client, inputs: dict[str, Any], cause: str) -> None:
    with pytest.raises(quoth.BadInputError, match=cause):
        client.eval("shapes", inputs)
