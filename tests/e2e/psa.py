"""Small programs for the PSA and the PNA, and their packet tests."""

from string import Template

_TYPES = """
header ethernet_t { bit<48> dst; bit<48> src; bit<16> kind; }
header data_t { bit<8> a; bit<8> b; bit<16> c; bit<16> sum; }
header nibbles_t { bit<4> high; bit<4> low; }
$types
struct headers_t { ethernet_t ethernet; data_t data; nibbles_t nibbles; $headers }
struct meta_t { bit<16> kept; bit<3> small; }
struct none_t {}
"""
_PSA = f"""#include <core.p4>
#include <psa.p4>
{_TYPES}
parser Parse(packet_in packet, out headers_t hdr, inout meta_t meta, in psa_ingress_parser_input_metadata_t istd,
             in none_t resubmitted, in none_t recirculated) {{
    state start {{ packet.extract(hdr.ethernet); packet.extract(hdr.data);
        $parse
        transition accept; }}
}}
control In(inout headers_t hdr, inout meta_t meta, in psa_ingress_input_metadata_t istd,
           inout psa_ingress_output_metadata_t ostd) {{
    $declare
    apply {{ $send
        $ingress
    }}
}}
control Deparse(packet_out packet, out none_t cloned, out none_t resubmitted, out none_t normal,
                inout headers_t hdr, in meta_t meta, in psa_ingress_output_metadata_t istd) {{
    $declare_in_deparser
    apply {{
        $deparse
        packet.emit(hdr); }}
}}
parser Reparse(packet_in packet, out headers_t again, inout meta_t meta, in psa_egress_parser_input_metadata_t istd,
               in none_t normal, in none_t i2e, in none_t e2e) {{
    state start {{
        $reparse
        transition accept; }}
}}
control Out(inout headers_t hdr, inout meta_t meta, in psa_egress_input_metadata_t istd,
            inout psa_egress_output_metadata_t ostd) {{
    apply {{
        $egress
    }}
}}
control Emit(packet_out packet, out none_t cloned, out none_t recirculated, inout headers_t hdr, in meta_t meta,
             in psa_egress_output_metadata_t istd, in psa_egress_deparser_input_metadata_t edstd) {{
    apply {{
        $emit
    }}
}}
PSA_Switch(IngressPipeline(Parse(), In(), Deparse()), PacketReplicationEngine(),
           EgressPipeline(Reparse(), Out(), Emit()), BufferingQueueingEngine()) main;
"""
PNA = f"""#include <core.p4>
#include <pna.p4>
{_TYPES}
parser Parse(packet_in packet, out headers_t hdr, inout meta_t meta, in pna_main_parser_input_metadata_t istd) {{
    state start {{ packet.extract(hdr.ethernet); packet.extract(hdr.data);
        $parse
        transition accept; }}
}}
control Pre(in headers_t hdr, inout meta_t meta, in pna_pre_input_metadata_t istd,
            inout pna_pre_output_metadata_t ostd) {{ apply {{}} }}
control In(inout headers_t hdr, inout meta_t meta, in pna_main_input_metadata_t istd,
           inout pna_main_output_metadata_t ostd) {{
    $declare
    apply {{
        $ingress
    }}
}}
control Deparse(packet_out packet, in headers_t hdr, in meta_t meta, in pna_main_output_metadata_t ostd) {{
    apply {{ packet.emit(hdr); }}
}}
PNA_NIC(Parse(), Pre(), In(), Deparse()) main;
"""
ETHERNET = "020000000002 020000000001 88b5"


def program(template=_PSA, **parts):
    """Unless a part says otherwise, a PSA program sends each frame to port 1."""
    blank = dict.fromkeys(Template(template).get_identifiers(), "")
    return Template(template).substitute(blank | {"send": "send_to_port(ostd, (PortId_t)1);"} | parts)


def frames(*cases):
    """Each is the data that goes into port 2, and what must come out of port 1; None if nothing may."""
    return "".join(
        f"packet 2 {ETHERNET} {sent}\n" + (f"expect 1 {ETHERNET} {came} $\n" if came else "")
        for sent, came in cases
    )


def packet_test(fleet, tmp_path, source, test, *options):
    for suffix, text in zip(("p4", "stf"), (source, test), strict=True):
        (tmp_path / f"ours.{suffix}").write_text(text)
    done = fleet.packet_test(tmp_path / "ours.p4", tmp_path / "ours.stf", *options)
    return done.returncode, done.stdout + done.stderr
