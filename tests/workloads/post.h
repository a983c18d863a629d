/* How the ranks of ring.c reach each other: through MPI, or through pipes where it is missing. */
#pragma once

void post_open(int *rank, int *size);
void post_close(void);

/* Sends to the next rank, and returns what the previous one sent. */
unsigned post_pass_on(unsigned value);
