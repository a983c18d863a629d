/* A private folder in which agents leave the binaries that they have measured. */
#pragma once

struct binary_folder {
	/* Absolute. NULL if there is no folder. */
	char *path;
	/* While it is open, no other acu takes the folder for abandoned. */
	int lock;
};

/* It also removes what a killed acu has left. The path stays NULL if there is no place for it. */
void binary_folder_create(struct binary_folder *folder);

/* Does nothing while the path is NULL. */
void binary_folder_remove(struct binary_folder *folder);
