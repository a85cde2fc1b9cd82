import pytest
import yaml

from p4fleet_api import crd


@pytest.mark.parametrize(
    ("path", "text"), crd.generate().items(), ids=lambda value: getattr(value, "name", "")
)
def test_the_shipped_crd_is_what_the_models_generate(path, text):
    assert path.read_text() == text, "run `make crds`"


def undescribed(schema, path):
    for name, field in schema.get("properties", {}).items():
        if "description" not in field:
            yield f"{path}.{name}"
        yield from undescribed(field.get("items", field), f"{path}.{name}")


def test_kubectl_explain_has_a_text_for_every_field():
    for path, text in crd.generate().items():
        schema = yaml.safe_load(text)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
        assert list(undescribed(schema, path.stem)) == []
