import json

import jsonschema
import pytest
import yaml

from privgeo_tasks.contract import reference
from tests.support import town
from tests.support.programs import ROOT


def test_the_reference_page_is_current():
    assert (ROOT / "docs" / "contract.md").read_text() == reference.page(), "Run: make docs"


def test_the_schema_accepts_a_contract_and_refuses_a_misspelt_key():
    schema = json.loads(town.privgeo("schema").stdout)
    columns = yaml.safe_load((ROOT / "examples" / "king-county.yaml").read_text())["columns"]

    jsonschema.validate(town.declared({"columns": columns}), schema)
    with pytest.raises(jsonschema.ValidationError, match="epsilom"):
        jsonschema.validate(town.declared({"privacy.epsilom": 1}), schema)
