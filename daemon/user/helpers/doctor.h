/*
 * The process that runs the checks of --doctor. acu starts it as it would a program, so it meets
 * the same container, variables and rights, where a worker of the service would not.
 */
#pragma once

/* Reads a Diagnosis from the socket, and answers with Findings. Returns an exit status. */
int doctor_run(int fd);
