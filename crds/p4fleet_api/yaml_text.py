"""YAML as kubectl reads it."""

from typing import Any

import yaml
from yaml.constructor import ConstructorError

MAX_MERGED = 10_000  # Fields. Each level of `<<` can multiply them.


class Loader(yaml.SafeLoader):
    """Whatever the text, it raises only YAMLError or RecursionError."""

    def construct_yaml_int(self, node: yaml.ScalarNode) -> Any:
        """10:00:00:00:00:02 is text, and no number in base 60. So is a number that JSON would round."""
        if ":" in node.value:
            return self.construct_scalar(node)
        number = super().construct_yaml_int(node)
        return number if number.bit_length() < 64 else str(number)

    def construct_scalar(self, node: yaml.ScalarNode | yaml.MappingNode) -> Any:
        return super().construct_scalar(node).encode().decode()  # An escape can name half a character.

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        own = len(node.value)
        super().flatten_mapping(node)
        if len(node.value) > own + MAX_MERGED:
            raise ConstructorError(None, None, "too many fields are merged here", node.start_mark)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError, TypeError, ArithmeticError):
            kind = node.tag.rpartition(":")[2]
            raise ConstructorError(None, None, f"this is no valid {kind}", node.start_mark) from None

    def fetch_more_tokens(self) -> None:
        try:
            super().fetch_more_tokens()
        except (ValueError, OverflowError):
            raise ConstructorError(
                None, None, "this number or escape is too large", self.get_mark()
            ) from None

    def fetch_flow_collection_start(self, TokenClass: type[yaml.Token]) -> None:
        if self.flow_level > 100:  # The scanner's time grows with the square of this.
            raise RecursionError
        super().fetch_flow_collection_start(TokenClass)


Loader.add_constructor("tag:yaml.org,2002:int", Loader.construct_yaml_int)
Loader.add_constructor("tag:yaml.org,2002:timestamp", Loader.construct_scalar)
