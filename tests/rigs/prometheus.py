"""accelmon's exporter and a real Prometheus, each on a free loopback port."""

import json
import os
import shutil
import subprocess
import urllib.error
import urllib.parse
import urllib.request

import psutil
from prometheus_client.parser import text_string_to_metric_families

from tests.rigs import CHECKOUT
from tests.rigs.waiting import TIMEOUT_S, until

RULES = CHECKOUT / "deploy/alerts.yml"
_PATH = os.pathsep.join([str(CHECKOUT / ".venv/debian/usr/bin"), os.environ["PATH"]])
SERVER, PROMTOOL = (shutil.which(name, path=_PATH) for name in ("prometheus", "promtool"))
_WITHOUT_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def get(url):
    with _WITHOUT_PROXY.open(url, timeout=TIMEOUT_S) as response:
        return response.read().decode()


def promtool(*arguments, text=""):
    result = subprocess.run([PROMTOOL, *arguments], input=text, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def listening(process):
    sockets = psutil.Process(process.pid).net_connections()
    return [tuple(each.laddr) for each in sockets if each.status == psutil.CONN_LISTEN]


class Metrics:
    def __init__(self, text):
        self.text = text
        self.samples = [s for f in text_string_to_metric_families(text) for s in f.samples]
        series = {(sample.name, frozenset(sample.labels.items())) for sample in self.samples}
        assert len(series) == len(self.samples), f"a series comes twice:\n{text}"

    def values(self, family, /, **labels):
        named = (sample for sample in self.samples if sample.name == f"accelmon_{family}")
        return [sample.value for sample in named if labels.items() <= sample.labels.items()]


class Exporter:
    def __init__(self, machine, *flags):
        command = (*machine.command, "export", "--json", "--port", 0, "--interval", 0.2, *flags)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.process = machine.spawn(*command, env=machine.environment, **pipes)
        announced = json.loads(self.process.stdout.readline())
        self.url, self.port = announced["url"], announced["port"]

    def scrape(self):
        return Metrics(get(self.url))

    def wait_for(self, family, /, **labels):
        """The first scrape in which such a sample is not 0."""

        def met():
            metrics = self.scrape()
            return any(metrics.values(family, **labels)) and metrics

        return until(met, lambda: self.scrape().text)


class Server:
    def __init__(self, machine, exporter):
        job = {
            "job_name": "accelmon",
            "static_configs": [{"targets": [f"127.0.0.1:{exporter.port}"]}],
        }
        settings = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "200ms"},
            "rule_files": [str(RULES)],
            "scrape_configs": [job],
        }
        (machine.folder / "prometheus.yml").write_text(json.dumps(settings))
        process = machine.spawn(
            SERVER,
            f"--config.file={machine.folder}/prometheus.yml",
            f"--storage.tsdb.path={machine.folder}/tsdb",
            "--web.listen-address=127.0.0.1:0",
        )
        ((_, self._port),) = until(lambda: listening(process))

    def query(self, expression):
        """The labels of each series that it gives."""
        query = urllib.parse.urlencode({"query": expression})
        try:
            answer = json.loads(get(f"http://127.0.0.1:{self._port}/api/v1/query?{query}"))
        except urllib.error.HTTPError as error:
            if error.code == 503:  # still starting
                return []
            raise
        return [series["metric"] for series in answer["data"]["result"]]
