import pytest

from p4fleet_cli.explain import object_in
from p4fleet_cli.terminal import Failure


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("{kind: Pod, metadata: {name: }}", "needs kind and metadata.name"),
        ("{kind: Pod, metadata: {name: 7}}", "needs kind and metadata.name"),
        ("{kind: , metadata: {name: a}}", "needs kind and metadata.name"),
        ("{kind: List, items: [word]}", "needs kind and metadata.name"),
        ("{kind: Deployment, metadata: {name: web}, spec: }", "Deployment web has no spec.template.spec"),
    ],
)
def test_a_manifest_with_a_hole_is_refused_by_the_name_of_what_is_missing(tmp_path, text, complaint):
    (path := tmp_path / "manifest.yaml").write_text(text)
    with pytest.raises(Failure, match=complaint):
        object_in(path)


def test_a_template_needs_no_metadata_and_a_job_no_name(tmp_path):
    path = tmp_path / "manifest.yaml"
    path.write_text("{kind: Job, metadata: {generateName: j-}, spec: {template: {metadata: , spec: {a: b}}}}")
    assert object_in(path) == {
        "kind": "Pod",
        "metadata": {"name": "unnamed-0", "namespace": None},
        "spec": {"a": "b"},
    }
