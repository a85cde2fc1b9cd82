# Where both the index and the value of a `regwr` or `regadd` are constants, DPDK forgets which array is meant, and
# takes the first. This gives such an index in a field of the metadata instead.
{ lines[NR] = $0; at = $2 == ":" ? 3 : 1 }
$1 == "struct" { struct = $2 }
$1 == "}" && struct { struct_end[struct] = NR; struct = "" }
$1 == "metadata" { metadata = $3 }
$at ~ /^reg(wr|add)$/ && $(at + 2) ~ /^[0-9]/ && $(at + 3) ~ /^[0-9]/ {
	lines[NR] = (at > 1 ? $1 " : " : "") "mov m.p4fleet_index " $(at + 2) "\n" $at " " $(at + 1) " m.p4fleet_index " $(at + 3)
	is_needed = 1
}
END {
	for (n = 1; n <= NR; n++)
		print (is_needed && n == struct_end[metadata] ? "bit<32> p4fleet_index\n" : "") lines[n]
}
