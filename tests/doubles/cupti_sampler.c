/*
 * CUPTI's PM sampling, with the habits that it shows on an H100: it sees the kernels of every
 * process, takes one configuration of one pass, and shares the hardware with the range profiler.
 * The first sample after a start has all the kernels since the last stop. Samples follow the clock,
 * and those that do not fit the image are lost. A kernel of the device's log is in the sample in
 * whose time it ran, but in a burst it is spread over them as its activity record says.
 *
 * DOUBLE_FAULT  overflow: samples are lost. sampler_crash: decoding is fatal.
 *               sampler_hang: it never stops. mute_unit: no sample is ever complete.
 */
#include "tests/doubles/cupti_double.h"

#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/support/clock.h"
#include "proto/support/cupti_parameters.h"
#include "tests/doubles/counter_image.h"

#define BURST_INTERVAL_MAX_NS 100000

static struct sampler {
	int hardware;
	int log;
	unsigned configurations;
	bool has_given_first;
	int64_t interval_ns;
	int64_t sampled_until_ns;
	int64_t stopped_ns;
	off_t start;
	off_t next;
	/* Negative while it runs. */
	off_t end;
} sampler;

static int open_beside_lock(const char *suffix, int flags)
{
	const char *lock = getenv("DOUBLE_COUNTER_LOCK");
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s.%s", lock ? lock : "/nonexistent/", suffix);
	return open(path, flags | O_CLOEXEC, 0666);
}

/* A queued kernel has the time of its call, but cannot run in a burst that has been read. */
void log_kernel(struct executed_kernel *kernel)
{
	int log = open_beside_lock("log", O_WRONLY | O_APPEND);
	uint64_t read_until_ns;

	if (log < 0)
		return;

	int bursts = open_beside_lock("read", O_RDONLY);
	flock(bursts, LOCK_SH);
	kernel->logged_ns = clock_now_ns();
	if (read(bursts, &read_until_ns, sizeof(read_until_ns)) > 0 &&
	    kernel->origin.time_ns < read_until_ns)
		kernel->origin.time_ns = kernel->logged_ns;
	if (write(log, kernel, sizeof(*kernel)) < 0 || close(log))
		abort();
	close(bursts);
}

static void mark_burst_as_read(void)
{
	int bursts = open_beside_lock("read", O_WRONLY);

	if (flock(bursts, LOCK_EX) || write(bursts, &sampler.stopped_ns, sizeof(int64_t)) < 0)
		abort();
	close(bursts);
}

