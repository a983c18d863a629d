#include "tests/workloads/script.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXIT_SCRIPT_FAILED 99
#define CUDA_DEINITIALIZED 4

/* Commands between "fork" and "join" run in a child. */
static bool is_child;
static bool is_skipping;
static _Thread_local size_t call_depth;

static const struct command *own_commands;
/* Commands between "later:WHEN" and "done" run during the exit. */
static char **for_destructor, **for_last_handler;

/* Commands between "repeat" and "done" run on another thread, again and again until "settle". */
static struct {
	pthread_t thread;
	atomic_bool must_stop;
	atomic_uint rounds;
} repetition;

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

/* GCC 12's leak checker hangs in a child that was forked while another thread allocated. */
__attribute__((visibility("default"))) int __lsan_is_turned_off(void)
{
	return is_child;
}
#endif

void script_fail(const char *what, long status)
{
	/* The driver has shut down for the main thread's exit, whose status must stand. */
	while (status == CUDA_DEINITIALIZED && gettid() != getpid())
		pause();
	fprintf(stderr, "script: %s failed with %ld\n", what, status);
	_exit(EXIT_SCRIPT_FAILED);
}

size_t script_number(const char *text, size_t fallback)
{
	return *text ? strtoull(text, NULL, 0) : fallback;
}

void *script_fresh_pages(size_t bytes)
{
	void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(pages, bytes, MADV_NOHUGEPAGE);
	return pages;
}

void script_print_values(const char *name, const unsigned *values, size_t count)
{
	unsigned lowest = values[0], highest = values[0];

	for (size_t i = 1; i < count; i++) {
		lowest = values[i] < lowest ? values[i] : lowest;
		highest = values[i] > highest ? values[i] : highest;
	}
	printf(lowest == highest ? "%s = %u\n" : "%s = %u to %u\n", name, lowest, highest);
}

static void run_exit(char **arguments)
{
	exit((int)script_number(arguments[0], 0));
}

static void run_vanish(char **arguments)
{
	_exit((int)script_number(arguments[0], 0));
}

static void run_raise(char **arguments)
{
	signal((int)script_number(arguments[0], SIGKILL), SIG_DFL);
	raise((int)script_number(arguments[0], SIGKILL));
}

static void exit_at_once(int number)
{
	(void)number;
	exit(EXIT_SUCCESS); // NOLINT(bugprone-signal-handler,cert-sig30-c): real programs do
}

void script_exit_on_alarm(char **arguments)
{
	(void)arguments;
	signal(SIGALRM, exit_at_once);
}

static void run_sleep(char **arguments)
{
	usleep(script_number(arguments[0], 0) * 1000);
}

static void run_say(char **arguments)
{
	puts(arguments[0]);
}

static void run_wait(char **arguments)
{
	(void)arguments;
	printf("waiting %d\n", getpid());
	for (int character = 0; character != '\n' && character != EOF;)
		character = getchar();
}

static void run_fork(char **arguments)
{
	pid_t child = fork();
	int status = -1;
	(void)arguments;

	is_child = !child;
	is_skipping = !is_child;
	if (!is_child && (waitpid(child, &status, 0) != child || status))
		script_fail("the child", status);
}

/* session:end, or session:begin:FILE with the socket's path in FILE. Prints the result. */
static void run_session(char **arguments)
{
	void *agent = dlopen("libacu-agent.so", RTLD_LAZY | RTLD_NOLOAD);
	char path[PATH_MAX] = "";
	int result;

	if (!agent)
		script_fail("finding the agent", -1);
	if (!strcmp(arguments[0], "end")) {
		result = ((int (*)(void))dlsym(agent, "acu_session_end"))();
	} else {
		FILE *file = fopen(arguments[1], "r");

		if (!file || !fgets(path, sizeof(path), file) || fclose(file))
			script_fail(arguments[1], -1);
		path[strcspn(path, "\n")] = '\0';
		result = ((int (*)(const char *))dlsym(agent, "acu_session_begin"))(path);
	}
	printf("%s: %s\n", arguments[0], result ? strerrorname_np(-result) : "done");
}

