# DPDK takes the port of a `tx` as an index into an array, unchecked. This makes each one check it:
# from 512 up the frame goes to output 512, where switch.c counts it.
{ at = $2 == ":" ? 3 : 1 }
$at == "tx" {
	label = at > 1 ? $1 " :" : ""
	port = $(at + 1)
	if (port ~ /^m\./)
		printf "%s jmplt P4FLEET_PORT_%d %s 512\ntx 512\nP4FLEET_PORT_%d : tx %s\n", label, NR, port, NR, port
	else
		print label, "tx", is_below_512(port) ? port : 512
	next
}
{ print }

function is_below_512(number) {
	return number ~ /^0[xX]/ ? number ~ /^0[xX]0*1?[0-9a-fA-F]?[0-9a-fA-F]$/ : number ~ /^0/ ? number + 0 < 1000 : number + 0 < 512
}
