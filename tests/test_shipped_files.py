"""Files that repeat what the code says must not drift from it."""

import re
from pathlib import Path

import pytest

from examples.generate import with_current_source
from p4fleet_agent import settings as agent
from p4fleet_api import names
from p4fleet_api.resources.conditions import Reason
from p4fleet_controller import settings as controller

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "manifest", sorted(ROOT.glob("examples/*/*.yaml")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_an_example_manifest_holds_its_current_source(manifest):
    assert manifest.read_text() == with_current_source(manifest), "run `make examples`"


def test_the_webhook_is_called_for_every_annotation():
    webhook = (ROOT / "deploy/webhook.yaml").read_text()
    assert [key for key in names.PLACEMENT_ANNOTATIONS if f"'{key}'" not in webhook] == []


def test_every_reason_has_its_cure():
    page = (ROOT / "docs/troubleshooting.md").read_text()
    assert [reason for reason in Reason if f"`{reason}`" not in page] == []


def test_every_flag_is_documented():
    page = (ROOT / "docs/settings.md").read_text()
    flags = [
        f"`--{name.replace('_', '-')}`"
        for kind in (agent.Settings, controller.Settings)
        for name in kind.model_fields
    ]
    assert [flag for flag in flags if flag not in page] == []


@pytest.mark.parametrize("page", [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], ids=lambda path: path.name)
def test_every_link_in_the_docs_leads_somewhere(page):
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
        return {re.sub(r"[^-\w ]", "", each.lower()).replace(" ", "-") for each in headings}

    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{file}#{anchor}"