static void run_words(int status, void *words)
{
	(void)status;
	script_run(words, own_commands);
}

__attribute__((destructor)) static void run_destructor(void)
{
	if (for_destructor)
		run_words(0, for_destructor);
	/* It belongs to no library, so it follows the destructors of all. */
	if (for_last_handler)
		on_exit(run_words, for_last_handler);
}

/* Cuts the words off at "done", and returns its place. */
static char **cut_block(char **words)
{
	while (*words && strcmp(*words, "done"))
		words++;
	if (!*words)
		script_fail("a block without done", -1);
	*words = NULL;
	return words;
}

/* WHEN is handler, destructor or last. */
static void put_off(const char *when, char **words)
{
	if (!strcmp(when, "handler"))
		on_exit(run_words, words);
	else
		*(strcmp(when, "last") ? &for_destructor : &for_last_handler) = words;
}

static void run_all(char **words);

static void *repeat(void *words)
{
	for (; !repetition.must_stop; repetition.rounds++) {
		for (char **word = words; *word; word++) {
			char *copy = strdup(*word);

			run_all((char *[]){ copy, NULL });
			free(copy);
		}
	}
	return NULL;
}

/* Waits until the other thread has done so many more rounds. */
static void run_lap(char **arguments)
{
	for (size_t goal = repetition.rounds + script_number(arguments[0], 1);
	     repetition.rounds < goal;)
		usleep(1000);
}

static void run_settle(char **arguments)
{
	(void)arguments;
	repetition.must_stop = true;
	pthread_join(repetition.thread, NULL);
	printf("rounds = %u\n", repetition.rounds);
}

/* depth:N runs later commands N calls deeper, so that their stacks differ. */
static void run_depth(char **arguments)
{
	call_depth = script_number(arguments[0], 0);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by the depth
__attribute__((noinline)) static void run_deeper(const struct command *command, char **arguments,
						 size_t depth)
{
	/* Its use after the call keeps the compiler from dropping this frame. */
	volatile size_t left = depth;

	if (left)
		run_deeper(command, arguments, left - 1);
	else
		command->run(arguments);
	(void)left;
}

static const struct command built_in[] = {
	{ "depth", run_depth }, { "exit", run_exit },     { "vanish", run_vanish },
	{ "raise", run_raise }, { "sleep", run_sleep },   { "say", run_say },
	{ "wait", run_wait },   { "fork", run_fork },     { "session", run_session },
	{ "lap", run_lap },     { "settle", run_settle }, { 0 },
};

static const struct command *find(const struct command *commands, const char *name)
{
	while (commands->name && strcmp(commands->name, name))
		commands++;
	return commands->name ? commands : NULL;
}

static void run_all(char **words)
{
	for (; *words; words++) {
		char *rest = *words;
		const char *name = strsep(&rest, ":");
		const struct command *command = find(own_commands, name);
		char *arguments[SCRIPT_MAX_ARGUMENTS];

		for (size_t i = 0; i < SCRIPT_MAX_ARGUMENTS; i++)
			arguments[i] = rest ? strsep(&rest, ":") : "";
		if (!strcmp(name, "join")) {
			if (is_child)
				exit(EXIT_SUCCESS);
			is_skipping = false;
		} else if (!strcmp(name, "later")) {
			put_off(arguments[0], words + 1);
			words = cut_block(words);
		} else if (!command && !strcmp(name, "repeat")) {
			char **block = words + 1;

			words = cut_block(words);
			pthread_create(&repetition.thread, NULL, repeat, block);
		} else if (!command && !(command = find(built_in, name)) &&
			   !(command = find(range_commands, name))) {
			script_fail(name, -1);
		} else if (!is_skipping) {
			run_deeper(command, arguments, call_depth);
		}
	}
}

void script_run(char **words, const struct command *commands)
{
	setvbuf(stdout, NULL, _IOLBF, 0);
	own_commands = commands;
	run_all(words);
}
