"""The dashboards and alerts, against a real Prometheus that scrapes the service."""

import json
import math
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

import enfold
from deploy import dashboards
from faults import drop_stand_ins, lose_first_row
from live import service
from local_shards import shards_here
from support import client_of, free_port, inside, numbered, require, wait_until

ROOT = Path(__file__).parents[2]
PROMETHEUS = ROOT / "deploy" / "prometheus"


def panels():
    for path in dashboards.FOLDER.glob("*.json"):
        yield from (one for one in json.loads(path.read_text())["panels"] if one["type"] != "row")


def test_the_dashboards_are_as_generated():
    assert {path: path.read_text() for path in dashboards.FOLDER.iterdir()} == dashboards.files()


def test_each_alert_passes_a_test_of_promtool():
    require(shutil.which("promtool"), "promtool")
    subprocess.run(["promtool", "test", "rules", PROMETHEUS / "rules_test.yml"], check=True)
    [group] = yaml.safe_load((PROMETHEUS / "rules.yml").read_text())["groups"]
    tests = yaml.safe_load((PROMETHEUS / "rules_test.yml").read_text())["tests"]
    cases = [case for test in tests for case in test["alert_rule_test"]]
    fired = {case["alertname"] for case in cases if "exp_alerts" in case}
    assert fired == {rule["alert"] for rule in group["rules"] if "alert" in rule}


def test_compose_mounts_what_exists_and_opens_nothing():
    for container in yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"].values():
        sources = [volume.partition(":")[0] for volume in container["volumes"]]
        assert all((ROOT / source).is_dir() for source in sources if source.startswith("."))
        assert all(port.startswith("127.0.0.1:") for port in container.get("ports", ()))
        for name, value in container.get("environment", {}).items():
            assert ":?" in value or not name.endswith(("PASSWORD", "KEY"))


@contextmanager
def prometheus(folder, *urls):
    """With the deployed configuration, but quicker, and pointed at `urls`."""
    config = yaml.safe_load((PROMETHEUS / "prometheus.yml").read_text())
    config["global"] = dict.fromkeys(config["global"], "500ms")
    targets = [url.removeprefix("http://") for url in urls]
    config["scrape_configs"][0]["static_configs"] = [{"targets": targets}]
    config["scrape_configs"][0]["authorization"]["credentials_file"] = "key"
    shutil.copytree(PROMETHEUS, folder)
    (folder / "key").write_text("reading")
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=error"]
    process = subprocess.Popen(
        ["prometheus", *flags, f"--web.listen-address={address}"], cwd=folder
    )
    try:
        with client_of(f"http://{address}", process, "/-/ready") as http:
            yield http
    finally:
        process.terminate()
        process.wait(60)


def test_dashboards_show_data_and_a_lost_match_fires_the_alert(
    tmp_path, monkeypatch, brief_training
):
    require(shutil.which("prometheus"), "Prometheus")
    dishes = [["tomatoes", "soy sauce"], ["soy sauce", "rice"], ["rice", "eggs"]]
    with enfold.open(tmp_path / "data") as db:
        for name, kind in (("sound", "token"), ("texts", "text"), ("rows", "token")):
            db.create_collection(name, kind=kind).insert(numbered(dishes))
        collection = inside(db.collection("rows"))
        collection.follower.cache.save(lose_first_row(collection.snapshot()))

    def values(expression, collection=".+"):
        query = expression.replace("$collection", collection).replace("$__rate_interval", "1m")
        found = scraper.get("/api/v1/query", params={"query": query}).json()["data"]["result"]
        return [value for series in found if math.isfinite(value := float(series["value"][1]))]

    def search(collection, element):
        body = {"collection": collection, "elements": [element]}
        assert http.post("/containment/search", json=body).status_code == 200

    def silent_panels():
        search("sound", "rice")
        search("texts", "tomatos")
        http.post("/containment/search", json={})
        return {
            panel["title"]
            for panel in panels()
            if not all(values(t["expr"]) for t in panel["targets"])
        }

    with (
        service(tmp_path / "data", api_key="full", read_key="reading", audit_share=1) as url,
        client_of(url) as http,
        shards_here() as here,
        here.service(tmp_path / "sharded", shards=2) as front,
        prometheus(tmp_path / "prometheus", url, front) as scraper,
    ):
        with enfold.connect(front) as sharded:
            sharded.create_collection("spread").insert(numbered(dishes))
        http.headers["Authorization"] = "Bearer full"
        [recall] = [panel["targets"][0]["expr"] for panel in panels() if "exact" in panel["title"]]
        wait_until(lambda: values("enfold_sets"))
        assert values(recall) == []
        assert http.post("/collections/sound/train").status_code == 200
        pairs = [["tomatoes", "rice"], ["tomatoes", "eggs"], ["eggs", "soy sauce"]]
        http.post("/overlap/embed", json={"collection": "sound", "s": 1, "sets": pairs})
        try:
            wait_until(lambda: not silent_panels(), 60)
        except AssertionError:
            pytest.fail(f"no data in {silent_panels()}")
        assert set(values(recall)) == {1} and values("ALERTS") == []

        drop_stand_ins(monkeypatch)
        for name, element in (("texts", "soya sauce"), ("rows", "soy sauce")):
            alert = 'ALERTS{alertname="EnfoldRecallBelowOne", alertstate="firing", '
            alert += f'collection="{name}"}}'
            wait_until(lambda: search(name, element) or values(alert))  # noqa: B023
            assert values(recall, name)[0] < 1
        assert values(recall, "sound") == [1]
