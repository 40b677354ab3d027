"""Asks the Aurora demo through a client that was generated from the spec, and validates the examples.

`.ci/run` generates `headroom_client`, and runs: client.py BINARY URL
"""

import json
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any

import yaml
from headroom_client import AuthenticatedClient, models
from headroom_client.api.deploys import post_fit
from headroom_client.api.planning import plan
from jsonschema import Draft202012Validator

ROOT = Path(__file__).parent.parent
FILES = {
    "job": ["examples/jobs/*", "examples/kubernetes/*.yaml"],
    "plan": ["examples/plans/*", "examples/kubernetes/plans/[mq]*"],
    "waves": ["examples/waves/*", "examples/kubernetes/plans/upgrade.yaml"],
    "config": ["config/**/*.toml", "src/cli/demo/*.toml"],
}
MISTAKES: dict[str, list[Any]] = {
    "job": [{"cpu": 1, "instanses": 3}, {"cpu": 1, "instances": "many"}],
    "plan": [{"drian": "all"}, {"size_with": {"cpus": 4, "gpus": -1}}],
    "waves": [{"max_hosts": 3}],
    "config": [{"clusters": {"main": {"scheduler": "a"}}}],
}


def ask(url: str) -> None:
    client = AuthenticatedClient(url, token="unused", raise_on_unexpected_status=True)
    limit = models.LimitConstraint(name="rack", limit=5)
    job = models.ShortJob(instances=200, cpu=2, ram="4GB", limit_constraints=[limit])
    fit = post_fit.sync(client=client, body=job)
    assert isinstance(fit, models.AnswerFit), fit
    assert (fit.ok, fit.fits, fit.cause) == (False, 125, models.Cause.CAPACITY), fit

    large = models.ShortJob(instances=2, cpu=100)
    pool = models.Pool(cpus=128, ram="512GB", disk="1TB")
    body = models.PlanFile(jobs=[large], size_with=pool)
    answer = plan.sync(client=client, body=body, claims=False)
    assert isinstance(answer, models.AnswerPlanAnswer), answer
    assert (answer.ok, answer.hosts_to_add) == (False, 2), answer


def validate(binary: str, kind: str) -> None:
    schema = json.loads(subprocess.check_output([binary, "schema", kind]))
    Draft202012Validator.check_schema(schema)
    validator = Draft202012Validator(schema)
    for pattern in FILES[kind]:
        paths = list(ROOT.glob(pattern))
        assert paths, pattern
        for path in paths:
            parse = tomllib.loads if path.suffix == ".toml" else yaml.safe_load
            validator.validate(parse(path.read_text()))
    for mistake in MISTAKES[kind]:
        assert not validator.is_valid(mistake), mistake


if __name__ == "__main__":
    ask(sys.argv[2])
    for name in FILES:
        validate(sys.argv[1], name)
    print("The generated client gets its answers, and the examples are valid.")
