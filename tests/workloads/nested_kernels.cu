// A kernel that waits only through another that it launches. They are only read.

extern "C" __global__ void child(volatile int *flag)
{
	while (!*flag)
		continue;
}

extern "C" __global__ void parent(int *flag)
{
	child<<<1, 1>>>(flag);
}
