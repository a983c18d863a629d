/* --doctor: checks acud, has an examiner check the devices, and prints the findings. */
#pragma once

/* Returns an exit status. */
int doctor_run(void);
