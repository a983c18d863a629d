// One kernel for each fault that acu's advice names, and one without any. A comment that starts
// with "fault:" marks a line that the named kernel's advice may point to.
#include <cstring>
#include <functional>

#include "checks.h"

constexpr unsigned WARP = 32;
constexpr unsigned BLOCK = 256;
// Twice what an H100 holds at once.
constexpr unsigned GRID = 2112;
// Far more than its L2 holds.
constexpr unsigned STREAM_VECTORS = 8 << 20;
constexpr unsigned MATRIX_ROWS = 2048, MATRIX_COLUMNS = 4096;
// Each row of the maze holds the number of the next, once for each lane. It is too large for L1.
constexpr unsigned MAZE_ROWS = 1 << 15;
constexpr unsigned KEYS = 160, KEY_ROUNDS = 2;
constexpr unsigned WALK_STEPS = 192, WALKERS = 64;
constexpr unsigned CHAINS = 8;
constexpr unsigned STATE_WORDS = 48, STATE_ROUNDS = 6;
constexpr unsigned BUSY_LANES = 2, SQUARINGS = 2048;
constexpr unsigned CLEAN_STEPS = 64;

static __device__ unsigned position()
{
	return blockIdx.x * blockDim.x + threadIdx.x;
}

// With a scale of 1, which the compiler cannot know, every step is exact.
static __device__ unsigned count_in_chains(float scale, unsigned steps)
{
	float chains[CHAINS], sum = 0;

	for (unsigned i = 0; i < CHAINS; i++)
		chains[i] = threadIdx.x + i;
#pragma unroll 16
	for (unsigned step = 0; step < steps; step++)
		for (float &chain : chains)
			chain = chain * scale + 1;
	for (float chain : chains)
		sum += chain;
	return sum;
}

extern "C" __global__ void memory_bound(uint4 *data)
{
	uint4 v = data[position()];

	data[position()] = { v.x + 1, v.y + 1, v.z + 1, v.w + 1 };
}

extern "C" __global__ void compute_bound(unsigned *out, float scale, unsigned steps)
{
	out[position()] = count_in_chains(scale, steps);
}

extern "C" __global__ void small_grid(unsigned *out, float scale, unsigned steps)
{
	out[position()] = count_in_chains(scale, steps);
}

extern "C" __global__ void many_registers(unsigned *out, const unsigned *maze, unsigned rounds)
{
	unsigned keys[KEYS], lane = threadIdx.x % WARP, row = position() / WARP;

#pragma unroll
	for (unsigned i = 0; i < KEYS; i++)
		keys[i] = maze[i * WARP + lane];
#pragma unroll 1
	for (unsigned round = 0; round < rounds; round++)
#pragma unroll
		for (unsigned key : keys)
			row = maze[(row + key) % MAZE_ROWS * WARP + lane]; // fault: many_registers
	out[position()] = row;
}

extern "C" __global__ void much_shared_memory(unsigned *out, const unsigned *maze)
{
	__shared__ unsigned trail[WALK_STEPS][WALKERS];
	unsigned lane = threadIdx.x % WARP, row = position() / WARP, sum = 0;

	for (unsigned step = 0; step < WALK_STEPS; step++)
		trail[step][threadIdx.x] = row = maze[row * WARP + lane];
	__syncwarp();
	for (unsigned step = 0; step < WALK_STEPS; step++)
		sum += trail[step][threadIdx.x ^ 1];
	out[position()] = sum;
}

extern "C" __global__ void uncoalesced(unsigned *transposed, const unsigned *matrix)
{
	unsigned row = position() % MATRIX_ROWS, column = position() / MATRIX_ROWS;
	unsigned value = matrix[row * MATRIX_COLUMNS + column]; // fault: uncoalesced

	transposed[position()] = value;
}

extern "C" __global__ void bank_conflicts(unsigned *out)
{
	__shared__ unsigned tile[WARP * WARP];
	unsigned lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, sum = 0;

	for (unsigned i = threadIdx.x; i < WARP * WARP; i += BLOCK)
		tile[i] = i;
	__syncthreads();
	for (unsigned i = 0; i < WARP; i++)
		sum += tile[lane * WARP + (warp + i) % WARP]; // fault: bank_conflicts
	out[position()] = sum;
}

extern "C" __global__ void divergence(unsigned *out, unsigned steps)
{
	unsigned value = threadIdx.x;

	if (threadIdx.x % WARP < BUSY_LANES) {
#pragma unroll 16
		for (unsigned step = 0; step < steps; step++)
			value = value * value + steps; // fault: divergence
	}
	out[position()] = value;
}

