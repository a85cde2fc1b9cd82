/* The part of repair.awk's work that no SWX instruction can do. It comes before the C that DPDK generates. */
#pragma once

/* No instruction tells how much of a frame is left, so `recircid` into repair.awk's own 56-bit field does. */
static inline void bytes_left_or_pass(struct rte_swx_pipeline *p, struct thread *t, const struct instruction *ip)
{
	if (ip->io.io.n_bits == 56) {
		METADATA_WRITE(t, ip->io.io.offset, 56, t->pkt.length);
	} else {
		__instr_recircid_exec(p, t, ip);
	}
}
#define __instr_recircid_exec bytes_left_or_pass

/* DPDK writes a checksum of 0 as 0xffff, which is right only for data that is all zeros. */
static inline void with_true_zero(struct rte_swx_pipeline *p, struct thread *t, const struct instruction *ip,
				  void (*sum)(struct rte_swx_pipeline *, struct thread *, const struct instruction *))
{
	uint8_t *checksum = &t->structs[ip->alu.dst.struct_id][ip->alu.dst.offset];
	const uint8_t *data = &t->structs[ip->alu.src.struct_id][ip->alu.src.offset];
	uint8_t any = ~(checksum[0] & checksum[1]);

	for (unsigned i = 0; i < ip->alu.src.n_bits / 8u; i++)
		any |= data[i];
	sum(p, t, ip);
	if (any && (checksum[0] & checksum[1]) == 0xff)
		checksum[0] = checksum[1] = 0;
}
#define __instr_alu_ckadd_field_exec(p, t, ip) with_true_zero(p, t, ip, __instr_alu_ckadd_field_exec)
#define __instr_alu_cksub_field_exec(p, t, ip) with_true_zero(p, t, ip, __instr_alu_cksub_field_exec)
