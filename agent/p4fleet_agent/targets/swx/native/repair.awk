# Makes p4c-dpdk's .spec mean what PSA and PNA say, where a few more instructions can:
#
#  - A frame is dropped unless the program sends it. In PNA, drop_packet() holds only until a send_to_port().
#  - Metadata starts from zero, not from the last frame's, and every block sees the input port.
#  - A parser that runs out of frame stops with PacketTooShort, rather than read past its end.
#  - A number whose width is not whole bytes wraps at that width, though it is kept in 32 or 64 bits.
#  - A write beyond the end of a register or a counter does nothing, rather than wrap around to another index.
#  - `switch (t.apply().action_run)` applies its table, which p4c-dpdk forgets.
#  - The fields that a select with a mask or a range needs are declared.
#  - InternetChecksum adds a byte at an odd offset as the lower half of its word.
#
# It reads p4c's last dump of the program (pass=widths), and then the .spec twice (pass=survey, pass=write).
# repairs.h has the parts that need C.
BEGIN {
	LEFT = "m.p4fleet_left"; WORD = "h.cksum_state.p4fleet_word"; NOWHERE = "0xffffffff"
	DROP = "m.psa_ingress_output_metadata_drop"; PNA_PORT = "m.pna_main_output_metadata_output_port"
	PACKET_TOO_SHORT = 1; HEADER_TOO_SHORT = 4 # As core.p4 numbers its errors.
}

pass == "widths" {
	if (/@__metadata__/) in_metadata = 1
	else if (/^}/) in_metadata = 0
	else if (in_metadata && $(NF - 1) ~ /^(bit|int)</) declared_bits[substr($NF, 1, length($NF) - 1)] = bits_of($(NF - 1))
	next
}

# verify() sets only the error that PNA's pre control sees.
{ gsub(/m\.pna_main_input_metadata_parser_error/, "m.pna_pre_input_metadata_parser_error") }
{ at = $2 == ":" ? 3 : 1; label = at > 1 ? $1 " :" : ""; op = $at; first = $(at + 1); second = $(at + 2) }
$1 == "struct" { struct = $2 }
$1 == "}" { closed = struct; struct = "" }

pass == "survey" {
	if (sub(/^[ \t]*;oldname:/, "")) { old_name = $0; next }
	if (struct && $1 ~ /^(var)?bit</) {
		fields[struct] = fields[struct] " " $2
		bits[struct, $2] = bits_of($1)
		true_bits[struct, $2] = declared_bits[old_name ? old_name : $2]
		if ($1 ~ /^var/) varbit_bytes[struct] = bits_of($1) / 8; else bytes[struct] += bits_of($1) / 8
	}
	old_name = ""
	if ($1 == "metadata") metadata = $3
	if ($1 == "table" && $3 == "{") table = $2
	else if (NF == 1 || $2 ~ /^@/) table_of[$1] = $1 == "NoAction" ? "" : table # Each table has its own copy of any other.
	if (op == "jmpa" && (label || previous_op != "jmpa")) {
		switch_line = FNR
		just_applied = !label && previous_op == "table" ? previous_first : ""
	}
	if (op == "jmpa" && table_of[second] && table_of[second] != just_applied) forgotten[switch_line] = table_of[second]
	previous_op = op; previous_first = first
	if ($1 == "regarray") size_of[$2] = $4
	if ($1 == "header") type_of["h." $2] = $4
	if (op == "mov" && first ~ /^m\.tmpMask/ && !((metadata, substr(first, 3)) in bits)) undeclared[substr(first, 3)] = 1
	if (op == "rx") { input_port = first; is_pna = first ~ /^m\.pna_/; rx_line = FNR }
	if (op == "mov" && first == DROP && second !~ /^(0x)?1$/ && FNR != rx_line + 1) clears_drop = 1
	if (op == "mov" && first == "m.psa_ingress_output_metadata_egress_port") sets_port = 1
	if (op == "extract" || op == "lookahead") { last_extract = FNR; parser_end = "" }
	else if (last_extract && label ~ /_(ACCEPT|REJECT) :$/) parser_end = $1
	if (index($0, " m." error_field())) uses_error = 1
	next
}

$1 == "}" && closed == metadata {
	for (name in undeclared) print "\tbit<64> " name
	print "\tbit<56> p4fleet_left"
	if (uses_error && !((metadata, error_field()) in bits)) print "\tbit<16> " error_field()
}
$1 == "}" && closed == "cksum_state_t" { print "\tbit<16> p4fleet_word" }
op != "ckadd" && op != "cksub" { summed_bits = 0 }