// The bounds leave 32 registers. The compiler charges half of the spills to the loop's head.
extern "C" __global__ void __launch_bounds__(BLOCK, 8) spills(unsigned *out, unsigned rounds)
{
	unsigned state[STATE_WORDS], sum = 0;

#pragma unroll
	for (unsigned i = 0; i < STATE_WORDS; i++)
		state[i] = threadIdx.x + i;
#pragma unroll 1
	for (unsigned round = 0; round < rounds; round++) // fault: spills
#pragma unroll
		for (unsigned i = 0; i < STATE_WORDS; i++)
			state[i] = state[i] * 3 ^ state[(i + 1) % STATE_WORDS]; // fault: spills
#pragma unroll
	for (unsigned word : state)
		sum += word;
	out[position()] = sum;
}

// One warp works while the others wait. They are sampled at the instruction after the barrier.
extern "C" __global__ void barrier_stall(unsigned *out, const unsigned *maze)
{
	__shared__ unsigned ends[WARP];
	unsigned row = blockIdx.x;

	if (threadIdx.x < WARP) {
		for (unsigned step = 0; step < WALK_STEPS; step++)
			row = maze[row * WARP + threadIdx.x];
		ends[threadIdx.x] = row;
	}
	__syncthreads();
	out[blockIdx.x * blockDim.x + threadIdx.x] = ends[0]; // fault: barrier_stall
}

// Its arithmetic takes about as long as its traffic.
extern "C" __global__ void clean(float4 *data, float scale)
{
	float4 v = data[position()];

#pragma unroll
	for (unsigned step = 0; step < CLEAN_STEPS; step++)
		v = { v.x * scale + 1, v.y * scale + 1, v.z * scale + 1, v.w * scale + 1 };
	data[position()] = v;
}

using formula = std::function<unsigned(unsigned)>;

static numbers tabulate(unsigned count, const formula &value_at)
{
	numbers values(count);

	for (unsigned i = 0; i < count; i++)
		values[i] = value_at(i);
	return values;
}

static unsigned *upload(const numbers &values)
{
	size_t bytes = values.size() * sizeof(unsigned);
	unsigned *data;

	CHECK(cudaMalloc(&data, bytes));
	CHECK(cudaMemcpy(data, values.data(), bytes, cudaMemcpyHostToDevice));
	return data;
}

static unsigned next_row(unsigned row)
{
	return (row * 20021 + 12345) % MAZE_ROWS;
}

static unsigned row_after_keys(unsigned row)
{
	for (unsigned i = 0; i < KEYS * KEY_ROUNDS; i++)
		row = next_row(row + next_row(i % KEYS));
	return row;
}

static unsigned row_after_walk(unsigned row)
{
	for (unsigned step = 0; step < WALK_STEPS; step++)
		row = next_row(row);
	return row;
}

static unsigned sum_of_walk(unsigned row)
{
	unsigned sum = 0;

	for (unsigned step = 0; step < WALK_STEPS; step++)
		sum += row = next_row(row);
	return sum;
}

static unsigned after_squarings(unsigned value)
{
	for (unsigned step = 0; step < SQUARINGS; step++)
		value = value * value + SQUARINGS;
	return value;
}

static unsigned sum_of_state(unsigned thread)
{
	numbers state = tabulate(STATE_WORDS, [=](unsigned i) { return thread + i; });
	unsigned sum = 0;

	for (unsigned i = 0; i < STATE_WORDS * STATE_ROUNDS; i++)
		state[i % STATE_WORDS] = state[i % STATE_WORDS] * 3 ^ state[(i + 1) % STATE_WORDS];
	for (unsigned word : state)
		sum += word;
	return sum;
}

static unsigned bits_of(float value)
{
	unsigned bits;

	memcpy(&bits, &value, sizeof(bits));
	return bits;
}

static formula sum_of_chains(unsigned steps)
{
	return [=](unsigned i) { return CHAINS * (i % BLOCK + steps) + CHAINS * (CHAINS - 1) / 2; };
}

static formula for_each_thread_of_a_block(const formula &value_at)
{
	return [values = tabulate(BLOCK, value_at)](unsigned i) { return values[i % BLOCK]; };
}

static formula for_each_group(unsigned groups, unsigned threads, const formula &value_at)
{
	return [=, values = tabulate(groups, value_at)](unsigned i) { return values[i / threads]; };
}

