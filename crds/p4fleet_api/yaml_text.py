"""YAML as kubectl reads it."""

from typing import Any

import yaml


class Loader(yaml.SafeLoader):
    """Reads 10:00:00:00:00:02 as text, and not as a number in base 60."""

    def construct_yaml_int(self, node: yaml.ScalarNode) -> Any:
        return node.value if ":" in node.value else super().construct_yaml_int(node)


Loader.add_constructor("tag:yaml.org,2002:int", Loader.construct_yaml_int)
