/* `acud --decode`: a child of acu that turns one binary into Code records. It may crash or hang. */
#pragma once

/* Returns an exit status. */
int decoder_run(int fd);
