/* While a switch is held, it leaves the frames that come in their rings. */
#pragma once
#include <stdbool.h>
#include <stdio.h>

#include "lines.h"

/* For the cores. */
bool is_held(void);

/* The channel's `hold` and `go`. */
void on_hold(struct lines milliseconds, FILE *out);
void on_go(FILE *out);

/* For a moment in which no frame changes a cell. */
void pause_cores(void);
void resume_cores(void);
