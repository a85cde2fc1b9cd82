/* Writes a metadata field. For one of 9 to 16 bits, t4p4s overwrites the next field too. */
void MODIFY32_T4P4S_ORDER(bitfield_handle_t field, uint32_t value)
{
	if (field.bytecount == 1)
		*field.pointer = value;
	else if (field.bytecount == 2)
		*(uint16_t *)field.pointer = value;
	else
		*(uint32_t *)field.pointer = value;
}
