"""The architectures: in which order a program's blocks run, and what each is told."""

from p4fleet_agent.targets.p4c.ir import Node
from p4fleet_agent.targets.swx.translation import fates
from p4fleet_agent.targets.swx.translation.blocks import Block, is_packet
from p4fleet_agent.targets.swx.translation.unit import Unit
from p4fleet_agent.targets.swx.translation.unsupported import Unsupported
from p4fleet_agent.targets.swx.translation.values import Place, number, put

_MAX_PASSES = 256  # Then a frame that is resubmitted or recirculated again is dropped.
_UNICAST, _RESUBMIT, _RECIRCULATE = 1, 5, 6  # Of PSA_PacketPath_t.
_PSA_OUTPUT = "psa_ingress_output_metadata_t"
# Setting one of these to anything but zero asks for the construct.
_REQUESTS = {
    (_PSA_OUTPUT, "multicast_group"): "multicast",
    (_PSA_OUTPUT, "clone"): "clone",
    ("psa_egress_output_metadata_t", "clone"): "clone",
    ("pna_pre_output_metadata_t", "decrypt"): "decryption",
}
_DEPARSED = (
    "if (!replace_headers(&frame, parsed, output, emitted)) goto drop; emitted = 0; length = frame.length;\n"
)
_FUNCTION = """#include "runtime.h"

static void run_program(struct rte_swx_pipeline *p, struct thread *t)
{{
struct rte_swx_pkt frame = t->pkt;
u32 input_port = received_on(t), port = 0, passes = 0, path = 0;
bool has_registers = false, is_dropped = true;
{carried}
again:;
u32 length = frame.length, parsed = 0, emitted = 0, error = 0, transitions = 0;
u8 output[{output}];
{variables}
{body}
finish(t, &frame, port, is_dropped, has_registers);
return;
drop:
finish(t, &frame, 0, true, has_registers);
}}
"""


class Package:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._carried: list[str] = []  # The declarations of what one pass of a frame leaves for the next.
        self._outside = Block(unit, {})

    def translate(self) -> str:
        unit, body = self._unit, ""
        with unit.at(unit.program.declared["main"]):
            body = self._body()
        for field, value, place in unit.written:
            if field in _REQUESTS and value != 0:
                unit.refuse(_REQUESTS[field], place)
        return _FUNCTION.format(
            carried="\n".join(self._carried),
            output=unit.emitted_bytes + 1,
            variables="\n".join(unit.variables),
            body=body,
        )

    def _body(self) -> str:
        program = self._unit.program
        if program.package == "V1Switch":
            raise Unsupported("the v1model architecture")
        if (program.package, len(program.blocks)) not in (("PSA_Switch", 6), ("PNA_NIC", 4)):
            raise Unsupported(f"the package {program.package}")
        for declared in program.declared.values():
            kind = (declared["type"]["baseType"] or declared["type"]).name
            if declared.kind == "Declaration_Instance" and program.declared[kind].kind == "Type_Extern":
                self._outside.statement(declared)
        return self._psa(*program.blocks) if program.package == "PSA_Switch" else self._pna(*program.blocks)

    def _variables(self, block: Node) -> list[Place]:
        parameters = (each for each in block.parameters if not is_packet(each))
        return [self._unit.variable(self._unit.types[each["type"]], each.name) for each in parameters]

    def _run(self, block: Node, *arguments: Place) -> str:
        return Block(self._unit, self._outside.instances).translate(block, arguments)

    def _tell(self, metadata: Place, **fields: object) -> str:
        """Each field that it has. The clock is read only for a program that looks at it."""
        parts = {part.field[1]: part for part in metadata.parts}
        times = {
            name: "now()"
            for name, part in parts.items()
            if "timestamp" in name and part.field in self._unit.mentioned
        }
        return "".join(
            put(parts[name], str(code)) for name, code in (fields | times).items() if name in parts
        )

    def _psa(self, parser: Node, ingress: Node, deparser: Node, *egress: Node) -> str:
        unit, before = self._unit, len(self._unit.variables)
        hdr, meta, to_parser, resubmitted, recirculated = self._variables(parser)
        self._carried, unit.variables[before + 3 :] = unit.variables[before + 3 :], []
        *_, given, output = self._variables(ingress)
        cloned, _, normal, *_ = self._variables(deparser)
        parsing = self._run(parser, hdr, meta, to_parser, resubmitted, recirculated)
        control = self._run(ingress, hdr, meta, given, output)
        deparsing = self._run(deparser, cloned, resubmitted, normal, hdr, meta, output)
        told = {"ingress_port": "input_port", "packet_path": "path"}
        return "\n".join(
            [
                self._tell(to_parser, **told) + parsing,
                self._tell(given, **told, parser_error="error")
                + self._tell(output, drop=int(self._drops_at_first())),
                control + deparsing,
                f"if ({fates.resubmits(output)}) {_again(_RESUBMIT)}",
                f"if ({fates.is_set(output, 'drop')} || {fates.is_set(output, 'multicast_group')}) goto drop;",
                f"port = {number(output['egress_port']).code}; is_dropped = false;",
                _DEPARSED + self._psa_egress(output, normal, recirculated, *egress),
            ]
        )

    def _psa_egress(self, chosen: Place, normal: Place, recirculated: Place, *blocks: Node) -> str:
        parser, egress, deparser = blocks
        hdr, meta, to_parser, _, from_ingress, from_egress = self._variables(parser)
        *_, given, output = self._variables(egress)
        cloned, *_, to_deparser = self._variables(deparser)
        parsing = self._run(parser, hdr, meta, to_parser, normal, from_ingress, from_egress)
        control = self._run(egress, hdr, meta, given, output)
        deparsing = self._run(deparser, cloned, recirculated, hdr, meta, output, to_deparser)
        told = {
            "egress_port": "port",
            "packet_path": _UNICAST,
            "class_of_service": number(chosen["class_of_service"]).code,
        }
        return "\n".join(
            [
                self._tell(to_parser, **told) + parsing,
                self._tell(given, **told, parser_error="error") + control,
                self._tell(to_deparser, **told) + deparsing,
                f"if ({fates.is_set(output, 'drop')}) goto drop;",
                _DEPARSED,
                f"if ({fates.recirculates(output, to_deparser)}) {{ input_port = port; {_again(_RECIRCULATE)} }}",
            ]
        )

    def _drops_at_first(self) -> bool:
        """The PSA drops every frame of a program that only sets a port. Its author cannot have meant that."""
        written = self._unit.written
        if any(field == (_PSA_OUTPUT, "drop") and value != 1 for field, value, _ in written):
            return True
        places = [place for field, _, place in written if field == (_PSA_OUTPUT, "egress_port")]
        for place in places:
            self._unit.refuse("setting egress_port while drop stays true", place)
        return not places

    def _pna(self, parser: Node, pre: Node, main: Node, deparser: Node) -> str:
        hdr, meta, to_parser = self._variables(parser)
        *_, to_pre, from_pre = self._variables(pre)
        *_, given, output = self._variables(main)
        parsing, early = self._run(parser, hdr, meta, to_parser), self._run(pre, hdr, meta, to_pre, from_pre)
        control = self._run(main, hdr, meta, given, output) + self._run(deparser, hdr, meta, output)
        told = {"input_port": "input_port", "parser_error": "error"}
        return "\n".join(
            [
                self._tell(to_parser, **told) + parsing,
                self._tell(to_pre, **told) + early,
                self._tell(given, **told) + control + _DEPARSED,
            ]
        )


def _again(path: int) -> str:
    return f"{{ path = {path}; if (++passes == {_MAX_PASSES}) goto drop; goto again; }}"
