// copies BYTES COUNT
// Copies one array of the device to another, again and again.
#include <cstdlib>

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;

	size_t bytes = strtoull(argv[1], nullptr, 10);
	char *from, *to;
	if (cudaMalloc(&from, bytes) || cudaMalloc(&to, bytes))
		return 3;
	for (int i = 0; i < atoi(argv[2]); i++)
		cudaMemcpy(to, from, bytes, cudaMemcpyDeviceToDevice);
	return cudaDeviceSynchronize() != cudaSuccess;
}
