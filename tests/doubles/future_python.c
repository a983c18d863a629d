/* An interpreter and a PyTorch of the future, in one library. Nothing else in them may be used. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define ABORTS(name, symbol)             \
	void name(void) __asm__(symbol); \
	void name(void)                  \
	{                                \
		abort();                 \
	}

const char *Py_GetVersion(void);
void construct(int64_t *record) __asm__("_ZN2at14RecordFunctionC1ENS_11RecordScopeE");
void destruct(void) __asm__("_ZN2at14RecordFunctionD1Ev");

const void *PyType_Type;
const void *PyCode_Type[] = { NULL, &PyType_Type };
char undefined_tensor __asm__("_ZN3c1019UndefinedTensorImpl10_singletonE");

const char *Py_GetVersion(void)
{
	return "3.99.0 (main)";
}

/* Its fields lie elsewhere. */
void construct(int64_t *record)
{
	memset(record, 0xff, 64 * sizeof(*record));
}

void destruct(void)
{
}

ABORTS(is_initialized, "Py_IsInitialized")
ABORTS(own_thread, "PyGILState_GetThisThreadState")
ABORTS(line_of, "PyCode_Addr2Line")
ABORTS(add_callback, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE")
ABORTS(remove_callback, "_ZN2at14removeCallbackEm")
ABORTS(name_of, "_ZNK2at14RecordFunction4nameEv")
ABORTS(input_count, "_ZNK2at14RecordFunction10num_inputsEv")
ABORTS(thread_id, "_ZN2at14RecordFunction15currentThreadIdEv")
