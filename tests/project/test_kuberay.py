"""The KubeRay manifest has the form that Kubernetes and KubeRay ask for, and hangs together."""

from pathlib import Path
from typing import Literal

import kubernetes_validate
import pytest
import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from kuberay import applied, environment_of, pods_of
from live import command

MANIFEST = Path(__file__).parents[2] / "deploy" / "kuberay" / "enfold.yaml"


def validate(resource):
    kubernetes_validate.validate(resource, "1.32", strict=True)


class Strict(BaseModel):
    """KubeRay's definition is on no package index, so these give the part of ray.io/v1 in use."""

    model_config = ConfigDict(extra="forbid", strict=True)


class HeadGroup(Strict):
    rayStartParams: dict[str, str]
    template: dict

    @field_validator("template")
    @classmethod
    def is_a_pod_template(cls, template):
        validate({"apiVersion": "v1", "kind": "PodTemplate", "template": template})
        return template


class WorkerGroup(HeadGroup):
    groupName: str
    replicas: int
    minReplicas: int
    maxReplicas: int


class ClusterSpec(Strict):
    rayVersion: str
    authOptions: dict[Literal["mode"], Literal["token"]]
    headGroupSpec: HeadGroup
    workerGroupSpecs: list[WorkerGroup]


def test_it_fits_the_schemas():
    cluster, *others = yaml.safe_load_all(MANIFEST.read_text())
    assert (cluster["apiVersion"], cluster["kind"]) == ("ray.io/v1", "RayCluster")
    ClusterSpec.model_validate(cluster["spec"])
    for resource in others:
        validate(resource)


@pytest.mark.parametrize(("right", "wrong"), [("minReplicas", "least"), ("tcpSocket", "tcp")])
def test_a_wrong_field_would_be_noticed(right, wrong):
    cluster, *_ = yaml.safe_load_all(MANIFEST.read_text().replace(right, wrong))
    with pytest.raises((ValidationError, kubernetes_validate.ValidationError)):
        ClusterSpec.model_validate(cluster["spec"])


def test_the_service_leads_to_fronts_whose_command_exists():
    cluster, service, _ = yaml.safe_load_all(MANIFEST.read_text())
    shards, fronts = cluster["spec"]["workerGroupSpecs"]
    assert service["spec"]["selector"] == fronts["template"]["metadata"]["labels"]
    arguments = fronts["template"]["spec"]["containers"][1]["args"]
    assert command(*arguments, "--help").returncode == 0
    assert int(arguments[arguments.index("--replicas") + 1]) < shards["minReplicas"]


def test_its_names_and_version_agree_and_no_container_reports_usage():
    cluster, _, policy = yaml.safe_load_all(MANIFEST.read_text())
    assert policy["spec"]["podSelector"]["matchLabels"] == {
        "ray.io/cluster": cluster["metadata"]["name"]
    }
    pins = (MANIFEST.parents[2] / "constraints.txt").read_text().split()
    assert f"ray=={cluster['spec']['rayVersion']}" in pins
    for pod in pods_of(cluster):
        for container in pod["template"]["spec"]["containers"]:
            assert environment_of(cluster, pod, container)["RAY_USAGE_STATS_ENABLED"] == "0"


def test_its_containers_start_and_a_front_answers():
    cluster, *_ = yaml.safe_load_all(MANIFEST.read_text())
    program = """if True:
        import enfold
        baskets = enfold.connect("http://127.0.0.1:8000").create_collection("baskets")
        baskets.insert([{"id": 1, "elements": ["milk", "eggs"]}, {"id": 2, "elements": ["eggs"]}])
        assert [hit.id for hit in baskets.search(["milk"]).hits] == ["1"]
    """
    with applied(cluster) as run:
        assert (done := run(program)).returncode == 0, done.stderr
