"""Store draws of this study with the real BCEA's outputs on them. They stand in where BCEA is not installed."""

import json
from pathlib import Path

import bridge as br
from bridge.studies.bcea_check import bcea_record

if __name__ == "__main__":
    outcome = br.validate(Path(__file__).parent, engines="stan").studies[0]
    assert outcome.study is not None
    for fit in outcome.study.fits:
        assert fit.decision is not None and fit.recorded is not None
        record = bcea_record(fit.decision, outcome.results[fit.name]["Stan"])
        fit.recorded.write_text(json.dumps(record) + "\n", encoding="utf-8")