op == "rx" { print; start_afresh(); next }
FNR == rx_line + 1 && op == "mov" && first == DROP {
	# The program that sets a port and never clears `drop` is refused. If it runs all the same, it was meant for p4c-dpdk.
	print "\tmov", DROP, (sets_port && !clears_drop ? 0 : 1)
	next
}
is_pna && op == "drop" { print label, "mov", PNA_PORT, NOWHERE; next }
is_pna && op == "tx" { print label, "jmpneq P4FLEET_SENT", first, NOWHERE "\n\tdrop\nP4FLEET_SENT : tx", first; next }
op == "extract" || op == "lookahead" { check_length(); next }
FNR in forgotten { print label, "table", forgotten[FNR] "\n\t" op, first, second; next }
op == "regwr" || op == "regadd" { check_index(); next }
op == "mov" && first ~ /^h\.cksum_state\./ && second == "0x0" { print label, "mov", first, "0xffff"; next }
op == "ckadd" || op == "cksub" {
	if (summed_bits % 16) print label, "mov", WORD, second "\n\t" op, first, WORD; else print
	summed_bits += field_bits(second)
	next
}
{ print }
op ~ /^(mov|add|sub|shl|regrd)$/ && first ~ /^m\./ && (width = true_bits[metadata, substr(first, 3)]) % 8 {
	print "\tand", first, mask_of(width)
}

function bits_of(type) { gsub(/[^0-9]/, "", type); return type + 0 }

function error_field() { return (is_pna ? "pna_pre" : "psa_ingress") "_input_metadata_parser_error" }

function field_bits(field, parts) { split(field, parts, "."); return bits[type_of["h." parts[2]], parts[3]] }

function mask_of(width, digits) {
	for (digits = ""; width >= 4; width -= 4) digits = digits "f"
	return "0x" (2 ^ width - 1) digits
}

function start_afresh(names, count, i, field) {
	count = split(fields[metadata], names, " ")
	for (i = 1; i <= count; i++) {
		field = "m." names[i]
		if (field == input_port || field == DROP) continue
		if (field ~ /^m\.(psa|pna)_.*_(ingress|input)_port$/) print "\tmov", field, input_port
		else if (field == PNA_PORT) print "\tmov", field, NOWHERE
		else if (field ~ /^m\.(local_metadata|psa|pna)_/) print "\tmov", field, 0
	}
	if (uses_error && !((metadata, error_field()) in bits)) print "\tmov m." error_field(), 0
	count = split(fields["cksum_state_t"], names, " ")
	for (i = 1; i <= count; i++) print "\tmov h.cksum_state." names[i], "0xffff"
}

function check_index(at_field) {
	at_field = second ~ /^[hmt]\./ ? second : LEFT
	print label, "mov", LEFT, (at_field == LEFT ? second : 0)
	print "\tjmplt P4FLEET_WITHIN_" FNR, at_field, size_of[first] "\n\tjmp P4FLEET_BEYOND_" FNR
	print "P4FLEET_WITHIN_" FNR " : " op, first, second, $(at + 3)
	print "P4FLEET_BEYOND_" FNR " : mov", LEFT, 0 # A label needs an instruction.
}

# repairs.h makes `recircid` tell how many bytes are left.
function check_length(type) {
	type = type_of[first]
	print label, "recircid", LEFT
	if (bytes[type]) unless_stop("jmpgt", LEFT, bytes[type] - 1, PACKET_TOO_SHORT)
	if (second) {
		print "\tsub", LEFT, bytes[type] + 0 "\n\tadd", LEFT, 1
		unless_stop("jmpgt", LEFT, second, PACKET_TOO_SHORT)
		unless_stop("jmplt", second, varbit_bytes[type] + 1, HEADER_TOO_SHORT)
	}
	print "\t" op, first, second
	if (FNR == last_extract && !parser_end) print "P4FLEET_PARSED : mov", LEFT, 0
}

function unless_stop(jump, left, right, error) {
	print "\t" jump, "P4FLEET_GO_ON_" (++checks), left, right
	if (uses_error) print "\tmov m." error_field(), error
	print "\tjmp", (parser_end ? parser_end : "P4FLEET_PARSED")
	printf "P4FLEET_GO_ON_%d :", checks
}