struct result {
	const char *kernel;
	unsigned *data;
	unsigned count;
	formula expected;
};

static std::vector<result> results;

// Returns the memory that the kernel is to write.
static unsigned *expect(const char *kernel, unsigned count, const formula &expected,
			const formula &initial = nullptr)
{
	unsigned *data = upload(initial ? tabulate(count, initial) : numbers(count));

	results.push_back({ kernel, data, count, expected });
	return data;
}

int main()
{
	constexpr unsigned THREADS = GRID * BLOCK, CELLS = MATRIX_ROWS * MATRIX_COLUMNS;
	constexpr unsigned FEW_BLOCKS = 8, SHORT_COUNT = 512, LONG_COUNT = 4096;
	// Three waves each on an H100.
	constexpr unsigned KEY_GRID = 396, TRAIL_GRID = 1584, WAIT_GRID = 792, WAIT_BLOCK = 1024;
	auto index = [](unsigned i) { return i; };

	unsigned *matrix = upload(tabulate(CELLS, index));
	unsigned *maze =
		upload(tabulate(MAZE_ROWS * WARP, [](unsigned i) { return next_row(i / WARP); }));
	unsigned *streamed = expect(
		"memory_bound", 4 * STREAM_VECTORS, [](unsigned i) { return i + 1; }, index);
	unsigned *counted = expect("compute_bound", THREADS, sum_of_chains(SHORT_COUNT));
	unsigned *counted_by_few =
		expect("small_grid", FEW_BLOCKS * BLOCK, sum_of_chains(LONG_COUNT));
	unsigned *keyed = expect("many_registers", KEY_GRID * BLOCK,
				 for_each_group(KEY_GRID * BLOCK / WARP, WARP, row_after_keys));
	unsigned *trailed = expect("much_shared_memory", TRAIL_GRID * WALKERS,
				   for_each_group(TRAIL_GRID * WALKERS / WARP, WARP, sum_of_walk));
	unsigned *transposed = expect("uncoalesced", CELLS, [](unsigned i) {
		return i % MATRIX_ROWS * MATRIX_COLUMNS + i / MATRIX_ROWS;
	});
	unsigned *summed = expect("bank_conflicts", THREADS, [](unsigned i) {
		return i % WARP * WARP * WARP + WARP * (WARP - 1) / 2;
	});
	unsigned *squared =
		expect("divergence", THREADS, for_each_thread_of_a_block([](unsigned i) {
			       return i % WARP < BUSY_LANES ? after_squarings(i) : i;
		       }));
	unsigned *mixed = expect("spills", THREADS / 2, for_each_thread_of_a_block(sum_of_state));
	unsigned *awaited = expect("barrier_stall", WAIT_GRID * WAIT_BLOCK,
				   for_each_group(WAIT_GRID, WAIT_BLOCK, row_after_walk));
	unsigned *stepped = expect(
		"clean", 4 * STREAM_VECTORS,
		[](unsigned i) { return bits_of(i % BLOCK + CLEAN_STEPS); },
		[](unsigned i) { return bits_of(i % BLOCK); });

	memory_bound<<<STREAM_VECTORS / BLOCK, BLOCK>>>((uint4 *)streamed);
	compute_bound<<<GRID, BLOCK>>>(counted, 1, SHORT_COUNT);
	small_grid<<<FEW_BLOCKS, BLOCK>>>(counted_by_few, 1, LONG_COUNT);
	many_registers<<<KEY_GRID, BLOCK>>>(keyed, maze, KEY_ROUNDS);
	much_shared_memory<<<TRAIL_GRID, WALKERS>>>(trailed, maze);
	uncoalesced<<<CELLS / BLOCK, BLOCK>>>(transposed, matrix);
	bank_conflicts<<<GRID, BLOCK>>>(summed);
	divergence<<<GRID, BLOCK>>>(squared, SQUARINGS);
	spills<<<GRID / 2, BLOCK>>>(mixed, STATE_ROUNDS);
	barrier_stall<<<WAIT_GRID, WAIT_BLOCK>>>(awaited, maze);
	clean<<<STREAM_VECTORS / BLOCK, BLOCK>>>((float4 *)stepped, 1);
	CHECK(cudaGetLastError());

	for (const result &result : results)
		expect_on_device(result.kernel, result.data,
				 tabulate(result.count, result.expected), 0);
	puts("right");
}
