#ifndef OWN_EGRESS
CONTROL(Out) { apply {} }
#endif
#ifndef OWN_CHECKSUMS
control Verify(inout headers hdr, inout metadata meta) { apply {} }
control Sum(inout headers hdr, inout metadata meta) { apply {} }
#endif
control Deparse(packet_out packet, in headers hdr) { apply { packet.emit(hdr); } }
V1Switch(Parse(), Verify(), In(), Out(), Sum(), Deparse()) main;
