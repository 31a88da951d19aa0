"""Items that the rule refuses, callers' regions, parent domains and the list of datasets."""

import asyncio

import pytest
import quoth
from deployment import Deployment


def test_an_invalid_item_spoils_no_other(client: quoth.Client) -> None:
    items = ["secret", "Ann@example.org", "eve@example.org"]
    for answers in client.get_many("people", items), client.intersect("members", items, save=True):
        assert [answer.status for answer in answers] == ["invalid", "found", "absent"]
        assert [answer.cause for answer in answers] == [
            "the key is not an email address",
            None,
            None,
        ]
    assert answers[0].proof.bundle
    assert [answer.key for answer in client.verify(answers[0].proof.bundle).answers] == items[1:]
    with pytest.raises(TypeError, match="regoin"):
        client.get_many("people", items, regoin="US")  # type: ignore[call-arg]


def test_a_national_number_is_the_callers(deployment: Deployment, client: quoth.Client) -> None:
    numbers = "phone,name\n+1 202 555 0143,Desk\n+44 2025 550143,Not the desk\n"
    deployment.publish("callers.csv", numbers, "--key phone --value name --normalize e164:GB")
    desk, config = "(202) 555-0143", deployment.config(region="GB")
    assert client.get_many("callers", [desk])[0].status == "invalid"
    assert client.get("callers", desk, region="US").value == "Desk"
    assert quoth.Client.from_config(config).get("callers", desk).value == "Not the desk"
    american = quoth.AsyncClient.from_config(config, region="US")
    assert asyncio.run(american.get("callers", desk)).value == "Desk"


def test_a_url_is_found_by_a_parent_domain(deployment: Deployment, client: quoth.Client) -> None:
    deployment.publish("hosts.txt", "0.0.0.0 ads.example\n", "--normalize domain")
    answers = client.get_many("hosts", ["https://x.ads.example/a", "example"], parents=True)
    assert [(answer.found, answer.matched) for answer in answers] == [
        (True, "ads.example"),
        (False, None),
    ]


def test_datasets_are_listed_with_their_kind_and_rule(deployment: Deployment) -> None:
    deployment.publish("withdrawn.txt", "a\n", "--lines")
    deployment.stack.quoth("revoke", "dataset", "withdrawn")
    listed = asyncio.run(quoth.AsyncClient.from_config(deployment.stack.config).datasets())
    by_name = {dataset.name: dataset for dataset in listed}
    assert by_name["people"] == quoth.Dataset("people", 1, "keyword", "email/v1", 1, None, 1, 0, 2)
    assert (by_name["members"].kind, by_name["records"].kind) == ("set", "index")
    assert by_name["withdrawn"].kind is None
    assert "revoked" in str(by_name["withdrawn"].refusal)
