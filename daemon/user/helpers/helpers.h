/* Children of acu, which meet the program's container and rights. They return an exit status. */
#pragma once

/* Turns one binary into Code records. It may crash or hang. */
int decoder_run(int fd);

/* Reads a Diagnosis from the socket, runs the checks of --doctor, and answers with Findings. */
int doctor_run(int fd);

/* Adds to a DeviceCount the devices that only their drivers can count. */
int device_count_run(int fd);