CUptiResult cuptiPmSamplingEnable(CUpti_PmSampling_Enable_Params *pParams)
{
	sampler = (struct sampler){ .hardware = open_hardware() };
	if (flock(sampler.hardware, LOCK_EX | LOCK_NB)) {
		close(sampler.hardware);
		return CUPTI_ERROR_HARDWARE_BUSY;
	}

	int bursts = open_beside_lock("read", O_RDONLY | O_CREAT);
	fchmod(bursts, 0666);
	close(bursts);
	sampler.log = open_beside_lock("log", O_RDONLY | O_CREAT);
	fchmod(sampler.log, 0666);
	pParams->pPmSamplingObject = (CUpti_PmSampling_Object *)&sampler;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingDisable(CUpti_PmSampling_Disable_Params *pParams)
{
	(void)pParams;
	close(sampler.log);
	close(sampler.hardware);
	return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingSetConfig(CUpti_PmSampling_SetConfig_Params *pParams)
{
	CUPTI_PARAMETERS(CUpti_Profiler_Host_GetNumOfPasses_Params, plan,
			 .configImageSize = pParams->configSize,
			 .pConfigImage = (uint8_t *)pParams->pConfig);
	bool is_by_time = pParams->triggerMode == CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL;

	if (is_by_time && !strcmp(double_chip(), "GA100"))
		return CUPTI_ERROR_NOT_SUPPORTED;
	sampler.configurations++;
	/* The clock runs at 1.25 GHz. */
	sampler.interval_ns = (int64_t)pParams->samplingInterval * (is_by_time ? 5 : 4) / 5;
	return cuptiProfilerHostGetNumOfPasses(&plan) || plan.numOfPasses != 1
		       ? CUPTI_ERROR_NOT_SUPPORTED
		       : CUPTI_SUCCESS;
}

/* A record that crosses a page shows in the file's size before it is whole. */
static off_t end_of_log(void)
{
	off_t size = lseek(sampler.log, 0, SEEK_END);

	return size - size % (off_t)sizeof(struct executed_kernel);
}

CUptiResult cuptiPmSamplingStart(CUpti_PmSampling_Start_Params *pParams)
{
	(void)pParams;
	sampler.has_given_first = false;
	sampler.sampled_until_ns = clock_now_ns();
	sampler.start = end_of_log();
	sampler.end = -1;
	return CUPTI_SUCCESS;
}

/* A wait for it may return before the time that it is said to take. */
static void await_last_kernel(void)
{
	struct executed_kernel kernel;

	if (sampler.end > sampler.start &&
	    pread(sampler.log, &kernel, sizeof(kernel), sampler.end - (off_t)sizeof(kernel)) > 0)
		clock_sleep_ns(MAX((int64_t)(kernel.origin.time_ns + kernel.threads) +
					   2 * sampler.interval_ns - clock_now_ns(),
				   0));
}

CUptiResult cuptiPmSamplingStop(CUpti_PmSampling_Stop_Params *pParams)
{
	(void)pParams;
	while (has_fault("sampler_hang"))
		pause();
	sampler.end = end_of_log();
	if (sampler.interval_ns <= BURST_INTERVAL_MAX_NS)
		await_last_kernel();
	sampler.stopped_ns = clock_now_ns();
	return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingGetCounterDataSize(CUpti_PmSampling_GetCounterDataSize_Params *pParams)
{
	pParams->counterDataSize =
		sizeof(struct image) + pParams->maxSamples * sizeof(struct range);
	return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingCounterDataImageInitialize(
	CUpti_PmSampling_CounterDataImage_Initialize_Params *pParams)
{
	memset(pParams->pCounterData, 0, pParams->counterDataSize);
	return CUPTI_SUCCESS;
}

static bool add_next_kernel(struct range *sample, off_t end, int64_t end_ns)
{
	struct executed_kernel kernel;

	if (sampler.next == end ||
	    pread(sampler.log, &kernel, sizeof(kernel), sampler.next) != sizeof(kernel) ||
	    kernel.logged_ns >= end_ns)
		return false;
	sampler.next += sizeof(kernel);
	sample->threads += kernel.threads;
	sample->input += kernel.input;
	sample->has_touched_host |= kernel.has_touched_host;
	return true;
}

static void spread_kernel(struct image *image, const struct executed_kernel *kernel)
{
	int64_t start_ns = (int64_t)kernel->origin.time_ns;
	int64_t duration_ns = BASE_DURATION_NS + (int64_t)kernel->threads;
	int64_t first = (start_ns - image->ranges->start_ns) / sampler.interval_ns;

	for (size_t i = first > 0 ? first : 0;
	     i < image->count && image->ranges[i].start_ns < start_ns + duration_ns; i++) {
		struct range *sample = &image->ranges[i];
		double ns = MIN((double)(sample->end_ns - start_ns), (double)duration_ns) -
			    MAX((double)(sample->start_ns - start_ns), 0);

		sample->busy_ns = MIN(sample->busy_ns + ns, (double)sampler.interval_ns);
		sample->burst_threads += (double)kernel->threads * ns / (double)duration_ns;
	}
}

/* DOUBLE_CLOCK_SKEW_NS makes the samples' times this much later than they should be. */
static int64_t skew_ns(void)
{
	const char *skew = getenv("DOUBLE_CLOCK_SKEW_NS");

	return skew ? strtol(skew, NULL, 10) : 0;
}

static void decode_burst(struct image *image, size_t room)
{
	int64_t from_ns = sampler.sampled_until_ns - sampler.interval_ns;
	struct executed_kernel kernel;

	for (; image->count < room && from_ns < sampler.stopped_ns; from_ns += sampler.interval_ns)
		image->ranges[image->count++] =
			(struct range){ .start_ns = from_ns,
					.end_ns = from_ns + sampler.interval_ns };
	mark_burst_as_read();
	/* A kernel runs later than its record says, so the log is read to its end. */
	for (off_t at = sampler.start;
	     pread(sampler.log, &kernel, sizeof(kernel), at) == sizeof(kernel);
	     at += sizeof(kernel))
		spread_kernel(image, &kernel);
	for (size_t i = 0; i < image->count; i++) {
		image->ranges[i].start_ns += skew_ns();
		image->ranges[i].end_ns += skew_ns();
	}
}

CUptiResult cuptiPmSamplingDecodeData(CUpti_PmSampling_DecodeData_Params *pParams)
{
	struct image *image = (struct image *)pParams->pCounterDataImage;
	size_t room = (pParams->counterDataImageSize - sizeof(*image)) / sizeof(struct range);

	if (has_fault("sampler_crash"))
		raise(SIGKILL);
	if (sampler.configurations != 1)
		return CUPTI_SUCCESS;
	pParams->overflow = has_fault("overflow");
	if (sampler.interval_ns <= BURST_INTERVAL_MAX_NS) {
		decode_burst(image, room);
		return CUPTI_SUCCESS;
	}

	if (!sampler.has_given_first) {
		while (add_next_kernel(image->ranges, sampler.start, INT64_MAX))
			continue;
		image->count++;
		sampler.has_given_first = true;
	}
	for (int64_t end_ns = sampler.end < 0 ? clock_now_ns() : sampler.stopped_ns;
	     sampler.sampled_until_ns + sampler.interval_ns <= end_ns && image->count < room;) {
		struct range *sample = &image->ranges[image->count];
		bool is_busy = false;

		sample->start_ns = sampler.sampled_until_ns + skew_ns();
		sampler.sampled_until_ns += sampler.interval_ns;
		while (add_next_kernel(sample, sampler.end, sampler.sampled_until_ns))
			is_busy = true;
		/* A test's sampler may be held up for longer than a real one. */
		image->count += is_busy || image->count < room - room / 64 ||
				sampler.interval_ns >= NS_PER_MS;
	}
	pParams->decodeStopReason = image->count == room
					    ? CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL
					    : CUPTI_PM_SAMPLING_DECODE_STOP_REASON_END_OF_RECORDS;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingGetCounterDataInfo(CUpti_PmSampling_GetCounterDataInfo_Params *pParams)
{
	pParams->numPopulatedSamples = ((const struct image *)pParams->pCounterDataImage)->count;
	pParams->numCompletedSamples = has_fault("mute_unit") ? 0 : pParams->numPopulatedSamples;
	return CUPTI_SUCCESS;
}

CUptiResult
cuptiPmSamplingCounterDataGetSampleInfo(CUpti_PmSampling_CounterData_GetSampleInfo_Params *pParams)
{
	const struct image *image = (const struct image *)pParams->pCounterDataImage;
	int64_t own_ns = image->ranges[pParams->sampleIndex].start_ns;

	pParams->startTimestamp =
		own_ns ? (uint64_t)own_ns
		       : NS_PER_SECOND + pParams->sampleIndex * sampler.interval_ns;
	pParams->endTimestamp = pParams->startTimestamp + sampler.interval_ns;
	return CUPTI_SUCCESS;
}
