"""Circuits, with numbers and vectors for inputs and outputs."""

import asyncio
import math
from decimal import Decimal
from pathlib import Path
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


def test_keyed_circuits_need_consent_and_give_decimals_and_floats(
    client: quoth.Client, testbed: Path
) -> None:
    with pytest.raises(quoth.BadInputError, match="allow_keyed_enclaves"):
        client.eval("cube", {"x": 1.5})
    keyed = quoth.Client.from_config(testbed / "keyed.toml")
    ratio = keyed.eval("ratio", {"x": Decimal("1.5"), "y": numpy.array([-4.0, 0.0])})
    assert ratio.outputs == {"a": 0.75, "b": [-0.375, math.inf]}
    cube = keyed.eval("cube", {"x": 1.5})
    assert (cube.outputs, cube.proof.key_shared, len(cube.proof.receipts)) == ({"y": 3.45}, True, 3)
    whole = keyed.eval("negation", {"x": 3.0, "y": [0, 0]})
    assert (type(whole.outputs["a"]), whole.proof.key_shared) == (int, False)


def test_a_result_may_reach_the_end_of_the_range(client: quoth.Client) -> None:
    assert client.eval("shapes", {"x": 32768, "pair": [-1, 32768]}).outputs["first"] == -32768


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"x": 1}, "evaluation 1: .*pair"),
        ({"x": 1.5, "pair": [1, 2]}, "the input x takes only whole numbers"),
        ({"x": "12", "pair": [1, 2]}, "the input x must hold numbers"),
        ({"x": 1, "pair": numpy.array([[1, 2]])}, "the input pair must hold numbers"),
        ({"x": numpy.array(1.5), "pair": [1, 2]}, "the input x takes only whole numbers"),
        ({"x": 1 << 63, "pair": [1, 2]}, "the input x has a number that is not from -32768"),
        ({"x": 1 << 1024, "pair": [1, 2]}, "the input x is out of range"),
        ({"x": 200, "pair": [200, 0]}, "evaluation 1: .*first could .* -32768 to 32768"),
        ([1, 2], "must map names to numbers"),
    ],
)
def test_bad_inputs_are_named(client: quoth.Client, inputs: dict[str, Any], cause: str) -> None:
    with pytest.raises(quoth.BadInputError, match=cause):
        client.eval("shapes", inputs)
