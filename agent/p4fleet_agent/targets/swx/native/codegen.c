/* Turns a pipeline's .spec into C, with DPDK's own generator: codegen SPEC OUTPUT */
#include <err.h>
#include <stdio.h>

#include <rte_swx_pipeline.h>

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: codegen SPEC OUTPUT");
	FILE *spec = fopen(argv[1], "r");
	if (!spec)
		err(1, "%s", argv[1]);
	FILE *code = fopen(argv[2], "w");
	if (!code)
		err(1, "%s", argv[2]);

	uint32_t line = 0;
	const char *message = "Invalid specification.";
	if (rte_swx_pipeline_codegen(spec, code, &line, &message)) {
		if (line)
			fprintf(stderr, "%s(%u): error: %s\n", argv[1], line, message);
		else
			fprintf(stderr, "%s: error: %s\n", argv[1], message);
		return 1;
	}
	if (fclose(code))
		err(1, "%s", argv[2]);
	return 0;
}
