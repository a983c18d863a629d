/* Gives back memory that holds only zeros. */
#pragma once

/*
 * For the static variables of a loaded library, whose file has this name. No other thread may be
 * inside it. The pages read as before, and take memory again once they are written.
 */
void zero_pages_release(const char *library);
