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

extern bitfield_handle_t get_handle(srcdst_t from, field_instance_e field, const char *purpose);
extern uint32_t GET32_FLD_IMPL(bitfield_handle_t field);

/* As t4p4s's, with a short way for metadata, of which every frame has several fields read. */
uint32_t GET32(srcdst_t from, field_instance_e field)
{
	const fld_info_t *info = &fld_infos[field];

	if (from.srcdst_type == SRCDST_PKT && info->header_instance == HDR(all_metadatas) && !info->bit_offset && info->size <= 16) {
		const uint8_t *at = (uint8_t *)from.pd->headers[HDR(all_metadatas)].pointer + info->byte_offset;
		return info->size <= 8 ? *at : *(uint16_t *)at;
	}
	bitfield_handle_t handle = get_handle(from, field, "read");
	return handle.is_ok ? GET32_FLD_IMPL(handle) : 0xDEADC0DE;
}
